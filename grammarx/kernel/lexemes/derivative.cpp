// Transitions. The derivative of a term by a byte matches the rest of each text that the term
// matches and that starts with the byte (Brzozowski, "Derivatives of Regular Expressions").
#include "lexemes/term.h"

namespace grammarx {
namespace {

bool looks_back(Term* term) { return term->is(Term::kLooksBack); }

}  // namespace

Term* Terms::derive(Term* term, std::string_view text) {
  work.spend(text.size() / 32);
  for (char byte : text) term = derive(term, static_cast<uint8_t>(byte));
  return term;
}

Term* Terms::learn_move(Term* term, uint8_t byte) {
  work.spend(2);
  Term* result = term->is(Term::kZeroWidth) ? advanced(term, byte) : derivative(term, byte);
  Published<Term*>* moves = term->next.get();
  if (!moves) {
    unsigned classes = term->byte_class(255) + 1;
    work.spend(classes / 4);
    moves = arena.allocate<Published<Term*>>(classes);
    std::uninitialized_value_construct_n(moves, classes);
    moves = term->next.set_once(moves);
  }
  moves[term->byte_class(byte)].set(result);  // a thread that races with us writes the same term
  return result;
}

Term* Terms::derivative(Term* term, uint8_t byte) {
  GRAMMARX_ASSERT(term->first.has(byte));
  TermList parts;
  switch (term->op) {
    case Op::kBytes:
      return empty;
    case Op::kLiteral:
      return after_first_byte(term);
    case Op::kDfa: {
      auto* kept = static_cast<const KeptDfa*>(term->data);
      const auto& moves = kept->automaton->states[term->least].moves;
      auto found = std::lower_bound(moves.begin(), moves.end(), std::pair(byte, uint32_t{0}));
      GRAMMARX_ASSERT(found != moves.end() && found->first == byte);
      return dfa_state(kept, found->second);
    }
    case Op::kConcat: {
      Term* head = term->parts[0];
      if (head->is(Term::kZeroWidth)) {
        // Not distributed over the rest, so that a guard stays where `enter` will look for it.
        Term* condition = advance(head->ends, byte);
        if (condition == dead) return dead;
        Term* rest = term->parts[1];
        return concat(condition,
                      rest->op == Op::kConcat ? derive_chain(rest, byte) : derive(rest, byte));
      }
      return derive_chain(term, byte);
    }
    case Op::kRepeat:
      return derive_repeat(term, byte);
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
    case Op::kDecoded:
      return move_decoded(term, byte);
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

// The byte starts an iteration, perhaps after some that match nothing.
Term* Terms::derive_repeat(Term* term, uint8_t byte) {
  Term *body = term->parts[0], *started = derive(body, byte);
  if (started == dead) return dead;
  Term* later_body = shift(body, byte);
  auto then_at_least = [&](uint64_t least) {
    return concat(started, repeat(later_body, least, one_less(term->most), term->is(Term::kLazy)));
  };
  if (term->least < 2 || !body->nullable()) return then_at_least(one_less(term->least));
  // Empty iterations before this one can make up the count, if their condition holds.
  if (body->ends == empty) return then_at_least(0);
  return either(
      {then_at_least(term->least - 1), concat(advance(body->ends, byte), then_at_least(0))});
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

// What a condition asks of the text after `byte`, given that it was asked just before it.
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
    case Op::kDecodedCondition:
      return move_decoded(condition, byte);
    case Op::kRemember:
      return make(Op::kRemember, shift(condition->parts[0], byte));
    default:
      return rebuild(condition, nullptr, [&](Term* part) { return advance(part, byte); });
  }
}

// `term`, not yet begun, once `byte` has gone by: its lookbehinds take note.
Term* Terms::shift(Term* term, uint8_t byte) {
  if (!looks_back(term)) return term;
  work.check_stack();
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
  work.check_stack();
  auto recall_in = [&](Term* part) { return recall(part, conditions); };
  if (term->op != Op::kBehind) return rebuild(term, looks_back, recall_in);
  for (Term* condition : conditions) {
    if (condition->op != Op::kRemember) continue;
    if (condition->parts[0]->parts[0] == term->parts[0]) return condition->parts[0];
  }
  return make({Op::kBehind, TermList{term->parts[0], recall_in(term->parts[1]), dead}});
}

}  // namespace grammarx
