// The completion table: the fewest bytes that finish the whole text, given the parser's state and a
// guard. It answers liveness (kNever is dead), required phrases and the budget alike.
//
// A *summary* lists how a call can end from some local and guard. It belongs to the grammar, not to
// a stack, so it is tabulated once. A stack's cost then follows frame by frame.
//
// A table of the *direct* ways alone leaves out every detour, and with them most of a grammar. What
// it finds is a true way to finish, so it proves liveness; if it finds none, that proves nothing.
#pragma once

#include "leeway.h"
#include "parser.h"

namespace grammarx {

// The cost from one of a frame's returns. A frame lists its first few itself: most have no more,
// and a list beside a new frame is in the processor's cache when a large map is not.
struct Solved {
  static constexpr uint64_t kMost = 8;
  Local* entry;
  Value value;
  Term* guard;
  Cost cost;
  const Solved* before;
  uint64_t count;
};

class Completions {
 public:
  enum Ways { kAll, kDirect };

  Completions(Machines& machines, Leeways& leeways, Ways ways)
      : machines_(machines), terms_(machines.terms), leeways_(leeways), ways_(ways) {}

  Cost cost(Row* row, Term* guard) {
    return guard == terms_.empty && row->costed[ways_] ? row->costs[ways_] : learn(row, guard);
  }
  size_t bytes_used() const { return summaries_.bytes() + returns_.bytes() + rows_.bytes(); }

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
  struct Node {
    Return at;
    Cost cost;
    uint32_t last_edge;
  };
  struct Edge {
    uint32_t source, previous;
    Cost cost;
  };

  Cost learn(Row* row, Term* guard);
  // Calls `visit(return, cost)` for each way in which `item`'s call can end, cheapest first.
  template <class Visit>
  void each_return(const Item& item, Term* guard, Visit visit);
  bool known(const Return& at, Cost& cost);
  void keep(const Return& at, Cost cost);
  Cost solve(const Return& start);

  Machines& machines_;
  Terms& terms_;
  Leeways& leeways_;
  const Ways ways_;
  Map<Start, Span<Outcome>> summaries_;
  Map<Return, Cost> returns_;
  Map<GuardedRow, Cost> rows_;
  // Scratch for `solve`.
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  Map<Return, uint32_t> index_;
};

}  // namespace grammarx
