// A bracketed list of distinct JSON values. A `Collection` can do that only where each value is one
// lexeme with one spelling. Here an item is any plain rule, so it may nest and have keys in any
// order.
//
// The machine runs the item's own machines on a stack that it keeps in its locals, and records all
// that they scan. Beside them it follows the *rivals*: the texts equal to an earlier item that
// start as this one does. Each lexeme is split into the few texts that keep a rival, and all the
// others. Once no rival is left, the item costs what it would cost anywhere.
//
// With a minimum length, the costs count on some *spares*: short items that are still unused. They
// are rivals too, so that an item which takes one is known as it is written.
//
// Invariants: an item's rule leaves no guard, and has fixed whitespace and one spelling of each
// scalar, except that a whole number may end in ".0". So the rivals are a finite set.
//
// Ownership: the grammar owns the rule; each session has a machine for it, which owns the locals.
#pragma once

#include "parsing/grammar.h"

namespace grammarx {

struct DistinctItems : Rule {
  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;
  std::string describe(const Names& name) const override;

  RuleId item(uint64_t index) const { return items[std::min<uint64_t>(index, items.size() - 1)]; }

  const Grammar* grammar;
  Expr::Ref empty, opener, separator, closer;
  std::vector<RuleId> items;  // by position; the last goes on. Only one if `least` is above 1.
  uint64_t least, most;
};

// The texts of the values that equal this one, in the spelling described above. They may also
// repeat a key, which no item does.
Term* equal_texts(Terms& terms, std::string_view json);

// For a scalar, the same as a list.
std::vector<std::string> equal_scalars(std::string_view json);

}  // namespace grammarx
