#include "distance.h"

#include <queue>
#include <tuple>

namespace grammarx {
namespace {

void settle(Terms& terms, Term* term, Span<Exit> found) {
  term->exits = terms.arena.copy(found);
  term->flags |= Term::kMeasured;
}

void settle(Terms& terms, Term* term, Cost cost) {
  Exit only{terms.empty, cost};
  settle(terms, term, {&only, cost != kNever});
}

bool is_known(Term* term) { return term->is(Term::kSimple) || term->is(Term::kMeasured); }

// A difference takes the completion of what it keeps, if that is not removed. So the plan for a key
// does not depend on which other keys are taken, which masks rely on.
bool inherit(Terms& terms, Term* term) {
  constexpr Cost kLongest = 256;  // each term spells it out again
  if (term->op != Op::kMinus || distance(terms, term->parts[0]) > kLongest) return false;
  std::string text = example(terms, term->parts[0]);
  if (!terms.derive(term, text)->nullable()) return false;
  TermList path{term};
  while (path.size() <= text.size() && !is_known(path.back()) && !path.back()->nullable()) {
    path.push_back(terms.derive(path.back(), uint8_t(text[path.size() - 1])));
  }
  if (!is_known(path.back())) settle(terms, path.back(), 0);
  for (size_t i = path.size() - 1; i-- > 0;) {
    path[i]->best_byte = uint8_t(text[i]);
    settle(terms, path[i], plus(distance(terms, path[i + 1]), 1));
  }
  return true;
}

// Best-first, and greedy enough to find one of the 20! orders of twenty phrases at once. It stops
// at the first term whose distance is known; if there is none, all that it saw are dead.
// Where atoms overlap, a plan is worked out afresh after each token and must still get shorter, so
// there the search is A*, and exact.
void search(Terms& terms, Term* start) {
  if (inherit(terms, start)) return;
  struct Step {
    Term* from;
    uint8_t byte;
    Cost spent;
  };
  auto estimate = [&](Term* term) {
    if (!terms.atoms_overlap()) return times(2, term->guess);
    return is_known(term) ? distance(terms, term) : term->shortest;
  };
  using Entry = std::tuple<Cost, Cost, uint64_t, Cost, Term*>;  // rank, guess, age, bytes so far
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  Map<Term*, Step> reached;
  TermList seen;
  auto reach = [&](Term* term, Step step) {
    if (!reached.insert(term, step)) {
      if (!terms.atoms_overlap() || reached.find(term)->spent <= step.spent) return false;
      *reached.find(term) = step;
    }
    work.spend(4);
    seen.push_back(term);
    queue.emplace(plus(step.spent, estimate(term)), term->guess, seen.size(), step.spent, term);
    return true;
  };
  reach(start, {});
  while (!queue.empty()) {
    Entry entry = queue.top();
    queue.pop();
    Term* term = std::get<4>(entry);
    if (!is_known(term) && term->nullable()) settle(terms, term, 0);
    if (is_known(term)) {
      for (Cost cost = distance(terms, term); term != start;) {
        Step step = *reached.find(term);
        term = step.from;
        term->best_byte = step.byte;
        settle(terms, term, cost = plus(cost, 1));
      }
      return;
    }
    each_class(term, [&](uint8_t byte) {
      Term* next = terms.derive(term, byte);
      if (is_known(next) && distance(terms, next) == kNever) return true;
      if (!reach(next, {term, byte, std::get<3>(entry) + 1}) || next->guess >= term->guess) {
        return true;
      }
      queue.push(entry);  // progress: the other moves can wait, and are rarely needed
      return false;
    });
  }
  for (Term* term : seen) settle(terms, term, kNever);
}

// Appends the parts of `term` that must each still match some text.
void unmet_parts(Term* term, TermList& out) {
  bool is_guarded = term->op == Op::kConcat && term->parts[0]->is(Term::kZeroWidth);
  if (is_guarded || term->op == Op::kAll || term->op == Op::kBoth) {
    for (Term* part : term->parts) unmet_parts(part, out);
  } else if (term->op == Op::kWatch || term->op == Op::kClosed || term->op == Op::kMinus) {
    unmet_parts(term->parts[0], out);
  } else if (term->shortest > 0) {
    out.push_back(term);
  }
}

// In free text with several phrases to come, each subset of them has a thousand states inside
// escapes and non-ASCII characters, and those only lead back to where plain characters do. So
// there, a completion uses such a character only if it brings some part nearer.
class Detours {
 public:
  Detours(Terms& terms, Term* term) : terms_(terms) {
    constexpr unsigned kFreeText = 80, kSeveral = 3;  // printable bytes; parts, with the lexeme
    static const ByteSet printable = ByteSet::range(' ', '~');
    if ((term->first & printable).size() >= kFreeText) unmet_parts(term, parts_);
    if (parts_.size() < kSeveral) parts_.clear();
  }
  bool has(uint8_t byte) const {
    auto advances = [&](Term* part) { return terms_.derive(part, byte)->guess < part->guess; };
    return !parts_.empty() && (byte > '~' || byte == '\\') &&
           std::none_of(parts_.begin(), parts_.end(), advances);
  }

 private:
  Terms& terms_;
  TermList parts_;
};

// Finds the exits of every term that `start` leads to, working back from where they end.
void explore(Terms& terms, Term* start) {
  struct Node {
    Term* term;
    std::vector<uint32_t> sources;
    std::vector<Exit> exits;
  };
  struct Found {
    uint64_t node;
    Term* guard;
  };
  using Entry = std::tuple<Cost, uint32_t, uint32_t, Term*>;  // cost, guard's id, node, guard
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  std::vector<Node> nodes{{start, {}, {}}};
  Map<Term*, uint32_t> index;
  index.insert(start, 0);
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    Term* term = nodes[i].term;
    if (term->nullable()) queue.emplace(0, term->ends->id, i, term->ends);
    Detours detours(terms, term);
    each_class(term, [&](uint8_t byte) {
      work.spend();
      if (detours.has(byte)) return true;
      Term* next = terms.derive(term, byte);
      if (!next->is(Term::kOpen) || next->is(Term::kMeasured)) {
        for (Exit exit : exits(terms, next)) {
          queue.emplace(plus(exit.cost, 1), exit.guard->id, i, exit.guard);
        }
        return true;
      }
      if (index.insert(next, uint32_t(nodes.size()))) nodes.push_back({next, {}, {}});
      auto& sources = nodes[*index.find(next)].sources;
      if (sources.empty() || sources.back() != i) sources.push_back(i);
      return true;
    });
  }
  Set<Found> found;
  while (!queue.empty()) {
    auto [cost, id, i, guard] = queue.top();
    queue.pop();
    Node& node = nodes[i];
    if (!node.exits.empty() && node.exits.back().guard == terms.empty) continue;
    if (!found.insert({i, guard})) continue;
    work.spend(3 + node.sources.size());
    node.exits.push_back({guard, cost});
    for (uint32_t source : node.sources) queue.emplace(plus(cost, 1), id, source, guard);
  }
  for (const Node& node : nodes) settle(terms, node.term, node.exits);
}

}  // namespace

const std::array<uint8_t, 256>& preferred_bytes() {
  static const std::array<uint8_t, 256> order = [] {
    std::array<uint8_t, 256> bytes{};
    ByteSet placed;
    size_t count = 0;
    const unsigned ranges[][2] = {{'a', 'z'}, {'0', '9'}, {' ', ' '},
                                  {'A', 'Z'}, {'!', '~'}, {0, 255}};
    for (auto [low, high] : ranges) {
      for (unsigned byte = low; byte <= high; ++byte) {
        if (!placed.has(byte)) bytes[count++] = uint8_t(byte);
        placed.add(byte);
      }
    }
    return bytes;
  }();
  return order;
}

Cost distance(Terms& terms, Term* term) {
  if (term->is(Term::kSimple)) return term->shortest;
  if (!term->is(Term::kMeasured)) search(terms, term);
  return term->exits.empty() ? kNever : term->exits[0].cost;
}

uint8_t best_byte(Terms& terms, Term* term) {
  if (!term->is(Term::kSimple)) return distance(terms, term), term->best_byte;
  uint8_t best = 0;
  each_class(term, [&](uint8_t byte) {
    best = byte;
    return terms.derive(term, byte)->shortest >= term->shortest;
  });
  return best;
}

std::string example(Terms& terms, Term* term) {
  std::string text;
  while (distance(terms, term) > 0) {
    work.spend();
    uint8_t byte = best_byte(terms, term);
    text.push_back(static_cast<char>(byte));
    term = terms.derive(term, byte);
  }
  return text;
}

Span<Exit> exits(Terms& terms, Term* term) {
  if (term->is(Term::kMeasured)) return term->exits;
  if (term->is(Term::kSimple)) {
    settle(terms, term, term->shortest);
  } else if (!term->is(Term::kOpen)) {
    search(terms, term);
  } else {
    // A large bound would multiply the terms to explore, and seldom changes the answer.
    constexpr uint64_t kLargeBound = 16;
    uint64_t bound = kUnbounded;
    Term* relaxed = terms.relax(term, kLargeBound, bound);
    if (relaxed != term) {
      Span<Exit> found = exits(terms, relaxed);
      if (found.empty() || found[found.size - 1].cost <= bound) {
        settle(terms, term, found);
        return term->exits;
      }
    }
    explore(terms, term);
  }
  return term->exits;
}

}  // namespace grammarx
