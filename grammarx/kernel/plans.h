// Plans: a shortest completion, split into the fewest tokens.
//
// The completion is the first in the order of `preferred_bytes`, so the rest of a plan is the plan
// of where its first token leads. Allowing only tokens whose plan fits therefore never gets stuck.
#pragma once

#include "session.h"

namespace grammarx {

class Plans {
 public:
  explicit Plans(Session& session) : session_(session) {}

  std::string completion(State* state);
  // Whether some completion is known to take at most `limit` tokens, not counting EOS.
  bool fits(const Config& config, Cost limit);
  // Of the state's configs, the one with the shortest plan: see its `tokens` and `first_token`.
  State* best(const State& state);

 private:
  State* planned(const Config& config);
  State* next(State* state);
  State* after_token(State* state);

  Session& session_;
  Configs configs_;
  std::vector<State*> stack_;
};

}  // namespace grammarx
