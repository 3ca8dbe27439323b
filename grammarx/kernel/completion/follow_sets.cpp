#include "completion/follow_sets.h"

#include "lexemes/distance.h"
#include "lexemes/term_lists.h"

namespace grammarx {
namespace {

constexpr unsigned kEndBit = 127;    // stands for the end of the text, in place of DEL
constexpr unsigned kWideKinds = 63;  // the last word's top bit is for all the kinds after these

bool is_watch(Term* condition) {
  return condition->op == Op::kWatch || condition->op == Op::kRemember;
}

}  // namespace

FollowSet FollowSets::work_out(Term* guard) {
  // Guards in one place are behind the same escapes, so they compare as what they decode to.
  if (guard->op == Op::kDecodedCondition && guard->least == 0) {
    FollowSet inner = of(guard->parts[0]);
    inner.plainest = guard;
    return inner;
  }
  Term *watches = terms_.empty, *lookaheads = terms_.empty;
  for (Term* condition : operands(Op::kAll, guard)) {
    Term*& kind = is_watch(condition) ? watches : lookaheads;
    kind = terms_.concat(kind, condition);
  }
  if (watches == terms_.empty) return probe(plainest(guard));
  FollowSet found = of(lookaheads);
  found.plainest = terms_.concat(watches, found.plainest);
  found.watches = terms_.concat(watches, found.watches);
  found.lasting = terms_.concat(watches, found.lasting);
  return found;
}

// If the next ASCII byte always decides the condition, it is written afresh from what each byte
// does.
Term* FollowSets::plainest(Term* condition) {
  Span<Term*> parts = operands(Op::kAll, condition);
  auto is_decoded = [](Term* part) { return part->op == Op::kDecodedCondition; };
  if (!condition->is(Term::kFinal) || std::any_of(parts.begin(), parts.end(), is_decoded)) {
    return condition;
  }
  work.spend(20);
  std::vector<std::pair<Term*, ByteSet>> refusals;  // what must hold after which bytes
  for (unsigned byte = 0; byte < 256; ++byte) {
    Term* after = terms_.advance(condition, uint8_t(byte));
    if (after == terms_.empty) continue;
    if (byte < 128 && !after->dead()) {
      Term* allowed = terms_.closed(terms_.concat(after, terms_.everything));
      if (after->is(Term::kFinal) || distance(terms_, allowed) != kNever) return condition;
      after = terms_.dead;
    }
    auto is_same = [&](const auto& refusal) { return refusal.first == after; };
    auto known = std::find_if(refusals.begin(), refusals.end(), is_same);
    (known == refusals.end() ? refusals.emplace_back(after, ByteSet()) : *known).second.add(byte);
  }
  TermList banned;
  for (auto [after, bytes] : refusals) {
    banned.push_back(terms_.concat(terms_.bytes(bytes), terms_.negate(after)));
  }
  return terms_.negate(terms_.ahead(terms_.either(std::move(banned))));
}

FollowSet FollowSets::probe(Term* condition) {
  work.spend(20);
  FollowSet found{condition, terms_.empty, terms_.empty, {}, {}, 0};
  unsigned undecided = 0;
  for (unsigned bit = 0; bit <= kEndBit; ++bit) {
    Term* at_end = condition->is(Term::kFinal) ? terms_.empty : terms_.dead;
    Term* after = bit == kEndBit ? at_end : terms_.advance(condition, uint8_t(bit));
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
    if (lasting == terms_.empty) {
      lasting = condition;
      passing = terms_.empty;
    }
    found = of(passing);
    found.plainest = terms_.concat(lasting, found.plainest);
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
