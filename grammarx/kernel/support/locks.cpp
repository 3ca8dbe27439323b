#include "support/locks.h"

#include <array>
#include <chrono>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "support/span.h"

namespace grammarx {
namespace {

// Enough that two busy threads seldom want the same one.
constexpr size_t kStripes = 128;
std::array<ShortLock, kStripes + ShortLock::kLanes> short_locks;

std::atomic<uint64_t> threads_seen{0};
// Of the threads numbered up to `last_before_fork`, only `forking_thread` is in this process.
uint64_t last_before_fork = 0, forking_thread = 0;

void lock_all() {
  for (ShortLock& lock : short_locks) lock.lock();
}

void unlock_all() {
  for (ShortLock& lock : short_locks) lock.unlock();
}

}  // namespace

void after_fork_in_child() {
  forking_thread = LongLock::this_thread();
  last_before_fork = threads_seen;
  unlock_all();
}

#ifndef _WIN32
[[maybe_unused]] static const int fork_handlers =
    pthread_atfork(lock_all, unlock_all, after_fork_in_child);
#endif

void Backoff::pause() {
  // Most holders are done within microseconds. A long one is polled ten thousand times a second,
  // which costs the waiter a few percent of a core.
  constexpr unsigned kYields = 50;
  constexpr std::chrono::microseconds kSleep{100};
  if (pauses_ < kYields) {
    ++pauses_;
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(kSleep);
  }
}

ShortLock& ShortLock::of(const void* object, size_t part) {
  return short_locks[(mix(0, reinterpret_cast<uintptr_t>(object)) + part) % kStripes];
}

ShortLock& ShortLock::of_lane(size_t lane) { return short_locks[kStripes + lane]; }

uint64_t LongLock::this_thread() {
  thread_local uint64_t number = 0;
  if (number == 0) number = ++threads_seen;
  return number;
}

bool LongLock::is_stuck() const {
  uint64_t holder = holder_.load(std::memory_order_relaxed);
  bool left_behind = holder != 0 && holder <= last_before_fork && holder != forking_thread;
  return left_behind || holder == this_thread();
}

}  // namespace grammarx
