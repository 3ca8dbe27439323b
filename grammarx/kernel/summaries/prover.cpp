#include "summaries/prover.h"

#include "lexemes/distance.h"
#include "lexemes/term_lists.h"

namespace grammarx {
namespace {

Counter searches("proof_searches"), thorough_searches("thorough_searches");

constexpr ByteSet kAllBytes = ByteSet::range(0, 255);  // the `first` of what can match nothing

constexpr ByteSet kVisible = ByteSet::range('!', '~');

// A verdict on a stack, between the costs and kNever.
constexpr Cost kUnknown = kNever - 1;

// A guard this strict bans a third of the visible characters, as the one after a name does.
constexpr unsigned kStrict = 64;
// One this strict bans nearly all of them, as the one inside a line comment does.
constexpr unsigned kClosed = 160;
// Past these a search gives up, and the completion table decides. Real grammars stay far below.
constexpr size_t kDeepestCall = 128, kMostFacts = 256;

}  // namespace

// The ways from one place until its frame returns, breadth first.
class Prover::Search {
 public:
  Search(Prover& owner, bool is_thorough)
      : owner_(owner),
        places_(owner.places_),
        is_thorough_(is_thorough),
        first_fact_(owner.facts_.size()),
        first_found_(owner.found_.size()) {}

  Finish run(Start start) {
    (is_thorough_ ? thorough_searches : searches).add();
    // Only an LR machine returns values, among which the states below it choose.
    one_will_do_ = start.place->local->machine->knows_costs;
    reach(start, 0);
    size_t next = first_fact_;
    for (; next < owner_.facts_.size() && !is_done_; ++next) follow(owner_.facts_[next]);
    is_exhaustive_ &= next == owner_.facts_.size();
    owner_.facts_.resize(first_fact_);
    return owner_.gather(first_found_, is_exhaustive_);
  }

 private:
  void reach(Start at, Cost cost) {
    if (!at.place) return;
    std::vector<Fact>& facts = owner_.facts_;
    work.spend(1 + (facts.size() - first_fact_) / 32);
    auto covers = [&](const Fact& known) {
      bool is_same = known.at.place == at.place && known.at.guard == at.guard;
      return is_same && (known.cost < kHuge || cost == kHuge);
    };
    if (std::any_of(facts.begin() + first_fact_, facts.end(), covers)) return;
    if (facts.size() - first_fact_ < kMostFacts) {
      facts.push_back({at, cost});
    } else {
      is_exhaustive_ = false;
    }
  }

  void follow(Fact fact) {
    const Place& place = places_.expanded(fact.at.place);
    Term* guard = fact.at.guard;
    const GuardFacts& known = owner_.facts(guard);
    bool is_permissive = known.strictness < kStrict;
    for (EmptyReturn way : place.returns) {
      owner_.found_.push_back({way.value, guard, way.is_detour ? kHuge : fact.cost});
      is_done_ |= one_will_do_ && is_permissive && !way.is_detour;
    }
    // Even a thorough search turns greedy once some text has led to a guard that is not closed.
    bool tries_all = is_thorough_ && (fact.cost == 0 || known.strictness >= kClosed);
    for (const Edge& edge : place.edges) {
      if (!edge.first.meets(known.allowed) && !(edge.first == kAllBytes)) continue;
      if (is_done_ || (edge.is_detour && !tries_all)) {
        is_exhaustive_ = false;
        return;
      }
      Cost cost = edge.is_detour ? kHuge : fact.cost;
      if (edge.callee) {
        call(*edge.move, guard, places_.after(place, edge), cost);
      } else {
        scan(*edge.move, guard, places_.after(place, edge), cost, tries_all);
      }
    }
  }

  void call(const Move& move, Term* guard, Place* waiter, Cost cost) {
    Finish callee = owner_.from({places_.start(move.callee), guard});
    is_exhaustive_ &= callee.outcomes->is_exhaustive;
    cost = plus(cost, callee.cost);
    for (const Outcome& outcome : callee.outcomes->list) {
      reach({places_.resume(waiter, outcome.value), outcome.guard}, plus(cost, outcome.cost));
    }
  }

  void scan(const Move& move, Term* guard, Place* next, Cost cost, bool tries_all) {
    Terms& terms = owner_.terms_;
    Term* lexeme = terms.enter(guard, move.lexeme);
    if (move.excluded) next = places_.record(next, nullptr);
    Span<Exit> ways_out = exits(terms, lexeme);
    if (!next || ways_out.empty()) return;
    cost = plus(cost, move.value);
    auto leave = [&](Exit exit) { reach({next, exit.guard}, plus(cost, exit.cost)); };
    Span<Exit> useful = owner_.useful_exits(ways_out);
    std::for_each(useful.begin(), useful.end(), leave);
    if (tries_all) {
      std::for_each(ways_out.begin(), ways_out.end(), leave);
    } else {
      is_exhaustive_ &= useful.size == ways_out.size;
    }
  }

  Prover& owner_;
  Places& places_;
  const bool is_thorough_;
  const size_t first_fact_, first_found_;
  bool one_will_do_ = false, is_done_ = false, is_exhaustive_ = true;
};

void Prover::clear_scratch() { under_way_.clear(), facts_.clear(), found_.clear(); }

Finish Prover::from(Start start) {
  if (const Finish* known = starts_.find(start)) return *known;
  Local* local = start.place->local;
  if (local->machine->plain && start.guard == terms_.empty && !start.place->context) {
    Cost cost = machines_.cost(local);
    Outcome only{0, terms_.empty, 0};
    return {intern({&only, cost != kNever}, true), cost == kNever ? 0 : cost};
  }
  // A call of itself, before anything is read, is left recursion: never the way to finish.
  auto is_start = [&](Start other) {
    return other.place == start.place && other.guard == start.guard;
  };
  if (under_way_.size() == kDeepestCall ||
      std::any_of(under_way_.begin(), under_way_.end(), is_start)) {
    return {intern({}, false), 0};
  }
  under_way_.push_back(start);
  Finish finish = Search(*this, false).run(start);
  if (!finish.outcomes->is_promising && !finish.outcomes->is_exhaustive) {
    finish = Search(*this, true).run(start);
  }
  under_way_.pop_back();
  starts_.insert(start, finish);
  return finish;
}

Finish Prover::from_lexeme(Span<Exit> exits, Place* next) {
  if (exits.empty()) return {intern({}, true), 0};
  return lexemes_.memo({exits.data, next}, [&] { return leave_lexeme(exits, next); });
}

Finish Prover::leave_lexeme(Span<Exit> exits, Place* next) {
  size_t first = found_.size();
  bool is_exhaustive = true, is_promising = false;
  auto leave = [&](Exit exit) {
    Finish finish = from({next, exit.guard});
    is_exhaustive &= finish.outcomes->is_exhaustive;
    is_promising |= finish.outcomes->is_promising;
    add(finish, exit.cost);
  };
  Span<Exit> useful = useful_exits(exits);
  std::for_each(useful.begin(), useful.end(), leave);
  // An exhaustive answer may be needed to show that the text is dead, so it is kept exhaustive.
  if (useful.size < exits.size && (is_exhaustive || !is_promising)) {
    std::for_each(exits.begin(), exits.end(), leave);
  }
  return gather(first, is_exhaustive);
}

Finish Prover::from_call(const Outcomes* outcomes, Place* waiter) {
  return calls_.memo({outcomes, waiter}, [&] {
    size_t first = found_.size();
    bool is_exhaustive = outcomes->is_exhaustive;
    for (const Outcome& outcome : outcomes->list) {
      Place* next = places_.resume(waiter, outcome.value);
      if (!next) continue;
      Finish finish = from({next, outcome.guard});
      is_exhaustive &= finish.outcomes->is_exhaustive;
      add(finish, outcome.cost);
    }
    return gather(first, is_exhaustive);
  });
}

const Outcomes* Prover::partial(const Outcomes* outcomes) {
  return outcomes->is_exhaustive ? intern(outcomes->list, false) : outcomes;
}

void Prover::add(Finish finish, Cost before) {
  for (Outcome outcome : finish.outcomes->list) {
    outcome.cost = plus(plus(before, finish.cost), outcome.cost);
    found_.push_back(outcome);
  }
}

// Takes the end of `found_`, from `first` on.
Finish Prover::gather(size_t first, bool is_exhaustive) {
  auto begin = found_.begin() + first;
  work.spend(1 + found_.size() - first);
  std::sort(begin, found_.end(), [](const Outcome& a, const Outcome& b) {
    return std::tie(a.value, a.guard, a.cost) < std::tie(b.value, b.guard, b.cost);
  });
  auto same = [](const Outcome& a, const Outcome& b) {
    return a.value == b.value && a.guard == b.guard;
  };
  auto end = std::unique(begin, found_.end(), same);
  Cost least = begin == end ? 0 : kHuge;
  for (auto each = begin; each != end; ++each) least = std::min(least, each->cost);
  for (auto each = begin; each != end; ++each) {
    if (each->cost < kHuge) each->cost -= least;
  }
  Finish finish{intern({found_.data() + first, size_t(end - begin)}, is_exhaustive), least};
  found_.resize(first);
  return finish;
}

const Outcomes* Prover::intern(Span<Outcome> list, bool is_exhaustive) {
  auto equal = [&](const Outcomes& known) {
    return known.list == list && known.is_exhaustive == is_exhaustive;
  };
  return interned_.intern(list.hash(is_exhaustive), equal, [&] {
    auto is_promising = [&](const Outcome& each) { return facts(each.guard).strictness < kClosed; };
    bool promising = std::any_of(list.begin(), list.end(), is_promising);
    return machines_.arena.make(Outcomes{machines_.arena.copy(list), is_exhaustive, promising});
  });
}

const Prover::GuardFacts& Prover::facts(Term* guard) {
  return *guards_.memo(guard, [&] {
    work.spend(20);
    GuardFacts found{kAllBytes, 0};
    ByteSet undecided;
    for (Term* condition : operands(Op::kAll, guard)) {
      if (condition->op == Op::kRemember) {
        // A lookbehind that holds here is most often the `\w` of a `\b`, which bans every word.
        if (condition->parts[0]->nullable()) found.strictness = kStrict;
        continue;
      }
      for (unsigned byte = 0; byte < 256; ++byte) {
        Term* after = terms_.advance(condition, uint8_t(byte));
        if (after->dead()) found.allowed.remove(byte);
        if (after != terms_.empty) undecided.add(byte);
      }
    }
    // A ban counts twice. Blanks do not count: text that can be ignored is seldom needed.
    found.strictness += (undecided & kVisible).size();
    found.strictness += kVisible.size() - (found.allowed & kVisible).size();
    return machines_.arena.make(found);
  });
}

// One more byte is worth it to lift any ban, but a whole comment in place of a space is not.
Exit Prover::best_exit(Span<Exit> exits) {
  Exit best{};
  Cost lowest = kNever;
  for (Exit exit : exits) {
    if (exit.cost >= lowest) break;
    Cost penalty = plus(exit.cost, 2 * facts(exit.guard).strictness);
    if (penalty < lowest) best = exit, lowest = penalty;
  }
  return best;
}

// The best exit, and then any that lets something come next which those before it ban. After a
// space, that is seldom any.
Span<Exit> Prover::useful_exits(Span<Exit> exits) {
  if (exits.size <= 1) return exits;
  return useful_.memo(exits.data, [&] {
    std::vector<Exit> useful{best_exit(exits)};
    ByteSet covered = facts(useful[0].guard).allowed & kVisible;
    for (size_t i = 0; i < exits.size && !(covered == kVisible); ++i) {
      ByteSet allowed = facts(exits[i].guard).allowed & kVisible;
      if ((allowed & covered) == allowed) continue;
      covered |= allowed;
      useful.push_back(exits[i]);
    }
    return machines_.arena.copy(useful);
  });
}

bool Prover::is_settled(OnStack at, Cost& verdict) {
  if (at.frame && !at.outcomes->list.empty()) {
    const Cost* known = stacks_.find(at);
    if (known) verdict = *known;
    return known;
  }
  verdict = at.outcomes->is_exhaustive ? kNever : kUnknown;
  for (const Outcome& outcome : at.outcomes->list) {
    if (outcome.guard->is(Term::kFinal)) verdict = std::min(verdict, outcome.cost);
  }
  return true;
}

// Depth first down the stack, with no recursion, since stacks can be deep.
std::optional<Cost> Prover::on_stack(const Outcomes* outcomes, const Frame* frame) {
  Cost verdict = kNever;
  pending_.clear();
  if (!is_settled({outcomes, frame}, verdict)) pending_.push_back({{outcomes, frame}, 0, kNever});
  while (!pending_.empty()) {
    Pending& top = pending_.back();
    Span<Item> waiters = top.at.frame->waiters;
    if (top.verdict < kHuge || top.tried == waiters.size) {
      verdict = top.verdict;
      stacks_.insert(top.at, verdict);
      pending_.pop_back();
      continue;
    }
    work.spend(2);
    const Item& waiter = waiters[top.tried];
    Finish finish = from_call(top.at.outcomes, places_.of(waiter));
    OnStack below{finish.outcomes, waiter.frame};
    if (Cost rest; is_settled(below, rest)) {
      top.verdict = std::min(top.verdict, rest > kHuge ? rest : plus(finish.cost, rest));
      ++top.tried;
    } else {
      pending_.push_back({below, 0, kNever});
    }
  }
  if (verdict == kUnknown) return std::nullopt;
  return verdict;
}

size_t Prover::bytes_used() const {
  return guards_.bytes() + useful_.bytes() + lexemes_.bytes() + interned_.bytes() +
         starts_.bytes() + calls_.bytes() + stacks_.bytes();
}

}  // namespace grammarx
