// The texts of a regular set, shortest first. A completion takes its made-up keys from this list.
//
// It is a best-first search over prefixes, resumed as more are wanted. A prefix that comes up is
// finished at once by its `example`, and the search goes on from each way to leave that text
// (Lawler's method for the k shortest paths). So the work is linear in the texts, even where a
// `distance` is not the least, and the order is only as exact as those distances.
//
// Invariant: the list depends only on the set.
//
// Ownership: a collection's machine has one for each class that needs it.
#pragma once

#include <deque>
#include <queue>

#include "lexemes/term.h"

namespace grammarx {

class SpareKeys {
 public:
  SpareKeys(Terms& terms, Term* keys);

  // Null if there are not so many.
  const std::string* at(size_t index);

 private:
  struct Prefix {
    Term* rest;
    uint32_t before, length;
    uint8_t byte;
    bool is_finished = false;  // some key that begins with it has been listed
    int16_t followed = -1;     // the byte that comes next in that key, if any
    uint16_t tried = 0;        // how many bytes it has been extended by, in order of preference
  };
  // The length of its shortest key; then longer prefixes first, to finish one key before another.
  using Entry = std::tuple<Cost, int64_t, uint32_t>;

  void extend_best();
  void finish(uint32_t index, Cost total);
  void add(const Prefix& prefix);
  void push(const Prefix& prefix, Cost total);

  Terms& terms_;
  std::vector<Prefix> prefixes_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  std::deque<std::string> keys_;
};

}  // namespace grammarx
