// What is known of a new term from its parts alone: its flags, first bytes, byte classes, bounds on
// its length, and the condition for it to end. This runs once, before the term is published.
#include "lexemes/term.h"

namespace grammarx {
namespace {

void describe_leaf(Term& term, const ByteSet& alphabet) {
  term.flags |= Term::kSimple;
  term.shortest = 1;
  if (term.op == Op::kLiteral) {
    term.first.add(*static_cast<const uint8_t*>(term.data));
    term.shortest = term.least;
  } else if (term.op == Op::kDfa) {
    auto* dfa = static_cast<const KeptDfa*>(term.data)->automaton;
    uint32_t previous = 0;
    for (auto [byte, next] : dfa->states[term.least].moves) {
      term.first.add(byte);
      if (next != previous) term.class_starts.add(byte);
      previous = next;
    }
    term.first = term.first & alphabet;
    term.shortest = dfa->states[term.least].distance;
    if (!((dfa->alphabet & alphabet) == dfa->alphabet)) term.flags &= ~Term::kSimple;
  }
  term.class_starts |= term.first.edges();
  term.guess = term.shortest;
}

void describe_condition(Term& term) {
  auto is_final = [](Term* part) { return part->is(Term::kFinal); };
  bool final = true;
  switch (term.op) {
    case Op::kAhead:
    case Op::kMatchesEmpty:
    case Op::kWatch:
    case Op::kAll:
      final = std::all_of(term.parts.begin(), term.parts.end(), is_final);
      for (Term* part : term.parts) term.guess = plus(term.guess, part->guess);
      break;
    case Op::kBehind:  // the first part only names it
      final = is_final(term.parts[1]) || is_final(term.parts[2]);
      break;
    case Op::kAny:
      final = std::any_of(term.parts.begin(), term.parts.end(), is_final);
      break;
    case Op::kNot:
      final = !is_final(term.parts[0]);
      break;
    default:
      break;
  }
  term.flags |= Term::kZeroWidth | Term::kOpen | (final ? Term::kFinal : 0);
  if (term.op == Op::kBehind) term.flags |= Term::kLooksBack;
  // These two keep their lookbehinds up to date themselves, and only once they are guards.
  if (term.op == Op::kRemember || term.op == Op::kWatch) term.flags &= ~Term::kLooksBack;
}

void describe_operator(Term& term) {
  Term* left = term.parts[0];
  bool simple = true, endless = false;
  for (Term* part : term.parts) {
    simple &= part->is(Term::kSimple);
    endless |= part->is(Term::kEndless);
    term.largest_bound = std::max(term.largest_bound, part->largest_bound);
  }
  term.first = left->first;
  term.shortest = left->shortest;
  term.guess = left->guess;
  Span<Term*> others(term.parts.data + 1, term.parts.size - 1);
  switch (term.op) {
    case Op::kConcat:
      if (left->shortest == 0) term.first |= others[0]->first;
      term.shortest = plus(term.shortest, others[0]->shortest);
      term.guess = plus(term.guess, others[0]->guess);
      break;
    case Op::kRepeat:
      term.shortest = times(term.least, term.shortest);
      term.guess = times(term.least, term.guess);
      endless |= term.most == kUnbounded;
      if (term.most != kUnbounded) term.largest_bound = std::max(term.largest_bound, term.most);
      break;
    case Op::kBoth:
      for (Term* part : others) {
        term.first = term.first & part->first;
        term.shortest = std::max(term.shortest, part->shortest);
        // Two parts usually describe the same bytes; more are usually phrases, each with its own.
        term.guess =
            others.size > 1 ? plus(term.guess, part->guess) : std::max(term.guess, part->guess);
      }
      simple = false;
      break;
    case Op::kMinus:
      term.largest_bound = left->largest_bound;
      if (others[0]->op == Op::kEmpty) term.shortest = std::max<Cost>(term.shortest, 1);
      simple = false;
      break;
    case Op::kClosed:
      term.flags &= ~(Term::kOpen | Term::kLooksBack);
      break;
    default:
      for (Term* part : others) {
        term.first |= part->first;
        term.shortest = std::min(term.shortest, part->shortest);
        term.guess = std::min(term.guess, part->guess);
      }
  }
  if (term.op == Op::kFirst) {
    term.flags |= Term::kOpen;
    term.largest_bound = 0;
    simple = false;
  }
  if (simple) term.flags |= Term::kSimple | (endless ? Term::kEndless : 0);
}

// See counted.cpp.
uint32_t skeleton_of(const Term& term) {
  // The digits of `\uXXXX` and the like count too few states to be worth merging.
  constexpr uint64_t kSmallCount = 4;
  auto finish = [](uint64_t hash) { return uint32_t(hash) | 1; };
  if (term.op == Op::kRepeat) {
    uint64_t count = term.most == kUnbounded ? term.least : term.most;
    return count > kSmallCount ? finish(term.parts[0]->id) : 0;
  }
  if (term.op != Op::kConcat || !(term.parts[0]->skeleton || term.parts[1]->skeleton)) return 0;
  uint64_t hash = 0;
  for (Term* part : term.parts) hash = mix(hash, part->skeleton ? part->skeleton : part->id);
  return finish(hash);
}

// Derivatives can nest conditions deeper than the expression did, and recursion follows them.
void check_depth(Term& term) {
  constexpr unsigned kMaxDepth = 3000;  // three levels for each that an expression may have
  for (size_t i = 0; i < term.parts.size && term.is(Term::kOpen); ++i) {
    bool is_tail = term.op == Op::kConcat && i == 1;
    term.depth = std::max<uint16_t>(term.depth, term.parts[i]->depth + !is_tail);
  }
  if (term.depth > kMaxDepth) {
    throw LimitPassed("max_depth", "lookarounds nest deeper than any Limits.max_depth admits");
  }
}

void number_classes(Term& term) {
  term.class_starts.remove(0);  // byte 0 is in class 0, so that 256 classes fit in a byte
  for (int i = 1; i < 4; ++i) {
    term.classes_below[i] =
        uint8_t(term.classes_below[i - 1] + count_bits(term.class_starts.words[i - 1]));
  }
}

}  // namespace

void Terms::describe(Term& term) {
  for (Term* part : term.parts) {
    term.flags |= part->flags & (Term::kOpen | Term::kLooksBack);
    term.class_starts |= part->class_starts;
  }
  if (term.op == Op::kDead || term.op == Op::kEmpty) {
    term.flags = Term::kZeroWidth | Term::kSimple | (term.dead() ? 0 : Term::kFinal);
    term.shortest = term.guess = term.dead() ? kNever : 0;
  } else if (term.op <= Op::kDfa) {
    describe_leaf(term, alphabet_);
  } else if (term.op == Op::kDecoded || term.op == Op::kDecodedCondition) {
    describe_decoded(term);
  } else if (term.op >= Op::kAhead) {
    describe_condition(term);
  } else {
    describe_operator(term);
  }
  if (term.op == Op::kConcat && term.parts[0]->shortest > 0 &&
      !term.parts[1]->is(Term::kLooksBack)) {
    term.class_starts = term.parts[0]->class_starts;  // the tail cannot see the next byte
  }
  check_depth(term);
  number_classes(term);
  term.skeleton = skeleton_of(term);
  term.ends = ending(&term);
  GRAMMARX_ASSERT(term.ends->is(Term::kZeroWidth));
  if (term.ends->is(Term::kFinal)) term.flags |= Term::kFinal;
}

// Lookbehinds are settled here, so the result speaks only of the text that follows.
Term* Terms::ending(Term* term) {
  if (term->op == Op::kDead || term->op == Op::kEmpty) return term;
  if (term->shortest > 0) return dead;
  if (term->op == Op::kRepeat) return term->least == 0 ? empty : term->parts[0]->ends;
  TermList ends;
  for (Term* part : term->parts) ends.push_back(part->ends);
  switch (term->op) {
    case Op::kDfa:
    case Op::kRelease:
      return empty;
    case Op::kConcat:
    case Op::kBoth:
      return junction(Op::kAll, std::move(ends));
    case Op::kEither:
    case Op::kPrefer:
      return junction(Op::kAny, std::move(ends));
    case Op::kMatchesEmpty:
      return ends[0];
    case Op::kMinus:
      return all(ends[0], negate(ends[1]));
    case Op::kClosed:
      return term->parts[0]->is(Term::kFinal) ? empty : dead;
    case Op::kDecoded:
    case Op::kDecodedCondition:
      return ends[0] == term->parts[0] ? term : rewrapped(term, ends[0]);
    case Op::kBehind:
      return junction(Op::kAny, {ends[1], ends[2]});
    case Op::kFirst: {
      TermList preferred, ways;
      for (Term* thread : term->parts) {
        if (thread->is(Term::kZeroWidth)) {
          ways.push_back(all(thread->ends, negate(ahead(either(preferred)))));
        } else {
          preferred.push_back(thread);
        }
      }
      return junction(Op::kAny, std::move(ways));
    }
    case Op::kAll:
    case Op::kAny:
    case Op::kNot:
      if (Span<Term*>(ends) == term->parts) return term;
      return term->op == Op::kNot ? negate(ends[0]) : junction(term->op, std::move(ends));
    default:
      return term;
  }
}

}  // namespace grammarx
