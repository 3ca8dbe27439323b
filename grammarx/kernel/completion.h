// The completion table: the fewest bytes that finish the whole text, given the parser's state and a
// guard. It answers liveness (kNever is dead), required phrases and the budget alike.
//
// A *summary* lists how a call can end from some local and guard. It belongs to the grammar, not to
// a stack, so it is tabulated once. A stack's cost then follows frame by frame.
#pragma once

#include "leeway.h"
#include "parser.h"

namespace grammarx {

class Completions {
 public:
  explicit Completions(Machines& machines)
      : machines_(machines), terms_(machines.terms), leeways_(terms_, machines.arena) {}

  Cost cost(Row* row, Term* guard) {
    return guard == terms_.empty && row->costed ? row->cost : learn(row, guard);
  }
  size_t bytes_used() const {
    return summaries_.bytes() + returns_.bytes() + rows_.bytes() + leeways_.bytes_used();
  }

 private:
  class Chart;
  struct Outcome {
    Value value;
    Term* guard;
    Cost cost;
  };
  struct Start {
    Local* local;
    Term* guard;
  };
  // The moment when a call gives a value.
  struct Return {
    const Frame* frame;
    Local* entry;
    Value value;
    Term* guard;
  };
  struct GuardedRow {
    Row* row;
    Term* guard;
  };

  Cost learn(Row* row, Term* guard);
  // Calls `visit(return, cost)` for each way in which `item`'s call can end, cheapest first.
  template <class Visit>
  void each_return(const Item& item, Term* guard, Visit visit);
  bool known(const Return& at, Cost& cost);
  Cost solve(const Return& start);

  Machines& machines_;
  Terms& terms_;
  Leeways leeways_;
  Map<Start, Span<Outcome>> summaries_;
  Map<Return, Cost> returns_;
  Map<GuardedRow, Cost> rows_;
};

}  // namespace grammarx
