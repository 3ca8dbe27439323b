// Hash tables with open addressing and linear probing, at most half full. One thread may use a
// table at a time. An insertion that throws leaves the table as it was.
#pragma once

#include "support/span.h"

namespace grammarx {

// A map for keys that compare as bytes. Clearing takes constant time: a slot is in use only if it
// carries the current epoch.
template <class Key, class Value>
class Map {
  static_assert(std::has_unique_object_representations_v<Key>);

 public:
  // Null if there is none. Valid until the next insertion.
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
  // The value for `key`, computed on first use. `compute` may use this map, or throw.
  template <class Compute>
  Value memo(const Key& key, Compute compute) {
    if (Value* known = find(key)) return *known;
    Value value = compute();
    insert(key, value);
    return value;
  }
  void clear() {
    // A scratch map keeps its slots for the next use, unless one large job made it so big that
    // probing it would miss the processor's cache.
    constexpr size_t kMostKeptBytes = 512 << 10;
    size_ = 0;
    ++epoch_;
    bool epoch_wrapped = epoch_ == 0;
    if (epoch_wrapped || bytes() > kMostKeptBytes) *this = Map();
  }
  size_t size() const { return size_; }
  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    Key key;
    Value value;
    uint32_t epoch;
  };
  static constexpr size_t kFirstSlots = 32;  // most scratch maps never outgrow this

  // The key's slot, or the free one where it belongs.
  Slot& locate(const Key& key) {
    for (size_t i = hash_bytes(&key, sizeof key);; ++i) {
      Slot& slot = slots_[i & (slots_.size() - 1)];
      if (slot.epoch != epoch_ || !std::memcmp(&slot.key, &key, sizeof key)) return slot;
    }
  }
  void grow() {
    std::vector<Slot> old(std::max(kFirstSlots, 2 * slots_.size()));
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

// Hash-consing: keeps one object per content, so that equality is a pointer comparison. The objects
// belong to the caller's arena.
template <class T>
class Interner {
 public:
  // The object with this hash for which `equal` holds, or else `make()`. `make` may intern other
  // objects, or throw.
  template <class Equal, class Make>
  T* intern(uint64_t hash, Equal equal, Make make) {
    for (size_t i = hash; at(i).object; ++i) {
      if (at(i).hash == hash && equal(*at(i).object)) return at(i).object;
    }
    Slot fresh{hash, make()};
    if (2 * (size_ + 1) > slots_.size()) grow();
    place(fresh);
    ++size_;
    return fresh.object;
  }
  size_t size() const { return size_; }
  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    uint64_t hash;
    T* object;
  };
  static constexpr size_t kFirstSlots = 64;  // 1 KB, enough for the states of a small grammar

  Slot& at(size_t i) { return slots_[i & (slots_.size() - 1)]; }
  void place(Slot slot) {
    size_t i = slot.hash;
    while (at(i).object) ++i;
    at(i) = slot;
  }
  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (Slot slot : old) {
      if (slot.object) place(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSlots);
  size_t size_ = 0;
};

}  // namespace grammarx
