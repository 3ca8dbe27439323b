// Hash tables that threads share. A lookup takes no lock, and an insertion takes a short one.
//
// Entries are never changed or removed. Values are computed with no lock held, so two threads may
// compute the same one; the first to insert it wins, and both go on with the winner's.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "support/locks.h"
#include "support/published.h"
#include "support/span.h"

namespace grammarx {

// Open addressing with linear probing, in shards that are each at most half full.
template <class Entry>
class SharedTable {
 public:
  SharedTable() = default;
  SharedTable(const SharedTable&) = delete;
  ~SharedTable() {
    for (auto& shard : shards_) delete shard.get();
  }

  // The entry with this hash for which `equal` holds, or else `make()`.
  template <class Equal, class Make>
  Entry find_or_make(uint64_t hash, Equal equal, Make make) {
    hash |= kInUse;
    size_t index = hash / (kInUse / kShards) % kShards;  // high bits: the low ones pick the slot
    if (const Slot* known = find(shards_[index].get(), hash, equal)) return known->entry;
    Entry fresh = make();
    std::lock_guard guard(ShortLock::of(this, index));
    Shard* shard = shards_[index].get();
    if (const Slot* known = find(shard, hash, equal)) return known->entry;
    if (!shard || 2 * (sizes_[index] + 1) > shard->slots.size()) shard = grow(index);
    place(*shard, hash, fresh);
    ++sizes_[index];
    return fresh;
  }
  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  // A shard is rehashed under its lock. With this many, that takes under a millisecond even when
  // the table has a million entries.
  static constexpr size_t kShards = 32;
  static constexpr size_t kFirstSlots = 8;  // so that a table with a few entries stays small
  static constexpr uint64_t kInUse = uint64_t{1} << 63;

  struct Slot {
    Published<uint64_t> hash;  // 0 until `entry` is written
    Entry entry;
  };
  struct Shard {
    std::vector<Slot> slots;
    std::unique_ptr<Shard> outgrown;  // kept, since a reader may still be probing it
  };

  template <class Equal>
  static const Slot* find(const Shard* shard, uint64_t hash, Equal& equal) {
    if (!shard) return nullptr;
    const Slot* slots = shard->slots.data();
    size_t last = shard->slots.size() - 1;
    for (size_t i = hash;; ++i) {
      const Slot& slot = slots[i & last];
      uint64_t found = slot.hash.get();
      if (found == 0) return nullptr;
      if (found == hash && equal(slot.entry)) return &slot;
    }
  }
  static void place(Shard& shard, uint64_t hash, const Entry& entry) {
    size_t last = shard.slots.size() - 1, i = hash & last;
    while (shard.slots[i].hash.get()) i = (i + 1) & last;
    shard.slots[i].entry = entry;
    shard.slots[i].hash.set(hash);
  }
  Shard* grow(size_t index) {
    Shard* old = shards_[index].get();
    std::vector<Slot> slots(old ? 2 * old->slots.size() : kFirstSlots);
    bytes_.fetch_add(slots.size() * sizeof(Slot), std::memory_order_relaxed);
    auto* larger = new Shard{std::move(slots), nullptr};
    larger->outgrown.reset(old);
    for (const Slot& slot : old ? Span<Slot>(old->slots) : Span<Slot>()) {
      if (uint64_t hash = slot.hash.get()) place(*larger, hash, slot.entry);
    }
    shards_[index].set(larger);
    return larger;
  }

  std::array<Published<Shard*>, kShards> shards_;
  std::array<uint32_t, kShards> sizes_{};  // apart from what readers touch
  std::atomic<size_t> bytes_{0};
};

// As `Map::memo`, for keys that compare as bytes.
template <class Key, class Value>
class SharedMap {
  static_assert(std::has_unique_object_representations_v<Key>);

 public:
  // `compute` must be a pure function of the key. It may use this map, or throw.
  template <class Compute>
  Value memo(const Key& key, Compute compute) {
    auto equal = [&](const Entry& entry) { return !std::memcmp(&entry.key, &key, sizeof key); };
    auto make = [&] { return Entry{key, compute()}; };
    return table_.find_or_make(hash_bytes(&key, sizeof key), equal, make).value;
  }
  size_t bytes() const { return table_.bytes(); }

 private:
  struct Entry {
    Key key;
    Value value;
  };
  SharedTable<Entry> table_;
};

// As `Interner`. An object that loses a race stays in its arena, unused.
template <class T>
class SharedInterner {
 public:
  template <class Equal, class Make>
  T* intern(uint64_t hash, Equal equal, Make make) {
    auto is_equal = [&](const T* object) { return equal(*object); };
    return table_.find_or_make(hash, is_equal, make);
  }
  size_t bytes() const { return table_.bytes(); }

 private:
  SharedTable<T*> table_;
};

}  // namespace grammarx
