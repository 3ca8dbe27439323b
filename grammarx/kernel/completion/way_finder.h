// What estimates and endings ask of a completion table.
#pragma once

#include "completion/way.h"
#include "parsing/parser.h"

namespace grammarx {

class WayFinder {
 public:
  // The cheapest way that it knows to finish the text, after a lexeme that left `guard`.
  virtual Way cheapest(Row* row, Term* guard) = 0;
  // The exits of `lexeme` that it follows.
  virtual Span<Exit> exits_of(Term* lexeme) = 0;
  // Those of a lexeme's likely exits that it follows. A list of several is known by its address, so
  // it must last as long as the session.
  virtual Span<Exit> among(Span<Exit> likely) = 0;

 protected:
  ~WayFinder() = default;
};

}  // namespace grammarx
