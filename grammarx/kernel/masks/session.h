// One grammar at work on one vocabulary: its states, and how bytes and tokens move between them.
//
// A *state* is all that matters of the text so far: the set of its live readings, each a `Config`.
// A byte moves each config by a derivative of its lexeme. Where the lexeme can end, the parser
// gives the lexemes that may come next, and each starts another config.
//
// Invariants. States are interned, so what is worked out for one, such as its mask, is found again
// by any text that leads there. Every config of a state is *live*: some text finishes it.
//
// Ownership. A session owns its machines, parser, states and arena, and shares its vocabulary's
// tables. It only grows. When it passes its cap, the automaton starts another for new matchers, and
// this one lasts as long as the matchers that use it.
#pragma once

#include "completion/costs.h"
#include "parsing/config.h"
#include "vocabulary/tables.h"

namespace grammarx {

// A mask, as the sets to unite and the tokens to correct afterwards. That is far smaller than the
// mask, and hardly slower to write out.
struct Recipe {
  Span<TokenSet> sets;  // dense ones first
  Span<TokenId> on, off;
};

struct State {
  Span<Config> configs;  // sorted
  Cost bound;            // at least the least `Costs::bound` of the configs; 0 if it is complete
  uint64_t allowance;    // tokens that may be spent in the current lexeme

  // Kept by Masks. The rest may be read with no lock once `recipe` is set.
  Published<const Recipe*> recipe;  // the mask with no budget
  Published<uint32_t> mask_uses;
  Cost worst_successor;  // no token of the mask leads to a state with a higher `Costs::bound`
  Recipe mask;           // where `recipe` points at first
};

class Summaries;

class Session {
 public:
  Session(std::shared_ptr<const Grammar> grammar, RuleId root, std::shared_ptr<Tables> shared);
  ~Session();

  // Replaces `configs` by those after `text`, dead ones included. With `merge`, configs in the same
  // lexeme become one, with the items of all their rows. That keeps an ambiguous grammar
  // polynomial.
  void step(Configs& configs, std::string_view text, bool merge);
  // The live configs after a token.
  void step_token(const State& from, TokenId token, bool merge, Configs& out);
  // Drops the dead ones, as between two tokens.
  void keep_live(Configs& configs);
  // The `State::bound` of these configs.
  Cost quick_bound(Span<Config> configs);
  // The state of these configs, which it sorts.
  State* state(Configs& live);

  // Calls `visit(config)` for each config and for the start of each lexeme that can follow without
  // a byte. Given a `byte` other than -1, it may leave out those that cannot consume it.
  template <class Visit>
  void each_active(Span<Config> configs, int byte, bool merge, Visit visit);
  // The start of the option's lexeme, after a lexeme that left `guard`.
  Config enter(Term* guard, const Option& option) {
    return {terms.enter(guard, option.lexeme), option.excluded, nullptr, parser.after(option)};
  }
  // One byte on, within the lexeme.
  Config derive(const Config& config, uint8_t byte);
  // The condition for the lexeme to end here.
  Term* guard_after(const Config& config) { return language(config)->ends; }
  // The row if it does; null if the machine refuses the recorded text.
  Row* row_after(const Config& config);
  Term* language(const Config& config) { return grammarx::language(terms, config); }
  // What a token table must know of the text after a lexeme that leads to `row`.
  Follow follow(Row* row);

  // The state's configs and their Earley items, a line each, for people.
  std::string describe(const State& state);
  size_t bytes_used() const;

 private:
  std::shared_ptr<const Grammar> grammar_;  // first, because the machines refer to it

 public:
  const std::shared_ptr<Tables> tables;
  Terms& terms;
  const TokenTrie& tokens;
  Arena arena;
  Machines machines;
  Parser parser;
  Costs costs;
  std::unique_ptr<Summaries> summaries;  // null unless the grammar suits them
  State* start;                          // has no configs if the language is empty

 private:
  // The point between two lexemes.
  struct Boundary {
    Term* guard;
    Row* row;
  };
  struct Recording {
    Row* row;
    const Text* text;
  };
  Config first_config(RuleId root);
  Span<Option> options(Row* row, int byte);
  Cost quick_bound(const Config& config);
  // Whether a guard may be released, and more text follow, before the next byte.
  bool may_release(Row* row) { return machines.releases_early && find_release(row); }
  bool find_release(Row* row);
  void merge_rows(Configs& configs);
  void merge_boundaries();
  uint64_t allowance(Span<Config> configs);

  Interner<State> states_;
  Map<Text, const Text*> texts_;
  Map<Recording, Row*> recorded_;
  Map<Row*, bool> releasing_;
  // Scratch.
  Configs moved_;
  std::vector<Option> peeked_;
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
    bool refuses_byte = byte >= 0 && terms.advance(guard, uint8_t(byte))->dead();
    if (refuses_byte && !may_release(config.row)) return;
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
      for (const Option& option : options(row, byte)) {
        if (byte < 0 || option.lexeme->shortest == 0 || option.lexeme->first.has(byte)) {
          reach(enter(guard, option));
        }
      }
    }
  }
}

}  // namespace grammarx
