// The ordinary rule of a context-free grammar: a choice between sequences of symbols.
//
// Its machine is a trie of the alternatives, so a local is a dotted rule that stands for every
// alternative with the same symbols before the dot.
#pragma once

#include "parsing/grammar.h"

namespace grammarx {

struct Alternatives : Rule {
  void add(std::vector<Symbol> symbols);
  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;
  std::string describe(const Names& name) const override;

  std::vector<std::vector<Symbol>> alternatives;
  uint64_t token_allowance = kUnbounded;  // for each of its lexemes
  bool only_lexemes = true;               // each alternative is one lexeme, with no allowance
};

}  // namespace grammarx
