#include "session.h"

#include "distance.h"

namespace grammarx {

Session::Session(std::shared_ptr<const Grammar> grammar, RuleId root,
                 std::shared_ptr<Tables> shared)
    : grammar_(std::move(grammar)),
      tables(std::move(shared)),
      terms(tables->terms),
      tokens(*tables->tokens),
      machines(*grammar_, root, terms, arena),
      parser(machines),
      quick_(machines[root].plain ? shortest_ : direct_) {
  std::vector<Item> items{{machines[root].start(), nullptr, nullptr}};
  Config first{terms.empty, nullptr, nullptr, parser.row(items)};
  // A lone lexeme is entered at once: the last lexeme needs one way out found, not all of them.
  Row& row = parser.expanded(first.row);
  if (!row.accepts && row.options.size == 1 && !row.options[0].excluded) {
    Row& next = parser.expanded(parser.after(row.options[0]));
    if (next.options.empty()) first = enter(terms.empty, row.options[0]);
  }
  Configs configs{first};
  if (tokens.drops_leading_space) {
    Term* space = terms.literal(" ");
    configs.push_back(first);
    configs[0].term = terms.concat(space, first.term);
    configs[1].term = terms.concat(terms.negate(terms.ahead(space)), first.term);
  }
  keep_live(configs);
  start = state(configs);
}

Config Session::derive(const Config& config, uint8_t byte) {
  Config next{terms.derive(config.term, byte), nullptr, nullptr, config.row};
  if (!config.excluded || next.term->dead()) return next;
  next.excluded = terms.derive(config.excluded, byte);
  Text text{config.text, byte};
  next.text = texts_.memo(text, [&] { return arena.make(text); });
  if (!next.term->is(Term::kZeroWidth)) return next;
  // The lexeme is over, so its text can be handed in and forgotten.
  Term* guard = guard_after(next);
  Row* row = guard->dead() ? nullptr : row_after(next);
  return {row ? guard : terms.dead, nullptr, nullptr, row};
}

std::string Session::spell(const Text* text) {
  std::string bytes;
  for (; text; text = text->before) bytes.push_back(static_cast<char>(text->byte));
  work.spend(bytes.size() / 16);
  return {bytes.rbegin(), bytes.rend()};
}

Row* Session::row_after(const Config& config) {
  if (!config.excluded) return config.row;
  std::string text = spell(config.text);
  return parser.record(config.row, &text);
}

void Session::step(Configs& configs, std::string_view text, bool merge) {
  for (char character : text) {
    uint8_t byte = static_cast<uint8_t>(character);
    if (configs.size() == 1 && !configs[0].term->nullable()) {
      configs[0] = derive(configs[0], byte);
      if (configs[0].term->dead()) return configs.clear();
      continue;
    }
    moved_.clear();
    each_active(configs, byte, merge, [&](const Config& config) {
      Config next = derive(config, byte);
      if (!next.term->dead()) moved_.push_back(next);
    });
    work.spend(moved_.size());
    sort_unique(moved_);
    if (merge) merge_rows(moved_);
    configs.swap(moved_);
    if (configs.empty()) return;
  }
}

void Session::step_token(const State& from, TokenId token, bool merge, Configs& out) {
  out.clear();
  if (tokens.texts[token].empty()) return;
  out.assign(from.configs.begin(), from.configs.end());
  step(out, tokens.texts[token], merge);
  keep_live(out);
}

void Session::keep_live(Configs& configs) {
  for (Config& config : configs) config.term = terms.between_tokens(config.term);
  auto is_dead = [&](const Config& config) { return bound(config) == kNever; };
  configs.erase(std::remove_if(configs.begin(), configs.end(), is_dead), configs.end());
}

void Session::merge_rows(Configs& sorted) {
  size_t kept = 0;
  for (const Config& config : sorted) {
    if (kept > 0 && sorted[kept - 1].lexeme() == config.lexeme()) {
      sorted[kept - 1].row = parser.merge(sorted[kept - 1].row, config.row);
    } else {
      sorted[kept++] = config;
    }
  }
  sorted.resize(kept);
}

void Session::merge_boundaries() {
  std::sort(boundaries_.begin(), boundaries_.end(),
            [](const Boundary& a, const Boundary& b) { return a.guard < b.guard; });
  size_t kept = 0;
  for (const Boundary& boundary : boundaries_) {
    if (kept > 0 && boundaries_[kept - 1].guard == boundary.guard) {
      boundaries_[kept - 1].row = parser.merge(boundaries_[kept - 1].row, boundary.row);
    } else {
      boundaries_[kept++] = boundary;
    }
  }
  boundaries_.resize(kept);
}

State* Session::state(Configs& live) {
  sort_unique(live);
  Span<Config> configs(live);
  auto equal = [&](const State& known) { return known.configs == configs; };
  return states_.intern(configs.hash(), equal, [&] {
    work.spend(6 + configs.size);
    State fresh{};
    fresh.bound = kNever;
    for (const Config& config : configs) fresh.bound = std::min(fresh.bound, bound(config));
    fresh.cost = &quick_ == &shortest_ ? fresh.bound : kNever;
    fresh.allowance = grammar_->timed ? allowance(configs) : kUnbounded;
    fresh.configs = arena.copy(configs);
    return arena.make(fresh);
  });
}

bool Session::find_release(Row* start) {
  return releasing_.memo(start, [&] {
    std::vector<Row*> rows{start};
    Set<Row*> seen;
    for (size_t i = 0; i < rows.size(); ++i) {
      work.spend();
      for (const Option& option : parser.expanded(rows[i]).options) {
        if (option.lexeme->op == Op::kRelease) return true;
        if (option.lexeme->shortest > 0) continue;
        if (Row* next = parser.after(option); seen.insert(next)) rows.push_back(next);
      }
    }
    return false;
  });
}

uint64_t Session::allowance(Span<Config> configs) {
  std::optional<uint64_t> most;
  each_active(configs, -1, false, [&](const Config& config) {
    if (config.term->first.empty()) return;
    for (const Item& item : config.row->items) {
      most = std::max(most.value_or(0), item.local->machine->token_allowance(item.local));
    }
  });
  return most.value_or(kUnbounded);
}

Cost Session::cost(State& state) {
  if (state.cost != kNever) return state.cost;
  Cost least = kNever;
  for (const Config& config : state.configs) least = std::min(least, cost(config));
  return state.cost = least;
}

Cost Session::cost(const Config& config, Completions& table) {
  Row* row = row_after_any(config);
  if (!row || config.term->dead()) return kNever;
  Term* term = language(config);
  if (term->is(Term::kSimple)) return plus(term->shortest, table.cost(row, terms.empty));
  return cost(exits(terms, term->is(Term::kOpen) && is_last(row) ? terms.closed(term) : term), row,
              table);
}

Cost Session::cost(Span<Exit> ways_out, Row* row, Completions& table) {
  Cost best = kNever;
  for (Exit exit : ways_out) {
    if (exit.cost >= best) break;
    best = std::min(best, plus(exit.cost, table.cost(row, exit.guard)));
  }
  return best;
}

}  // namespace grammarx
