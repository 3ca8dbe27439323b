#include "masks/masks.h"

#include "lexemes/watched.h"
#include "masks/bits.h"
#include "masks/many_keys.h"
#include "summaries/summaries.h"
#include "support/check.h"
#include "support/counters.h"
#include "support/words.h"

namespace grammarx {
namespace {

Counter masks_built("masks"), lexemes_visited("mask_visits"), tried_singly("single_tokens");

// Whether writing the recipe out takes much longer than copying one dense set. The unit is the time
// to set one bit, in which eight words can be united, and finding a set takes eight.
bool is_slow(const Recipe& recipe, size_t words) {
  size_t steps = recipe.on.size;
  for (const TokenSet& set : recipe.sets) steps += 8 + set.items.size / (set.dense ? 8 : 1);
  return steps > words / 5;
}

}  // namespace

const Recipe& Masks::prepare(State& state, bool has_budget) {
  if (const Recipe* recipe = known(state)) return *recipe;
  if (!summarise(state, has_budget))
    state.mask = build(state, nullptr, state.bound == 0, session_.arena);
  state.worst_successor = worst_;
  state.mask_uses.set(1);
  state.recipe.set(&state.mask);
  return state.mask;
}

// False if the general walk must make the mask.
bool Masks::summarise(State& state, bool has_budget) {
  // A token takes a few microseconds to try, so past this many the general walk is quicker.
  constexpr size_t kMostDoubtful = 200;
  if (!session_.summaries) return false;
  singles_.clear(), on_.clear();
  auto mask = session_.summaries->mask(state.configs, has_budget, singles_);
  if (!mask || singles_.size() > kMostDoubtful) return false;
  worst_ = mask->worst_successor;
  tried_singly.add(singles_.size());
  for (TokenId token : singles_) {
    session_.step_token(state, token, true, after_);
    if (after_.empty()) continue;
    on_.push_back(token);
    Cost cost = session_.quick_bound(after_);
    if (has_budget && cost == kHuge) cost = session_.costs.bound(after_);
    worst_ = std::max(worst_, cost);
  }
  const std::vector<TokenId>& eos_ids = session_.tokens.eos_ids;
  if (state.bound == 0) on_.insert(on_.end(), eos_ids.begin(), eos_ids.end());
  state.mask = {{mask->tokens, 1}, session_.arena.copy(on_), {}};
  return true;
}

// Two threads may lose a count, or both merge. Neither does harm.
const Recipe* Masks::count_use(State& state) const {
  const Recipe* recipe = state.recipe.get();
  uint32_t uses = state.mask_uses.get() + 1;
  size_t words = session_.tokens.words;
  if (uses == kUsesBeforeMerging && is_slow(*recipe, words)) {
    std::vector<uint32_t> merged(words);
    write_mask(*recipe, merged.data(), words);
    auto& shared = session_.terms.arena;
    const TokenSet* set = shared.make(session_.tables->intern(merged));
    recipe = shared.make(Recipe{{set, 1}, {}, {}});
    state.recipe.set(recipe);
  }
  state.mask_uses.set(uses);
  return recipe;
}

Recipe Masks::build(const State& state, Filter* filter, bool with_eos, Arena& memory) {
  masks_built.add();
  filter_ = filter;
  worst_ = 0;
  reached_.clear(), places_.clear(), visited_.clear();
  sets_.clear(), singles_.clear(), on_.clear(), off_.clear();
  build_key_tables(state.configs);
  for (const Config& config : state.configs) visit({config, session_.tables->root, 0});
  // Each round goes one lexeme further into the tokens.
  while (!reached_.empty()) {
    round_.swap(reached_);
    reached_.clear(), places_.clear();
    for (const Visit& end : round_) cross(end);
  }
  judge_singly(state);
  const std::vector<TokenId>& eos_ids = session_.tokens.eos_ids;
  if (with_eos) on_.insert(on_.end(), eos_ids.begin(), eos_ids.end());
  return finish(memory);
}

// In a key, each class that it may yet belong to has a config. These start at the trie's root.
void Masks::build_key_tables(Span<Config> configs) {
  if (configs.size < Tables::kFewestTogether) return;
  TermList keys;
  std::optional<Follow> follow;
  for (const Config& config : configs) {
    if (!config.excluded || config.term->table.get()) continue;
    Row* row = row_after_any(session_.parser, config);
    if (!row) continue;
    if (!follow) follow = session_.follow(row);
    if (session_.follow(row) == *follow) keys.push_back(config.term);
  }
  sort_unique(keys);
  if (follow) session_.tables->build_together(std::move(keys), *follow);
}

// A verdict on a single token overrules the tables.
void Masks::judge_singly(const State& state) {
  sort_unique(singles_);
  tried_singly.add(singles_.size());
  auto is_allowed = [&](const Config& config) {
    worst_ = std::max(worst_, session_.costs.bound(config));
    return passes(config);
  };
  for (TokenId token : singles_) {
    session_.step_token(state, token, false, after_);
    bool allowed = std::any_of(after_.begin(), after_.end(), is_allowed);
    (allowed ? on_ : off_).push_back(token);
  }
}

Recipe Masks::finish(Arena& memory) {
  std::sort(sets_.begin(), sets_.end(), [](const TokenSet& a, const TokenSet& b) {
    return std::pair(!a.dense, a.items.data) < std::pair(!b.dense, b.items.data);
  });
  auto same = [](const TokenSet& a, const TokenSet& b) { return a.items.data == b.items.data; };
  sets_.erase(std::unique(sets_.begin(), sets_.end(), same), sets_.end());
  // A set of a few tokens takes less room as those tokens.
  auto is_tiny = [](const TokenSet& set) {
    return !set.dense && set.items.size * sizeof(TokenId) < sizeof set;
  };
  for (const TokenSet& set : sets_) {
    if (is_tiny(set)) on_.insert(on_.end(), set.items.begin(), set.items.end());
  }
  sets_.erase(std::remove_if(sets_.begin(), sets_.end(), is_tiny), sets_.end());
  return {memory.copy(sets_), memory.copy(on_), memory.copy(off_)};
}

bool Masks::passes(const Config& config) {
  return filter_ ? filter_->passes(config) : session_.costs.bound(config) != kNever;
}

// Takes the tokens that end in the config's lexeme, and notes where others leave it.
void Masks::visit(const Visit& at) {
  work.spend(2);
  lexemes_visited.add();
  const Config& config = at.config;
  if (config.term->nullable()) {
    Term* guard = session_.guard_after(config);
    Row* row = guard->dead() ? nullptr : session_.row_after(config);
    if (row) reach(guard, row, at.cut, at.after_unknown_text);
  }
  if (!config.term->first.meets(at.cut->next)) return;
  if (config.excluded && at.after_unknown_text) return try_all_singly(at);
  if (config.excluded && session_.machines.guesses_texts) {
    if (filter_ || is_watched(session_.terms, config.term)) return follow_text(at);
  }
  Row* row = row_after_any(session_.parser, config);
  if (!row) return;
  Tables& tables = *session_.tables;
  bool exact = filter_ != nullptr;
  Table& table = tables.table(config.term, at.cut, session_.follow(row), exact);
  if (at.after_unknown_text && may_reuse_text(config.term, table, row)) {
    try_singly(table.inside);
  } else {
    take_inside(config.term, table, row);
  }
  Span<NodeId> blocked = config.excluded ? set_aside(at, table, row) : Span<NodeId>();
  for (Crossing crossing : table.crossings) {
    if (const Cut* cut = tables.without(crossing.cut, blocked)) {
      reach(crossing.guard, row, cut, at.after_unknown_text || config.excluded);
    }
  }
}

// Whether an ending could make up the very key that these tokens have just written. A side may
// reject any number of the usual spare keys, so no short list has those that it could take.
bool Masks::may_reuse_text(Term* lexeme, const Table& table, Row* row) {
  if (!is_watched(session_.terms, lexeme)) return false;
  auto is_assumed = [&](Span<Exit> exits) { return session_.costs.bound(exits, row) == kHuge; };
  return std::any_of(table.exit_bounds.begin(), table.exit_bounds.end(), is_assumed);
}

void Masks::try_singly(const TokenSet& set) {
  if (!set.dense) return void(singles_.insert(singles_.end(), set.items.begin(), set.items.end()));
  each_bit(set.items, [&](TokenId token) { singles_.push_back(token); });
}

// Only the tokens that the lexeme does not rule out. After a space, `true` would bring in every
// word that starts with `t`.
void Masks::try_all_singly(const Visit& at) {
  constexpr unsigned kMostFollowed = 24;  // first bytes; a wider term rules out few tokens
  const TokenTrie& trie = session_.tokens;
  std::vector<std::pair<NodeId, Term*>> pending;
  for (NodeId node : at.cut->nodes) pending.emplace_back(node, at.config.term);
  while (!pending.empty()) {
    auto [id, term] = pending.back();
    pending.pop_back();
    work.spend();
    const TokenTrie::Node& node = trie.nodes[id];
    for (NodeId child = node.children; child < node.children + node.child_count; ++child) {
      Term* next = session_.terms.derive(term, trie.node_bytes[child]);
      if (next->nullable() || next->first.size() > kMostFollowed) {
        trie.collect(child, singles_);
      } else if (!next->dead()) {
        trie.each_token(trie.nodes[child], [&](TokenId token) { singles_.push_back(token); });
        pending.emplace_back(child, next);
      }
    }
  }
}

// The width of a new block changes what the rest costs, so its newline is followed byte by byte.
// A comment in it takes nearly every token, but there the next line will set the width.
void Masks::follow_text(const Visit& at) {
  constexpr unsigned kFreeText = 64;  // first bytes; blanks and comment markers are far fewer
  const Config& config = at.config;
  Tables& tables = *session_.tables;
  const TokenTrie& trie = session_.tokens;
  Row* row = row_after_any(session_.parser, config);
  if (!row) return try_all_singly(at);
  if (config.term->first.size() < kFreeText || !config.excluded->dead()) {
    for (NodeId node : at.cut->nodes) {
      (config.term->first & at.cut->next).each([&](uint8_t byte) {
        NodeId child = trie.child(node, byte);
        if (child == kNone) return;
        Config next = session_.derive(config, byte);
        if (next.term->dead()) return;
        Config end = next;
        end.term = session_.terms.between_tokens(end.term);
        if (trie.nodes[child].token != kNone && allows(end)) {
          trie.each_token(trie.nodes[child], [&](TokenId token) { on_.push_back(token); });
        }
        if (trie.nodes[child].child_count > 0) visit({next, tables.cut_of({&child, 1}), 0});
      });
    }
    return;
  }
  Table& table = tables.table(config.term, at.cut, session_.follow(row), true);
  for (const Group& group : tables.grouping(table, false).groups) {
    Config end{session_.terms.between_tokens(group.end), config.excluded, nullptr, config.row};
    if (!session_.costs.depends_on_text(end)) {
      if (allows(end)) sets_.push_back(group.tokens);
    } else if (group.tokens.dense) {
      return try_all_singly(at);
    } else {
      try_singly(group.tokens);
    }
  }
  for (Crossing crossing : table.crossings) {
    for (NodeId node : crossing.cut->nodes) trie.collect(node, singles_);
  }
}

// Whether a token may end in `config`. If so, `worst_` takes note of it.
bool Masks::allows(const Config& config) {
  work.spend();
  if (!passes(config)) return false;
  worst_ = std::max(worst_, session_.costs.bound(config));
  return true;
}

// The table is that of `lexeme`, or of the same without its far bounds.
void Masks::take_inside(Term* lexeme, Table& table, Row* row) {
  if (table.inside.items.empty()) return;
  Cost worst = 0, best = kNever;
  for (Span<Exit> exits : table.exit_bounds) {
    Cost cost = session_.costs.bound(exits, row);
    worst = std::max(worst, cost);
    best = std::min(best, cost);
  }
  if (best == kNever) return;
  if (worst < kHuge && (!filter_ || worst <= filter_->limit)) {
    worst_ = std::max(worst_, worst);
    sets_.push_back(table.inside);
    return;
  }
  // Only some of the tokens will do, so they are judged by the state in which they end.
  if (table.term != lexeme && is_watched(session_.terms, lexeme)) {  // a side may need the room
    return take_inside(lexeme, session_.tables->table(lexeme, table.cut, table.follow, true), row);
  }
  auto may_end = [&](Term* term) {
    return allows({session_.terms.between_tokens(term), nullptr, nullptr, row});
  };
  const Grouping* grouping = &session_.tables->grouping(table, true);
  Span<Term*> ends = grouping->slice_ends;
  size_t passing = std::count_if(ends.begin(), ends.end(), may_end);
  if (passing > 0 && passing == ends.size) {
    sets_.push_back(grouping->in_slices);
  } else if (passing > 0) {
    grouping = &session_.tables->grouping(table, false);
  }
  for (const Group& group : grouping->groups) {
    if (may_end(group.end)) sets_.push_back(group.tokens);
  }
}

// A recorded lexeme uses the table of any text. This sets aside the tokens for which the text
// matters, to be tried singly, and gives the nodes where the table's crossings do not apply.
Span<NodeId> Masks::set_aside(const Visit& at, const Table& table, Row* row) {
  // A key that is taken makes the completion use a longer one. Eight bytes more are enough for
  // more keys than any text holds.
  constexpr Cost kDetour = 8;
  Terms& terms = session_.terms;
  Tables& tables = *session_.tables;
  const Config& config = at.config;
  bool is_endless = config.term->is(Term::kEndless);
  Term* texts = config.excluded;
  if (Term* contested = filter_ || !is_endless ? session_.costs.contested(config) : nullptr) {
    contested = terms.derive(contested, spell(config.text));
    texts = terms.either({texts, contested});
    try_crossings_singly(tables.trail(contested, at.cut).ends, row);
  }
  // An endless lexeme can go on past any key that is taken, if the budget has room for that.
  bool careful = !is_endless || (filter_ && !filter_->has_room(row, plus(table.worst, kDetour)));
  Cost cost = session_.costs.bound(config);
  if (cost != kNever) worst_ = std::max(worst_, cost + kDetour);
  if (texts->dead()) return {};
  Trail trail = tables.trail(texts, at.cut, careful ? nullptr : config.term);
  singles_.insert(singles_.end(), trail.along.begin(), trail.along.end());
  return trail.ends;
}

// A key with no closing quote can end where thousands of tokens go on, but few of those leave it.
void Masks::try_crossings_singly(Span<NodeId> ends, Row* row) {
  if (ends.empty()) return;
  ByteSet next;
  Config after{session_.terms.empty, nullptr, nullptr, row};
  session_.each_active({&after, 1}, -1, false,
                       [&](const Config& each) { next |= each.term->first; });
  const TokenTrie& trie = session_.tokens;
  for (NodeId end : ends) {
    const TokenTrie::Node& node = trie.nodes[end];
    trie.each_token(node, [&](TokenId token) { singles_.push_back(token); });
    for (NodeId child = node.children; child < node.children + node.child_count; ++child) {
      if (next.has(trie.node_bytes[child])) trie.collect(child, singles_);
    }
  }
}

// Tokens that differ only in a leading space, say, reach the same row, and go on from it together.
void Masks::reach(Term* guard, Row* row, const Cut* cut, bool after_unknown_text) {
  // A union is a new cut, with no tables yet. Past this many nodes, they cost more than it saves.
  constexpr size_t kLargestUnited = 64;
  if (row->expanded && !row->first.meets(cut->next)) return;
  Config end{guard, nullptr, nullptr, row};
  if (cut != session_.tables->root && cut->nodes.size <= kLargestUnited) {
    size_t place =
        places_.memo({end, nullptr, after_unknown_text}, [&] { return reached_.size(); });
    if (place < reached_.size()) {
      reached_[place].cut = session_.tables->unite(reached_[place].cut, cut);
      return;
    }
  }
  reached_.push_back({end, cut, after_unknown_text});
}

// From the end of a lexeme into each one that may come next.
void Masks::cross(const Visit& at) {
  GRAMMARX_ASSERT(at.config.term->is(Term::kZeroWidth) && !at.config.term->dead());
  if (!visited_.insert(at)) return;
  Parser& parser = session_.parser;
  if (at.cut == session_.tables->root) parser.expanded(at.config.row);  // `accept` will need it
  std::optional<Cost> after_keys;
  if (at.config.term == session_.terms.empty) {
    after_keys = walk_many_keys(session_, at.config.row, at.cut, filter_, on_, singles_);
    worst_ = std::max(worst_, after_keys.value_or(0));
  }
  entered_.clear();  // all are entered first, because a visit may use the parser's scratch
  for (const Option& option : parser.peek(at.config.row, at.cut->next)) {
    if (after_keys && !option.excluded) continue;
    if (!first_bytes(option.lexeme).meets(at.cut->next)) continue;
    Term* term = session_.terms.enter(at.config.term, option.lexeme);
    if (!term->dead()) entered_.push_back({term, option.excluded, nullptr, parser.after(option)});
  }
  if (at.cut == session_.tables->root) build_key_tables(entered_);
  for (const Config& config : entered_) visit({config, at.cut, at.after_unknown_text});
}

}  // namespace grammarx
