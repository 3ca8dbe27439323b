// One grammar at work on one vocabulary: its states, and how bytes and tokens move between them.
//
// A session only grows. When it passes its cap, the automaton starts another for new matchers, and
// this one lasts as long as the matchers that use it.
#pragma once

#include "completion.h"
#include "tables.h"

namespace grammarx {

// The bytes of a recorded lexeme so far; null when there are none.
struct Text {
  const Text* before;
  uint64_t byte;
};

// One reading of the text so far: inside a lexeme, with the parser's state for after it.
struct Config {
  Term* term;
  Term* excluded;  // null unless the lexeme is recorded
  const Text* text;
  Row* row;

  auto lexeme() const { return std::tie(term, excluded, text); }
  bool operator==(const Config& other) const {
    return lexeme() == other.lexeme() && row == other.row;
  }
  bool operator<(const Config& other) const {
    return lexeme() != other.lexeme() ? lexeme() < other.lexeme() : row < other.row;
  }
};
using Configs = std::vector<Config>;

// A mask, as the sets to unite and the tokens to correct afterwards. That is far smaller than the
// mask, and hardly slower to write out.
struct Recipe {
  Span<TokenSet> sets;  // dense ones first
  Span<TokenId> on, off;
};

struct State {
  Span<Config> configs;  // all live
  Cost bound;            // of the cheapest; 0 means that the text is complete
  Cost cost;             // kNever until `Session::cost` has been asked
  uint64_t allowance;    // tokens that may be spent in the current lexeme

  // Kept by Masks.
  uint32_t mask_uses;
  Recipe mask;
  Cost worst_successor;

  // Kept by Plans.
  State* next;  // after `byte`, on a shortest completion
  uint8_t byte;
  bool planned;
  TokenId first_token;
  Cost tokens;
};

class Session {
 public:
  Session(std::shared_ptr<const Grammar> grammar, RuleId root, std::shared_ptr<Tables> shared);

  // Replaces `configs` by those after `text`, dead ones included. Merging the rows of configs that
  // agree otherwise keeps an ambiguous grammar polynomial.
  void step(Configs& configs, std::string_view text, bool merge);
  // The live configs after a token.
  void step_token(const State& from, TokenId token, bool merge, Configs& out);
  State* state(Configs& live);

  // Calls `visit(config)` for each config and for the start of each lexeme that can follow without
  // a byte. Given `byte`, it may leave out those that cannot consume it.
  template <class Visit>
  void each_active(Span<Config> configs, int byte, bool merge, Visit visit);
  Config enter(Term* guard, const Option& option) {
    return {terms.enter(guard, option.lexeme), option.excluded, nullptr, parser.after(option)};
  }
  // The condition for the lexeme to end here.
  Term* guard_after(const Config& config) { return language(config)->ends; }
  Row* row_after(const Config& config);
  // The same for a text that is not known yet.
  Row* row_after_any(const Config& config) {
    return config.excluded ? parser.record(config.row, nullptr) : config.row;
  }
  Term* language(const Config& config) {
    return config.excluded ? terms.minus(config.term, config.excluded) : config.term;
  }
  Config derive(const Config& config, uint8_t byte);
  std::string spell(const Text* text);

  bool is_last(Row* row) {
    if (machines.ends_released) return false;  // which saves costing the row with no guard
    return quick_.cost(row, terms.empty) == 0 && parser.expanded(row).options.empty();
  }
  Follow follow(Row* row) {
    if (is_last(row)) return Follow::kNothing;
    return may_release(row) ? Follow::kReleased : Follow::kGuarded;
  }
  // The fewest bytes that finish the text.
  Cost cost(const Config& config) { return cost(config, shortest_); }
  Cost cost(State& state);
  // At least the cost, and 0 or kNever only if that is. In a large grammar it is far quicker.
  template <class... Place>
  Cost bound(const Place&... place) {
    Cost found = cost(place..., quick_);
    return found != kNever || &quick_ == &shortest_ ? found : cost(place..., shortest_);
  }

  size_t bytes_used() const {
    return arena.bytes() + parser.bytes_used() + leeways_.bytes_used() + shortest_.bytes_used() +
           direct_.bytes_used() + states_.bytes() + texts_.bytes();
  }

 private:
  std::shared_ptr<const Grammar> grammar_;

 public:
  const std::shared_ptr<Tables> tables;
  Terms& terms;
  const Tokens& tokens;
  Arena arena;
  Machines machines;
  Parser parser;
  State* start;  // has no configs if the language is empty

 private:
  struct Boundary {
    Term* guard;
    Row* row;
  };
  // Whether a guard may be released, and more text follow, before the next byte.
  bool may_release(Row* row) { return machines.releases_early && find_release(row); }
  bool find_release(Row* row);
  Cost cost(const Config& config, Completions& table);
  Cost cost(Span<Exit> ways_out, Row* row, Completions& table);
  void merge_rows(Configs& configs);
  void merge_boundaries();
  void keep_live(Configs& configs);
  uint64_t allowance(Span<Config> configs);

  Leeways leeways_{terms, arena};
  Completions shortest_{machines, leeways_, Completions::kAll};
  Completions direct_{machines, leeways_, Completions::kDirect};
  Completions& quick_;  // `shortest_` if it has closed forms
  Interner<State> states_;
  Map<Text, const Text*> texts_;
  Map<Row*, bool> releasing_;
  // Scratch.
  Configs moved_;
  std::vector<Boundary> boundaries_, round_;
  Set<Boundary> crossed_;
};

template <class Visit>
void Session::each_active(Span<Config> configs, int byte, bool merge, Visit visit) {
  boundaries_.clear(), crossed_.clear();
  auto reach = [&](const Config& config) {
    visit(config);
    if (!config.term->nullable()) return;
    Term* guard = guard_after(config);
    if (guard->dead()) return;
    if (byte >= 0 && terms.advance(guard, uint8_t(byte))->dead() && !may_release(config.row))
      return;
    Row* row = row_after(config);
    if (row && crossed_.insert({guard, row})) boundaries_.push_back({guard, row});
  };
  for (const Config& config : configs) reach(config);
  while (!boundaries_.empty()) {
    if (merge && boundaries_.size() > 1) merge_boundaries();
    round_.swap(boundaries_);
    boundaries_.clear();
    for (auto [guard, row] : round_) {
      work.spend();
      for (const Option& option : parser.expanded(row).options) {
        if (byte < 0 || option.lexeme->shortest == 0 || option.lexeme->first.has(byte)) {
          reach(enter(guard, option));
        }
      }
    }
  }
}

}  // namespace grammarx
