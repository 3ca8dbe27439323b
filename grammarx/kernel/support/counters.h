// Work counters, which tests assert on in place of times.
//
// Define one at namespace scope in the file that uses it, and add to it where the event happens:
//
//   Counter tables_built("tables");
//   tables_built.add();
//
// Each thread has its own counts, which only rise, so a test subtracts two readings of
// `_kernel._counters()` and is not disturbed by other threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace grammarx {

class Counter {
 public:
  // Raise it when it is reached. glibc has a fast path for a library with under 512 bytes of
  // thread-local data, and these counts are most of ours.
  static constexpr size_t kMost = 32;
  using Counts = std::array<uint64_t, kMost>;

  // `name` must be a string literal that no other counter has.
  explicit Counter(const char* name);

  void add(uint64_t amount = 1) const { of_this_thread()[index_] += amount; }

  static size_t defined();
  static const char* name(size_t index);
  static Counts& of_this_thread() {
    thread_local Counts counts{};
    return counts;
  }

 private:
  size_t index_;
};

}  // namespace grammarx
