// Small containers for the kernel. Nearly everything is immutable and interned, so memory comes
// from arenas that are freed whole, and equality is a pointer comparison.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef _MSC_VER
#include <intrin.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
#endif

namespace grammarx {

// A number of bytes that completes something. Sums saturate below kNever, which means "dead".
using Cost = uint64_t;
constexpr Cost kNever = ~Cost{0};
constexpr Cost kHuge = Cost{1} << 62;
constexpr uint64_t kUnbounded = ~uint64_t{0};

inline Cost plus(Cost a, Cost b) {
  return a == kNever || b == kNever ? kNever : std::min(a + b, kHuge);
}

inline Cost times(uint64_t count, Cost each) {
  if (count == 0) return 0;
  if (each == kNever) return kNever;
  return each > kHuge / count ? kHuge : count * each;
}

inline uint64_t one_less(uint64_t bound) {
  return bound == kUnbounded || bound == 0 ? bound : bound - 1;
}

inline unsigned count_bits(uint64_t word) {
#ifdef _MSC_VER
  return static_cast<unsigned>(__popcnt64(word));
#else
  return static_cast<unsigned>(__builtin_popcountll(word));
#endif
}

inline uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

inline uint64_t hash_bytes(const void* data, size_t size, uint64_t hash = 0) {
  auto* bytes = static_cast<const char*>(data);
  uint64_t word;
  for (; size >= 8; size -= 8, bytes += 8) {
    std::memcpy(&word, bytes, 8);
    hash = mix(hash, word);
  }
  for (word = size; size > 0; --size) word = word << 8 | static_cast<uint8_t>(*bytes++);
  return mix(hash, word);
}

struct ByteSet {
  std::array<uint64_t, 4> words{};

  static ByteSet range(unsigned low, unsigned high) {
    ByteSet set;
    while (low <= high) set.add(low++);
    return set;
  }
  bool has(unsigned byte) const { return words[byte >> 6] >> (byte & 63) & 1; }
  void add(unsigned byte) { words[byte >> 6] |= uint64_t{1} << (byte & 63); }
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
    for (int i = 0; i < 4; carry = words[i++] >> 63) {
      result.words[i] = words[i] ^ (words[i] << 1 | carry);
    }
    return result;
  }
  template <class Visit>
  void each(Visit visit) const {
    for (unsigned i = 0; i < 4; ++i) {
      for (uint64_t rest = words[i]; rest; rest &= rest - 1) {
        visit(static_cast<uint8_t>(i * 64 + count_bits(~rest & (rest - 1))));
      }
    }
  }
};

template <class T>
struct Span {
  const T* data = nullptr;
  size_t size = 0;

  Span() = default;
  Span(const T* first, size_t count) : data(first), size(count) {}
  Span(const std::vector<T>& items) : data(items.data()), size(items.size()) {}
  const T* begin() const { return data; }
  const T* end() const { return data + size; }
  const T& operator[](size_t index) const { return data[index]; }
  bool empty() const { return size == 0; }
  uint64_t hash(uint64_t seed = 0) const { return hash_bytes(data, size * sizeof(T), seed); }
  bool operator==(Span other) const {
    static_assert(std::has_unique_object_representations_v<T>);
    return size == other.size &&
           (size == 0 || data == other.data || !std::memcmp(data, other.data, size * sizeof(T)));
  }
};

template <class T>
void sort_unique(std::vector<T>& items) {
  if (items.size() < 2) return;
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

class Arena {
 public:
  // Room for `count` objects, not initialised.
  template <class T>
  T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= 8);
    size_t size = (count * sizeof(T) + 7) & ~size_t{7};
    if (size > room_) {
      size_t fresh = std::max(size, std::clamp<size_t>(bytes_, 4 << 10, 1 << 20));
      if (bytes_ >= 2 * kHugePage) fresh = (size / kHugePage + 1) * kHugePage;
      free_ = blocks_.emplace_back(new_block(fresh)).get();
      room_ = fresh;
      bytes_ += room_;
    }
    room_ -= size;
    free_ += size;
    return reinterpret_cast<T*>(free_ - size);
  }
  template <class T>
  T* make(const T& value) {
    return new (allocate<T>(1)) T(value);
  }
  template <class T>
  Span<T> copy(Span<T> items) {
    T* target = allocate<T>(items.size);
    std::uninitialized_copy(items.begin(), items.end(), target);
    return {target, items.size};
  }
  template <class T>
  Span<T> copy(const std::vector<T>& items) {
    return copy(Span<T>(items));
  }
  size_t bytes() const { return bytes_; }

 private:
  static constexpr size_t kHugePage = 2 << 20;
  struct Free {
    void operator()(char* block) const { std::free(block); }
  };
  // A large arena takes huge pages where it can, which saves a fault for every 4 KB.
  static std::unique_ptr<char, Free> new_block(size_t size) {
    void* block = nullptr;
#ifdef MADV_HUGEPAGE
    if (size % kHugePage == 0 && (block = std::aligned_alloc(kHugePage, size))) {
      madvise(block, size, MADV_HUGEPAGE);
    }
#endif
    if (!block && !(block = std::malloc(size))) throw std::bad_alloc();
    return std::unique_ptr<char, Free>(static_cast<char*>(block));
  }

  std::vector<std::unique_ptr<char, Free>> blocks_;
  char* free_ = nullptr;
  size_t room_ = 0, bytes_ = 0;
};

// An open-addressing map for keys that compare as bytes. Clearing takes constant time.
template <class Key, class Value>
class Map {
  static_assert(std::has_unique_object_representations_v<Key>);

 public:
  // Valid until the next insertion.
  Value* find(const Key& key) {
    if (size_ == 0) return nullptr;
    Slot& slot = locate(key);
    return slot.epoch == epoch_ ? &slot.value : nullptr;
  }
  // False, with no change, if the key is there already.
  bool insert(const Key& key, const Value& value = {}) {
    if (2 * size_ >= slots_.size()) grow();
    Slot& slot = locate(key);
    if (slot.epoch == epoch_) return false;
    slot = {key, value, epoch_};
    ++size_;
    return true;
  }
  // `compute` may use this map, or throw.
  template <class Compute>
  Value memo(const Key& key, Compute compute) {
    if (Value* known = find(key)) return *known;
    Value value = compute();
    insert(key, value);
    return value;
  }
  void clear() {
    constexpr size_t kMostKeptBytes = 512 << 10;
    size_ = 0;
    if (++epoch_ == 0 || bytes() > kMostKeptBytes) *this = Map();
  }
  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    Key key;
    Value value;
    uint32_t epoch;
  };
  Slot& locate(const Key& key) {
    for (size_t i = hash_bytes(&key, sizeof key);; ++i) {
      Slot& slot = slots_[i & (slots_.size() - 1)];
      if (slot.epoch != epoch_ || !std::memcmp(&slot.key, &key, sizeof key)) return slot;
    }
  }
  void grow() {
    std::vector<Slot> old(std::max<size_t>(32, 2 * slots_.size()));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.epoch == epoch_) locate(slot.key) = slot;
    }
  }
  std::vector<Slot> slots_;
  size_t size_ = 0;
  uint32_t epoch_ = 1;
};

template <class Key>
using Set = Map<Key, bool>;

// Keeps one object per content.
template <class T>
class Interner {
 public:
  // `make` may intern other objects, or throw.
  template <class Equal, class Make>
  T* intern(uint64_t hash, Equal equal, Make make) {
    for (size_t i = hash; at(i).object; ++i) {
      if (at(i).hash == hash && equal(*at(i).object)) return at(i).object;
    }
    Slot fresh{hash, make()};
    if (2 * ++size_ > slots_.size()) {
      std::vector<Slot> old(2 * slots_.size());
      old.swap(slots_);
      for (Slot slot : old) {
        if (slot.object) place(slot);
      }
    }
    place(fresh);
    return fresh.object;
  }
  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    uint64_t hash;
    T* object;
  };
  Slot& at(size_t i) { return slots_[i & (slots_.size() - 1)]; }
  void place(Slot slot) {
    size_t i = slot.hash;
    while (at(i).object) ++i;
    at(i) = slot;
  }
  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t size_ = 0;
};

}  // namespace grammarx
