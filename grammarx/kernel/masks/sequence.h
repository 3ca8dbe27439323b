// A matcher as Python sees it: safe to call from any thread, and not tied to one engine.
//
// A known mask is written with no lock on anything shared. Every other call takes the engine's
// lock, so it waits only for callers of the same automaton.
//
// An engine never frees anything, so a sequence that ran for long on one would hold ever more. It
// therefore *moves* to its automaton's current engine, by reading its tokens again, when
//   - its engine was retired and has gone on growing,
//   - most of its engine was built for tokens that this sequence has taken back, or
//   - its engine's lock is stuck (support/locks.h).
//
// Ownership: a sequence belongs to its Python handle, and shares its automaton and its engine.
#pragma once

#include "masks/matcher.h"

namespace grammarx {

class Sequence {
 public:
  Sequence(std::shared_ptr<Automaton> automaton, uint64_t max_tokens);
  // A fork. The caller has claimed `other`.
  Sequence(const Sequence& other);

  // Keeps other threads off the sequence for a scope. Users should not share one, but it must be
  // safe if they do. Every method below but `try_write_known_mask` needs a claim.
  class Claim {
   public:
    explicit Claim(Sequence& sequence) : holding_(sequence.unstuck_lock()) {}

   private:
    Holding holding_;
  };

  // Writes the mask if it is known and the sequence is free. Never waits.
  bool try_write_known_mask(uint32_t* row, size_t words);
  // For what reads only the history and the fixed fields of a state.
  const Matcher& matcher() const { return matcher_; }
  void rollback(uint64_t count);
  // Gives `job(matcher)`, under the engine's lock and the automaton's `max_work`.
  template <class Job>
  auto run(Job job) {
    if (engine_->lock.is_held() && engine_->lock.is_stuck()) move();
    for (bool has_moved = false;; has_moved = true) {
      {
        EngineUse use(*automaton_, *engine_, &built_bytes_);
        if (has_moved || !is_worth_moving()) {
          Work::Limit limit(automaton_->max_work);
          return job(matcher_);
        }
      }
      move();
    }
  }
  // Needs no claim.
  const Automaton& automaton() const { return *automaton_; }

 private:
  LongLock& unstuck_lock();
  bool is_worth_moving() const;  // needs the engine's lock
  void move();

  const std::shared_ptr<Automaton> automaton_;
  std::shared_ptr<Engine> engine_;  // the matcher's
  Matcher matcher_;
  LongLock lock_;
  // Since the last move: what the engine grew by in this sequence's calls, and the tokens it undid.
  size_t built_bytes_ = 0;
  uint64_t taken_back_ = 0;
  uint64_t last_move_work_ = 0;
  uint64_t length_when_moved_ = 0;
};

}  // namespace grammarx
