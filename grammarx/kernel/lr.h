// An LR automaton with a lexer per state and, optionally, Lark's Indenter. Conflicts that its table
// leaves open are all followed, so it also serves as a general parser.
#pragma once

#include "grammar.h"

namespace grammarx {

struct LrParser : Rule {
  // The first terminals. Only the end is reserved if there is no Indenter.
  enum Terminal : uint32_t { kEnd, kNewline, kIndent, kDedent };

  struct Shift {
    uint32_t terminal, target;
    bool direct;  // not a detour
  };
  struct Reduction {
    uint32_t origin, length;
    uint32_t followers;  // the terminals that may come after it
  };
  struct State {
    std::vector<Shift> shifts;
    std::vector<std::pair<uint32_t, uint32_t>> gotos;  // (origin, state)
    std::vector<Reduction> reductions;
    // The lexer that runs after a token leads here: a menu, and two lexemes.
    uint32_t menu, ignored, ignored_in_brackets;
    // Arriving here changes the depth of brackets, which matters only up to `max_depth`.
    int32_t depth_change;
    uint32_t max_depth;
    bool needs_layout;  // a newline, INDENT or DEDENT can come before this state is popped
  };
  struct Indenter {
    uint64_t tab_width;
    uint64_t max_assumed;  // how many nested blocks a completion may have to open
  };

  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;
  // Checks every index, and sorts the gotos.
  void prepare();

  std::vector<State> states;  // the first is the start, and nothing leads to it
  uint32_t final_state;
  std::vector<Expr::Ref> lexemes;            // the first stands for "none"
  std::vector<std::vector<uint32_t>> menus;  // a lexeme per terminal
  std::vector<std::vector<uint32_t>> follower_sets;
  std::optional<Indenter> indenter;
};

}  // namespace grammarx
