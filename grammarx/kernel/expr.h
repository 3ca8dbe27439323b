// Expressions as front ends write them: immutable trees that know no vocabulary.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "support.h"

namespace grammarx {

enum class Op : uint8_t {
  kDead,
  kEmpty,  // also the condition that always holds, as kDead is the one that never does
  kBytes,
  kLiteral,
  kDfa,
  kConcat,
  kEither,
  kPrefer,
  kBoth,
  kMinus,
  kRepeat,
  kFirst,
  kClosed,
  // The rest are conditions: they match no bytes.
  kAhead,
  kBehind,
  kAtEnd,
  kMatchesEmpty,  // of a term whose lookbehinds are not settled yet
  kAll,
  kAny,
  kNot,
  kRemember,
  kWatch,
  kRelease,
};

struct Dfa {
  struct State {
    std::vector<std::pair<uint8_t, uint32_t>> moves;  // sorted by byte
    Cost distance = kNever;                           // to an accepting state
  };
  Dfa(const std::vector<std::vector<std::pair<uint8_t, uint32_t>>>& moves,
      const std::vector<uint32_t>& accepting);
  std::vector<State> states;
  ByteSet alphabet;
};

struct Expr {
  using Ref = std::shared_ptr<const Expr>;

  // Refuses deep nesting: all recursion in the kernel follows an expression's shape.
  explicit Expr(Op kind, std::vector<Ref> children = {});

  Op op;
  bool lazy = false;
  bool zero_width;
  uint32_t depth = 1;
  uint64_t serial;               // unique in the process; the key of each vocabulary's conversion
  uint64_t least = 0, most = 0;  // a repeat's bounds; `least` is also a watch's level
  std::string bytes;             // a literal, or the members of a set
  std::vector<Ref> parts;
  std::shared_ptr<const Dfa> dfa;
};

}  // namespace grammarx
