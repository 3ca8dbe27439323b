// Leftmost-first matching: only the match that a backtracking engine finds first, as Lark's lexers
// need. It keeps the threads of a Pike VM in a term, in their order of priority.
#include "lexemes/term.h"

namespace grammarx {

// A backtracking match is a list of threads in order of preference. Each starts by consuming a
// byte, or else is a condition, under which the match ends here and later threads lose.
Term* Terms::first_match(const TermList& threads) {
  std::vector<Branch> ways;
  for (Term* thread : threads) branches(thread, empty, ways);
  TermList kept;
  Set<Term*> seen;
  for (const Branch& way : ways) {
    Term* thread = way.head ? concat(way.condition, concat(way.head, way.tail)) : way.condition;
    if (thread != dead && seen.insert(thread)) kept.push_back(thread);
    if (thread == empty) break;
  }
  auto is_condition = [](Term* thread) { return thread->is(Term::kZeroWidth); };
  if (std::all_of(kept.begin(), kept.end(), is_condition)) return junction(Op::kAny, kept);
  return make({Op::kFirst, kept});
}

// Appends the ways in which `term` can go on under `condition`, in order of preference.
void Terms::branches(Term* term, Term* condition, std::vector<Branch>& out) {
  work.spend();
  if (term == dead || condition == dead) return;
  if (term->is(Term::kZeroWidth)) return out.push_back({all(condition, term), nullptr, nullptr});
  if (term->op == Op::kPrefer || (term->op == Op::kEither && term->shortest == 0)) {
    for (Term* option : term->parts) branches(option, condition, out);
    return;
  }
  if (term->op != Op::kConcat && term->op != Op::kRepeat) {
    // Anything else has one match at most, so its inner order does not matter.
    if (term->shortest > 0) return out.push_back({condition, term, empty});
    out.push_back({condition, minus(term, empty), empty});
    return out.push_back({all(condition, both({term, empty})), nullptr, nullptr});
  }
  // Chains and counts can be long, so they are followed with a stack, not by recursion.
  struct Pending {
    Branch branch;
    Term* rest;  // still to be opened up, if the branch consumes nothing
  };
  std::vector<Pending> stack{{{condition, nullptr, nullptr}, term}};
  Set<Pair> opened;
  while (!stack.empty()) {
    auto [branch, rest] = stack.back();
    stack.pop_back();
    if (branch.head) {
      out.push_back({branch.condition, branch.head, concat(branch.tail, rest)});
      continue;
    }
    if (!opened.insert({branch.condition, rest})) continue;
    std::vector<Branch> ways;
    Term *after_text = empty, *after_nothing = empty;
    if (rest->op == Op::kConcat) {
      branches(rest->parts[0], branch.condition, ways);
      after_text = after_nothing = rest->parts[1];
    } else if (rest->op == Op::kRepeat) {
      bool lazy = rest->is(Term::kLazy), optional = rest->least == 0;
      if (optional && lazy) ways.push_back(branch);
      branches(rest->parts[0], branch.condition, ways);
      if (optional && !lazy) ways.push_back(branch);
      after_text = repeat(rest->parts[0], one_less(rest->least), one_less(rest->most), lazy);
      // As in Python, an optional iteration that matches nothing ends the loop.
      if (!optional) after_nothing = after_text;
    } else {
      branches(rest, branch.condition, out);
    }
    for (size_t i = ways.size(); i-- > 0;) {
      stack.push_back({ways[i], ways[i].head ? after_text : after_nothing});
    }
  }
}

}  // namespace grammarx
