// Loops over the words of a mask, with the widest vector instructions that the processor has.
#pragma once

#include "support/byte_set.h"
#include "support/span.h"

// The loader picks among the versions.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(GRAMMARX_SANITIZE)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define VECTORISED
#endif

namespace grammarx {

inline bool has_bit(const uint32_t* mask, size_t index) {
  return mask[index / 32] >> index % 32 & 1;
}
inline void set_bits(uint32_t* mask, Span<uint32_t> indices) {
  for (uint32_t index : indices) mask[index / 32] |= 1u << index % 32;
}

// Sets the bits of `other` in `mask`. They may not overlap.
void unite_words(uint32_t* mask, const uint32_t* other, size_t words);
// Flips those bits instead.
void flip_words(uint32_t* mask, const uint32_t* other, size_t words);
// As `hash_bytes`, but several times as fast on a whole mask.
uint64_t hash_words(const uint32_t* mask, size_t words);

template <class Visit>
void each_bit(Span<uint32_t> mask, Visit visit) {
  for (size_t i = 0; i < mask.size; ++i) {
    for (uint32_t rest = mask[i]; rest; rest &= rest - 1)
      visit(uint32_t(32 * i + lowest_bit(rest)));
  }
}

}  // namespace grammarx
