// The tokens that go on a key, where an object has many keys left that may come in any order.
//
// The general walk makes a parser state for each key that a token can begin. Those states hold the
// set of keys written so far, so writing n keys would make n * n of them. Here the keys are walked
// down the token trie as plain texts, and one bound serves them all.
//
// Invariant: the mask is the same as by the general walk. If the one bound does not pass the
// filter, there is no answer, and the caller takes that walk.
#pragma once

#include "masks/filter.h"
#include "masks/session.h"

namespace grammarx {

// For `row` with no guard, and the tokens below `cut`. Appends those that end within a member's key
// to `inside`, and those that go past one to `beyond`. Gives a bound on the bytes that finish the
// text after any of the former. That leaves the caller only the row's recorded options. If it gives
// nothing, it has appended nothing.
std::optional<Cost> walk_many_keys(Session& session, Row* row, const Cut* cut, Filter* filter,
                                   std::vector<TokenId>& inside, std::vector<TokenId>& beyond);

}  // namespace grammarx
