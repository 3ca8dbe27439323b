// The first way to finish that the completion tables find, narrowest table first.
//
// Any one way shows that a configuration is live, and bounds what it needs of a budget. So the
// cheapest of all is never asked for: in a large grammar, or under `&`, that search explodes.
//
// Invariant: an estimate is a function of the configuration alone.
//
// Ownership: `Costs` owns one `Estimates`, which owns the tables.
#pragma once

#include "completion/first_detour.h"
#include "parsing/config.h"

namespace grammarx {

struct Estimate {
  Way way = kNoWay;
  Route route{};               // out of the current lexeme
  WayFinder* table = nullptr;  // which knows the way on from there
};

class Estimates {
 public:
  Estimates(Machines& machines, Parser& parser, RuleId root);

  Estimate of(const Config& config);
  // For a lexeme that has these likely exits, and is followed by `row`.
  Way of(Span<Exit> exits, Row* row);
  // The cheapest way by one table. With `needs_bytes`, the lexeme may not end at once.
  Estimate by(WayFinder& table, Term* lexeme, Row* row, bool needs_bytes = false);
  // Whether the text must end at `row`.
  bool is_last(Row* row);

  Term* plainest(Term* guard) { return direct_.plainest(guard); }
  bool has_sides() const { return machines_.has_sides(); }
  size_t bytes_used() const {
    return follow_sets_.bytes_used() + direct_.bytes_used() + first_detour_.bytes_used() +
           likely_.bytes_used() + all_.bytes_used();
  }

 private:
  Estimate best_exit(WayFinder& table, Span<Exit> exits, Row* row, bool needs_bytes = false);
  Way rest(WayFinder& table, Row* row, Term* guard);

  Machines& machines_;
  Parser& parser_;
  Terms& terms_;
  FollowSets follow_sets_;
  Completions direct_, likely_, all_;
  FirstDetour first_detour_;
  std::vector<WayFinder*> tables_;  // those that this grammar has a use for, narrowest first
};

}  // namespace grammarx
