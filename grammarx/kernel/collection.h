// A bracketed list of entries with distinct keys, each perhaps with a value.
#pragma once

#include "grammar.h"

namespace grammarx {

struct Collection : Rule {
  static constexpr size_t kMaxClasses = 64;

  struct Member {
    std::string key;
    std::optional<RuleId> value;
    bool required, ordered;
  };
  // A class of keys other than the members'. If it is required, at least one must appear.
  struct Others {
    Expr::Ref keys;
    std::optional<RuleId> value;
    bool required;
  };

  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;

  Expr::Ref empty, opener, separator, closer, link;  // `link` may be null
  std::vector<Member> members;
  std::vector<Others> others;
  uint64_t least, most;
};

}  // namespace grammarx
