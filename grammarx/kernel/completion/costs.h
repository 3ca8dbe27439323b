// How many bytes finish the text from a configuration. This is all that masks ask of the search.
//
// The answer is an estimate from the completion tables (estimates.h). Where that rests on an
// assumption, the text is written out (endings.h), and its length is the answer.
//
// Invariants: a finite bound is at least the length of a real text, so it proves that the
// configuration is live. It is a function of the configuration alone.
//
// Ownership: a session owns one `Costs`. Its memos only grow.
#pragma once

#include <memory>

#include "parsing/config.h"

namespace grammarx {

class Endings;
class Estimates;

class Costs {
 public:
  Costs(Machines& machines, Parser& parser, RuleId root);
  ~Costs();

  // kNever if `config` is dead, and 0 if its text is complete.
  Cost bound(const Config& config);
  Cost bound(Span<Config> configs);  // the least
  // The same for every lexeme state with these likely exits, if `row` follows. It is kHuge if the
  // exits do not tell, and each state must be asked.
  Cost bound(Span<Exit> exits, Row* row);
  // Whether the text must end at `row`.
  bool is_last(Row* row);

  // For a recorded lexeme: the whole texts that would change its bound, or null for none.
  Term* contested(const Config& config);
  // For a newline that may open a block: whether its bound depends on the text so far. It does not
  // if the ending starts another line anyway.
  bool depends_on_text(const Config& config);

  Endings& endings() { return *endings_; }
  size_t bytes_used() const;

 private:
  std::unique_ptr<Estimates> estimates_;
  std::unique_ptr<Endings> endings_;
};

}  // namespace grammarx
