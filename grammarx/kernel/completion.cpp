#include "completion.h"

#include <queue>

#include "distance.h"

namespace grammarx {

constexpr uint32_t kNoIndex = ~uint32_t{0};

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
      if (arrival.cost != next.cost || outdone(arrival.place, *arrival.leeway)) continue;
      Place& place = places_[arrival.place];
      place.allowed.add(arrival.leeway->surely);
      follow({place.fact.call, place.fact.local, place.fact.value, arrival.guard}, next.cost);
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
    uint32_t freer;  // the place with no lasting guard but its watches, if that is another
  };
  struct Arrival {
    Term* guard;
    const Leeway* leeway;
    Cost cost;
    uint32_t place, previous;
  };
  struct Pending {
    Cost cost;
    uint32_t strictness, arrival;
    bool operator<(const Pending& other) const {
      return cost != other.cost ? cost > other.cost : strictness > other.strictness;
    }
  };
  struct Waiter {
    uint64_t call;
    Local* local;
    Cost cost;
  };
  struct Call {
    Start start;
    std::vector<Outcome> outcomes;
    std::vector<Waiter> waiters;
  };

  uint64_t open(Start start) {
    if (index_.insert(start, calls_.size())) {
      calls_.push_back({start, {}, {}});
      reach({calls_.size() - 1, start.local, 0, start.guard}, 0);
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
  bool outdone(uint32_t index, const Leeway& leeway) const {
    const Place& place = places_[index];
    return place.allowed.includes(leeway.possibly) ||
           (place.freer != kNoIndex && places_[place.freer].allowed.includes(leeway.possibly));
  }

  void reach(const Fact& fact, Cost cost) {
    work.spend();
    if (cost == kNever) return;
    const Leeway& leeway = owner_.leeways_.of(fact.guard);
    uint32_t place = place_of(fact, leeway.lasting, leeway.watches);
    if (outdone(place, leeway)) return;
    uint32_t& last = places_[place].last_arrival;
    uint32_t at = last;
    while (at != kNoIndex && arrivals_[at].guard != fact.guard) at = arrivals_[at].previous;
    if (at == kNoIndex) {
      at = uint32_t(arrivals_.size());
      arrivals_.push_back({fact.guard, &leeway, kNever, place, std::exchange(last, at)});
    }
    if (arrivals_[at].cost <= cost) return;
    arrivals_[at].cost = cost;
    work.spend(4);
    agenda_.push({cost, leeway.strictness, at});
  }

  void wake(const Waiter& waiter, const Outcome& outcome) {
    Local* next = waiter.local->machine->resume(waiter.local, outcome.value);
    if (next) reach({waiter.call, next, 0, outcome.guard}, plus(waiter.cost, outcome.cost));
  }

  void follow(const Fact& fact, Cost cost) {
    if (!fact.local) {
      Call& call = calls_[fact.call];
      call.outcomes.push_back({fact.value, fact.guard, cost});
      for (const Waiter& waiter : call.waiters) wake(waiter, call.outcomes.back());
      return;
    }
    Machines& machines = owner_.machines_;
    Machine& machine = *fact.local->machine;
    if (machine.plain && fact.guard == terms_.empty) {
      return reach({fact.call, nullptr, 0, fact.guard}, plus(cost, machines.cost(fact.local)));
    }
    Local* local = machine.simplify(fact.local);
    for (const Move& move : machines.moves(local)) {
      if (owner_.ways_ == kDirect && machines.is_detour(local, move)) continue;
      if (move.kind == Move::kScan) {
        scan(fact, cost, move);
      } else if (move.kind == Move::kCall) {
        call({move.callee, fact.guard}, {fact.call, move.next, cost});
      } else {
        reach({fact.call, move.next, move.value, fact.guard}, cost);
      }
    }
  }

  void scan(const Fact& fact, Cost cost, const Move& move) {
    Term* lexeme = terms_.enter(fact.guard, move.lexeme);
    Local* next = move.next;
    if (move.excluded) {
      lexeme = terms_.minus(lexeme, move.excluded);
      next = next->machine->record(next, nullptr);
      if (!next) return;
    }
    for (Exit exit : exits(terms_, lexeme)) {
      reach({fact.call, next, 0, exit.guard}, plus(plus(cost, move.value), exit.cost));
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

template <class Visit>
void Completions::each_return(const Item& item, Term* guard, Visit visit) {
  if (item.local->machine->plain && guard == terms_.empty) {
    Cost cost = machines_.cost(item.local);
    if (cost != kNever) visit(Return{item.frame, item.entry, 0, guard}, cost);
    return;
  }
  Start start{item.local->machine->simplify(item.local), guard};
  if (!summaries_.find(start)) Chart(*this).run(start);
  Span<Outcome> summary = *summaries_.find(start);
  work.spend(summary.size / 2);
  for (const Outcome& outcome : summary) {
    visit(Return{item.frame, item.entry, outcome.value, outcome.guard}, outcome.cost);
  }
}

Cost Completions::learn(Row* row, Term* guard) {
  auto compute = [&] {
    Cost best = kNever;
    for (const Item& item : row->items) {
      each_return(item, guard, [&](const Return& at, Cost cost) {
        Cost rest;
        if (cost < best) best = std::min(best, plus(cost, known(at, rest) ? rest : solve(at)));
      });
    }
    return best;
  };
  if (guard != terms_.empty) return rows_.memo({row, guard}, compute);
  row->costs[ways_] = compute();
  row->costed[ways_] = true;
  return row->costs[ways_];
}

bool Completions::known(const Return& at, Cost& cost) {
  if (!at.frame) return cost = at.guard->is(Term::kFinal) ? 0 : kNever, true;
  const Solved* last = at.frame->solved[ways_];
  for (const Solved* each = last; each; each = each->before) {
    if (each->value == at.value && each->guard == at.guard && each->entry == at.entry) {
      return cost = each->cost, true;
    }
  }
  Cost* found = last && last->count == Solved::kMost ? returns_.find(at) : nullptr;
  if (found) cost = *found;
  return found;
}

void Completions::keep(const Return& at, Cost cost) {
  const Solved*& last = at.frame->solved[ways_];
  uint64_t count = last ? last->count : 0;
  if (count == Solved::kMost) return void(returns_.insert(at, cost));
  last = machines_.arena.make(Solved{at.entry, at.value, at.guard, cost, last, count + 1});
}

// Left recursion links a frame's returns in cycles, and stacks can be deep, so this gathers the
// unsolved returns that follow from `start`, then works back from the solved ones.
Cost Completions::solve(const Return& start) {
  nodes_.assign(1, {start, kNever, kNoIndex}), edges_.clear(), index_.clear();
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    work.spend(6);
    Return from = nodes_[i].at;
    Parser::resume(from.frame, from.entry, from.value, [&](const Item& item) {
      each_return(item, from.guard, [&](const Return& to, Cost cost) {
        if (cost >= nodes_[i].cost) return;
        if (Cost rest; known(to, rest)) {
          nodes_[i].cost = std::min(nodes_[i].cost, plus(cost, rest));
          return;
        }
        index_.insert(start, 0);
        if (index_.insert(to, uint32_t(nodes_.size()))) nodes_.push_back({to, kNever, kNoIndex});
        uint32_t& last = nodes_[*index_.find(to)].last_edge;
        edges_.push_back({i, std::exchange(last, uint32_t(edges_.size())), cost});
      });
    });
  }
  using Entry = std::pair<Cost, uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i].cost != kNever && nodes_[i].last_edge != kNoIndex)
      queue.emplace(nodes_[i].cost, i);
  }
  while (!queue.empty()) {
    auto [cost, i] = queue.top();
    queue.pop();
    if (cost > nodes_[i].cost) continue;
    for (uint32_t e = nodes_[i].last_edge; e != kNoIndex; e = edges_[e].previous) {
      Node& source = nodes_[edges_[e].source];
      if (plus(cost, edges_[e].cost) >= source.cost) continue;
      source.cost = plus(cost, edges_[e].cost);
      queue.emplace(source.cost, edges_[e].source);
    }
  }
  for (const Node& node : nodes_) keep(node.at, node.cost);
  return nodes_[0].cost;
}

}  // namespace grammarx
