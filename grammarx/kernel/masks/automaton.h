// A grammar compiled for a vocabulary.
//
// The automaton itself is only the grammar and its limits. All that is worked out from them is in
// an `Engine`, which the vocabulary may retire to keep its bound. The automaton then makes another.
//
// Invariant: `max_work` is judged once for each request, as if nothing were cached. What was
// admitted is done again with no limit, so it is never refused later.
//
// Ownership: shared by its Python handle and its sequences. Any number of threads may use it.
#pragma once

#include "masks/vocabulary.h"

namespace grammarx {

class Matcher;

class Automaton {
 public:
  Automaton(std::shared_ptr<const Grammar> grammar, RuleId root,
            std::shared_ptr<Vocabulary> vocabulary, uint64_t work_limit, size_t byte_limit);
  ~Automaton();
  Automaton(const Automaton&) = delete;

  // The engine for a new matcher. Its lock is not stuck.
  std::shared_ptr<Engine> engine();
  // A matcher at the start. `max_tokens` may be kUnbounded.
  Matcher start(const std::shared_ptr<Engine>& on, uint64_t max_tokens);
  bool accepts(std::string_view text);
  bool is_empty() const { return is_empty_; }

  const std::shared_ptr<Vocabulary> vocabulary;
  const uint64_t max_work;
  const size_t cache_bytes;

 private:
  std::shared_ptr<Engine> compile(const std::shared_ptr<MeteredTables>& tables) const;
  void admit(const std::shared_ptr<Engine>& on, uint64_t max_tokens);

  const std::shared_ptr<const Grammar> grammar_;
  const RuleId root_;
  bool is_empty_, is_heavy_;      // a heavy grammar has private tables
  std::weak_ptr<Engine> engine_;  // under its short lock; the vocabulary owns it
  std::atomic<uint64_t> least_admitted_{kUnbounded};  // of the budgets that needed a plan
};

// Takes `lock` for a scope. While it waits, the observer is kept informed, so signals are answered.
// The lock must not be stuck.
class Holding {
 public:
  explicit Holding(LongLock& lock) : lock_(lock) {
    for (Backoff backoff; !lock.try_lock(); backoff.pause()) work.notify();
  }
  ~Holding() { lock_.unlock(); }
  Holding(const Holding&) = delete;

 private:
  LongLock& lock_;
};

// One use of an engine. It holds the engine's lock, and reports its growth to the vocabulary.
class EngineUse {
 public:
  // The caller keeps `engine` alive. If `growth` is given, reported bytes are added to it.
  EngineUse(Automaton& automaton, Engine& engine, size_t* growth = nullptr)
      : automaton_(automaton), engine_(engine), holding_(engine.lock), growth_(growth) {}
  ~EngineUse() {
    uint64_t units = engine_.unreported_work + work.total() - start_;
    if (units >= kWorkPerReport) {
      report();
    } else {
      engine_.unreported_work = units;
    }
  }
  // Reports now, however little has been done.
  void report();

 private:
  // A report takes about 50 ns. This much work takes 25 us, and builds about 6 KB.
  static constexpr uint64_t kWorkPerReport = 256;

  Automaton& automaton_;
  Engine& engine_;
  Holding holding_;
  size_t* growth_;
  uint64_t start_ = work.total();
};

}  // namespace grammarx
