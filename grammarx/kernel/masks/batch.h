// The masks of a batch of sequences.
//
// Known masks are copied first, with no lock. The rest are grouped by automaton, since only one
// thread can work on each, and helper threads share out the groups if they prove slow.
#pragma once

#include "masks/sequence.h"

namespace grammarx {

struct BatchRow {
  Sequence* sequence;  // null allows every token
  uint32_t* mask;
};

void fill_batch(const std::vector<BatchRow>& rows, size_t words);

// Works out one mask with `method`, and writes it.
void fill_row(BatchRow row, size_t words, void (Matcher::*method)(Mask&) = &Matcher::mask);

}  // namespace grammarx
