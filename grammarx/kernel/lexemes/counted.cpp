// Unions of chains that differ only in the bounds of their counted repeats.
//
// After n letters, `(\w+\s*){1,500}` may be in any iteration up to the nth, so its derivative would
// have n options, `\w*\s*(\w+\s*){0,499}`, `\w*\s*(\w+\s*){0,498}` and so on. The first contains
// all the others. Dropping those, and joining ranges that touch, keeps such a term small.
#include <tuple>

#include "lexemes/term.h"

namespace grammarx {
namespace {

Term* head_of(Term* chain) { return chain->op == Op::kConcat ? chain->parts[0] : chain; }

// Null at the end of the chain.
Term* rest_of(Term* chain) { return chain->op == Op::kConcat ? chain->parts[1] : nullptr; }

Term* first_counted(Term* chain) {
  while (!head_of(chain)->skeleton) chain = rest_of(chain);
  return head_of(chain);
}

bool differ_only_in_bounds(Term* a, Term* b) {
  return a->op == Op::kRepeat && b->op == Op::kRepeat && a->parts[0] == b->parts[0] &&
         a->is(Term::kLazy) == b->is(Term::kLazy);
}

bool includes(Term* outer, Term* inner) {
  return outer->least <= inner->least && inner->most <= outer->most;
}

bool leaves_gap(Term* lower, Term* higher) { return one_less(higher->least) > lower->most; }

}  // namespace

// One chain that matches what the two do, or null if none is evident.
Term* Terms::united(Term* left, Term* right) {
  bool left_includes = true, right_includes = true;
  size_t differences = 0;
  Pair differing{};
  for (Pair at{left, right}; at.left != at.right; at = {rest_of(at.left), rest_of(at.right)}) {
    if (!at.left || !at.right) return nullptr;
    work.spend();
    Term *a = head_of(at.left), *b = head_of(at.right);
    if (a == b) continue;
    if (!differ_only_in_bounds(a, b)) return nullptr;
    left_includes &= includes(a, b);
    right_includes &= includes(b, a);
    ++differences;
    differing = at;
  }
  if (left_includes) return left;
  if (right_includes) return right;
  Term *a = head_of(differing.left), *b = head_of(differing.right);
  if (differences > 1 || leaves_gap(a, b) || leaves_gap(b, a)) return nullptr;

  Term* joined = repeat(a->parts[0], std::min(a->least, b->least), std::max(a->most, b->most),
                        a->is(Term::kLazy));
  if (Term* rest = rest_of(differing.left)) joined = concat(joined, rest);
  TermList before;
  for (; left != differing.left; left = rest_of(left)) before.push_back(head_of(left));
  for (size_t i = before.size(); i-- > 0;) joined = concat(before[i], joined);
  return joined;
}

// Gives true if it changed `options`, which are then in no order.
bool Terms::merge_counts(TermList& options) {
  auto is_counted = [](Term* option) { return option->skeleton != 0; };
  if (std::count_if(options.begin(), options.end(), is_counted) < 2) return false;
  // Sorted so, an option that can be merged nearly always comes right after its partner.
  using Rank = std::tuple<uint32_t, uint64_t, uint64_t, uint64_t>;
  std::vector<std::pair<Rank, Term*>> counted;
  TermList kept;
  for (Term* option : options) {
    if (!is_counted(option)) {
      kept.push_back(option);
      continue;
    }
    Term* first = first_counted(option);
    counted.push_back({{option->skeleton, first->least, ~first->most, option->id}, option});
  }
  std::sort(counted.begin(), counted.end());
  for (auto [rank, option] : counted) {
    bool has_partner = !kept.empty() && kept.back()->skeleton == option->skeleton;
    if (Term* merged = has_partner ? united(kept.back(), option) : nullptr) {
      kept.back() = merged;
    } else {
      kept.push_back(option);
    }
  }
  if (kept.size() == options.size()) return false;
  options = std::move(kept);
  return true;
}

}  // namespace grammarx
