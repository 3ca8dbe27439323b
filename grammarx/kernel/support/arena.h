// A bump allocator. Nearly everything in the kernel is immutable and interned, so it is allocated
// here and freed only when its whole arena goes. Objects never move, and no destructor runs.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "support/locks.h"
#include "support/span.h"

#if defined(__SANITIZE_ADDRESS__)
#define GRAMMARX_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GRAMMARX_ASAN
#endif
#endif

#ifdef GRAMMARX_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace grammarx {

// What both kinds of arena offer on top of `allocate`.
template <class Self>
class ArenaBase {
 public:
  template <class T>
  T* make(const T& value) {
    return new (self().template allocate<T>(1)) T(value);
  }
  template <class T>
  Span<T> copy(Span<T> items) {
    if (items.empty()) return {};
    T* target = self().template allocate<T>(items.size);
    std::uninitialized_copy(items.begin(), items.end(), target);
    return {target, items.size};
  }
  template <class T>
  Span<T> copy(const std::vector<T>& items) {
    return copy(Span<T>(items));
  }

 private:
  Self& self() { return static_cast<Self&>(*this); }
};

// For one thread at a time.
class Arena : public ArenaBase<Arena> {
 public:
  static constexpr size_t kAlignment = 8;

  // Room for `count` objects, not initialised.
  template <class T>
  T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    size_t wanted = count * sizeof(T);
    size_t size = (wanted + kRedZone + kAlignment - 1) / kAlignment * kAlignment;
    if (size > room_) add_block(size);
    char* start = free_;
    free_ += size;
    room_ -= size;
#ifdef GRAMMARX_ASAN
    ASAN_UNPOISON_MEMORY_REGION(start, wanted);
#endif
    return reinterpret_cast<T*>(start);
  }
  size_t bytes() const { return bytes_; }

 private:
#ifdef GRAMMARX_ASAN
  // Poisoned bytes after each allocation, so that AddressSanitizer sees an overrun.
  static constexpr size_t kRedZone = 16;
#else
  static constexpr size_t kRedZone = 0;
#endif
  struct Free {
    void operator()(char* block) const { std::free(block); }
  };

  void add_block(size_t least);

  std::vector<std::unique_ptr<char, Free>> blocks_;
  char* free_ = nullptr;
  size_t room_ = 0, bytes_ = 0;
};

// For any number of threads. It is several arenas, called lanes, each under a short lock. A thread
// keeps to one lane until it finds it taken, so a lone thread fills only one.
class SharedArena : public ArenaBase<SharedArena> {
 public:
  template <class T>
  T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= Arena::kAlignment);
    return reinterpret_cast<T*>(allocate_bytes(count * sizeof(T)));
  }
  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  struct alignas(ShortLock) Lane {
    Arena arena;
  };
  char* allocate_bytes(size_t size);

  std::array<Lane, ShortLock::kLanes> lanes_;
  std::atomic<size_t> bytes_{0};
};

}  // namespace grammarx
