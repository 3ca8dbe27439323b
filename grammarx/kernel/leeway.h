// What a guard lets come next, in a form that can be united and compared in a few instructions.
//
// Guards multiply a search's work, but most are needless: a name may be followed by anything except
// a letter, and a space by anything except a space, so once both are reached no third guard helps.
#pragma once

#include "term.h"

namespace grammarx {

// Kinds of continuation. The first two words have a bit for each byte below 127 and for the end of
// the text. In the last, each bit stands for all that some guard allows after any other byte.
struct Continuations {
  std::array<uint64_t, 3> words{};

  bool includes(const Continuations& other) const {
    return !((other.words[0] & ~words[0]) | (other.words[1] & ~words[1]) |
             (other.words[2] & ~words[2]));
  }
  void add(const Continuations& other) {
    for (int i = 0; i < 3; ++i) words[i] |= other.words[i];
  }
};

// A guard, as conditions that last and the rest. Only guards that agree on the first are compared.
struct Leeway {
  Term* watches;  // with the remembered lookbehinds
  Term* lasting;  // those, and lookaheads that most bytes leave undecided
  Continuations surely, possibly;
  uint32_t strictness;  // how few bytes it surely allows
};

class Leeways {
 public:
  explicit Leeways(Terms& terms, Arena& arena) : terms_(terms), arena_(arena) {}

  const Leeway& of(Term* guard) {
    return *known_.memo(guard, [&] { return arena_.make(work_out(guard)); });
  }
  size_t bytes_used() const { return known_.bytes(); }

 private:
  Leeway work_out(Term* guard);
  Leeway probe(Term* condition);

  Terms& terms_;
  Arena& arena_;
  Map<Term*, const Leeway*> known_;
  std::vector<TermList> wide_kinds_;  // per bit of the last word: a guard after each such byte
};

}  // namespace grammarx
