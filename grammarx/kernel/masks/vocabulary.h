// A vocabulary: its tokens, and the one bound on all that is cached for them.
//
// The bound covers the shared token tables, the engines of all the vocabulary's automata, and what
// Python has reserved for its own cache. It is the largest `cache_bytes` that the vocabulary has
// been compiled with, so a caller with a small limit evicts nobody else's tables. Past the bound,
// the least recently used engines are *retired*, or the tables are replaced and all their engines
// retired. Memory is freed once the last matcher has left what was retired.
//
// Any number of threads may call any method. Only the books are locked, with a short lock.
#pragma once

#include <optional>

#include "masks/engine.h"

namespace grammarx {

class Vocabulary {
 public:
  // A job is heavy past this, which is about 0.1 s and 25 MB. Few real grammars come near it.
  static constexpr uint64_t kMostSharedWork = 1'000'000;

  Vocabulary(std::vector<std::string> texts, std::vector<TokenId> eos_ids, bool drops_space)
      : tokens(std::make_shared<TokenTrie>(std::move(texts), std::move(eos_ids), drops_space)) {}

  // Token b is the byte b, and 256 is EOS. It serves questions that concern no model.
  static const std::shared_ptr<Vocabulary>& of_bytes();

  // Gives `job(tables)`, or throws if the job needs more than `max_work` on empty tables. So the
  // verdict does not depend on what is cached. The tables are the shared ones, unless the job is
  // heavy: then they are private, and a hostile job has not pushed anyone's tables out.
  template <class Job>
  auto judge(uint64_t max_work, Job job);

  std::shared_ptr<MeteredTables> shared_tables();
  std::shared_ptr<MeteredTables> private_tables() const;

  void raise_bound(size_t bytes);
  size_t bound() const { return bound_.get(); }
  // Sets aside part of the bound, in place of what was set aside before.
  void reserve(size_t bytes) { reserved_.set(bytes); }
  size_t cached_bytes() const;

  // Starts to keep a new engine, which no other thread has seen. It may be retired at once.
  void keep(const std::shared_ptr<Engine>& engine);
  // Notes that an engine was used and may have grown, and restores the bound. The engine is retired
  // if it has grown by more than `own_limit` since it was compiled. Needs the engine's lock.
  // Gives the bytes that it has grown by since the last report.
  size_t report(Engine& engine, size_t own_limit);
  // The same for work on the shared tables with no engine.
  void report();
  void retire(Engine& engine);
  // The bytes that a retired engine and its tables have grown by since. Needs the engine's lock.
  size_t growth_since_retired(Engine& engine) const;

  const std::shared_ptr<const TokenTrie> tokens;

 private:
  // What has been taken off the books. It is freed after the lock is released.
  struct Dropped {
    std::shared_ptr<MeteredTables> tables;
    std::list<std::shared_ptr<Engine>> engines;
  };
  void retire(Engine& engine, Dropped& dropped);
  void restore_bound(Engine* in_use, Dropped& dropped);

  Published<size_t> bound_, reserved_;
  // Under the short lock.
  std::shared_ptr<MeteredTables> tables_;
  std::list<std::shared_ptr<Engine>> engines_;  // least recently used first
  size_t engine_bytes_ = 0;
};

// Adds the work of a scope to that of some tables, even if the scope is left by an exception.
class WorkOn {
 public:
  explicit WorkOn(MeteredTables& tables) : tables_(tables) {}
  ~WorkOn() { tables_.work_done.fetch_add(work.total() - start_, std::memory_order_relaxed); }

 private:
  MeteredTables& tables_;
  uint64_t start_ = work.total();
};

// Whether a job that has just been done on `tables`, and counted, would pass on empty ones too.
// There it would also do what it found cached, which is at most all the work done on the tables.
// The factor is a margin for work that other threads have not reported yet.
inline bool surely_fits(const MeteredTables& tables, uint64_t max_work) {
  return tables.work_done.load(std::memory_order_relaxed) <= max_work / 2;
}

template <class Job>
auto Vocabulary::judge(uint64_t max_work, Job job) {
  auto run = [&](const std::shared_ptr<MeteredTables>& tables, uint64_t units) {
    WorkOn counted(*tables);
    Work::Limit limit(units);
    return job(tables);
  };
  std::optional<decltype(job(tables_))> result;
  std::shared_ptr<MeteredTables> shared = shared_tables();
  try {
    result.emplace(run(shared, std::min(max_work, kMostSharedWork)));
  } catch (const LimitPassed&) {
    shared.reset();
    report();
    return run(private_tables(), max_work);
  }
  if (!surely_fits(*shared, max_work)) run(private_tables(), max_work);
  return std::move(*result);
}

}  // namespace grammarx
