// Costs and bounds, with arithmetic that saturates instead of wrapping.
#pragma once

#include <algorithm>
#include <cstdint>

namespace grammarx {

// The number of bytes that completes something.
using Cost = uint64_t;
// The cost of what cannot be completed.
constexpr Cost kNever = ~Cost{0};
// Finite costs saturate here, which is low enough that the sum of two cannot wrap.
constexpr Cost kHuge = Cost{1} << 62;
// A count or a budget with no limit.
constexpr uint64_t kUnbounded = ~uint64_t{0};

inline Cost plus(Cost a, Cost b) {
  if (a == kNever || b == kNever) return kNever;
  return std::min(a + b, kHuge);
}

inline Cost times(uint64_t count, Cost each) {
  if (count == 0) return 0;
  if (each == kNever) return kNever;
  return each > kHuge / count ? kHuge : count * each;
}

// What is left of a repeat's bound after one iteration.
inline uint64_t one_less(uint64_t bound) {
  return bound == kUnbounded || bound == 0 ? bound : bound - 1;
}

}  // namespace grammarx
