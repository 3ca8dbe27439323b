// What the completion tables know of one way to finish: its cost, and some facts about its text.
//
// The facts spare whoever writes the text out from searching again. A way is one word, and ways
// compare as integers: by cost, then exact before assumed, then by the first byte. That order is
// total, so the way that a table keeps does not depend on the order in which it was found.
#pragma once

#include <optional>

#include "lexemes/distance.h"

namespace grammarx {

class Way {
 public:
  // Of no bytes.
  Way() = default;
  // Of `cost` bytes, which may be kNever. Nothing is known of its first lexeme.
  explicit Way(Cost cost) : bits_(cost == kNever ? kNever : std::min(cost, kMostCost) << kShift) {}
  static Way from_bits(uint64_t bits) {
    Way way;
    way.bits_ = bits;
    return way;
  }
  uint64_t bits() const { return bits_; }

  bool exists() const { return bits_ != kNever; }
  Cost cost() const {
    Cost cost = bits_ >> kShift;
    return !exists() ? kNever : cost == kMostCost ? kHuge : cost;
  }
  // Whether it takes a recorded lexeme's text on trust, such as that a key is still unused. Its
  // cost may then be too low, and it may not be possible at all.
  bool assumes() const { return exists() && bits_ & kAssumes; }
  // Whether it writes a line in a block of unknown width, so that its text depends on that width.
  bool needs_width() const { return exists() && bits_ & kNeedsWidth; }
  // A byte that can begin its first lexeme, if one is known.
  std::optional<uint8_t> hint() const {
    if (!exists() || !(bits_ & kHint)) return std::nullopt;
    return preferred_bytes()[(bits_ & kHint) - 1];
  }

  Way assuming(bool assumes) const { return from_bits(assumes ? bits_ | kAssumes : bits_); }
  Way needing_width(bool needs) const { return from_bits(needs ? bits_ | kNeedsWidth : bits_); }
  // For a way that has no hint yet, and begins with `lexeme`.
  Way beginning_with(const Term* lexeme) const {
    for (unsigned rank = 0; rank < 256 && cost() > 0; ++rank) {
      if (lexeme->first.has(preferred_bytes()[rank])) return from_bits(bits_ | (rank + 1));
    }
    return *this;
  }
  Way then(Way rest) const {
    uint64_t facts = ((bits_ | rest.bits_) & (kAssumes | kNeedsWidth)) |
                     ((cost() > 0 ? bits_ : rest.bits_) & kHint);
    return from_bits(Way(plus(cost(), rest.cost())).bits_ | facts);
  }

  bool operator<(Way other) const { return bits_ < other.bits_; }
  bool operator==(Way other) const { return bits_ == other.bits_; }

 private:
  static constexpr uint64_t kHint = 0x1FF, kNeedsWidth = 0x200, kAssumes = 0x400, kShift = 11;
  static constexpr Cost kMostCost = (kNever >> kShift) - 1;  // stands for kHuge

  uint64_t bits_ = 0;
};

inline const Way kNoWay{kNever};

}  // namespace grammarx
