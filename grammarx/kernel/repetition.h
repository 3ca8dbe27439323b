// A counted list. Some items may be *marked*, and those have a count of their own.
#pragma once

#include "grammar.h"

namespace grammarx {

struct Repetition : Rule {
  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;

  std::optional<RuleId> item, marked;
  Expr::Ref separator;  // may be null
  uint64_t least, most, marked_least, marked_most;
};

}  // namespace grammarx
