#include "masks.h"

#include "bits.h"

namespace grammarx {

void Masks::learn(State& state) {
  if (state.mask_uses == 0) {
    state.mask = build(state, {}, state.bound == 0, session_.arena);
    state.worst_successor = worst_;
  }
  if (state.mask_uses + 1 == kUsesBeforeMerging) {
    size_t steps = state.mask.on.size, words = session_.tokens.words;
    for (const TokenSet& set : state.mask.sets) steps += 8 + set.items.size / (set.dense ? 8 : 1);
    if (steps > words / 5) {
      std::vector<uint32_t> merged(words);
      write_mask(state.mask, merged.data(), words);
      state.mask = {{session_.arena.make(session_.tables->intern(merged)), 1}, {}, {}};
    }
  }
  ++state.mask_uses;
}

Recipe Masks::build(const State& state, Filter filter, bool with_eos, Arena& memory) {
  filter_ = filter;
  worst_ = 0;
  reached_.clear(), places_.clear(), visited_.clear(), sets_.clear(), suspects_.clear(),
      on_.clear(), off_.clear();
  for (const Config& config : state.configs) visit({config, session_.tables->root, 0});
  while (!reached_.empty()) {
    round_.swap(reached_);
    reached_.clear(), places_.clear();
    for (const Visit& end : round_) cross(end);
  }
  sort_unique(suspects_);
  for (TokenId token : suspects_) {
    session_.step_token(state, token, false, after_);
    auto is_allowed = [&](const Config& config) {
      worst_ = std::max(worst_, session_.bound(config));
      return passes(config, filter);
    };
    (std::any_of(after_.begin(), after_.end(), is_allowed) ? on_ : off_).push_back(token);
  }
  if (with_eos)
    on_.insert(on_.end(), session_.tokens.eos_ids.begin(), session_.tokens.eos_ids.end());
  std::sort(sets_.begin(), sets_.end(), [](const TokenSet& a, const TokenSet& b) {
    return std::pair(!a.dense, a.items.data) < std::pair(!b.dense, b.items.data);
  });
  auto same = [](const TokenSet& a, const TokenSet& b) { return a.items.data == b.items.data; };
  sets_.erase(std::unique(sets_.begin(), sets_.end(), same), sets_.end());
  // A set of a few tokens takes less room as those tokens.
  auto is_folded = [&](const TokenSet& set) {
    bool is_tiny = !set.dense && set.items.size * sizeof(TokenId) < sizeof set;
    if (is_tiny) on_.insert(on_.end(), set.items.begin(), set.items.end());
    return is_tiny;
  };
  sets_.erase(std::remove_if(sets_.begin(), sets_.end(), is_folded), sets_.end());
  return {memory.copy(sets_), memory.copy(on_), memory.copy(off_)};
}

bool Masks::passes(const Config& config, Filter filter) {
  if (filter.kind == Filter::kWithinTokens) return plans_.fits(config, filter.limit);
  if (filter.kind == Filter::kWithinBytes) return session_.cost(config) <= filter.limit;
  return session_.bound(config) != kNever;
}

void Masks::visit(const Visit& at) {
  work.spend(2);
  const Config& config = at.config;
  if (config.term->nullable()) {
    Term* guard = session_.guard_after(config);
    Row* row = guard->dead() ? nullptr : session_.row_after(config);
    if (row) reach(guard, row, at.cut, at.after_unknown_text);
  }
  if (!config.term->first.meets(at.cut->next)) return;
  bool needs_text = filter_.kind != Filter::kAll && session_.machines.guesses_texts;
  if (config.excluded && (at.after_unknown_text || needs_text)) {
    if (!at.after_unknown_text && session_.bound(config) == kNever) return;
    for (NodeId node : at.cut->nodes) {
      (config.term->first & at.cut->next).each([&](uint8_t byte) {
        NodeId child = session_.tokens.child(node, byte);
        if (child != kNone) session_.tokens.collect(child, suspects_);
      });
    }
    return;
  }
  Row* row = session_.row_after_any(config);
  if (!row) return;
  Tables& tables = *session_.tables;
  bool exact = filter_.kind != Filter::kAll;
  Table& table = tables.table(config.term, at.cut, session_.follow(row), exact);
  take_inside(table, row);
  Span<NodeId> blocked = config.excluded ? set_aside(at) : Span<NodeId>();
  for (Crossing crossing : table.crossings) {
    if (const Cut* cut = tables.without(crossing.cut, blocked)) {
      reach(crossing.guard, row, cut, at.after_unknown_text || config.excluded);
    }
  }
}

void Masks::take_inside(Table& table, Row* row) {
  if (table.inside.items.empty()) return;
  Cost worst = 0, best = kNever;
  for (Span<Exit> outlook : table.outlooks) {
    Cost cost = session_.bound(outlook, row);
    worst = std::max(worst, cost);
    best = std::min(best, cost);
  }
  if (best == kNever) return;
  if (filter_.kind == Filter::kAll ? worst != kNever : worst <= filter_.limit) {
    worst_ = std::max(worst_, worst);
    return sets_.push_back(table.inside);
  }
  auto may_end = [&](Term* term) {
    work.spend();
    Config end{session_.terms.between_tokens(term), nullptr, nullptr, row};
    if (!passes(end, filter_)) return false;
    worst_ = std::max(worst_, session_.bound(end));
    return true;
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

// A recorded lexeme uses the table of any text. This marks the tokens for which the text matters as
// suspects, to be tried singly, and gives the nodes where the table's crossings do not apply.
Span<NodeId> Masks::set_aside(const Visit& at) {
  // A key that is taken makes the completion use a slightly longer one.
  constexpr Cost kDetour = 8;
  Terms& terms = session_.terms;
  Tables& tables = *session_.tables;
  const Config& config = at.config;
  bool careful = filter_.kind != Filter::kAll || !config.term->is(Term::kEndless);
  Term* texts = config.excluded;
  for (const Item& item : careful ? config.row->items : Span<Item>()) {
    Term* contested = item.local->machine->contested(item.local);
    if (!contested) continue;
    contested = terms.derive(contested, session_.spell(config.text));
    texts = terms.either({texts, contested});
    for (NodeId end : tables.trail(contested, at.cut).ends) session_.tokens.collect(end, suspects_);
  }
  if (Cost cost = session_.bound(config); cost != kNever) worst_ = std::max(worst_, cost + kDetour);
  if (texts->dead()) return {};
  Trail trail = tables.trail(texts, at.cut, careful ? nullptr : config.term);
  suspects_.insert(suspects_.end(), trail.along.begin(), trail.along.end());
  return trail.ends;
}

// Tokens that differ only in a leading space, say, reach the same row, and go on from it together.
void Masks::reach(Term* guard, Row* row, const Cut* cut, bool after_unknown_text) {
  constexpr size_t kLargestUnited = 64;  // a larger cut is better off with the tables that it has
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

void Masks::cross(const Visit& at) {
  if (!visited_.insert(at)) return;
  Parser& parser = session_.parser;
  if (at.cut == session_.tables->root) parser.expanded(at.config.row);  // `accept` will need it
  entered_.clear();  // all are entered first, because a visit may use the parser's scratch
  for (const Option& option : parser.glance(at.config.row, at.cut->next)) {
    if (!first_bytes(option.lexeme).meets(at.cut->next)) continue;
    Term* term = session_.terms.enter(at.config.term, option.lexeme);
    if (!term->dead()) entered_.push_back({term, option.excluded, nullptr, parser.after(option)});
  }
  for (const Config& config : entered_) visit({config, at.cut, at.after_unknown_text});
}

}  // namespace grammarx
