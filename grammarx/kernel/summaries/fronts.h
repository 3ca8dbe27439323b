// Sets of positions in the token trie, which the parser takes together.
//
// After `(`, an operand can end inside `""`, `[]`, `...` and many other tokens. The parser does the
// same next at all of those nodes, so they travel as one *front*. A front is a few cuts, each with
// the guard that its last lexeme left.
//
// Invariant: fronts are interned, so equal ones are equal pointers.
//
// Ownership: a session's `Summaries` has one `Fronts`. Fronts live in the session's arena, and
// point into the vocabulary's tables.
#pragma once

#include "vocabulary/tables.h"

namespace grammarx {

struct Front {
  Span<Crossing> members;  // sorted
  ByteSet next;            // the bytes that follow some member, and that its guard lets pass
};

class Fronts {
 public:
  Fronts(Tables& tables, Arena& arena);

  // Both sort their argument. There is no empty front: it is null.
  const Front* of(std::vector<Crossing>& members);
  const Front* unite(std::vector<const Front*>& fronts);

  size_t bytes_used() const { return fronts_.bytes() + unions_.bytes() + passing_.bytes(); }

  const Front* root;
  // Its cut has no nodes, so only lexemes that match nothing get past it.
  const Front* end_of_text;
  size_t nodes_joined = 0;  // only rises

 private:
  struct Union {
    Span<const Front*> parts;
    const Front* front;
  };
  ByteSet passing(Crossing member);
  void join_cuts(std::vector<Crossing>& members);

  Tables& tables_;
  Arena& arena_;
  Interner<Front> fronts_;
  Interner<Union> unions_;
  Map<Crossing, const ByteSet*> passing_;
  // Scratch.
  std::vector<Crossing> members_;
  std::vector<NodeId> nodes_;
};

}  // namespace grammarx
