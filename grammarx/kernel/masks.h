// From a state to its mask: token tables are followed from lexeme to lexeme, and the parser is
// asked only where a token crosses the end of one.
#pragma once

#include "plans.h"

namespace grammarx {

// Which of the live successors to allow.
struct Filter {
  enum Kind { kAll, kWithinTokens, kWithinBytes } kind = kAll;
  Cost limit = 0;
};

class Masks {
 public:
  Masks(Session& session, Plans& plans) : session_(session), plans_(plans) {}

  // Fills in the state's `mask` and `worst_successor`, which are kept.
  void prepare(State& state) {
    if (state.mask_uses < kUsesBeforeMerging) learn(state);
  }
  // A recipe that lives in `memory`.
  Recipe build(const State& state, Filter filter, bool with_eos, Arena& memory);
  bool passes(const Config& config, Filter filter);

 private:
  static constexpr uint32_t kUsesBeforeMerging = 3;
  struct Visit {
    Config config;
    const Cut* cut;
    uint64_t after_unknown_text;
  };
  void learn(State& state);
  void visit(const Visit& at);
  void take_inside(Table& table, Row* row);
  Span<NodeId> set_aside(const Visit& at);
  void reach(Term* guard, Row* row, const Cut* cut, bool after_unknown_text);
  void cross(const Visit& at);

  Session& session_;
  Plans& plans_;
  // Scratch for one mask.
  Filter filter_;
  Cost worst_ = 0;
  std::vector<Visit> reached_, round_;  // ends of lexemes, with the guard as the term
  Map<Visit, size_t> places_;           // in `reached_`, with no cut
  Set<Visit> visited_;
  std::vector<TokenSet> sets_;
  std::vector<TokenId> suspects_, on_, off_;
  Configs entered_, after_;
};

}  // namespace grammarx
