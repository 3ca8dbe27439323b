// Plans: endings (completion/endings.h) split into the fewest tokens.
//
// A token is within a budget if it leads to a configuration whose plan fits in the tokens left. The
// count is kept in each node of the ending, so endings that share their rest share that work too.
//
// Invariants: a plan is a function of its configuration alone. Its count is at most the
// configuration's `Costs::bound`, so a bound that fits spares making the plan.
//
// Ownership: an engine has one `Plans`.
#pragma once

#include "masks/session.h"

namespace grammarx {

struct Ending;

class Plans {
 public:
  explicit Plans(Session& session) : session_(session) {}

  // Whether the config's plan has at most `limit` tokens, not counting EOS.
  bool fits(const Config& config, Cost limit);
  // The shortest plan of a state's configs, of those that might have at most `limit` tokens.
  const Ending* shortest(const State& state, Cost limit);
  // The plan of the config with the least bound or, if that has more than `limit` tokens, the
  // shortest. One config is usually enough, and the others' plans may be long.
  const Ending* choose(const State& state, Cost limit);

  // At least the number of `tokens`.
  Cost count(const Ending* ending);
  // The first `most` of them.
  std::vector<TokenId> tokens(const Ending* ending, size_t most);

 private:
  const Ending* shortest_within(const State& state, Cost most_bytes);
  Cost most_bytes(Cost limit) const;
  void split(const Ending& node);
  std::vector<TokenId> split(std::string_view text);

  Session& session_;
};

}  // namespace grammarx
