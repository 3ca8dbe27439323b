// The kernel's two kinds of lock; docs/design/threads.md says what each one guards.
//
// A *short lock* is held for an insertion or an allocation. Its holder spends no work, runs no
// destructor of note and takes no other lock. There is a fixed number of them, shared by all
// objects, so that fork() can take every one and the child finds them free.
//
// A `LongLock` is held for a whole call. Waiting for it must stay open to signals, and its holder
// may not survive a fork(), so it has no blocking `lock`: callers poll it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace grammarx {

// Waits a little longer each time: first by yielding the processor, then by sleeping.
class Backoff {
 public:
  void pause();

 private:
  unsigned pauses_ = 0;
};

class alignas(64) ShortLock {  // a cache line each
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    for (Backoff backoff; !try_lock();) backoff.pause();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

  // The lock of `object`, or of its `part`.
  static ShortLock& of(const void* object, size_t part = 0);

  // The locks of a SharedArena's lanes. More threads than this can allocate, but then take turns.
  static constexpr size_t kLanes = 8;
  static ShortLock& of_lane(size_t lane);

 private:
  std::atomic<bool> held_{false};
};

class LongLock {
 public:
  bool try_lock() {
    uint64_t nobody = 0;
    return holder_.compare_exchange_strong(nobody, this_thread(), std::memory_order_acquire,
                                           std::memory_order_relaxed);
  }
  void unlock() { holder_.store(0, std::memory_order_release); }
  bool is_held() const { return holder_.load(std::memory_order_acquire) != 0; }
  // Whether waiting would never end. The holder is this very thread, which a signal handler has
  // interrupted, or a thread that fork() left behind in the parent process.
  bool is_stuck() const;

 private:
  // A number that no other thread has had, and never 0.
  static uint64_t this_thread();
  friend void after_fork_in_child();

  std::atomic<uint64_t> holder_{0};
};

}  // namespace grammarx
