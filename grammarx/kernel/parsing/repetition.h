// A counted list: `least` to `most` items, with a separator between each two.
//
// Some items may be *marked*, as those that match a schema's `contains` are. They have a count of
// their own, and also count as items.
//
// A local holds counters, so a large bound costs nothing until the text gets there. The counters
// say what is still allowed, so an unbounded list settles into the same few locals.
//
// Ownership: the grammar owns the rule; each session has a machine for it, which owns the locals.
#pragma once

#include "parsing/grammar.h"

namespace grammarx {

// Bounds as a regex writes them, for dumps.
std::string describe_count(uint64_t least, uint64_t most);

struct Repetition : Rule {
  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;
  std::string describe(const Names& name) const override;

  std::optional<RuleId> item, marked;
  Expr::Ref separator;  // may be null
  uint64_t least, most, marked_least, marked_most;
};

}  // namespace grammarx
