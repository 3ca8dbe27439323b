// Ways out of a lexeme while the regular side of an `&` *watches* the text.
//
// Such a lexeme can end with the side in any of its states, and twenty phrases have a million. A
// completion needs only a few of those exits, the *likely* ones:
//
// 1. The lexeme's own shortest texts, if the side lets them pass. A ban seldom touches them.
// 2. If those leave the side unsatisfied, a text that brings it as near as hill climbing can. That
//    writes the missing phrases where there is room, or goes past a word that is banned.
//
// Invariant: every exit given here is real, and is a function of the term alone. For a term that
// nothing watches, both lists are just `exits`.
//
// Ownership: what is found is published in the term, and lives in its `Terms`.
#pragma once

#include "lexemes/distance.h"

namespace grammarx {

// `term` with no side of an `&` in its guard. It matches all that `term` does.
Term* unwatched(Terms& terms, Term* term);
// The sides that it leaves out, as one condition.
Term* watches_of(Terms& terms, Term* term);
inline bool is_watched(Terms& terms, Term* term) { return unwatched(terms, term) != term; }

// Cheapest first. There are none only if `possible_exits` has none.
Span<Exit> likely_exits(Terms& terms, Term* term);
// All the exits, unless so many phrases are missing that only the likely ones can be listed.
Span<Exit> possible_exits(Terms& terms, Term* term);

// For an exit from either list: its text, which is `lead` and then that of the route.
Route route_to(Terms& terms, Term* term, Exit exit, std::string& lead);

}  // namespace grammarx
