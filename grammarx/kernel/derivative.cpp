// Moves between terms.
#include "term.h"

namespace grammarx {
namespace {

bool looks_back(Term* term) { return term->is(Term::kLooksBack); }

}  // namespace

Term* Terms::derive(Term* term, std::string_view text) {
  for (char byte : text) term = derive(term, static_cast<uint8_t>(byte));
  return term;
}

Term* Terms::learn_move(Term* term, uint8_t byte) {
  work.spend(2);
  Term* result = term->is(Term::kZeroWidth) ? advanced(term, byte) : derivative(term, byte);
  if (!term->next) {
    unsigned classes = term->byte_class(255) + 1;
    work.spend(classes / 4);
    term->next = arena.allocate<Term*>(classes);
    std::fill_n(term->next, classes, nullptr);
  }
  return term->next[term->byte_class(byte)] = result;
}

Term* Terms::derivative(Term* term, uint8_t byte) {
  TermList parts;
  switch (term->op) {
    case Op::kBytes:
      return empty;
    case Op::kLiteral:
      return suffix(static_cast<const char*>(term->data) + 1, term->least - 1);
    case Op::kDfa: {
      auto* automaton = static_cast<const Dfa*>(term->data);
      const auto& moves = automaton->states[term->least].moves;
      auto found = std::lower_bound(moves.begin(), moves.end(), std::pair(byte, uint32_t{0}));
      return dfa_state(automaton, found->second);
    }
    case Op::kConcat: {
      Term* head = term->parts[0];
      if (head->is(Term::kZeroWidth)) {
        // Not distributed over the rest, so that a guard stays where `enter` will look for it.
        Term* condition = advance(head->ends, byte);
        if (condition == dead) return dead;
        if (term->parts[1]->op != Op::kConcat)
          return concat(condition, derive(term->parts[1], byte));
        return concat(condition, derive_chain(term->parts[1], byte));
      }
      return derive_chain(term, byte);
    }
    case Op::kRepeat: {
      Term *body = term->parts[0], *started = derive(body, byte);
      if (started == dead) return dead;
      auto then = [&, rest = shift(body, byte)](uint64_t least) {
        return concat(started, repeat(rest, least, one_less(term->most), term->is(Term::kLazy)));
      };
      if (term->least < 2 || !body->nullable()) return then(one_less(term->least));
      if (body->ends == empty) return then(0);
      return either({then(term->least - 1), concat(advance(body->ends, byte), then(0))});
    }
    case Op::kFirst: {
      Term* unmatched = empty;  // no preferred thread has ended the match
      for (Term* thread : term->parts) {
        if (thread->is(Term::kZeroWidth)) {
          unmatched = all(unmatched, negate(advance(thread->ends, byte)));
        } else {
          parts.push_back(concat(unmatched, derive(thread, byte)));
        }
      }
      return first_match(parts);
    }
    case Op::kClosed:
      return closed(derive(term->parts[0], byte));
    case Op::kMinus: {
      Term* kept = derive(term->parts[0], byte);
      return kept == dead ? dead : minus(kept, derive(term->parts[1], byte));
    }
    default:
      work.spend(term->parts.size / 8);
      parts.reserve(term->parts.size);
      for (Term* part : term->parts) parts.push_back(derive(part, byte));
      return term->op == Op::kBoth ? both(std::move(parts)) : either(std::move(parts));
  }
}

// The byte starts the chain's first part or, if that can be skipped, a later one.
Term* Terms::derive_chain(Term* chain, uint8_t byte) {
  auto from_head = [&](Term* link) {
    Term* started = derive(link->parts[0], byte);
    return started == dead ? dead : concat(started, shift(link->parts[1], byte));
  };
  if (!chain->parts[0]->nullable()) return from_head(chain);
  TermList options;
  Term* skipped = empty;
  for (; chain->op == Op::kConcat && skipped != dead; chain = chain->parts[1]) {
    work.spend();
    options.push_back(concat(skipped, from_head(chain)));
    skipped = all(skipped, advance(chain->parts[0]->ends, byte));
  }
  if (skipped != dead) options.push_back(concat(skipped, derive(chain, byte)));
  return either(std::move(options));
}

Term* Terms::advanced(Term* condition, uint8_t byte) {
  switch (condition->op) {
    case Op::kDead:
    case Op::kEmpty:
      return condition;
    case Op::kAtEnd:
      return dead;
    case Op::kAhead: {
      Term* body = condition->parts[0];
      return junction(Op::kAny, {advance(body->ends, byte), ahead(derive(body, byte))});
    }
    case Op::kWatch:
      return watch(condition->least, derive(condition->parts[0], byte));
    case Op::kRemember:
      return make(Op::kRemember, shift(condition->parts[0], byte));
    default:
      return rebuild(condition, nullptr, [&](Term* part) { return advance(part, byte); });
  }
}

// `term`, not yet begun, once `byte` has gone by: its lookbehinds take note.
Term* Terms::shift(Term* term, uint8_t byte) {
  if (!looks_back(term)) return term;
  if (term->op != Op::kBehind) {
    return rebuild(term, looks_back, [&](Term* part) { return shift(part, byte); });
  }
  Term *body = term->parts[1], *under_way = term->parts[2];
  under_way = either({derive(body, byte), derive(under_way, byte)});
  return make({Op::kBehind, TermList{term->parts[0], shift(body, byte), under_way}});
}

// A fresh lexeme, with each lookbehind replaced by the one that the guard has kept up to date.
Term* Terms::recall(Term* term, Span<Term*> conditions) {
  if (!looks_back(term)) return term;
  auto recall_in = [&](Term* part) { return recall(part, conditions); };
  if (term->op != Op::kBehind) return rebuild(term, looks_back, recall_in);
  for (Term* condition : conditions) {
    if (condition->op != Op::kRemember) continue;
    if (condition->parts[0]->parts[0] == term->parts[0]) return condition->parts[0];
  }
  return make({Op::kBehind, TermList{term->parts[0], recall_in(term->parts[1]), dead}});
}

}  // namespace grammarx
