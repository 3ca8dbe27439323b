#include "support/words.h"

namespace grammarx {
namespace {

VECTORISED void unite(uint32_t* __restrict mask, const uint32_t* __restrict other, size_t words) {
  for (size_t i = 0; i < words; ++i) mask[i] |= other[i];
}

VECTORISED void flip(uint32_t* __restrict mask, const uint32_t* __restrict other, size_t words) {
  for (size_t i = 0; i < words; ++i) mask[i] ^= other[i];
}

// Each lane hashes every 64th word, so that no multiplication waits for the one before.
constexpr size_t kLanes = 64;
VECTORISED void hash_lanes(uint32_t* __restrict lanes, const uint32_t* __restrict mask,
                           size_t rows) {
  for (size_t row = 0; row < rows; ++row, mask += kLanes) {
    for (size_t i = 0; i < kLanes; ++i) {
      uint32_t product = (lanes[i] ^ mask[i]) * 0x9E3779B1;  // 2^32 over the golden ratio
      lanes[i] = product ^ product >> 15;
    }
  }
}

}  // namespace

void unite_words(uint32_t* mask, const uint32_t* other, size_t words) { unite(mask, other, words); }

void flip_words(uint32_t* mask, const uint32_t* other, size_t words) { flip(mask, other, words); }

uint64_t hash_words(const uint32_t* mask, size_t words) {
  uint32_t lanes[kLanes] = {};
  hash_lanes(lanes, mask, words / kLanes);
  size_t rest = words % kLanes;
  return hash_bytes(mask + words - rest, rest * sizeof *mask, hash_bytes(lanes, sizeof lanes));
}

}  // namespace grammarx
