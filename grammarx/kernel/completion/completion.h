// The completion table: the fewest bytes that finish the text, from an Earley set and a guard.
// kNever means that no text does, so the table decides liveness as well as the budget.
//
// It is a shortest-path problem on a pushdown automaton, solved in two steps:
//
// 1. A *summary* lists the ways in which a call can end, from some local and guard, with the cost
//    of each. It belongs to the grammar and not to a stack, so it is tabulated once.
// 2. A stack's cost follows frame by frame, from the summaries. It is kept with each frame, so a
//    deep stack is not gone through again.
//
// There are three tables, each wider and slower than the last. A *detour* is a move that a shortest
// completion would not take if there were no guards.
//
// - kDirect leaves out every detour, and with them most of a grammar. Under `&` it also leaves out
//   the exits that differ from a cheaper one only in the side's state.
// - kLikely takes every move, but only the likely exits of a lexeme under `&` (lexemes/watched.h).
// - kAll takes every move and every exit.
//
// Invariant: a way that assumes nothing is that of a real text. Only the widest table can show that
// there is none.
//
// Ownership: `Estimates` owns the tables. Summaries and solved returns live in the session's arena.
#pragma once

#include "completion/follow_sets.h"
#include "completion/way_finder.h"

namespace grammarx {

// The cost from one of a frame's returns. A frame lists its first few itself: most have no more,
// and a list beside a new frame is in the processor's cache when a large map is not.
struct Solved {
  static constexpr uint64_t kMost = 8;  // a longer list is slower to search than the map
  Local* entry;
  Value value;
  Term* guard;
  Way way;
  const Solved* before;
  uint64_t count;
};

class Completions final : public WayFinder {
 public:
  enum Ways { kDirect, kLikely, kAll };

  Completions(Machines& machines, FollowSets& follow_sets, Ways ways)
      : machines_(machines), terms_(machines.terms), follow_sets_(follow_sets), ways_(ways) {}

  Way cheapest(Row* row, Term* guard) override;
  Span<Exit> exits_of(Term* lexeme) override;
  Span<Exit> among(Span<Exit> likely) override;
  // The guard that the tables use in place of this one, which allows the same texts.
  Term* plainest(Term* guard) {
    return guard == terms_.empty ? guard : follow_sets_.of(guard).plainest;
  }
  size_t bytes_used() const {
    return summaries_.bytes() + returns_.bytes() + rows_.bytes() + exits_.bytes();
  }

 private:
  class Chart;
  // One line of a summary: the call can give `value` and leave `guard`.
  struct Outcome {
    Value value;
    Term* guard;
    Way way;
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
  // The graph of unsolved returns. A node's incoming edges are a linked list.
  struct Node {
    Return at;
    Way way;
    uint32_t last_edge;
  };
  struct Edge {
    uint32_t source, previous;
    Way way;
  };

  // Calls `visit(return, way)` for each way in which `item`'s call can end, cheapest first.
  template <class Visit>
  void each_return(const Item& item, Term* guard, Visit visit);
  bool known(const Return& at, Way& way);
  void keep(const Return& at, Way way);
  Way solve(const Return& start);

  Machines& machines_;
  Terms& terms_;
  FollowSets& follow_sets_;
  const Ways ways_;
  Map<Start, Span<Outcome>> summaries_;
  Map<Return, Way> returns_;
  Map<GuardedRow, Way> rows_;
  Map<const Exit*, Span<Exit>> exits_;
  // Scratch for `solve`.
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  Map<Return, uint32_t> index_;
};

}  // namespace grammarx
