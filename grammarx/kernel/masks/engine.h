// One grammar at work on one vocabulary: its session, and the plans and masks made from it.
//
// Invariant: an engine is a cache. Another one for the same grammar gives the same masks, so one
// can be dropped at any time. It only grows, and one thread uses it at a time, holding `lock`. What
// `Matcher::known_mask` reads is the exception: that is published, and needs no lock.
//
// Ownership: shared by the matchers that use it and, until it is retired, by its `Vocabulary`.
#pragma once

#include <list>

#include "masks/masks.h"

namespace grammarx {

// Token tables, with the work that went into them.
struct MeteredTables : Tables {
  MeteredTables(std::shared_ptr<const TokenTrie> tokens, bool for_one)
      : Tables(std::move(tokens)), is_private(for_one) {}

  const bool is_private;  // made for one heavy job, and not the vocabulary's
  // At least what it would take to build again everything that they hold.
  std::atomic<uint64_t> work_done{0};
};

struct Engine {
  Engine(std::shared_ptr<const Grammar> grammar, RuleId root, std::shared_ptr<MeteredTables> shared)
      : tables(*shared), session(std::move(grammar), root, std::move(shared)) {}

  MeteredTables& tables;  // which `session` keeps alive
  Session session;
  Plans plans{session};
  Masks masks{session, plans};
  Configs scratch;

  LongLock lock;
  uint64_t unreported_work = 0;  // since `Vocabulary::report`; under `lock`

  // The vocabulary's books, under its short lock. `bytes` may also be read under `lock`.
  struct Account {
    std::list<std::shared_ptr<Engine>>::iterator place;
    size_t bytes = 0;                 // the session's, and the tables' if they are private
    size_t first_bytes = 0;           // of those, what compiling took
    size_t compiled_into_shared = 0;  // what compiling added to shared tables
    size_t bytes_when_retired = 0;    // with the tables, private or not
  } account;
  Published<bool> retired;  // no new matcher will use it
};

}  // namespace grammarx
