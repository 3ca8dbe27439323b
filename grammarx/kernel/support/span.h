// A read-only view of an array, and the hash that the kernel's tables use.
//
// A span owns nothing. Those that are kept point into an arena, and live as long as it does.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "support/check.h"

namespace grammarx {

// Fibonacci hashing: the factor is 2^64 over the golden ratio. The shift brings the well-mixed high
// bits down to the low ones, which index the tables.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

inline uint64_t hash_bytes(const void* data, size_t size, uint64_t hash = 0) {
  auto* bytes = static_cast<const char*>(data);
  for (; size >= 8; size -= 8, bytes += 8) {
    uint64_t word;
    std::memcpy(&word, bytes, 8);
    hash = mix(hash, word);
  }
  uint64_t tail = size;  // so that trailing zeros change the hash
  for (size_t i = 0; i < size; ++i) tail = tail << 8 | static_cast<uint8_t>(bytes[i]);
  return mix(hash, tail);
}

template <class T>
struct Span {
  const T* data = nullptr;
  size_t size = 0;

  Span() = default;
  Span(const T* first, size_t count) : data(first), size(count) {}
  Span(const std::vector<T>& items) : data(items.data()), size(items.size()) {}
  const T* begin() const { return data; }
  const T* end() const { return data + size; }
  const T& operator[](size_t index) const {
    GRAMMARX_ASSERT(index < size);
    return data[index];
  }
  const T& back() const { return (*this)[size - 1]; }
  bool empty() const { return size == 0; }
  uint64_t hash(uint64_t seed = 0) const { return hash_bytes(data, size * sizeof(T), seed); }
  // Compares contents, as bytes.
  bool operator==(Span other) const {
    static_assert(std::has_unique_object_representations_v<T>);
    if (size != other.size) return false;
    return size == 0 || data == other.data || !std::memcmp(data, other.data, size * sizeof(T));
  }
};

template <class T>
void sort_unique(std::vector<T>& items) {
  if (items.size() < 2) return;
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace grammarx
