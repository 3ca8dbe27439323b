// How far a term is from its end. Costs are bytes, and can always be achieved: following
// `best_byte`, or the exit in question, lowers them by one at each step.
#pragma once

#include "term.h"

namespace grammarx {

// All bytes, those that make readable and cheaply tokenised completions first.
const std::array<uint8_t, 256>& preferred_bytes();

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

// For a term that is not open: the length of a short match, or kNever.
Cost distance(Terms& terms, Term* term);
uint8_t best_byte(Terms& terms, Term* term);
std::string example(Terms& terms, Term* term);

// The cheapest way to end with each guard, cheapest first; none if the term is dead. Ending with no
// guard is best of all, so dearer exits than that are left out.
Span<Exit> exits(Terms& terms, Term* term);

}  // namespace grammarx
