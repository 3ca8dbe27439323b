#include "vocabulary/tables.h"

#include "vocabulary/walk.h"

namespace grammarx {
namespace {

Counter tables_built("tables"), nodes_in_cuts("cut_nodes");

// A term that takes this letter mostly takes any, since few fixed texts hold it.
constexpr uint8_t kRareLetter = 'z';

bool same_guards(Span<Exit> left, Span<Exit> right) {
  auto same = [](Exit a, Exit b) { return a.guard == b.guard; };
  return std::equal(left.begin(), left.end(), right.begin(), right.end(), same);
}

}  // namespace

Tables::Tables(std::shared_ptr<const TokenTrie> vocabulary)
    : tokens(std::move(vocabulary)), terms(tokens->alphabet, tokens->atoms) {
  root = cut_of({&tokens->root, 1});
}

Table& Tables::table(Term* term, const Cut* cut, Follow follow, bool exact) {
  // No token can reach a bound that is further off than the longest token. So `.{0,500}` uses the
  // table of `.*`, and not one for each count.
  if (term->largest_bound > tokens->longest && (!exact || term->is(Term::kSimple))) {
    uint64_t bound = kUnbounded;
    Term* relaxed = terms.relax(term, tokens->longest, bound);
    if (relaxed != term) {
      Table& loose = table(relaxed, cut, follow, exact);
      if (plus(loose.worst, tokens->longest) <= bound) return loose;
    }
  }
  // Free text can end at every node of the trie. But with no guard, a token that stays inside is
  // live whenever some crossing of it is, so only the few others have to be followed out.
  if (!exact && follow != Follow::kNothing && ends_inside_words(term)) {
    follow = Follow::kUnlessInside;
  }
  if (cut == root) {
    Table* first = term->table.get();
    if (!first) first = term->table.set_once(build(term, cut, follow));
    if (first->follow == follow) return *first;
  }
  return *tables_.memo({term, cut, uint64_t(follow)}, [&] { return build(term, cut, follow); });
}

Table* Tables::build(Term* term, const Cut* cut, Follow follow) {
  tables_built.add();
  if (Table* near = cut == root ? build_from_sibling(term, follow) : nullptr) return near;
  Walk walk(*this, follow);
  Walk::Buffers& found = walk.found;
  auto take = [&](TokenId token, Term*) { found.tokens.push_back(token); };
  walk.run(term, cut, true, take);
  TokenSet inside = walk.taken();
  walk.drop_needless_crossings(inside);
  return finish(walk, {term, cut, follow, inside, {}, {}, 0, {}});
}

// Free text that has got to `</th` of its stop text treats nearly every token as it does at rest.
// So its table is that one with a few changes. Null if the term is not of this kind.
Table* Tables::build_from_sibling(Term* term, Follow follow) {
  Term* rest = terms.derive(term, kRareLetter);
  if (rest == term || rest->dead() || terms.derive(rest, kRareLetter) != rest) return nullptr;
  if (terms.derive(term, ' ') != terms.derive(rest, ' ')) return nullptr;  // half of all tokens
  const Table& sibling = table(rest, root, follow, true);
  if (sibling.term != rest || !sibling.inside.dense) return nullptr;
  Walk walk(*this, follow);
  std::optional<TokenSet> inside = walk.run_beside(term, sibling);
  if (!inside) return nullptr;
  return finish(walk, {term, root, follow, *inside, {}, sibling.exit_bounds, 0, {}});
}

// Adds the walk's crossings and end states.
Table* Tables::finish(Walk& walk, Table table) {
  table.crossings = crossings(walk);
  table.exit_bounds = exit_bounds(walk.found.ends, table);
  for (Span<Exit> bound : table.exit_bounds) table.worst = std::max(table.worst, bound.back().cost);
  return terms.arena.make(table);
}

// As `[a-z]+` and ` [^>]*` do, which have no guard.
bool Tables::ends_inside_words(Term* term) {
  auto ends_inside_word = [&](Term* start) {
    Term* inside = terms.derive(start, kRareLetter);
    return inside->nullable() && inside->first.has(kRareLetter);
  };
  if (term->is(Term::kOpen) || terms.tracks_spelling()) return false;
  return ends_inside_word(term) || ends_inside_word(terms.derive(term, ' '));
}

// One for each guard.
Span<Crossing> Tables::crossings(Walk& walk) {
  std::vector<std::pair<Term*, std::vector<NodeId>>> by_guard;
  Map<Term*, size_t> index;
  size_t at = 0;  // neighbours mostly have the same guard
  for (auto [node, guard] : walk.found.crossed) {
    if (by_guard.empty() || by_guard[at].first != guard) {
      // The first guard is left out of the index, as most tables have no other.
      bool is_first = by_guard.empty() || by_guard[0].first == guard;
      at = is_first ? 0 : index.memo(guard, [&] { return by_guard.size(); });
      if (at == by_guard.size()) by_guard.push_back({guard, {}});
    }
    by_guard[at].second.push_back(node);
  }
  std::vector<Crossing> result;
  for (auto& [guard, nodes] : by_guard) result.push_back({guard, cut_of_any(nodes)});
  std::sort(result.begin(), result.end(),
            [](Crossing a, Crossing b) { return comes_before(a.guard, b.guard); });
  return terms.arena.copy(result);
}

// Those that the table has so far, raised to cover these end states too.
Span<Span<Exit>> Tables::exit_bounds(const TermList& ends, const Table& table) {
  std::vector<Span<Exit>> bounds(table.exit_bounds.begin(), table.exit_bounds.end());
  for (Term* end : ends) {
    Span<Exit> own = likely_exits(terms, at_token_end(end, table.follow));
    GRAMMARX_ASSERT(!own.empty());
    work.spend(1 + bounds.size() / 16);
    auto matches = [&](Span<Exit> bound) { return same_guards(own, bound); };
    auto known = std::find_if(bounds.begin(), bounds.end(), matches);
    if (known == bounds.end()) {
      bounds.push_back(own);
      continue;
    }
    auto is_within = [](Exit exit, Exit bound) { return exit.cost <= bound.cost; };
    if (std::equal(own.begin(), own.end(), known->begin(), is_within)) continue;
    Exit* raised = terms.arena.allocate<Exit>(own.size);
    for (size_t i = 0; i < own.size; ++i) {
      raised[i] = {own[i].guard, std::max(own[i].cost, (*known)[i].cost)};
    }
    known->data = raised;
  }
  return terms.arena.copy(bounds);
}

const Grouping& Tables::grouping(Table& table, bool with_slices) {
  if (const Grouping* known = table.groupings[with_slices].get()) return *known;
  Map<Term*, size_t> index;
  std::vector<std::vector<TokenId>> members;
  std::vector<Group> groups;
  size_t last = 0;  // neighbouring tokens mostly end in the same state
  auto members_of = [&](Term* end) -> std::vector<TokenId>& {
    if (!groups.empty() && groups[last].end == end) return members[last];
    last = index.memo(end, [&] {
      groups.push_back({end, {}});
      members.emplace_back();
      return groups.size() - 1;
    });
    return members[last];
  };
  auto take = [&](TokenId token, Term* end) { members_of(end).push_back(token); };
  Grouping result{};
  Walk walk(*this, table.follow, true);
  walk.run(table.term, table.cut, with_slices, take);
  for (auto [node, end] : walk.found.branches) {
    Span<TokenId> below = tokens->tokens_below(node);
    std::vector<TokenId>& group = members_of(end);
    group.insert(group.end(), below.begin(), below.end());
  }
  walk.found.branches.clear();
  sort_unique(walk.found.slice_ends);
  result.in_slices = walk.taken();
  result.slice_ends = terms.arena.copy(walk.found.slice_ends);
  for (size_t i = 0; i < groups.size(); ++i) groups[i].tokens = set_of(members[i]);
  result.groups = terms.arena.copy(groups);
  return *table.groupings[with_slices].set_once(terms.arena.make(result));
}

Tables::CharacterStep Tables::step(Term* term, unsigned kind, bool is_guard) {
  return steps_.memo({term, is_guard ? term : nullptr, kind}, [&] {
    bool all_alive = true;
    TermList reached, states, next;
    for (const TokenTrie::Spelling& spelling : tokens->sliced[kind].characters) {
      states.assign(1, term);
      for (const ByteSet& spelled : spelling) {
        ByteSet bytes = spelled & tokens->alphabet;
        next.clear();
        for (Term* state : states) {
          ByteSet starts = state->class_starts;  // one byte of each class is enough
          starts |= bytes.edges();
          (starts & bytes).each([&](uint8_t byte) {
            Term* moved = is_guard ? terms.advance(state, byte) : terms.derive(state, byte);
            all_alive &= !moved->dead();
            if (!moved->dead()) next.push_back(moved);
          });
        }
        sort_unique(next);
        work.spend(next.size());
        states.swap(next);
      }
      reached.insert(reached.end(), states.begin(), states.end());
    }
    sort_unique(reached);
    return CharacterStep{terms.arena.copy(reached), all_alive};
  });
}

Trail Tables::trail(Term* texts, const Cut* cut, Term* lexeme) {
  struct Place {
    NodeId node;
    Term* texts;
    Term* lexeme;
  };
  return trails_.memo({texts, cut, reinterpret_cast<uintptr_t>(lexeme)}, [&] {
    std::vector<TokenId> along;
    std::vector<NodeId> ends;
    std::vector<Place> stack;
    for (NodeId node : cut->nodes) stack.push_back({node, texts, lexeme ? lexeme : terms.dead});
    while (!stack.empty()) {
      Place place = stack.back();
      stack.pop_back();
      work.spend();
      place.texts->first.each([&](uint8_t byte) {
        NodeId child = tokens->child(place.node, byte);
        if (child == kNone) return;
        Place next{child, terms.derive(place.texts, byte), terms.derive(place.lexeme, byte)};
        if (!next.lexeme->is(Term::kEndless)) {
          tokens->each_token(tokens->nodes[child], [&](TokenId token) { along.push_back(token); });
        }
        if (next.texts->nullable()) ends.push_back(child);
        // A set that grows by one key keeps all its branches but one, so their trails are kept.
        constexpr size_t kManyBranches = 6;  // with fewer, the walk is as quick as the memo
        if (next.texts->parts.size < kManyBranches) return stack.push_back(next);
        Trail below = trail(next.texts, cut_of({&child, 1}), lexeme ? next.lexeme : nullptr);
        work.spend((below.along.size + below.ends.size) / 8);
        along.insert(along.end(), below.along.begin(), below.along.end());
        ends.insert(ends.end(), below.ends.begin(), below.ends.end());
      });
    }
    sort_unique(ends);
    return Trail{terms.arena.copy(along), terms.arena.copy(ends)};
  });
}

const Cut* Tables::without(const Cut* cut, Span<NodeId> nodes) {
  if (nodes.empty()) return cut;
  return remainders_.memo({cut, cut_of(nodes), 0}, [&] {
    std::vector<NodeId> kept;
    std::set_difference(cut->nodes.begin(), cut->nodes.end(), nodes.begin(), nodes.end(),
                        std::back_inserter(kept));
    return kept.empty() ? nullptr : cut_of(kept);
  });
}

const Cut* Tables::unite(const Cut* left, const Cut* right) {
  if (left == right) return left;
  return unions_.memo({left, right, 0}, [&] {
    std::vector<NodeId> nodes;
    std::set_union(left->nodes.begin(), left->nodes.end(), right->nodes.begin(), right->nodes.end(),
                   std::back_inserter(nodes));
    return cut_of(nodes);
  });
}

const Cut* Tables::cut_of(Span<NodeId> nodes) {
  GRAMMARX_ASSERT(std::is_sorted(nodes.begin(), nodes.end()));
  work.spend(nodes.size / 8);
  auto equal = [&](const Cut& known) { return known.nodes == nodes; };
  constexpr size_t kLong = 256;  // from here on, the hash for masks is quicker
  uint64_t hash = nodes.size < kLong ? nodes.hash() : hash_words(nodes.data, nodes.size);
  return cuts_.intern(hash, equal, [&] {
    nodes_in_cuts.add(nodes.size);
    Cut cut{terms.arena.copy(nodes), {}, 0};
    for (NodeId id : nodes) {
      const TokenTrie::Node& node = tokens->nodes[id];
      cut.weight += node.weight;
      for (unsigned i = 0; i < node.child_count; ++i) {
        cut.next.add(tokens->node_bytes[node.children + i]);
      }
    }
    return terms.arena.make(cut);
  });
}

const Cut* Tables::cut_of_any(std::vector<NodeId>& nodes) {
  // Past this many, a pass over one bit for each node of the trie is quicker than sorting.
  constexpr size_t kMostSorted = 512;
  if (nodes.size() <= kMostSorted) {
    sort_unique(nodes);
    return cut_of(nodes);
  }
  std::vector<uint32_t> bits(*std::max_element(nodes.begin(), nodes.end()) / 32 + 1);
  set_bits(bits.data(), nodes);
  nodes.clear();
  each_bit(bits, [&](NodeId node) { nodes.push_back(node); });
  return cut_of(nodes);
}

TokenSet Tables::set_of(const std::vector<TokenId>& ids) {
  if (!is_dense(ids.size())) return {terms.arena.copy(ids), false};
  std::vector<uint32_t> mask(tokens->words);
  set_bits(mask.data(), ids);
  return intern(mask);
}

TokenSet Tables::intern(const std::vector<uint32_t>& mask) {
  GRAMMARX_ASSERT(mask.size() == tokens->words);
  work.spend(mask.size() / 8);
  Span<uint32_t> words(mask);
  auto equal = [&](const TokenSet& known) { return known.items == words; };
  return *masks_.intern(hash_words(words.data, words.size), equal,
                        [&] { return terms.arena.make(TokenSet{terms.arena.copy(words), true}); });
}

}  // namespace grammarx
