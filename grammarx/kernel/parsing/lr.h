// A rule that is a whole LR automaton, with a lexer per state and, optionally, Lark's Indenter.
//
// Lark's LALR grammars need it, because their language depends on the parser's state: the table
// settles conflicts, and the contextual lexer tries only the terminals that the state expects.
// Conflicts that the table leaves open are all followed, as in GLR parsing.
//
// Terminals, rule names (`origin`), states, lexers, lexemes and follower sets are all numbered from
// 0. Python builds the table (constraints/lr_table.py), and `prepare` checks every number in it.
#pragma once

#include "parsing/grammar.h"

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
    uint32_t followers;  // in `follower_sets`: the terminals that may come after it
  };
  struct State {
    std::vector<Shift> shifts;
    std::vector<std::pair<uint32_t, uint32_t>> gotos;  // (origin, state)
    std::vector<Reduction> reductions;
    // What runs after a shift leads here: one of `lexers`, and the lexemes of ignored text.
    uint32_t lexer, ignored, ignored_in_brackets;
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
  std::string describe(const Names& name) const override;
  // Checks every index, and sorts the gotos.
  void prepare();

  std::vector<State> states;  // the first is the start, and nothing leads to it
  uint32_t final_state;
  std::vector<Expr::Ref> lexemes;             // the first stands for "none"
  std::vector<std::vector<uint32_t>> lexers;  // each has a lexeme per terminal
  std::vector<std::vector<uint32_t>> follower_sets;
  std::optional<Indenter> indenter;
};

}  // namespace grammarx
