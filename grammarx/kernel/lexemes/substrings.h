// The pieces of a text, as a DFA: its suffix automaton, also called a directed acyclic word graph.
// It has fewer than two states for each byte, and is built in linear time by Blumer's algorithm.
#pragma once

#include <string_view>

#include "lexemes/expr.h"

namespace grammarx {

// Inclusive ranges of code points, sorted.
using CodePoints = std::vector<std::pair<uint32_t, uint32_t>>;

// The non-empty pieces of `text`, which is UTF-8. A piece neither starts nor ends inside a
// character, or between two of `joining`. With `unique`, it has exactly one occurrence that starts
// at such a place.
Dfa substrings(std::string_view text, const CodePoints& joining, bool unique);

}  // namespace grammarx
