// From a state to its mask.
//
// Each config has a token table (vocabulary/tables.h), which gives the tokens that stay inside its
// lexeme, and the *cuts* of the vocabulary's trie at which the lexeme can end. At each cut the
// parser gives the next lexemes, which have their own tables from that cut. The mask is the union
// of the tables reached, so the parser is asked once per cut, not once per token.
//
// Invariant: a token is in the mask exactly when `Session::step_token` leaves a config for it, and
// the filter, if any, passes one. Tokens that no table can judge are tried singly, in that way.
//
// Ownership: an engine has one `Masks`. A state's own mask lives in the session's arena.
#pragma once

#include "masks/filter.h"
#include "masks/plans.h"

namespace grammarx {

class Masks {
 public:
  Masks(Session& session, Plans&) : session_(session) {}

  // The state's mask with no budget, which is kept, as is its `worst_successor`. That
  // takes more care if the caller `has_budget`; a loose one only sends a budget the slow way.
  const Recipe& prepare(State& state, bool has_budget = false);
  // The same, or null if it has not been built. This alone needs no lock.
  const Recipe* known(State& state) const {
    const Recipe* recipe = state.recipe.get();
    if (!recipe || state.mask_uses.get() >= kUsesBeforeMerging) return recipe;
    return count_use(state);
  }
  // The tokens that lead to a config that `filter` passes, or with none, to any live config. The
  // recipe lives in `memory`.
  Recipe build(const State& state, Filter* filter, bool with_eos, Arena& memory);

  size_t bytes_used() const { return places_.bytes() + visited_.bytes(); }

 private:
  // A long recipe is merged into one dense set on this use. Most states are used once or twice,
  // and a dense set for each would cost more memory and time than it saves.
  static constexpr uint32_t kUsesBeforeMerging = 3;

  // A config that the tokens below `cut` reach.
  struct Visit {
    Config config;
    const Cut* cut;
    uint64_t after_unknown_text;  // they have crossed a recorded lexeme; wide, to leave no padding
  };
  bool summarise(State& state, bool has_budget);
  const Recipe* count_use(State& state) const;
  void build_key_tables(Span<Config> configs);
  void visit(const Visit& at);
  void take_inside(Term* lexeme, Table& table, Row* row);
  void follow_text(const Visit& at);
  bool allows(const Config& config);
  bool may_reuse_text(Term* lexeme, const Table& table, Row* row);
  void try_singly(const TokenSet& set);
  void try_all_singly(const Visit& at);
  void try_crossings_singly(Span<NodeId> ends, Row* row);
  Span<NodeId> set_aside(const Visit& at, const Table& table, Row* row);
  void reach(Term* guard, Row* row, const Cut* cut, bool after_unknown_text);
  void cross(const Visit& at);
  void judge_singly(const State& state);
  Recipe finish(Arena& memory);
  bool passes(const Config& config);

  Session& session_;
  // Scratch for one mask.
  Filter* filter_ = nullptr;
  Cost worst_ = 0;
  std::vector<Visit> reached_, round_;  // ends of lexemes, with the guard as the term
  Map<Visit, size_t> places_;           // in `reached_`, with no cut
  Set<Visit> visited_;
  std::vector<TokenSet> sets_;
  std::vector<TokenId> singles_, on_, off_;  // `singles_` are still to be tried one by one
  Configs entered_, after_;
};

}  // namespace grammarx
