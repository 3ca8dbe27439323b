#include "support/arena.h"

#include <mutex>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace grammarx {
namespace {

// Blocks double from one page, so that a small automaton stays small. They stop at a size that
// bounds the unused room in the last one.
constexpr size_t kSmallestBlock = 4 << 10, kLargestBlock = 1 << 20;
// An arena that already holds two huge pages' worth goes on in huge pages, which saves a fault for
// every 4 KB.
constexpr size_t kHugePage = 2 << 20;

char* new_block(size_t size) {
  void* block = nullptr;
#ifdef MADV_HUGEPAGE
  if (size % kHugePage == 0) block = std::aligned_alloc(kHugePage, size);
  if (block) madvise(block, size, MADV_HUGEPAGE);
#endif
  if (!block) block = std::malloc(size);
  if (!block) throw std::bad_alloc();
#ifdef GRAMMARX_ASAN
  ASAN_POISON_MEMORY_REGION(block, size);
#endif
  return static_cast<char*>(block);
}

}  // namespace

void Arena::add_block(size_t least) {
  size_t size = std::max(least, std::clamp(bytes_, kSmallestBlock, kLargestBlock));
  if (bytes_ >= 2 * kHugePage) size = (least / kHugePage + 1) * kHugePage;
  std::unique_ptr<char, Free> block(new_block(size));
  blocks_.push_back(std::move(block));
  free_ = blocks_.back().get();
  room_ = size;
  bytes_ += size;
}

char* SharedArena::allocate_bytes(size_t size) {
  thread_local size_t usual_lane = 0;
  size_t lane = usual_lane;
  if (!ShortLock::of_lane(lane).try_lock()) {
    usual_lane = lane = (lane + 1) % ShortLock::kLanes;
    ShortLock::of_lane(lane).lock();
  }
  std::lock_guard guard(ShortLock::of_lane(lane), std::adopt_lock);
  Arena& arena = lanes_[lane].arena;
  size_t before = arena.bytes();
  char* start = arena.allocate<char>(size);
  if (arena.bytes() > before) bytes_.fetch_add(arena.bytes() - before, std::memory_order_relaxed);
  return start;
}

}  // namespace grammarx
