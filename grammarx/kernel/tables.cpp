#include "tables.h"

#include "distance.h"

namespace grammarx {

// One pass over the tokens below a cut. It leaves its results in the scratch of `Tables`.
class Tables::Walk {
 public:
  Walk(Tables& owner, Follow follow)
      : owner_(owner),
        terms_(owner.terms),
        tokens_(*owner.tokens),
        follow_(follow),
        live_(terms_.new_mark()),
        dead_(terms_.new_mark()) {
    owner.stack_.clear(), owner.crossed_.clear(), owner.found_.clear(), owner.ends_.clear();
    owner.slice_ends_.clear();
  }

  // Calls `take(token, end state)` for each token that stays inside the lexeme. If it gives true,
  // it took slices, and their tokens are in `mask_` instead.
  template <class Take>
  bool run(Term* term, const Cut* cut, bool with_slices, Take take) {
    // Slices pay only where most letters are allowed. Half of all tokens start with a space.
    static const ByteSet letters = ByteSet::range('a', 'z');
    auto is_wide = [](Term* state) { return (state->first & letters).size() > 20; };
    NodeId space = tokens_.child(tokens_.root, ' ');
    bool took_slices = false;
    for (NodeId node : cut->nodes) {
      bool at_root = node == tokens_.root;
      if (with_slices && (at_root || node == space) &&
          (is_wide(term) || (at_root && is_wide(terms_.derive(term, ' '))))) {
        sliced(term, at_root ? nullptr : &tokens_.nodes[node], take);
        took_slices = true;
      } else {
        children(node, term, take);
        finish(take);
      }
    }
    return took_slices;
  }

 private:
  // From the root, or from its child `head`.
  template <class Take>
  void sliced(Term* term, const Tokens::Node* head, Take take) {
    std::array<Term*, Tokens::kWideHead + 1> after;
    for (unsigned byte = 0; byte < Tokens::kWideHead; ++byte) {
      after[byte] = !head                ? terms_.derive(term, uint8_t(byte))
                    : byte == head->byte ? term
                                         : terms_.dead;
    }
    after[Tokens::kWideHead] = head ? terms_.dead : term;
    owner_.mask_.assign(tokens_.words, 0);
    auto walk_head = [&](NodeId top, unsigned byte) {
      if (byte == Tokens::kWideHead) return children(top, term, take, Tokens::kWideHead);
      NodeId node = tokens_.child(top, uint8_t(byte));
      if (node == kNone) return;
      head ? children(node, term, take) : arrive(node, after[byte], take);
    };
    for (unsigned k = 0; k < Tokens::kKinds; ++k) {
      const Tokens::Kind& kind = tokens_.sliced[k];
      std::array<unsigned, Tokens::kWideHead + 1> lengths{};
      Map<Term*, unsigned> known;
      for (unsigned byte = 0; byte <= Tokens::kWideHead; ++byte) {
        if (after[byte]->dead() || kind.by_head[byte].tokens.empty()) continue;
        lengths[byte] = known.memo(after[byte], [&] { return run_limit(after[byte], k); });
        if (lengths[byte] == 0) walk_head(kind.root, byte);
      }
      take_slices(kind, lengths);
    }
    for (unsigned byte = 0; byte <= Tokens::kWideHead; ++byte) {
      if (!after[byte]->dead()) walk_head(tokens_.unsliced_root, byte);
    }
    finish(take);
    if (!head) return;  // else the token that ends at the head belongs to an earlier lexeme
    tokens_.each_token(*head,
                       [&](TokenId token) { owner_.mask_[token / 32] &= ~(1u << token % 32); });
  }

  // Whether a token may end in `term`, which then counts as an end state.
  bool can_end_token(Term* term) {
    if (term->mark != live_ && term->mark != dead_) {
      bool live = !exits(terms_, owner_.outlook(term, follow_)).empty();
      term->mark = live ? live_ : dead_;
      if (live) owner_.ends_.push_back(term);
    }
    return term->mark == live_;
  }

  bool may_follow(Term* term, uint8_t byte) {
    return follow_ == Follow::kReleased || !terms_.advance(term->ends, byte)->dead();
  }

  template <class Take>
  void arrive(NodeId id, Term* term, Take& take) {
    const Tokens::Node& node = tokens_.nodes[id];
    if (node.token != kNone && can_end_token(term)) {
      tokens_.each_token(node, [&](TokenId token) { take(token, term); });
    }
    if (node.child_count == 0) return;
    if (follow_ != Follow::kNothing && term->nullable()) {
      const uint8_t* bytes = &tokens_.node_bytes[node.children];
      auto passes = [&](uint8_t byte) { return may_follow(term, byte); };
      if (std::any_of(bytes, bytes + node.child_count, passes))
        owner_.crossed_.push_back({tokens_.in_whole_trie[id], term->ends});
    }
    if (!term->is(Term::kZeroWidth)) owner_.stack_.push_back({id, term});
  }

  template <class Take>
  void children(NodeId id, Term* term, Take& take, unsigned lowest = 0) {
    const Tokens::Node& node = tokens_.nodes[id];
    for (NodeId child = node.children, end = child + node.child_count; child < end; ++child) {
      uint8_t byte = tokens_.node_bytes[child];
      if (!term->first.has(byte) || byte < lowest) continue;
      Term* next = terms_.derive(term, byte);
      if (next != terms_.dead) arrive(child, next, take);
    }
  }

  template <class Take>
  void finish(Take& take) {
    size_t visited = 0;
    for (auto& stack = owner_.stack_; !stack.empty(); ++visited) {
      Place place = stack.back();
      stack.pop_back();
      children(place.node, place.term, take);
    }
    work.spend(1 + visited / 8);
  }

  // The length such that `term` takes all shorter runs of this kind, no others, and cannot end
  // inside them; 0 if it is not that simple.
  unsigned run_limit(Term* term, unsigned kind) {
    constexpr size_t kMostStates = 96;
    TermList states{term}, next, ends;
    auto up_to = [&](unsigned length) {
      owner_.slice_ends_.insert(owner_.slice_ends_.end(), ends.begin(), ends.end());
      return length;
    };
    for (unsigned length = 1;; ++length) {
      ends.insert(ends.end(), states.begin(), states.end());
      bool all_alive = true;
      next.clear();
      for (Term* state : states) {
        if (!can_end_token(state) || can_cross(state, kind)) return 0;
        Run run = owner_.run(state, kind);
        all_alive &= run.all_alive;
        next.insert(next.end(), run.next.begin(), run.next.end());
      }
      sort_unique(next);
      if (next.empty()) return up_to(length);
      if (!all_alive || next.size() > kMostStates) return 0;
      if (next == states || length > Tokens::kLongestRun) return up_to(Tokens::kLongestRun + 1);
      states.swap(next);
    }
  }

  bool can_cross(Term* term, unsigned kind) {
    bool passes = false;
    if (follow_ == Follow::kNothing || !term->nullable()) return false;
    for (const Tokens::Spelling& spelling : Tokens::kinds()[kind]) {
      spelling[0].each([&](uint8_t byte) { passes |= may_follow(term, byte); });
    }
    return passes;
  }

  // Starts from the ready-made mask that is nearest, then corrects the heads that differ.
  void take_slices(const Tokens::Kind& kind,
                   const std::array<unsigned, Tokens::kWideHead + 1>& lengths) {
    auto corrections = [&](unsigned common, auto correct) {
      for (unsigned head = 0; head <= Tokens::kWideHead; ++head) {
        const Tokens::Slice& slice = kind.by_head[head];
        auto [from, to] = std::minmax(slice.below[common], slice.below[lengths[head]]);
        correct(Span(slice.tokens.data() + from, to - from));
      }
    };
    unsigned longest = *std::max_element(lengths.begin(), lengths.end());
    ptrdiff_t gain = 0;
    corrections(0, [&](Span<TokenId> tokens) { gain += tokens.size; });
    corrections(longest, [&](Span<TokenId> tokens) { gain -= tokens.size; });
    unsigned common = gain > 0 ? longest : 0;
    uint32_t* mask = owner_.mask_.data();
    const uint32_t* ready = kind.below[common].data();
    for (size_t i = 0, words = common ? tokens_.words : 0; i < words; ++i) mask[i] |= ready[i];
    corrections(common, [&](Span<TokenId> tokens) {
      for (TokenId token : tokens) mask[token / 32] ^= 1u << token % 32;
    });
  }

  Tables& owner_;
  Terms& terms_;
  const Tokens& tokens_;
  Follow follow_;
  uint32_t live_, dead_;
};

Tables::Tables(std::shared_ptr<const Tokens> vocabulary)
    : tokens(std::move(vocabulary)), terms(tokens->alphabet, tokens->atoms) {
  root = cut_of({&tokens->root, 1});
}

Table& Tables::table(Term* term, const Cut* cut, Follow follow, bool exact) {
  if (term->largest_bound > tokens->longest && (!exact || term->is(Term::kSimple))) {
    uint64_t bound = kUnbounded;
    Term* relaxed = terms.relax(term, tokens->longest, bound);
    if (relaxed != term) {
      Table& loose = table(relaxed, cut, follow, exact);
      if (plus(loose.worst, tokens->longest) <= bound) return loose;
    }
  }
  if (cut != root || (term->table && term->table->follow != follow)) {
    return *tables_.memo({term, cut, uint64_t(follow)}, [&] { return build(term, cut, follow); });
  }
  if (!term->table) term->table = build(term, cut, follow);
  return *term->table;
}

Table* Tables::build(Term* term, const Cut* cut, Follow follow) {
  Walk walk(*this, follow);
  auto take = [&](TokenId token, Term*) { found_.push_back(token); };
  bool sliced = walk.run(term, cut, true, take);
  Table result{term, cut, follow, {}, {}, {}, 0, {}};
  if (sliced) {
    for (TokenId token : found_) mask_[token / 32] |= 1u << token % 32;
  }
  result.inside = sliced ? intern(mask_) : set_of(found_);

  std::sort(crossed_.begin(), crossed_.end(), [](Place a, Place b) {
    return std::pair(a.term->id, a.node) < std::pair(b.term->id, b.node);
  });
  std::vector<Crossing> crossings;
  std::vector<NodeId> nodes;
  for (size_t i = 0; i < crossed_.size(); ++i) {
    if (nodes.empty() || nodes.back() != crossed_[i].node) nodes.push_back(crossed_[i].node);
    if (i + 1 < crossed_.size() && crossed_[i + 1].term == crossed_[i].term) continue;
    crossings.push_back({crossed_[i].term, cut_of(nodes)});
    nodes.clear();
  }
  result.crossings = terms.arena.copy(crossings);

  std::vector<Span<Exit>> outlooks;
  for (Term* end : ends_) {
    Span<Exit> own = exits(terms, outlook(end, follow));
    result.worst = std::max(result.worst, own[own.size - 1].cost);
    auto same_guards = [&](Span<Exit> other) {
      auto same = [](Exit a, Exit b) { return a.guard == b.guard; };
      return std::equal(own.begin(), own.end(), other.begin(), other.end(), same);
    };
    work.spend(1 + outlooks.size() / 16);
    auto known = std::find_if(outlooks.begin(), outlooks.end(), same_guards);
    if (known == outlooks.end()) {
      outlooks.push_back(own);
    } else if (!std::equal(own.begin(), own.end(), known->begin(),
                           [](Exit a, Exit b) { return a.cost <= b.cost; })) {
      Exit* dearest = terms.arena.allocate<Exit>(own.size);
      for (size_t i = 0; i < own.size; ++i) {
        dearest[i] = {own[i].guard, std::max(own[i].cost, (*known)[i].cost)};
      }
      known->data = dearest;
    }
  }
  result.outlooks = terms.arena.copy(outlooks);
  return terms.arena.make(result);
}

const Grouping& Tables::grouping(Table& table, bool with_slices) {
  if (table.groupings[with_slices]) return *table.groupings[with_slices];
  Map<Term*, size_t> index;
  std::vector<std::vector<TokenId>> members;
  std::vector<Group> groups;
  auto take = [&](TokenId token, Term* end) {
    size_t group = index.memo(end, [&] {
      groups.push_back({end, {}});
      members.emplace_back();
      return groups.size() - 1;
    });
    members[group].push_back(token);
  };
  Grouping result{};
  if (Walk(*this, table.follow).run(table.term, table.cut, with_slices, take)) {
    sort_unique(slice_ends_);
    result = {{}, intern(mask_), terms.arena.copy(slice_ends_)};
  }
  for (size_t i = 0; i < groups.size(); ++i) groups[i].tokens = set_of(members[i]);
  result.groups = terms.arena.copy(groups);
  return *(table.groupings[with_slices] = terms.arena.make(result));
}

Tables::Run Tables::run(Term* term, unsigned kind) {
  return runs_.memo({term, nullptr, kind}, [&] {
    bool all_alive = true;
    TermList reached, states, next;
    for (const Tokens::Spelling& spelling : Tokens::kinds()[kind]) {
      states.assign(1, term);
      for (const ByteSet& bytes : spelling) {
        next.clear();
        for (Term* state : states) {
          ByteSet starts = state->cuts;  // one byte of each class is enough
          starts |= (bytes & tokens->alphabet).edges();
          (starts & bytes & tokens->alphabet).each([&](uint8_t byte) {
            Term* moved = terms.derive(state, byte);
            moved->dead() ? void(all_alive = false) : next.push_back(moved);
          });
        }
        sort_unique(next);
        work.spend(next.size());
        states.swap(next);
      }
      reached.insert(reached.end(), states.begin(), states.end());
    }
    sort_unique(reached);
    return Run{terms.arena.copy(reached), all_alive};
  });
}

Trail Tables::trail(Term* texts, const Cut* cut, Term* lexeme) {
  return trails_.memo({texts, cut, reinterpret_cast<uintptr_t>(lexeme)}, [&] {
    std::vector<NodeId> ends;
    std::vector<std::pair<Place, Term*>> stack;
    found_.clear();
    for (NodeId node : cut->nodes) stack.push_back({{node, texts}, lexeme ? lexeme : terms.dead});
    while (!stack.empty()) {
      Place place = stack.back().first;
      Term* rest = stack.back().second;
      stack.pop_back();
      work.spend();
      place.term->first.each([&](uint8_t byte) {
        NodeId child = tokens->child(place.node, byte);
        if (child == kNone) return;
        Term *next = terms.derive(place.term, byte), *left = terms.derive(rest, byte);
        if (!left->is(Term::kEndless)) {
          tokens->each_token(tokens->nodes[child], [&](TokenId token) { found_.push_back(token); });
        }
        if (next->nullable()) ends.push_back(child);
        stack.push_back({{child, next}, left});
      });
    }
    sort_unique(ends);
    return Trail{terms.arena.copy(found_), terms.arena.copy(ends)};
  });
}

const Cut* Tables::without(const Cut* cut, Span<NodeId> nodes) {
  if (nodes.empty()) return cut;
  return remainders_.memo({nullptr, cut, reinterpret_cast<uintptr_t>(cut_of(nodes))}, [&] {
    std::vector<NodeId> kept;
    std::set_difference(cut->nodes.begin(), cut->nodes.end(), nodes.begin(), nodes.end(),
                        std::back_inserter(kept));
    return kept.empty() ? nullptr : cut_of(kept);
  });
}

const Cut* Tables::unite(const Cut* left, const Cut* right) {
  if (left == right) return left;
  return unions_.memo({nullptr, left, reinterpret_cast<uintptr_t>(right)}, [&] {
    std::vector<NodeId> nodes;
    std::set_union(left->nodes.begin(), left->nodes.end(), right->nodes.begin(), right->nodes.end(),
                   std::back_inserter(nodes));
    return cut_of(nodes);
  });
}

const Cut* Tables::cut_of(Span<NodeId> nodes) {
  work.spend(nodes.size / 8);
  auto equal = [&](const Cut& known) { return known.nodes == nodes; };
  return cuts_.intern(nodes.hash(), equal, [&] {
    Cut cut{terms.arena.copy(nodes), {}};
    for (NodeId id : nodes) {
      const Tokens::Node& node = tokens->nodes[id];
      for (unsigned i = 0; i < node.child_count; ++i)
        cut.next.add(tokens->node_bytes[node.children + i]);
    }
    return terms.arena.make(cut);
  });
}

TokenSet Tables::set_of(const std::vector<TokenId>& ids) {
  // Past this, setting the bits one by one is slower than merging a whole mask.
  if (ids.size() <= tokens->words / 8) return {terms.arena.copy(ids), false};
  mask_.assign(tokens->words, 0);
  for (TokenId token : ids) mask_[token / 32] |= 1u << token % 32;
  return intern(mask_);
}

TokenSet Tables::intern(const std::vector<uint32_t>& mask) {
  work.spend(mask.size() / 8);
  Span<uint32_t> words(mask);
  auto equal = [&](const TokenSet& known) { return known.items == words; };
  return *masks_.intern(words.hash(), equal,
                        [&] { return terms.arena.make(TokenSet{terms.arena.copy(words), true}); });
}

}  // namespace grammarx
