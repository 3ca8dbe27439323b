#include "masks/sequence.h"

#include "masks/bits.h"

namespace grammarx {
namespace {

Counter moves("moves"), known_masks("known_masks");

constexpr size_t kBytesPerUnit = 25;  // what a unit of work is worth

}  // namespace

Sequence::Sequence(std::shared_ptr<Automaton> automaton, uint64_t max_tokens)
    : automaton_(std::move(automaton)),
      engine_(automaton_->engine()),
      matcher_(automaton_->start(engine_, max_tokens)) {}

Sequence::Sequence(const Sequence& other)
    : automaton_(other.automaton_),
      engine_(other.engine_),
      matcher_(other.matcher_),
      last_move_work_(other.last_move_work_),
      length_when_moved_(other.length_when_moved_) {}

LongLock& Sequence::unstuck_lock() {
  if (lock_.is_held() && lock_.is_stuck()) {
    throw BadInput(
        "this matcher is in the middle of another call, which a signal handler has interrupted or "
        "fork() has left behind; use another matcher");
  }
  return lock_;
}

bool Sequence::try_write_known_mask(uint32_t* row, size_t words) {
  std::unique_lock claim(lock_, std::try_to_lock);
  if (!claim) return false;
  const Recipe* recipe = nullptr;
  try {
    recipe = matcher_.known_mask();
  } catch (const std::bad_alloc&) {
    // Merging a recipe takes memory. The caller goes on to `run`, which may report the failure.
  }
  if (!recipe) return false;
  known_masks.add();
  write_mask(*recipe, row, words);
  return true;
}

void Sequence::rollback(uint64_t count) {
  if (matcher_.length() - std::min(count, matcher_.length()) < length_when_moved_) {
    run([&](Matcher& matcher) { matcher.rollback(count); });
    length_when_moved_ = matcher_.length();
  } else {
    matcher_.rollback(count);
  }
  taken_back_ += count;
}

bool Sequence::is_worth_moving() const {
  // Below this, it is not worth compiling the grammar again.
  constexpr size_t kMostDiscardedBytes = 8 << 20;
  bool may_have_discarded = taken_back_ > 0 && built_bytes_ > kMostDiscardedBytes;
  if (!may_have_discarded && !engine_->retired.get()) return false;

  // A move must free more than it takes, or a sequence could spend its time on moving. It compiles
  // and reads each token again.
  const Engine::Account& account = engine_->account;
  constexpr size_t kUnitsPerToken = 8;
  size_t price = account.first_bytes + account.compiled_into_shared +
                 kBytesPerUnit * std::max(last_move_work_, kUnitsPerToken * matcher_.length());
  if (may_have_discarded) {
    double share = double(taken_back_) / double(taken_back_ + matcher_.length());
    auto discarded = size_t(share * double(built_bytes_));
    if (discarded > std::max({kMostDiscardedBytes, price, account.bytes / 2})) {
      automaton_->vocabulary->retire(*engine_);
      return true;
    }
  }
  // Most sequences end soon after their engine is retired, and need not move at all.
  size_t allowed = std::max(price, automaton_->cache_bytes / 8);
  return engine_->retired.get() && automaton_->vocabulary->growth_since_retired(*engine_) > allowed;
}

void Sequence::move() {
  uint64_t start = work.total();
  std::shared_ptr<Engine> fresh = automaton_->engine();
  size_t built = 0;
  Matcher moved = [&] {
    EngineUse use(*automaton_, *fresh, &built);
    return matcher_.moved_to(fresh);
  }();
  matcher_ = std::move(moved);
  engine_ = std::move(fresh);
  moves.add();
  built_bytes_ = taken_back_ = 0;
  // The new engine may be retired already, and what the move built then counts as its growth.
  last_move_work_ = work.total() - start + 2 * built / kBytesPerUnit;
  length_when_moved_ = matcher_.length();
}

}  // namespace grammarx
