// A set of byte values, as 256 bits.
#pragma once

#include <array>
#include <cstdint>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace grammarx {

inline unsigned count_bits(uint64_t word) {
#ifdef _MSC_VER
  return static_cast<unsigned>(__popcnt64(word));
#else
  return static_cast<unsigned>(__builtin_popcountll(word));
#endif
}

// The position of the lowest bit that is set. `word` must not be 0.
inline unsigned lowest_bit(uint64_t word) {
  uint64_t bits_below = ~word & (word - 1);
  return count_bits(bits_below);
}

struct ByteSet {
  std::array<uint64_t, 4> words{};

  // From `low` to `high`, both included.
  static constexpr ByteSet range(unsigned low, unsigned high) {
    ByteSet set;
    for (unsigned byte = low; byte <= high; ++byte) set.add(byte);
    return set;
  }
  bool has(unsigned byte) const { return words[byte >> 6] >> (byte & 63) & 1; }
  constexpr void add(unsigned byte) { words[byte >> 6] |= uint64_t{1} << (byte & 63); }
  void remove(unsigned byte) { words[byte >> 6] &= ~(uint64_t{1} << (byte & 63)); }
  bool empty() const { return !(words[0] | words[1] | words[2] | words[3]); }
  bool meets(const ByteSet& other) const { return !(*this & other).empty(); }
  bool operator==(const ByteSet& other) const { return words == other.words; }
  unsigned size() const {
    unsigned total = 0;
    for (uint64_t word : words) total += count_bits(word);
    return total;
  }
  ByteSet& operator|=(const ByteSet& other) {
    for (int i = 0; i < 4; ++i) words[i] |= other.words[i];
    return *this;
  }
  ByteSet operator&(ByteSet other) const {
    for (int i = 0; i < 4; ++i) other.words[i] &= words[i];
    return other;
  }
  // The bytes whose membership differs from that of the byte below.
  ByteSet edges() const {
    ByteSet result;
    uint64_t carry = 0;
    for (int i = 0; i < 4; ++i) {
      result.words[i] = words[i] ^ (words[i] << 1 | carry);
      carry = words[i] >> 63;
    }
    return result;
  }
  // Calls `visit(byte)` for each member, in rising order.
  template <class Visit>
  void each(Visit visit) const {
    for (unsigned i = 0; i < 4; ++i) {
      for (uint64_t rest = words[i]; rest; rest &= rest - 1) {
        visit(static_cast<uint8_t>(i * 64 + lowest_bit(rest)));
      }
    }
  }
};

}  // namespace grammarx
