#include "masks/bits.h"

#include <atomic>
#include <limits>
#include <thread>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "support/words.h"

namespace grammarx {
namespace {

// A lane is an integer as wide as one logit. Entry i tests bit i, so a loop over them vectorises.
template <class Lane>
constexpr auto lane_bits() {
  std::array<Lane, std::min<size_t>(32, 8 * sizeof(Lane))> bits{};
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = Lane(Lane{1} << i);
  return bits;
}

struct CachedStores {
  static void put(void* target, const void* block, size_t bytes) {
    std::memcpy(target, block, bytes);
  }
};

#ifdef __SSE2__
// These skip the caches, and so need not read what they overwrite. The target must be aligned.
struct StreamedStores {
  static void put(void* target, const void* block, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(__m128i); ++i) {
      _mm_stream_si128(static_cast<__m128i*>(target) + i,
                       _mm_loadu_si128(static_cast<const __m128i*>(block) + i));
    }
  }
};
#endif

template <class Lane, class Stores>
VECTORISED void mask_words(const Lane* source, Lane* target, Lane blocked, const uint32_t* mask,
                           size_t words) {
  static constexpr auto bits = lane_bits<Lane>();
  // Inside a string, most words block a token or two. Lone stores need not wait for a read.
  constexpr unsigned kFewBlocked = 4;
  Lane all_blocked[32];
  std::fill_n(all_blocked, 32, blocked);
  for (size_t w = 0; w < words; ++w, source += 32, target += 32) {
    uint32_t word = mask[w];
    if (word == 0) {
      Stores::put(target, all_blocked, sizeof all_blocked);
    } else if (word == ~0u) {
      if (source != target) Stores::put(target, source, sizeof all_blocked);
    } else if (source == target && count_bits(~word) <= kFewBlocked) {
      for (uint32_t rest = ~word; rest; rest &= rest - 1) target[lowest_bit(rest)] = blocked;
    } else {
      Lane block[32];
      std::memcpy(block, source, sizeof block);
      for (size_t half = 0; half < 32; half += bits.size()) {
        Lane part = Lane(word >> half);
        for (size_t i = 0; i < bits.size(); ++i) {
          block[half + i] = part & bits[i] ? block[half + i] : blocked;
        }
      }
      // What has just been read is in the cache, where a streamed store would only evict it.
      (source == target ? CachedStores::put : Stores::put)(target, block, sizeof block);
    }
  }
}

template <class Lane, class Stores = CachedStores>
void mask_row(const void* from, void* to, size_t width, uint64_t blocked, const uint32_t* mask,
              size_t words) {
  auto* source = static_cast<const Lane*>(from);
  auto* target = static_cast<Lane*>(to);
  size_t whole = std::min(words, width / 32);
  mask_words<Lane, Stores>(source, target, Lane(blocked), mask, whole);
  for (size_t i = 32 * whole; i < width; ++i) {
    bool is_allowed = i / 32 < words && has_bit(mask, i);
    target[i] = is_allowed ? source[i] : Lane(blocked);
  }
}

}  // namespace

void write_mask(const Recipe& recipe, uint32_t* mask, size_t words) {
  const TokenSet* set = recipe.sets.begin();
  if (set != recipe.sets.end() && set->dense) {
    std::memcpy(mask, set->items.data, words * sizeof *mask);
    ++set;
  } else {
    std::memset(mask, 0, words * sizeof *mask);
  }
  for (; set != recipe.sets.end(); ++set) {
    if (set->dense) {
      unite_words(mask, set->items.data, words);
    } else {
      set_bits(mask, set->items);
    }
  }
  set_bits(mask, recipe.on);
  for (TokenId token : recipe.off) mask[token / 32] &= ~(1u << token % 32);
}

void mask_logits(const void* source, void* target, size_t width, size_t item_bytes,
                 uint64_t blocked, const uint32_t* mask, size_t words) {
  auto* row = item_bytes == 2   ? mask_row<uint16_t>
              : item_bytes == 4 ? mask_row<uint32_t>
                                : mask_row<uint64_t>;
  row(source, target, width, blocked, mask, words);
}

void copy_logits(const float* source, float* target, size_t width, const uint32_t* mask,
                 size_t words, [[maybe_unused]] size_t batch_bytes) {
  constexpr uint32_t kMinusInfinity = 0xFF800000;
  if (source == target && !has_finite(source, width, mask, words)) return;
#ifdef __SSE2__
  // A smaller batch is still in the cache when the sampler reads it.
  constexpr size_t kCachedBytes = 8 << 20;
  if (batch_bytes > kCachedBytes && reinterpret_cast<uintptr_t>(target) % alignof(__m128i) == 0) {
    mask_row<uint32_t, StreamedStores>(source, target, width, kMinusInfinity, mask, words);
    return _mm_sfence();
  }
#endif
  mask_row<uint32_t>(source, target, width, kMinusInfinity, mask, words);
}

bool has_finite(const float* logits, size_t width, const uint32_t* mask, size_t words) {
  for (size_t w = 0; w < words; ++w) {
    for (size_t i = 32 * w; mask[w] && i < std::min(width, 32 * w + 32); ++i) {
      if (has_bit(mask, i) && logits[i] > -std::numeric_limits<float>::infinity()) return true;
    }
  }
  return false;
}

void each_row(size_t rows, size_t bytes_per_row, const std::function<void(size_t)>& job) {
  // Starting a thread costs about as much as copying a megabyte.
  constexpr size_t kBytesPerThread = 2 << 20;
  // The jobs are bound by memory, which more than about eight threads do not speed up.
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
