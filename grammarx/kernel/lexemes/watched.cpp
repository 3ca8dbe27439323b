#include "lexemes/watched.h"

#include <optional>
#include <tuple>

#include "lexemes/term_lists.h"

namespace grammarx {
namespace {

// A text in pieces. Terms on one climb share the later pieces.
struct Pieces {
  Span<char> first;
  const Pieces* rest;
};

// An exit's text: `lead`, and then the lexeme's own way out.
struct Way {
  const Pieces* lead;
  Route rest;
};

// How far an exit leaves the side from being satisfied: the parts that are unmet, the bytes that
// they need, and whether the text could not end there. Less is better.
using Shortfall = std::tuple<size_t, Cost, bool>;
constexpr Shortfall kSatisfied{0, 0, false}, kNoExit{kUnbounded, kNever, true};

struct Ways {
  Span<Exit> exits;
  Span<Way> ways;       // one for each exit
  Shortfall shortfall;  // the least among the exits
};

}  // namespace

struct Watched {
  Term* lexeme;   // the term without the sides
  Term* watches;  // and those, as one condition
  Published<const Ways*> own, likely;
};

namespace {

Counter exits_listed("watched_exit_lists");

// The subsets of more phrases than this pass the default work limit.
constexpr size_t kMostPartsListed = 9;

bool is_side(Term* condition) {
  return condition->op == Op::kWatch && condition->least != kUnbounded;  // not the spelling's
}

// The conditions in front of `term`.
Span<Term*> guard_of(Term* const& term) {
  if (term->op == Op::kMinus || term->op == Op::kConcat) return guard_of(term->parts[0]);
  return operands(Op::kAll, term);
}

Term* take_watches(Terms& terms, Term* term, Term*& watches) {
  if (term->op == Op::kMinus) {
    return terms.minus(take_watches(terms, term->parts[0], watches), term->parts[1]);
  }
  if (term->op == Op::kConcat) {
    return terms.concat(take_watches(terms, term->parts[0], watches), term->parts[1]);
  }
  Term* others = terms.empty;
  for (Term* condition : operands(Op::kAll, term)) {
    Term*& kind = is_side(condition) ? watches : others;
    kind = terms.concat(kind, condition);
  }
  return others;
}

// Null if no side watches `term`.
Watched* watched(Terms& terms, Term* term) {
  if (!term->is(Term::kOpen)) return nullptr;
  if (Watched* known = term->watched.get()) return known;
  Span<Term*> guard = guard_of(term);
  if (std::none_of(guard.begin(), guard.end(), is_side)) return nullptr;
  work.spend(3);
  Term* watches = terms.empty;
  Term* lexeme = take_watches(terms, term, watches);
  return term->watched.set_once(terms.arena.make(Watched{lexeme, watches, {}, {}}));
}

// Nearest first.
TermList unmet_sides(Terms& terms, Term* term) {
  TermList parts;
  if (Watched* split = watched(terms, term)) {
    for (Term* watch : operands(Op::kAll, split->watches)) unmet_parts(watch, parts);
  }
  std::stable_sort(parts.begin(), parts.end(),
                   [](Term* a, Term* b) { return a->guess < b->guess; });
  return parts;
}

Shortfall shortfall(Terms& terms, Term* guard) {
  Watched* split = watched(terms, guard);
  if (!split) return kSatisfied;
  TermList parts = unmet_sides(terms, guard);
  Cost bytes = 0;
  for (Term* part : parts) bytes = plus(bytes, part->guess);
  return {parts.size(), bytes, !split->watches->is(Term::kFinal)};
}

// Gathers exits, and keeps the cheapest for each guard.
class WayList {
 public:
  explicit WayList(Terms& terms) : terms_(terms) {}

  void add(Exit exit, Way way) {
    if (!exit.guard->dead()) found_.emplace_back(exit, way);
  }
  const Ways* finish() {
    std::stable_sort(found_.begin(), found_.end(),
                     [](auto& a, auto& b) { return a.first.cost < b.first.cost; });
    std::vector<Exit> exits;
    std::vector<Way> ways;
    Shortfall least = kNoExit;
    Set<Term*> guards;
    for (auto [exit, way] : found_) {
      work.spend(3);
      if (found_.size() > 1 && !guards.insert(exit.guard)) continue;
      exits.push_back(exit);
      ways.push_back(way);
      least = std::min(least, shortfall(terms_, exit.guard));
    }
    return terms_.arena.make(Ways{terms_.arena.copy(exits), terms_.arena.copy(ways), least});
  }

 private:
  Terms& terms_;
  std::vector<std::pair<Exit, Way>> found_;
};

const Ways* ordinary_ways(Terms& terms, Term* term) {
  if (is_watched(terms, term)) exits_listed.add();
  WayList list(terms);
  for (Exit exit : exits(terms, term)) list.add(exit, {nullptr, {term, exit}});
  return list.finish();
}

const Ways* spell_own_ways(Terms& terms, const Watched& split) {
  WayList list(terms);
  for (Exit exit : exits(terms, split.lexeme)) {
    Route route{split.lexeme, exit};
    Term* watches = split.watches;
    for (char byte : spell(terms, route)) watches = terms.advance(watches, uint8_t(byte));
    list.add({terms.concat(watches, exit.guard), exit.cost}, {nullptr, route});
  }
  return list.finish();
}

// The exits by the lexeme's own shortest texts.
const Ways& own_ways(Terms& terms, Term* term) {
  // A longer text is not spelled out. It is followed to a term that has been seen, so that a long
  // minimum length is gone through once and not once for each token.
  constexpr Cost kLongestSpelled = 32;
  std::vector<Watched*> path;
  const Ways* ways = nullptr;
  while (!ways) {
    Watched* split = watched(terms, term);
    if (!split) {
      ways = ordinary_ways(terms, term);
    } else if (ways = split->own.get(); !ways) {
      Term* lexeme = split->lexeme;
      Cost cost = lexeme->is(Term::kOpen) ? 0 : distance(terms, lexeme);
      if (cost <= kLongestSpelled || cost == kNever) {
        ways = split->own.set_once(spell_own_ways(terms, *split));
      } else {
        Route route{lexeme, {terms.empty, cost}};
        term = terms.derive(term, advance(terms, route));
        path.push_back(split);
      }
    }
  }
  for (; !path.empty(); path.pop_back()) {
    Term* lexeme = path.back()->lexeme;
    Route route{lexeme, {terms.empty, distance(terms, lexeme)}};
    WayList list(terms);
    for (Exit exit : ways->exits) list.add({exit.guard, route.exit.cost}, {nullptr, route});
    ways = path.back()->own.set_once(list.finish());
  }
  return *ways;
}

struct Hop {
  std::string text;
  Term* goal;
};

// A text after which the lexeme's own exits leave less of a shortfall. The search is breadth-first,
// and from each term it also tries to write each missing phrase whole.
std::optional<Hop> find_hop(Terms& terms, Term* start) {
  constexpr size_t kMostTerms = 256;    // more than a format such as date-time has
  constexpr Cost kLongestPhrase = 256;  // a longer part is a count, and is climbed byte by byte
  Shortfall to_beat = own_ways(terms, start).shortfall;
  if (to_beat == kSatisfied) return std::nullopt;
  // Where a phrase can start is a matter for the lexeme alone. Getting past a ban is not.
  bool lacks_phrase = to_beat != kNoExit && std::get<0>(to_beat) > 0;
  auto identity = [&](Term* term) {
    uint64_t bound = kUnbounded;
    return terms.relax(lacks_phrase ? unwatched(terms, term) : term, 0, bound);
  };
  std::optional<Hop> found;
  auto try_text = [&](const Hop& from, std::string_view text) {
    work.spend();
    Term* next = terms.derive(from.goal, text);
    Hop hop{from.text + std::string(text), next};
    if (!next->dead() && own_ways(terms, next).shortfall < to_beat) found = hop;
    return hop;
  };
  std::vector<Hop> queue{{"", start}};
  Set<Term*> seen;
  seen.insert(identity(start));
  for (size_t i = 0; i < std::min(queue.size(), kMostTerms) && !found; ++i) {
    Hop from = queue[i];
    for (Term* part : unmet_sides(terms, from.goal)) {
      if (found || part->guess > kLongestPhrase) break;
      Term* phrase = terms.closed(part);
      if (distance(terms, phrase) != kNever) try_text(from, example(terms, phrase));
    }
    each_class(from.goal, [&](uint8_t byte) {
      if (found) return false;
      Hop hop = try_text(from, std::string(1, char(byte)));
      if (!hop.goal->dead() && seen.insert(identity(hop.goal))) queue.push_back(std::move(hop));
      return true;
    });
  }
  return found;
}

bool can_list_exits(Terms& terms, Term* term) {
  return unmet_sides(terms, term).size() <= kMostPartsListed;
}

// The own exits of `term`, and the best of those after `text`.
const Ways* with_hop(Terms& terms, Term* term, const std::string& text, const Ways& after) {
  WayList list(terms);
  const Ways& own = own_ways(terms, term);
  for (size_t i = 0; i < own.exits.size; ++i) list.add(own.exits[i], own.ways[i]);
  Span<char> first = terms.arena.copy(Span(text.data(), text.size()));
  for (size_t i = 0; i < after.exits.size; ++i) {
    auto [guard, cost] = after.exits[i];
    if (shortfall(terms, guard) != after.shortfall) continue;
    const Pieces* lead = terms.arena.make(Pieces{first, after.ways[i].lead});
    list.add({guard, plus(text.size(), cost)}, {lead, after.ways[i].rest});
  }
  return list.finish();
}

const Ways& likely_ways(Terms& terms, Term* term) {
  std::vector<std::pair<Term*, std::string>> path;
  const Ways* ways = nullptr;
  while (!ways) {
    Watched* split = watched(terms, term);
    ways = split ? split->likely.get() : ordinary_ways(terms, term);
    if (ways) break;
    bool is_dead = exits(terms, split->lexeme).empty();
    if (own_ways(terms, term).shortfall == kSatisfied || is_dead) {
      ways = split->own.get();
    } else if (Term* relaxed = without_idle_bounds(terms, term, likely_exits)) {
      ways = &likely_ways(terms, relaxed);
    } else if (std::optional<Hop> hop = find_hop(terms, term)) {
      path.emplace_back(std::exchange(term, hop->goal), hop->text);
      continue;
    } else {
      bool needs_all = split->own.get()->exits.empty() && can_list_exits(terms, term);
      ways = needs_all ? ordinary_ways(terms, term) : split->own.get();
    }
    ways = split->likely.set_once(ways);
  }
  for (; !path.empty(); path.pop_back()) {
    auto& [from, text] = path.back();
    ways = watched(terms, from)->likely.set_once(with_hop(terms, from, text, *ways));
  }
  return *ways;
}

}  // namespace

Term* unwatched(Terms& terms, Term* term) {
  Watched* split = watched(terms, term);
  return split ? split->lexeme : term;
}

Term* watches_of(Terms& terms, Term* term) {
  Watched* split = watched(terms, term);
  return split ? split->watches : terms.empty;
}

Span<Exit> likely_exits(Terms& terms, Term* term) {
  Watched* split = watched(terms, term);
  if (!split) return exits(terms, term);
  const Ways* known = split->likely.get();
  return known ? known->exits : likely_ways(terms, term).exits;
}

Span<Exit> possible_exits(Terms& terms, Term* term) {
  if (!can_list_exits(terms, term)) return likely_exits(terms, term);
  if (is_watched(terms, term)) exits_listed.add();
  return exits(terms, term);
}

Route route_to(Terms& terms, Term* term, Exit exit, std::string& lead) {
  lead.clear();
  if (!is_watched(terms, term)) return {term, exit};
  const Ways& likely = likely_ways(terms, term);
  for (size_t i = 0; i < likely.exits.size; ++i) {
    if (likely.exits[i].guard != exit.guard || likely.exits[i].cost != exit.cost) continue;
    for (const Pieces* piece = likely.ways[i].lead; piece; piece = piece->rest) {
      work.spend();
      lead.append(piece->first.data, piece->first.size);
    }
    return likely.ways[i].rest;
  }
  return {term, exit};
}

}  // namespace grammarx
