// Lists of operands, for the files that construct terms.
#pragma once

#include "lexemes/term.h"

namespace grammarx {

// The operands of `op`, with nested uses of it opened up, in a canonical order.
inline TermList flatten(Op op, TermList terms) {
  for (size_t i = 0, given = terms.size(); i < given; ++i) {
    Term* term = terms[i];
    if (term->op != op) continue;
    terms[i] = term->parts[0];
    terms.insert(terms.end(), term->parts.begin() + 1, term->parts.end());
  }
  work.spend(terms.size());
  std::sort(terms.begin(), terms.end(), comes_before);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

inline bool contains(const TermList& terms, Term* term) {
  return std::find(terms.begin(), terms.end(), term) != terms.end();
}

inline void remove(TermList& terms, Term* term) {
  terms.erase(std::remove(terms.begin(), terms.end(), term), terms.end());
}

// The parts of `term` if its operator is `op`, and otherwise just `term`.
inline Span<Term*> operands(Op op, Term* const& term) {
  return term->op == op ? term->parts : Span<Term*>(&term, 1);
}

}  // namespace grammarx
