// Masks for context-free grammars, from summaries that do not depend on the stack.
//
// The general walk (masks/masks.h) makes an Earley set for every way in which a token can go on, on
// top of the whole stack. In a programming language that is hundreds for each mask, and all are new
// whenever the nesting is. Here the token trie is parsed instead, with a memo, as a packrat parser
// parses a string. A position is a front (fronts.h), and a *summary* says what a place does there.
//
// - Its *gains* are the tokens that end before its frame returns, grouped by how the text can go on
//   from them until it does (prover.h).
// - Its *returns* are the fronts at which the frame returns with tokens still unfinished.
//
// A mask starts from the summary of each config's lexeme. Its returns go to the waiters of the
// frame, which have summaries of their own, and so on down the stack until no token is left. That
// takes a few lookups, and a new stack of known frames needs no new summary.
//
// Invariant: an answer is exactly the general one. The tokens that the prover can show neither live
// nor dead are left to the caller.
//
// Ownership: a session has one `Summaries`, if its grammar suits. They live in its arena.
#pragma once

#include "parsing/config.h"
#include "summaries/fronts.h"
#include "summaries/prover.h"
#include "summaries/unions.h"

namespace grammarx {

class Summaries {
 public:
  struct Mask {
    const TokenSet* tokens;
    Cost worst_successor;
  };

  // Whether the grammar's lexemes can be read without regard to the stack: it has only ordinary
  // rules and LR tables, and no guard that is lifted before the end of the text.
  static bool suit(const Grammar& grammar, Machines& machines, RuleId root);

  Summaries(Machines& machines, Parser& parser, Tables& tables);

  // As `Costs::bound`, but it may be higher: kHuge if only a detour was found.
  std::optional<Cost> bound(const Config& config);
  // The tokens that lead to a live config, without EOS. Those in doubt are appended to `doubtful`
  // instead. If the caller `needs_costs`, so are those that only a detour was found for.
  std::optional<Mask> mask(Span<Config> configs, bool needs_costs, std::vector<TokenId>& doubtful);
  // Makes the summaries and proofs that `mask` would, but writes no mask.
  void rehearse(Span<Config> configs);

  size_t bytes_used() const;

 private:
  struct Gain {
    Finish finish;  // the cost is that of the dearest token
    Tokens tokens;
  };
  struct Return {
    Value value;
    const Front* front;
  };
  using Returns = Span<Return>;  // one for each value
  struct Summary {
    Span<Gain> gains;
    const Returns* returns;  // interned; null for none
  };
  // What a lexeme does from a front, wherever it is in the grammar.
  struct Scan {
    Span<Table*> tables;  // those with some token inside
    const Front* ends;    // null for none
  };
  // An edge that the summary under construction has still to follow.
  struct Step {
    const Move* move;
    Local* entry;
    const Front* front;
    const Place* from;
    const Edge* edge;
    bool operator<(const Step& other) const {
      return std::tie(move, entry) < std::tie(other.move, other.entry);
    }
  };
  // Returns that a frame's waiters have still to take.
  struct Arrival {
    const Frame* frame;
    const Returns* returns;
    bool operator<(const Arrival& other) const { return frame->serial < other.frame->serial; }
  };
  // The keys of the memos.
  struct Position {
    Place* place;
    const Front* front;
  };
  struct Lexeme {
    Term* term;
    const Front* front;
  };
  struct InLexeme {
    Term* term;
    const Front* front;
    Place* next;
  };
  struct Resumption {
    const Returns* returns;
    Place* waiter;
  };
  struct Followed {
    size_t summary;  // by its number
    const Edge* edge;
    const Front* front;
  };
  struct TooLarge {};

  void clear_scratch();
  bool is_complete(const Config& config);
  bool is_too_large(Span<Config> configs);
  template <class Take>
  void descend(Span<Config> configs, const Front* front, Take take);

  // These give their result from a memo if it is there.
  Summary of_lexeme(const Config& config, Place* next, const Front* front);
  Summary of_place(Place* place, const Front* front);
  Summary of_returns(const Returns* returns, Place* waiter);
  Scan scan(Lexeme lexeme);
  // The summary of all that follows from what `start()` adds.
  template <class Start>
  Summary summarise(Start start);

  // These add to the summary under construction.
  void add(const Summary& part);
  void reach(Place* place, const Front* front);
  void resume(const Returns* returns, Place* waiter);
  void follow(const Step& step);
  void add_inside(Table& table, Place* next);
  bool add_together(const TokenSet& tokens, Place* next);
  void add_recorded(Term* term, const Cut* cut, const std::string& before, Place* next);
  // These take the end of the scratch, from `first` on.
  Span<Gain> close_gains(size_t first);
  const Returns* close_returns(size_t first);

  Terms& terms_;
  Arena& arena_;
  Parser& parser_;
  Tables& tables_;
  Places places_;
  Prover prover_;
  Fronts fronts_;
  Unions unions_;

  std::vector<uint64_t> too_large_;  // a hash for each sort of state whose mask was
  Map<InLexeme, Summary> lexemes_;
  Map<Position, Summary> positions_;
  Map<Resumption, Summary> resumptions_;
  Map<Lexeme, Scan> scans_;
  Interner<Returns> interned_;
  // Scratch. Summaries nest, and each has the end of `gains_`, `returns_` and `steps_`.
  size_t depth_ = 0, made_ = 0, joined_before_ = 0;
  std::vector<Gain> gains_;
  std::vector<Return> returns_;
  std::vector<Step> steps_;
  Set<Followed> followed_;
  std::vector<Arrival> agenda_;
  std::vector<const Front*> meeting_;
  std::vector<Crossing> ends_;
  std::vector<Table*> scanned_;
  std::vector<Span<Exit>> exits_;
  std::vector<Tokens> parts_, allowed_, doubtful_;
};

}  // namespace grammarx
