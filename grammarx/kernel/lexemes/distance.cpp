#include "lexemes/distance.h"

#include <optional>
#include <queue>
#include <tuple>
#include <utility>

namespace grammarx {
namespace {

void settle(Terms& terms, Term* term, Cost cost) {
  Exit only{terms.empty, cost};
  terms.publish(term, {&only, cost != kNever});
}

// The distance of a term that is not open, if it takes no search.
std::optional<Cost> known_distance(Term* term) {
  if (term->is(Term::kSimple)) return term->shortest;
  if (term->nullable()) return 0;
  const Measure* measure = term->measure.get();
  if (!measure) return std::nullopt;
  return measure->exits.empty() ? kNever : measure->exits[0].cost;
}

// One step of hill climbing: a text, and the term that it leads to, which is nearer the end.
struct Hop {
  std::string text;
  Term* goal = nullptr;
};

// Offers the hops from a term, best first. The caller takes the first whose goal is live. Terms
// that are known to be dead are passed over, which cannot change the order of the others.
class Hops {
 public:
  Hops(Terms& terms, Term* start) : terms_(terms), start_(start) {}

  // With no goal if there are no more. Then every term that was seen has been published as dead.
  Hop next() {
    if (!plateau_) {
      if (Hop hop = inherited(); hop.goal) return hop;
      if (Hop hop = one_byte(); hop.goal) return hop;
      plateau_ = std::make_unique<Plateau>();
      reach(start_, {});
    }
    return across_plateau();
  }

 private:
  struct Step {
    Term* from;
    uint8_t byte;
    Cost spent;
  };
  using Entry = std::tuple<Cost, Cost, uint64_t>;  // rank, guess, place in `seen`
  struct Plateau {
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    Map<Term*, Step> reached;
    TermList seen;
  };

  // A difference takes the completion of what it keeps, if that is not removed. So the plan for a
  // key does not depend on which other keys are taken, which masks rely on.
  Hop inherited() {
    constexpr Cost kLongest = 256;  // each term on the way spells the rest again
    if (start_->op != Op::kMinus || distance(terms_, start_->parts[0]) > kLongest) return {};
    std::string text = example(terms_, start_->parts[0]);
    Term* goal = terms_.derive(start_, text);
    return goal->nullable() ? Hop{text, goal} : Hop{};
  }

  Hop one_byte() {
    Hop hop;
    each_class(start_, [&](uint8_t byte) {
      work.spend();
      Term* next = terms_.derive(start_, byte);
      if (next->guess >= start_->guess || known_distance(next) == kNever) return true;
      hop = {std::string(1, char(byte)), next};
      return false;
    });
    return hop;
  }

  // Best-first, with twice the weight on what is left, so that it follows progress at once.
  bool reach(Term* term, Step step) {
    if (known_distance(term) == kNever || !plateau_->reached.insert(term, step)) return false;
    work.spend(4);
    Cost rank = plus(step.spent, times(2, term->guess));
    plateau_->queue.emplace(rank, term->guess, plateau_->seen.size());
    plateau_->seen.push_back(term);
    return true;
  }

  Hop across_plateau() {
    auto& [queue, reached, seen] = *plateau_;
    while (!queue.empty()) {
      Entry entry = queue.top();
      queue.pop();
      Term* term = seen[std::get<2>(entry)];
      if (term->guess < start_->guess || term->nullable() || term->is(Term::kSimple)) {
        return {text_to(term), term};
      }
      Cost spent = reached.find(term)->spent + 1;
      each_class(term, [&](uint8_t byte) {
        Term* next = terms_.derive(term, byte);
        if (!reach(next, {term, byte, spent}) || next->guess >= term->guess) return true;
        plateau_->queue.push(entry);  // progress: the other moves can wait, and are rarely needed
        return false;
      });
    }
    for (Term* term : seen) settle(terms_, term, kNever);
    return {};
  }

  std::string text_to(Term* term) {
    std::string reversed;
    while (term != start_) {
      Step step = *plateau_->reached.find(term);
      reversed.push_back(char(step.byte));
      term = step.from;
    }
    return {reversed.rbegin(), reversed.rend()};
  }

  Terms& terms_;
  Term* start_;
  std::unique_ptr<Plateau> plateau_;  // made only if no single byte makes progress
};

// Each goal has a lower guess than the term before it, so the climb ends. It can be long, so its
// stack is not the native one.
void climb(Terms& terms, Term* start) {
  struct Level {
    Term* term;
    Hops hops;
    Hop hop;
  };
  std::vector<Level> stack;
  stack.push_back({start, Hops(terms, start), {}});
  while (!stack.empty()) {
    work.spend(2);
    Level& top = stack.back();
    if (!top.hop.goal) top.hop = top.hops.next();
    Term* goal = top.hop.goal;
    std::optional<Cost> rest = goal ? known_distance(goal) : kNever;
    if (!rest) {
      stack.push_back({goal, Hops(terms, goal), {}});
    } else if (goal && rest == kNever) {
      top.hop = {};
    } else {
      settle(terms, top.term, plus(top.hop.text.size(), *rest));
      stack.pop_back();
    }
  }
}

// In free text with several phrases to come, each subset of them has a thousand states inside
// escapes and non-ASCII characters, and those only lead back to where plain characters do. So
// there, a completion uses such a character only if it brings some part nearer.
class RareCharacters {
 public:
  RareCharacters(Terms& terms, Term* term) : terms_(terms) {
    constexpr unsigned kFreeText = 80;  // of the 95 printable bytes; a JSON string takes them all
    constexpr unsigned kSeveral = 3;    // the lexeme and two phrases
    static const ByteSet printable = ByteSet::range(' ', '~');
    if ((term->first & printable).size() >= kFreeText) unmet_parts(term, parts_);
    if (parts_.size() < kSeveral) parts_.clear();
  }
  bool is_needless(uint8_t byte) const {
    auto advances = [&](Term* part) { return terms_.derive(part, byte)->guess < part->guess; };
    return !parts_.empty() && (byte > '~' || byte == '\\') &&
           std::none_of(parts_.begin(), parts_.end(), advances);
  }
  // One byte of each class that `term` can consume, less the needless ones.
  ByteSet needed_classes(Term* term) const {
    ByteSet bytes = term->first.edges();
    if (parts_.empty()) return (bytes |= term->class_starts) & term->first;
    bytes = {};
    each_class(term, [&](uint8_t byte) {
      if (!is_needless(byte)) bytes.add(byte);
      return true;
    });
    return bytes;
  }

 private:
  Terms& terms_;
  TermList parts_;
};

// Finds the exits of every open term that `start` leads to: first the terms, and then the costs,
// working back from where they end.
void explore(Terms& terms, Term* start) {
  constexpr uint32_t kEnd = ~uint32_t{0};
  struct Node {
    Term* term;
    uint32_t last_source = kEnd, last_exit = kEnd;  // its lists in `sources` and `found`
  };
  struct Source {
    uint32_t node, before;
  };
  struct Found {
    Exit exit;
    uint32_t before;
  };
  struct Offer {
    Exit exit;
    uint32_t node;
    auto rank() const { return std::tuple(exit.cost, exit.guard->id, exit.guard); }
  };
  std::vector<Node> nodes{{start}};
  std::vector<Source> sources;
  std::vector<Offer> seeds;
  Map<Term*, uint32_t> index;
  index.insert(start, 0);
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    Term *term = nodes[i].term, *last = terms.dead;
    if (term->nullable()) seeds.push_back({{term->ends, 0}, i});
    RareCharacters(terms, term).needed_classes(term).each([&](uint8_t byte) {
      work.spend();
      Term* next = terms.derive(term, byte);
      if (next == terms.dead || std::exchange(last, next) == next) return;
      bool is_closed = !next->is(Term::kOpen) || next->measure.get();
      if (!index.find(next) && (is_closed || without_idle_bounds(terms, next, exits))) {
        for (Exit exit : exits(terms, next)) seeds.push_back({{exit.guard, plus(exit.cost, 1)}, i});
        return;
      }
      if (index.insert(next, uint32_t(nodes.size()))) nodes.push_back({next});
      uint32_t& list = nodes[*index.find(next)].last_source;
      if (list != kEnd && sources[list].node == i) return;
      sources.push_back({i, list});
      list = uint32_t(sources.size() - 1);
    });
  }
  // Every move costs one byte, so offers are passed on in order, and need no priority queue.
  std::sort(seeds.begin(), seeds.end(), [](auto& a, auto& b) { return a.rank() < b.rank(); });
  std::vector<Offer> passed;
  std::vector<Found> found;
  Set<std::array<Term*, 2>> settled;
  for (size_t seed = 0, next = 0; seed < seeds.size() || next < passed.size();) {
    bool takes_seed =
        next == passed.size() || (seed < seeds.size() && seeds[seed].rank() < passed[next].rank());
    Offer offer = takes_seed ? seeds[seed++] : passed[next++];
    Node& node = nodes[offer.node];
    work.spend(2);
    bool has_best = node.last_exit != kEnd && found[node.last_exit].exit.guard == terms.empty;
    if (has_best || !settled.insert({node.term, offer.exit.guard})) continue;
    found.push_back({offer.exit, node.last_exit});
    node.last_exit = uint32_t(found.size() - 1);
    for (uint32_t at = node.last_source; at != kEnd; at = sources[at].before) {
      passed.push_back({{offer.exit.guard, plus(offer.exit.cost, 1)}, sources[at].node});
    }
  }
  std::vector<Exit> own;
  for (const Node& node : nodes) {
    own.clear();
    for (uint32_t at = node.last_exit; at != kEnd; at = found[at].before) {
      own.push_back(found[at].exit);
    }
    std::reverse(own.begin(), own.end());
    terms.publish(node.term, own);
  }
}

Hop hop_of_closed(Terms& terms, Term* term) {
  Hops hops(terms, term);
  while (true) {
    Hop hop = hops.next();
    GRAMMARX_ASSERT(hop.goal);
    if (distance(terms, hop.goal) != kNever) return hop;
  }
}

Hop hop_of_open(Terms& terms, Term* term, Exit wanted) {
  if (Term* relaxed = without_idle_bounds(terms, term, exits)) term = relaxed;
  RareCharacters rare(terms, term);
  // The order of `explore`. A name has an exit for each beginning of a keyword, so there are many.
  auto is_earlier = [](Exit a, Exit b) {
    return a.cost != b.cost ? a.cost < b.cost : comes_before(a.guard, b.guard);
  };
  Exit rest{wanted.guard, wanted.cost - 1};
  Hop hop;
  each_class(term, [&](uint8_t byte) {
    if (rare.is_needless(byte)) return true;
    Term* next = terms.derive(term, byte);
    Span<Exit> found = exits(terms, next);
    if (std::binary_search(found.begin(), found.end(), rest, is_earlier)) {
      hop = {std::string(1, char(byte)), next};
    }
    return !hop.goal;
  });
  GRAMMARX_ASSERT(hop.goal);
  return hop;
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

uint8_t byte_rank(uint8_t byte) {
  static const std::array<uint8_t, 256> ranks = [] {
    std::array<uint8_t, 256> places{};
    for (unsigned rank = 0; rank < 256; ++rank) places[preferred_bytes()[rank]] = uint8_t(rank);
    return places;
  }();
  return ranks[byte];
}

bool is_preferred(std::string_view left, std::string_view right) {
  auto before = [](char a, char b) { return byte_rank(uint8_t(a)) < byte_rank(uint8_t(b)); };
  return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(), before);
}

Cost distance(Terms& terms, Term* term) {
  GRAMMARX_ASSERT(!term->is(Term::kOpen));
  if (!known_distance(term)) climb(terms, term);
  return *known_distance(term);
}

std::string example(Terms& terms, Term* term) {
  return spell(terms, {term, {terms.empty, distance(terms, term)}});
}

Span<Exit> exits(Terms& terms, Term* term) {
  if (const Measure* known = term->measure.get()) return known->exits;
  if (!term->is(Term::kOpen)) {
    settle(terms, term, distance(terms, term));
  } else if (Term* relaxed = without_idle_bounds(terms, term, exits)) {
    terms.publish(term, exits(terms, relaxed));
  } else {
    explore(terms, term);
  }
  return term->measure.get()->exits;
}

std::string advance(Terms& terms, Route& route) {
  GRAMMARX_ASSERT(route.exit.cost > 0 && route.exit.cost != kNever);
  work.spend();
  Hop hop = route.term->is(Term::kOpen) ? hop_of_open(terms, route.term, route.exit)
                                        : hop_of_closed(terms, route.term);
  route.term = hop.goal;
  route.exit.cost -= hop.text.size();
  return hop.text;
}

std::string spell(Terms& terms, Route route) {
  std::string text;
  while (route.exit.cost > 0) {
    if (route.term->op == Op::kLiteral) {
      work.spend(route.term->least / 16);
      return text.append(static_cast<const char*>(route.term->data), route.term->least);
    }
    text += advance(terms, route);
  }
  return text;
}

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

}  // namespace grammarx
