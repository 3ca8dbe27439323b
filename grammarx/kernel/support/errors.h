// The kernel's exceptions. binding/module.cpp turns each into one of grammarx's Python errors.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace grammarx {

struct BadInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct LimitPassed : std::runtime_error {
  LimitPassed(const char* field, const std::string& message)
      : std::runtime_error(message), limit(field) {}
  const char* limit;  // the field of `Limits`
};

// The thread's stack is nearly used up. The binding makes the call again on a deeper one.
struct StackLow {};

// A search took distinct keys to be available that a guard rules out; see docs/limits.md.
struct NoCompletion {};

// No output was found within `given` tokens; `needed` are known to be enough.
struct OverBudget {
  uint64_t given, needed;
};

}  // namespace grammarx
