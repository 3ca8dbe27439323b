#include "completion/completion.h"

#include <queue>

#include "lexemes/watched.h"

namespace grammarx {

namespace {

constexpr uint32_t kNoIndex = ~uint32_t{0};

Counter facts_followed("completion_facts");

}  // namespace

// Tabulates one summary, and those that it needs, in order of cost (Knuth's generalisation of
// Dijkstra's algorithm). A place need not be reached again with a guard that allows nothing new.
class Completions::Chart {
 public:
  explicit Chart(Completions& owner) : owner_(owner), terms_(owner.terms_) {}

  void run(Start start) {
    open(start);
    while (!agenda_.empty()) {
      Pending next = agenda_.top();
      agenda_.pop();
      Arrival arrival = arrivals_[next.arrival];
      if (!(arrival.way == next.way) || is_redundant(arrival.place, *arrival.follow_set)) continue;
      Place& place = places_[arrival.place];
      place.allowed.add(arrival.follow_set->surely);
      follow({place.fact.call, place.fact.local, place.fact.value, arrival.guard}, next.way);
    }
    for (const Call& call : calls_) {
      owner_.summaries_.insert(call.start, owner_.machines_.arena.copy(call.outcomes));
    }
  }

 private:
  // Within the call, `local` is reached with `guard`. With no local, the call gives `value`.
  struct Fact {
    uint64_t call;
    Local* local;
    Value value;
    Term* guard;
  };
  // The facts that differ only in the passing part of their guards.
  struct Place {
    Fact fact;              // with the lasting part
    Continuations allowed;  // by the guards followed so far
    uint32_t last_arrival;
    uint32_t freer;  // the place whose only lasting conditions are the watches, if that is another
  };
  struct Arrival {
    Term* guard;
    const FollowSet* follow_set;
    Way way;
    uint32_t place, previous;
  };
  struct Pending {
    Way way;
    uint32_t strictness, arrival;
    bool operator<(const Pending& other) const {
      return way == other.way ? strictness > other.strictness : other.way < way;
    }
  };
  struct Waiter {
    uint64_t call;
    Local* local;
    Way way;
  };
  struct Call {
    Start start;
    std::vector<Outcome> outcomes;
    std::vector<Waiter> waiters;
  };

  uint64_t open(Start start) {
    if (index_.insert(start, calls_.size())) {
      calls_.push_back({start, {}, {}});
      reach({calls_.size() - 1, start.local, 0, start.guard}, Way());
    }
    return *index_.find(start);
  }

  uint32_t place_of(Fact fact, Term* lasting, Term* watches) {
    fact.guard = lasting;
    return place_index_.memo(fact, [&] {
      uint32_t freer = lasting == watches ? kNoIndex : place_of(fact, watches, watches);
      places_.push_back({fact, {}, kNoIndex, freer});
      return uint32_t(places_.size() - 1);
    });
  }

  // A call's facts are followed cheapest first, so what a place allows so far is no dearer.
  bool is_redundant(uint32_t index, const FollowSet& follow_set) const {
    const Place& place = places_[index];
    return place.allowed.includes(follow_set.possibly) ||
           (place.freer != kNoIndex && places_[place.freer].allowed.includes(follow_set.possibly));
  }

  void reach(Fact fact, Way way) {
    work.spend();
    if (!way.exists()) return;
    const FollowSet& follow_set = owner_.follow_sets_.of(fact.guard);
    fact.guard = follow_set.plainest;
    uint32_t place = place_of(fact, follow_set.lasting, follow_set.watches);
    if (is_redundant(place, follow_set)) return;
    uint32_t& last = places_[place].last_arrival;
    uint32_t at = last;
    while (at != kNoIndex && arrivals_[at].guard != fact.guard) at = arrivals_[at].previous;
    if (at == kNoIndex) {
      at = uint32_t(arrivals_.size());
      arrivals_.push_back({fact.guard, &follow_set, kNoWay, place, std::exchange(last, at)});
    }
    if (!(way < arrivals_[at].way)) return;
    arrivals_[at].way = way;
    work.spend(4);
    agenda_.push({way, follow_set.strictness, at});
  }

  void wake(const Waiter& waiter, const Outcome& outcome) {
    Local* next = waiter.local->machine->resume(waiter.local, outcome.value);
    if (next) reach({waiter.call, next, 0, outcome.guard}, waiter.way.then(outcome.way));
  }

  void follow(const Fact& fact, Way way) {
    facts_followed.add();
    if (!fact.local) {
      Call& call = calls_[fact.call];
      GRAMMARX_ASSERT(call.outcomes.empty() || call.outcomes.back().way.cost() <= way.cost());
      call.outcomes.push_back({fact.value, fact.guard, way});
      for (const Waiter& waiter : call.waiters) wake(waiter, call.outcomes.back());
      return;
    }
    Machines& machines = owner_.machines_;
    Machine& machine = *fact.local->machine;
    if (machine.plain && fact.guard == terms_.empty) {
      return reach({fact.call, nullptr, 0, fact.guard}, way.then(Way(machines.cost(fact.local))));
    }
    Local* local = machine.simplify(fact.local);
    for (const Move& move : machines.moves(local)) {
      if (owner_.ways_ == kDirect && machines.is_detour(local, move)) continue;
      if (move.kind == Move::kScan) {
        scan(fact, way, move);
      } else if (move.kind == Move::kCall) {
        call({move.callee, fact.guard}, {fact.call, move.next, way});
      } else {
        reach({fact.call, move.next, move.value, fact.guard}, way);
      }
    }
  }

  void scan(const Fact& fact, Way way, const Move& move) {
    Term* lexeme = terms_.enter(fact.guard, move.lexeme);
    Local* next = move.next;
    if (move.excluded) {
      // A line in a block of unknown width pays a surcharge, which covers any width. But the side
      // of an `&` may rule some out.
      bool assumes_width = move.value > 0 && is_watched(terms_, lexeme);
      way =
          way.assuming(!next->machine->text_decides || assumes_width).needing_width(move.value > 0);
      lexeme = terms_.minus(lexeme, move.excluded);
      next = next->machine->record(next, nullptr);
      if (!next) return;
    }
    for (Exit exit : owner_.exits_of(lexeme)) {
      Way step(plus(move.value, exit.cost));
      if (way.cost() == 0) step = step.beginning_with(move.lexeme);
      reach({fact.call, next, 0, exit.guard}, way.then(step));
    }
  }

  void call(Start start, const Waiter& waiter) {
    if (Span<Outcome>* summary = owner_.summaries_.find(start)) {
      for (const Outcome& outcome : *summary) wake(waiter, outcome);
      return;
    }
    Call& callee = calls_[open(start)];
    callee.waiters.push_back(waiter);
    for (const Outcome& outcome : callee.outcomes) wake(waiter, outcome);
  }

  Completions& owner_;
  Terms& terms_;
  std::vector<Call> calls_;
  Map<Start, uint64_t> index_;
  Map<Fact, uint32_t> place_index_;
  std::vector<Place> places_;
  std::vector<Arrival> arrivals_;
  std::priority_queue<Pending> agenda_;
};

Span<Exit> Completions::exits_of(Term* lexeme) {
  return ways_ == kAll ? possible_exits(terms_, lexeme) : among(likely_exits(terms_, lexeme));
}

// A name has an exit for each letter that can begin a keyword. The chart would see that they are
// alike, but not if a side tells the letters apart.
Span<Exit> Completions::among(Span<Exit> likely) {
  if (ways_ != kDirect || likely.size < 2) return likely;
  return exits_.memo(likely.data, [&] {
    std::vector<Exit> kept;
    Continuations allowed;
    for (Exit exit : likely) {
      work.spend();
      const FollowSet& own = follow_sets_.of(unwatched(terms_, exit.guard));
      if (allowed.includes(own.possibly)) continue;
      kept.push_back(exit);
      bool is_satisfied = watches_of(terms_, exit.guard)->is(Term::kFinal);
      if (is_satisfied && own.lasting == terms_.empty) allowed.add(own.surely);
    }
    return kept.size() == likely.size ? likely : machines_.arena.copy(kept);
  });
}

template <class Visit>
void Completions::each_return(const Item& item, Term* guard, Visit visit) {
  if (item.local->machine->plain && guard == terms_.empty) {
    Cost cost = machines_.cost(item.local);
    if (cost != kNever) visit(Return{item.frame, item.entry, 0, guard}, Way(cost));
    return;
  }
  Start start{item.local->machine->simplify(item.local), guard};
  if (!summaries_.find(start)) Chart(*this).run(start);
  Span<Outcome> summary = *summaries_.find(start);
  work.spend(summary.size / 2);
  bool assumes = item.local->machine->trusts_text(item.local);
  for (const Outcome& outcome : summary) {
    visit(Return{item.frame, item.entry, outcome.value, outcome.guard},
          outcome.way.assuming(assumes));
  }
}

Way Completions::cheapest(Row* row, Term* guard) {
  guard = plainest(guard);
  auto compute = [&] {
    Way best = kNoWay;
    for (const Item& item : row->items) {
      each_return(item, guard, [&](const Return& at, Way way) {
        if (!(way < best)) return;
        Way rest;
        if (!known(at, rest)) rest = solve(at);
        best = std::min(best, way.then(rest));
      });
    }
    return best;
  };
  if (guard != terms_.empty) return rows_.memo({row, guard}, compute);
  if (row->costed[ways_]) return Way::from_bits(row->costs[ways_]);
  Way best = compute();
  row->costs[ways_] = best.bits();
  row->costed[ways_] = true;
  return best;
}

bool Completions::known(const Return& at, Way& way) {
  if (!at.frame) {
    way = at.guard->is(Term::kFinal) ? Way() : kNoWay;
    return true;
  }
  const Solved* last = at.frame->solved[ways_];
  for (const Solved* each = last; each; each = each->before) {
    if (each->value == at.value && each->guard == at.guard && each->entry == at.entry) {
      way = each->way;
      return true;
    }
  }
  Way* found = last && last->count == Solved::kMost ? returns_.find(at) : nullptr;
  if (found) way = *found;
  return found;
}

void Completions::keep(const Return& at, Way way) {
  const Solved*& last = at.frame->solved[ways_];
  uint64_t count = last ? last->count : 0;
  if (count == Solved::kMost) {
    returns_.insert(at, way);
  } else {
    last = machines_.arena.make(Solved{at.entry, at.value, at.guard, way, last, count + 1});
  }
}

// Left recursion links a frame's returns in cycles, and stacks can be deep, so this gathers the
// unsolved returns that follow from `start`, then works back from the solved ones.
Way Completions::solve(const Return& start) {
  nodes_.assign(1, {start, kNoWay, kNoIndex});
  edges_.clear();
  index_.clear();
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    work.spend(6);
    Return from = nodes_[i].at;
    Parser::resume(from.frame, from.entry, from.value, [&](const Item& item) {
      each_return(item, from.guard, [&](const Return& to, Way way) {
        if (!(way < nodes_[i].way)) return;
        if (Way rest; known(to, rest)) {
          nodes_[i].way = std::min(nodes_[i].way, way.then(rest));
          return;
        }
        index_.insert(start, 0);
        if (index_.insert(to, uint32_t(nodes_.size()))) nodes_.push_back({to, kNoWay, kNoIndex});
        uint32_t& last = nodes_[*index_.find(to)].last_edge;
        edges_.push_back({i, std::exchange(last, uint32_t(edges_.size())), way});
      });
    });
  }
  using Entry = std::pair<Way, uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i].way.exists() && nodes_[i].last_edge != kNoIndex) queue.emplace(nodes_[i].way, i);
  }
  while (!queue.empty()) {
    auto [way, i] = queue.top();
    queue.pop();
    if (nodes_[i].way < way) continue;
    for (uint32_t e = nodes_[i].last_edge; e != kNoIndex; e = edges_[e].previous) {
      Node& source = nodes_[edges_[e].source];
      Way through = edges_[e].way.then(way);
      if (!(through < source.way)) continue;
      source.way = through;
      queue.emplace(through, edges_[e].source);
    }
  }
  for (const Node& node : nodes_) keep(node.at, node.way);
  return nodes_[0].way;
}

}  // namespace grammarx
