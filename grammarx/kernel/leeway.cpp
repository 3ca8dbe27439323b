#include "leeway.h"

namespace grammarx {
namespace {

constexpr unsigned kEndBit = 127, kWideKinds = 63;

bool is_watch(Term* condition) {
  return condition->op == Op::kWatch || condition->op == Op::kRemember;
}

}  // namespace

Leeway Leeways::work_out(Term* guard) {
  Term *watches = terms_.empty, *lookaheads = terms_.empty;
  for (Term* condition : guard->op == Op::kAll ? guard->parts : Span<Term*>(&guard, 1)) {
    Term*& kind = is_watch(condition) ? watches : lookaheads;
    kind = terms_.concat(kind, condition);
  }
  if (watches == terms_.empty) return probe(guard);
  Leeway found = of(lookaheads);
  found.watches = watches;
  found.lasting = terms_.concat(watches, found.lasting);
  return found;
}

Leeway Leeways::probe(Term* condition) {
  work.spend(20);
  Leeway found{terms_.empty, terms_.empty, {}, {}, 0};
  unsigned undecided = 0;
  for (unsigned bit = 0; bit <= kEndBit; ++bit) {
    Term* after = bit < kEndBit                 ? terms_.advance(condition, uint8_t(bit))
                  : condition->is(Term::kFinal) ? terms_.empty
                                                : terms_.dead;
    found.surely.words[bit / 64] |= uint64_t{after == terms_.empty} << bit % 64;
    found.possibly.words[bit / 64] |= uint64_t{!after->dead()} << bit % 64;
    found.strictness += after != terms_.empty;
    undecided += after != terms_.empty && !after->dead();
  }
  if (undecided > kEndBit / 2) {
    // Such as "no comment starts here". What is left without it is compared as usual.
    Term *lasting = terms_.empty, *passing = terms_.empty;
    for (Term* part : condition->op == Op::kAll ? condition->parts : Span<Term*>()) {
      Term*& kind = of(part).lasting == terms_.empty ? passing : lasting;
      kind = terms_.concat(kind, part);
    }
    if (lasting == terms_.empty) lasting = condition, passing = terms_.empty;
    found = of(passing);
    found.lasting = terms_.concat(lasting, found.lasting);
    return found;
  }
  TermList wide;
  for (unsigned byte = kEndBit; byte < 256; ++byte) {
    wide.push_back(terms_.advance(condition, uint8_t(byte)));
  }
  size_t kind = std::find(wide_kinds_.begin(), wide_kinds_.end(), wide) - wide_kinds_.begin();
  if (kind == wide_kinds_.size() && kind < kWideKinds) wide_kinds_.push_back(wide);
  found.possibly.words[2] = uint64_t{1} << kind;
  if (kind < kWideKinds) found.surely.words[2] = uint64_t{1} << kind;
  if (size_t(std::count(wide.begin(), wide.end(), terms_.empty)) == wide.size()) {
    found.surely.words[2] = ~uint64_t{0};
  }
  return found;
}

}  // namespace grammarx
