// The ordinary rule: a choice between sequences of symbols.
#pragma once

#include "grammar.h"

namespace grammarx {

struct Alternatives : Rule {
  void add(std::vector<Symbol> symbols);
  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;

  std::vector<std::vector<Symbol>> alternatives;
  uint64_t token_allowance = kUnbounded;  // for each of its lexemes
  bool only_lexemes = true;               // each alternative is one lexeme, with no allowance
};

}  // namespace grammarx
