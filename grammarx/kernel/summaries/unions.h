// Unions of token sets, built without touching their tokens.
//
// Summaries nest, and each holds the tokens of those inside it. Copying them at every level would
// cost more than the summaries save, so a union only points to its parts. Small parts are the
// exception: they are joined, since a thousand pointers are slower to follow than a thousand ids.
//
// Invariant: unions are interned, so equal parts give the same `Tokens`.
//
// Ownership: a session's `Summaries` has one `Unions`. Unions live in the session's arena, and may
// point into the vocabulary's tables.
#pragma once

#include "vocabulary/tables.h"

namespace grammarx {

struct Tokens {
  enum Kind : uint32_t { kIds, kDense, kParts };

  static Tokens of(const TokenSet& set) {
    return {set.items.data, uint32_t(set.items.size), set.dense ? kDense : kIds};
  }
  bool operator<(const Tokens& other) const { return data < other.data; }
  bool operator==(const Tokens& other) const { return data == other.data; }

  const void* data;  // token ids, the words of a mask, or more `Tokens`
  uint32_t size;
  Kind kind;
};

class Unions {
 public:
  Unions(Tables& tables, Arena& arena) : tables_(tables), arena_(arena) {}

  // Both sort `parts`.
  Tokens unite(std::vector<Tokens>& parts);
  const TokenSet* dense(std::vector<Tokens>& parts);
  // Appends the tokens of `parts` that `dense` lacks.
  void subtract(const std::vector<Tokens>& parts, const TokenSet& dense, std::vector<TokenId>& out);

  size_t bytes_used() const { return unions_.bytes(); }

 private:
  struct Union {
    Span<Tokens> parts;
    Tokens joined;  // made on demand, as is the next
    const TokenSet* dense;
  };
  Union& intern(Span<Tokens> parts);
  Tokens join(Span<Tokens> parts);
  void write(const std::vector<Tokens>& parts);

  Tables& tables_;
  Arena& arena_;
  Interner<Union> unions_;
  // Scratch.
  std::vector<Tokens> open_;
  Set<const void*> written_;
  std::vector<uint32_t> words_;
};

}  // namespace grammarx
