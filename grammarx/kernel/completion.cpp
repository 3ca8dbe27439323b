#include "completion.h"

#include <queue>

#include "distance.h"

namespace grammarx {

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
      if (*best_.find(next.fact) != next.cost || outdone(next.fact, *next.leeway)) continue;
      Fact place = next.fact;
      place.guard = next.leeway->lasting;
      if (!allowed_.insert(place, next.leeway->surely))
        allowed_.find(place)->add(next.leeway->surely);
      follow(next.fact, next.cost);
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
  struct Pending {
    Cost cost;
    const Leeway* leeway;
    Fact fact;
    bool operator<(const Pending& other) const {
      return cost != other.cost ? cost > other.cost : leeway->strictness > other.leeway->strictness;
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

  // A call's facts are followed cheapest first, so all that `allowed_` holds is no dearer.
  bool outdone(Fact fact, const Leeway& leeway) {
    auto is_covered = [&](Term* lasting) {
      fact.guard = lasting;
      Continuations* allowed = allowed_.find(fact);
      return allowed && allowed->includes(leeway.possibly);
    };
    return is_covered(leeway.lasting) ||
           (leeway.lasting != leeway.watches && is_covered(leeway.watches));
  }

  void reach(const Fact& fact, Cost cost) {
    work.spend();
    const Leeway& leeway = owner_.leeways_.of(fact.guard);
    if (cost == kNever || outdone(fact, leeway)) return;
    Cost* known = best_.find(fact);
    if (known && *known <= cost) return;
    known ? void(*known = cost) : void(best_.insert(fact, cost));
    work.spend(4);
    agenda_.push({cost, &leeway, fact});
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
    for (const Move& move : machines.moves(machine.simplify(fact.local))) {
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
  Map<Fact, Cost> best_;
  Map<Fact, Continuations> allowed_;  // by the lasting part of the guard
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
  row->cost = compute();
  row->costed = true;
  return row->cost;
}

bool Completions::known(const Return& at, Cost& cost) {
  if (!at.frame) return cost = at.guard->is(Term::kFinal) ? 0 : kNever, true;
  Cost* found = returns_.find(at);
  if (found) cost = *found;
  return found;
}

// Left recursion links a frame's returns in cycles, and stacks can be deep, so this gathers the
// unsolved returns that follow from `start`, then works back from the solved ones.
Cost Completions::solve(const Return& start) {
  constexpr uint32_t kNone = ~uint32_t{0};
  struct Node {
    Return at;
    Cost cost;
    uint32_t last_edge;
  };
  struct Edge {
    uint32_t source, previous;
    Cost cost;
  };
  std::vector<Node> nodes{{start, kNever, kNone}};
  std::vector<Edge> edges;
  Map<Return, uint32_t> index;
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    work.spend(6);
    Return from = nodes[i].at;
    Parser::resume(from.frame, from.entry, from.value, [&](const Item& item) {
      each_return(item, from.guard, [&](const Return& to, Cost cost) {
        if (cost >= nodes[i].cost) return;
        if (Cost rest; known(to, rest)) {
          nodes[i].cost = std::min(nodes[i].cost, plus(cost, rest));
          return;
        }
        index.insert(start, 0);
        if (index.insert(to, uint32_t(nodes.size()))) nodes.push_back({to, kNever, kNone});
        uint32_t& last = nodes[*index.find(to)].last_edge;
        edges.push_back({i, std::exchange(last, uint32_t(edges.size())), cost});
      });
    });
  }
  using Entry = std::pair<Cost, uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].cost != kNever && nodes[i].last_edge != kNone) queue.emplace(nodes[i].cost, i);
  }
  while (!queue.empty()) {
    auto [cost, i] = queue.top();
    queue.pop();
    if (cost > nodes[i].cost) continue;
    for (uint32_t e = nodes[i].last_edge; e != kNone; e = edges[e].previous) {
      Node& source = nodes[edges[e].source];
      if (plus(cost, edges[e].cost) >= source.cost) continue;
      source.cost = plus(cost, edges[e].cost);
      queue.emplace(source.cost, edges[e].source);
    }
  }
  for (const Node& node : nodes) returns_.insert(node.at, node.cost);
  return nodes[0].cost;
}

}  // namespace grammarx
