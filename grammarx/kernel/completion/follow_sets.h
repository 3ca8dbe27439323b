// Follow sets: what a guard lets come next, as bits that are quick to unite and to compare.
//
// The completion search tabulates each place once for each guard, so guards multiply its work. Most
// of them add nothing. A name may be followed by anything but a letter, and a space by anything but
// a space. Once a place has been reached with both of those guards, a third cannot allow more.
//
// Guards also say the same thing in many ways. After the name `s`, "neither the rest of `select`
// nor the rest of a longer name follows" is just "no letter follows". The search uses that form.
//
// Invariant: `surely` holds only continuations that the guard allows, and `possibly` holds all of
// them. So a guard is redundant if its `possibly` lies within the `surely` of cheaper ones.
//
// Ownership: `Estimates` owns one `FollowSets`, whose results live in the session's arena.
#pragma once

#include "lexemes/term.h"

namespace grammarx {

// A set of ways for the text to go on. The first two words have a bit for each byte below 127, and
// one for the end of the text. A higher byte seldom decides a guard, so those are not told apart:
// in the last word, each bit stands for one guard's behaviour on all of them.
struct Continuations {
  std::array<uint64_t, 3> words{};

  bool includes(const Continuations& other) const {
    uint64_t missing = 0;
    for (int i = 0; i < 3; ++i) missing |= other.words[i] & ~words[i];
    return missing == 0;
  }
  void add(const Continuations& other) {
    for (int i = 0; i < 3; ++i) words[i] |= other.words[i];
  }
};

// A guard in two parts: the conditions that outlast the next byte, and the follow set of the rest.
// Only guards with the same lasting part can be compared.
struct FollowSet {
  Term* plainest;  // a guard that allows the same texts, and is shared by many
  Term* watches;   // the sides of `&`, and the remembered lookbehinds
  Term* lasting;   // those, and lookaheads that most bytes leave undecided
  Continuations surely, possibly;
  uint32_t strictness;  // how many bytes it does not surely allow
};

class FollowSets {
 public:
  explicit FollowSets(Terms& terms, Arena& arena) : terms_(terms), arena_(arena) {}

  const FollowSet& of(Term* guard) {
    return *known_.memo(guard, [&] { return arena_.make(work_out(guard)); });
  }
  size_t bytes_used() const { return known_.bytes(); }

 private:
  FollowSet work_out(Term* guard);
  FollowSet probe(Term* condition);
  Term* plainest(Term* condition);

  Terms& terms_;
  Arena& arena_;
  Map<Term*, const FollowSet*> known_;
  std::vector<TermList> wide_kinds_;  // per bit of the last word: the guard after each high byte
};

}  // namespace grammarx
