// A quick proof that a text can be finished, or that it cannot.
//
// The completion table finds the cheapest way to finish, for every guard that a lexeme can leave. A
// mask needs only to know that there is a way. So this search is greedy: it takes the direct moves,
// and ends each lexeme with its most permissive guard, which in most grammars means writing a
// space. Few guards are then ever seen, and most places have one and the same list of outcomes.
// Only where that finds nothing, as inside a comment that needs its newline, are all moves tried.
//
// Invariants. Every outcome is that of a real text. Its cost is at least that of the cheapest
// direct way, and is kHuge if the text takes a detour. A search that skipped nothing is
// *exhaustive*, and only such a one shows that a text is dead. Otherwise the answer is "unknown".
//
// Ownership: a session's `Summaries` has one `Prover`. Outcomes live in the session's arena.
#pragma once

#include <optional>

#include "summaries/places.h"

namespace grammarx {

// The frame can return `value` and leave `guard`, in `cost` bytes more than its cheapest outcome.
struct Outcome {
  Value value;
  Term* guard;
  Cost cost;
};

// Interned, so that a stack is checked once for all the tokens that end alike.
struct Outcomes {
  Span<Outcome> list;
  bool is_exhaustive;
  bool is_promising;  // some guard lets much come next, so it is likely that the text can go on
};

// How a text can go on until its frame returns.
struct Finish {
  const Outcomes* outcomes;
  Cost cost;  // of the cheapest

  bool is_dead() const { return outcomes->list.empty() && outcomes->is_exhaustive; }
};

class Prover {
 public:
  Prover(Machines& machines, Places& places)
      : machines_(machines), terms_(machines.terms), places_(places) {}

  // Drops what an abandoned call left behind.
  void clear_scratch();

  // From within a lexeme that has these exits, and leads to `next`. They are known by their
  // address, so they must last as long as the session, as those of terms and tables do.
  Finish from_lexeme(Span<Exit> exits, Place* next);
  // From within a call that has these outcomes, and for which `waiter` waits.
  Finish from_call(const Outcomes* outcomes, Place* waiter);
  // The same outcomes, for use where they may not be all.
  const Outcomes* partial(const Outcomes* outcomes);
  // The bytes that finish the whole text, beyond the cheapest of these outcomes of `frame`. It is
  // kNever if the text is dead, and nothing if that is unknown.
  std::optional<Cost> on_stack(const Outcomes* outcomes, const Frame* frame);

  size_t bytes_used() const;

 private:
  class Search;
  struct GuardFacts {
    ByteSet allowed;      // the bytes that may come next, and perhaps more
    unsigned strictness;  // 0 if it allows any visible text
  };
  struct Start {
    Place* place;
    Term* guard;
  };
  struct InLexeme {
    const Exit* exits;
    Place* next;
  };
  struct Call {
    const Outcomes* outcomes;
    Place* waiter;
  };
  struct OnStack {
    const Outcomes* outcomes;
    const Frame* frame;
  };
  struct Fact {
    Start at;
    Cost cost;
  };
  // A frame whose waiters are being tried, the first `tried` of them in vain.
  struct Pending {
    OnStack at;
    size_t tried;
    Cost verdict;
  };

  Finish from(Start start);
  Finish leave_lexeme(Span<Exit> exits, Place* next);
  const GuardFacts& facts(Term* guard);
  Span<Exit> useful_exits(Span<Exit> exits);
  Exit best_exit(Span<Exit> exits);
  void add(Finish finish, Cost before);
  Finish gather(size_t first, bool is_exhaustive);
  const Outcomes* intern(Span<Outcome> list, bool is_exhaustive);
  bool is_settled(OnStack at, Cost& verdict);

  Machines& machines_;
  Terms& terms_;
  Places& places_;
  Map<Term*, const GuardFacts*> guards_;
  Interner<Outcomes> interned_;
  Map<Start, Finish> starts_;
  Map<const Exit*, Span<Exit>> useful_;
  Map<InLexeme, Finish> lexemes_;
  Map<Call, Finish> calls_;
  Map<OnStack, Cost> stacks_;
  // Scratch. Searches nest, and each has the end of `facts_` and of `found_`.
  std::vector<Start> under_way_;
  std::vector<Fact> facts_;
  std::vector<Outcome> found_;
  std::vector<Pending> pending_;
};

}  // namespace grammarx
