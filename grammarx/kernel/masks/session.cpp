#include "masks/session.h"

#include "summaries/summaries.h"
#include "support/check.h"
#include "support/counters.h"

namespace grammarx {
namespace {

Counter states_made("states");

}  // namespace

Session::Session(std::shared_ptr<const Grammar> grammar, RuleId root,
                 std::shared_ptr<Tables> shared)
    : grammar_(std::move(grammar)),
      tables(std::move(shared)),
      terms(tables->terms),
      tokens(*tables->tokens),
      machines(*grammar_, root, terms, arena),
      parser(machines),
      costs(machines, parser, root) {
  if (Summaries::suit(*grammar_, machines, root)) {
    summaries = std::make_unique<Summaries>(machines, parser, *tables);
  }
  Config first = first_config(root);
  Configs configs{first};
  if (tokens.drops_leading_space) {
    // Decoding drops one space at the start, so the tokens may have it there.
    Term* space = terms.literal(" ");
    configs.push_back(first);
    configs[0].term = terms.concat(space, first.term);
    configs[1].term = terms.concat(terms.negate(terms.ahead(space)), first.term);
  }
  keep_live(configs);
  start = state(configs);
}

Session::~Session() = default;

Cost Session::quick_bound(const Config& config) {
  std::optional<Cost> proved = summaries ? summaries->bound(config) : std::nullopt;
  return proved ? *proved : costs.bound(config);
}

Cost Session::quick_bound(Span<Config> configs) {
  Cost least = kNever;
  for (const Config& config : configs) least = std::min(least, quick_bound(config));
  return least;
}

// Where masks come from summaries, only the text itself reaches a row, and seldom twice.
Span<Option> Session::options(Row* row, int byte) {
  if (byte < 0 || !summaries) return parser.expanded(row).options;
  Span<Option> found = parser.peek(row, ByteSet::range(byte, byte));
  if (row->expanded) return found;
  peeked_.assign(found.begin(), found.end());
  return peeked_;
}

Config Session::first_config(RuleId root) {
  std::vector<Item> items{{machines[root].start(), nullptr, nullptr}};
  Config first{terms.empty, nullptr, nullptr, parser.row(items)};
  // A lone lexeme is entered at once: the last lexeme needs one way out found, not all of them.
  Row& row = parser.expanded(first.row);
  if (row.accepts || row.options.size != 1 || row.options[0].excluded) return first;
  Row& next = parser.expanded(parser.after(row.options[0]));
  return next.options.empty() ? enter(terms.empty, row.options[0]) : first;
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

Row* Session::row_after(const Config& config) {
  if (!config.excluded) return config.row;
  // The tokens `"`, `",` and `"]` all end the same text.
  return recorded_.memo({config.row, config.text}, [&] {
    std::string text = spell(config.text);
    return parser.record(config.row, &text);
  });
}

void Session::step(Configs& configs, std::string_view text, bool merge) {
  for (char character : text) {
    uint8_t byte = static_cast<uint8_t>(character);
    if (configs.size() == 1 && configs[0].term->ends == terms.dead) {
      // The usual case: one reading, in a lexeme that cannot end here.
      Config& only = configs[0];
      if (only.excluded) {
        only = derive(only, byte);
      } else {
        only.term = terms.derive(only.term, byte);
      }
      if (only.term != terms.dead) continue;
      return configs.clear();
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
  bool has_moved = !(Span<Config>(out) == from.configs) || terms.tracks_spelling();
  if (has_moved) keep_live(out);  // most tokens of a string or a comment change nothing
}

void Session::keep_live(Configs& configs) {
  for (Config& config : configs) config.term = terms.between_tokens(config.term);
  auto is_dead = [&](const Config& config) { return quick_bound(config) == kNever; };
  configs.erase(std::remove_if(configs.begin(), configs.end(), is_dead), configs.end());
}

void Session::merge_rows(Configs& sorted) {
  GRAMMARX_ASSERT(std::is_sorted(sorted.begin(), sorted.end()));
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
    states_made.add();
    State fresh{};
    fresh.bound = quick_bound(configs);
    fresh.allowance = grammar_->timed ? allowance(configs) : kUnbounded;
    fresh.configs = arena.copy(configs);
    return arena.make(fresh);
  });
}

Follow Session::follow(Row* row) {
  if (costs.is_last(row)) return Follow::kNothing;
  return may_release(row) ? Follow::kReleased : Follow::kGuarded;
}

// Searches the rows that `start` leads to by lexemes that match nothing.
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

std::string Session::describe(const State& state) {
  std::string text;
  for (const Config& config : state.configs) {
    text += "in " + dump(config.term);
    if (config.excluded) text += ", recording \"" + spell(config.text) + "\"";
    text += "; at most " + std::to_string(costs.bound(config)) + " bytes to finish; then\n";
    for (const Item& item : config.row->items) {
      Machine* machine = item.local->machine;
      text += "  rule" + std::to_string(machines.rule_of(machine)) + ": ";
      text += machine->describe(item.local) + "\n";
    }
  }
  return text;
}

size_t Session::bytes_used() const {
  return arena.bytes() + parser.bytes_used() + costs.bytes_used() + states_.bytes() +
         texts_.bytes() + recorded_.bytes() + (summaries ? summaries->bytes_used() : 0);
}

}  // namespace grammarx
