// Ways to finish that begin with a detour, and are direct from there on.
//
// In Python, a backslash and a newline leave the guard "more follows on this line". After `x` and
// that, no direct move is left, but any operator will do. Trying each next lexeme finds one, where
// the next table would go through the whole grammar.
//
// Invariant: where the direct table has a way, this gives the same one.
//
// Ownership: `Estimates` owns one, and the direct table that it builds on.
#pragma once

#include "completion/completion.h"

namespace grammarx {

class FirstDetour final : public WayFinder {
 public:
  FirstDetour(Terms& terms, Parser& parser, Completions& direct)
      : terms_(terms), parser_(parser), direct_(direct) {}

  Way cheapest(Row* row, Term* guard) override;
  Span<Exit> exits_of(Term* lexeme) override { return direct_.exits_of(lexeme); }
  Span<Exit> among(Span<Exit> likely) override { return direct_.among(likely); }
  size_t bytes_used() const { return known_.bytes(); }

 private:
  struct Start {
    Row* row;
    Term* guard;
  };
  Way by_any_lexeme(Start start, unsigned skips_left);

  Terms& terms_;
  Parser& parser_;
  Completions& direct_;
  Map<Start, Way> known_;
};

}  // namespace grammarx
