// Debug asserts, for the kernel's own invariants. Bad input is never an assert: see errors.h.
//
// They are on in debug and sanitizer builds. A release build does not evaluate the condition, so it
// may be slow but must have no side effect.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace grammarx {

#if !defined(NDEBUG) || defined(GRAMMARX_SANITIZE)
constexpr bool kAssertsOn = true;
#else
constexpr bool kAssertsOn = false;
#endif

[[noreturn]] inline void assert_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: grammarx: assertion failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace grammarx

#define GRAMMARX_ASSERT(...)                                       \
  do {                                                             \
    if (::grammarx::kAssertsOn && !(__VA_ARGS__)) {                \
      ::grammarx::assert_failed(#__VA_ARGS__, __FILE__, __LINE__); \
    }                                                              \
  } while (false)
