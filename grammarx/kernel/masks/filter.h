// Which of a state's live successors a mask allows, when a budget rules some out.
#pragma once

#include "parsing/config.h"

namespace grammarx {

class Filter {
 public:
  explicit Filter(Cost most) : limit(most) {}

  // Whether a token may lead to `config`. False if it is dead.
  virtual bool passes(const Config& config) = 0;
  // Whether every config passes that reaches `row`, with no guard, in at most `bytes`.
  virtual bool has_room(Row* row, Cost bytes) = 0;

  // A config passes if `Costs::bound` is at most this, so a whole table can be taken at once.
  const Cost limit;

 protected:
  ~Filter() = default;
};

}  // namespace grammarx
