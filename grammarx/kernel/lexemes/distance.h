// How far a term is from its end, and a text that gets there.
//
// A term that is not open has one way out, found by hill climbing on `Term::guess`. It is short but
// need not be the shortest, which is what lets it pick one of the 20! orders of twenty phrases at
// once. An open term has a way out for each guard that it can leave, and those are the shortest.
//
// Invariants: a cost is the length of the text that `spell` gives. Both are functions of the term
// alone, whatever was measured before, so masks do not depend on what is cached.
//
// Ownership: costs are published in the terms. Texts are worked out again when they are wanted.
#pragma once

#include "lexemes/term.h"

namespace grammarx {

// All bytes, those that make readable and cheaply tokenised completions first.
const std::array<uint8_t, 256>& preferred_bytes();
// A byte's place in that order.
uint8_t byte_rank(uint8_t byte);
// Compares texts in that order.
bool is_preferred(std::string_view left, std::string_view right);

// Calls `visit(byte)` with one byte of each class that `term` can consume, until it returns false.
template <class Visit>
void each_class(Term* term, Visit visit) {
  ByteSet classes;
  for (uint8_t byte : preferred_bytes()) {
    if (!term->first.has(byte) || classes.has(term->byte_class(byte))) continue;
    classes.add(term->byte_class(byte));
    if (!visit(byte)) return;
  }
}

// For a term that is not open: the length of a short match, or kNever, and that match.
Cost distance(Terms& terms, Term* term);
std::string example(Terms& terms, Term* term);

// The cheapest way to end with each guard, cheapest first; none if the term is dead. Ending with no
// guard is best of all, so dearer exits than that are left out.
Span<Exit> exits(Terms& terms, Term* term);

// The way from a term to one of its `exits`.
struct Route {
  Term* term;
  Exit exit;
};
// Takes one or more bytes off the front of a route whose cost is not 0, and gives them.
std::string advance(Terms& terms, Route& route);
std::string spell(Terms& terms, Route route);

// `measure(term without its large upper bounds)`, if all of those exits are within the bounds. Such
// a bound multiplies the terms to visit, and seldom changes the answer. Null if it might.
template <class Measure>
Term* without_idle_bounds(Terms& terms, Term* term, Measure measure) {
  constexpr uint64_t kLargeBound = 16;  // below this, visiting every count is as quick
  uint64_t bound = kUnbounded;
  Term* relaxed = terms.relax(term, kLargeBound, bound);
  if (relaxed == term) return nullptr;
  Span<Exit> found = measure(terms, relaxed);
  return found.empty() || found.back().cost <= bound ? relaxed : nullptr;
}

// Appends the intersected parts of `term` that must each still match some text, such as the
// phrases that are missing.
void unmet_parts(Term* term, TermList& out);

}  // namespace grammarx
