#include "bits.h"

#include <atomic>
#include <limits>
#include <thread>

// The loader picks the widest vector instructions that the processor has.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(GRAMMARX_SANITIZE)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define VECTORISED
#endif

namespace grammarx {
namespace {

VECTORISED void unite(uint32_t* __restrict mask, const uint32_t* __restrict other, size_t words) {
  for (size_t i = 0; i < words; ++i) mask[i] |= other[i];
}

template <class Lane>
constexpr auto lane_bits() {
  std::array<Lane, std::min<size_t>(32, 8 * sizeof(Lane))> bits{};
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = Lane(Lane{1} << i);
  return bits;
}

template <class Lane>
VECTORISED void mask_words(const Lane* source, Lane* target, Lane blocked, const uint32_t* mask,
                           size_t words) {
  static constexpr auto bits = lane_bits<Lane>();
  for (size_t w = 0; w < words; ++w, source += 32, target += 32) {
    uint32_t word = mask[w];
    if (word == 0) {
      for (size_t i = 0; i < 32; ++i) target[i] = blocked;
    } else if (word != ~0u || source != target) {
      Lane block[32];
      std::memcpy(block, source, sizeof block);
      for (size_t half = 0; half < 32; half += bits.size()) {
        Lane part = Lane(word >> half);
        for (size_t i = 0; i < bits.size(); ++i) {
          block[half + i] = part & bits[i] ? block[half + i] : blocked;
        }
      }
      std::memcpy(target, block, sizeof block);
    }
  }
}

template <class Lane>
void mask_row(const void* from, void* to, size_t width, uint64_t blocked, const uint32_t* mask,
              size_t words) {
  auto* source = static_cast<const Lane*>(from);
  auto* target = static_cast<Lane*>(to);
  size_t whole = std::min(words, width / 32);
  mask_words(source, target, Lane(blocked), mask, whole);
  for (size_t i = 32 * whole; i < width; ++i) {
    target[i] = i / 32 < words && mask[i / 32] >> i % 32 & 1 ? source[i] : Lane(blocked);
  }
}

}  // namespace

void write_mask(const Recipe& recipe, uint32_t* mask, size_t words) {
  const TokenSet* set = recipe.sets.begin();
  if (set != recipe.sets.end() && set->dense) {
    std::memcpy(mask, set++->items.data, words * sizeof *mask);
  } else {
    std::memset(mask, 0, words * sizeof *mask);
  }
  for (; set != recipe.sets.end(); ++set) {
    if (set->dense) unite(mask, set->items.data, words);
    for (TokenId token : set->dense ? Span<TokenId>() : set->items)
      mask[token / 32] |= 1u << token % 32;
  }
  for (TokenId token : recipe.on) mask[token / 32] |= 1u << token % 32;
  for (TokenId token : recipe.off) mask[token / 32] &= ~(1u << token % 32);
}

void mask_logits(const void* source, void* target, size_t width, size_t item_bytes,
                 uint64_t blocked, const uint32_t* mask, size_t words) {
  auto* row = item_bytes == 2   ? mask_row<uint16_t>
              : item_bytes == 4 ? mask_row<uint32_t>
                                : mask_row<uint64_t>;
  row(source, target, width, blocked, mask, words);
}

bool has_finite(const float* logits, size_t width, const uint32_t* mask, size_t words) {
  for (size_t w = 0; w < words; ++w) {
    for (size_t i = 32 * w; mask[w] && i < std::min(width, 32 * w + 32); ++i) {
      if (logits[i] > -std::numeric_limits<float>::infinity()) return true;
    }
  }
  return false;
}

void each_row(size_t rows, size_t bytes_per_row, const std::function<void(size_t)>& job) {
  // Starting a thread costs about as much as copying a megabyte.
  constexpr size_t kBytesPerThread = 2 << 20;
  static const size_t cores = std::clamp(std::thread::hardware_concurrency(), 1u, 8u);
  std::atomic<size_t> next{0};
  auto drain = [&] {
    for (size_t row; (row = next++) < rows;) job(row);
  };
  std::vector<std::thread> helpers;
  try {
    size_t threads = std::min({cores, rows, rows * bytes_per_row / kBytesPerThread});
    while (helpers.size() + 1 < threads) helpers.emplace_back(drain);
  } catch (const std::system_error&) {
    // The process may be at its limit of threads; this one does the rest.
  }
  drain();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace grammarx
