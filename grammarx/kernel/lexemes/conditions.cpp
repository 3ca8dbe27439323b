// Conditions, and how they pass from one lexeme to the next as guards. Each distinct guard needs
// token tables of its own, so most of this file simplifies them.
#include "lexemes/term_lists.h"

namespace grammarx {
namespace {

// What UTF-8 allows after `lead`: no overlong forms, no surrogates and nothing past U+10FFFF.
ByteSet second_bytes(uint8_t lead) {
  if (lead == 0xE0) return ByteSet::range(0xA0, 0xBF);
  if (lead == 0xED) return ByteSet::range(0x80, 0x9F);
  if (lead == 0xF0) return ByteSet::range(0x90, 0xBF);
  if (lead == 0xF4) return ByteSet::range(0x80, 0x8F);
  return ByteSet::range(0x80, 0xBF);
}

// Whether `rest` matches just every way to complete the character that `lead` starts.
bool completes_any(uint8_t lead, Term* rest, const ByteSet& alphabet) {
  if (lead < 0xC2 || lead > 0xF4) return false;
  auto covers = [&](Term* term, const ByteSet& needed) {
    return term->op == Op::kBytes && (term->first & needed) == (alphabet & needed);
  };
  ByteSet needed = second_bytes(lead);
  for (int left = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1; left > 1; --left) {
    if (rest->op != Op::kConcat || !covers(rest->parts[0], needed)) return false;
    rest = rest->parts[1];
    needed = ByteSet::range(0x80, 0xBF);
  }
  return covers(rest, needed);
}

// Whether `chain` is some UTF-8 lead bytes and all that can complete them. Texts are valid UTF-8,
// so the lead byte alone decides such a lookahead.
bool is_any_character(Term* chain, const ByteSet& alphabet) {
  if (chain->parts[0]->op != Op::kBytes) return false;
  bool complete = true;
  chain->parts[0]->first.each(
      [&](uint8_t lead) { complete &= completes_any(lead, chain->parts[1], alphabet); });
  return complete;
}

// Whether every match of `text` that starts with one of `bytes` starts with a match of
// `character`; false when in doubt.
bool starts_with(Terms& terms, Term* text, Term* character, ByteSet bytes, unsigned depth = 1) {
  constexpr unsigned kLongestCharacter = 4;
  constexpr unsigned kMostBytes =
      8;  // enough for the odd letters that match `s`, `k` or `i` in any case
  if (bytes.size() > kMostBytes || !((bytes & character->first) == bytes)) return false;
  bool holds = true;
  bytes.each([&](uint8_t byte) {
    Term *rest = terms.derive(text, byte), *lacking = terms.derive(character, byte);
    if (rest->dead() || lacking->nullable()) return;
    holds = holds && depth < kLongestCharacter && rest->shortest > 0 &&
            starts_with(terms, rest, lacking, rest->first, depth + 1);
  });
  return holds;
}

}  // namespace

// Any prefix will do, so what can be left out is: fewer kinds of guard mean smaller tables.
Term* Terms::ahead(Term* body) {
  if (body->is(Term::kZeroWidth)) return body;
  auto always_ends = [&](Term* term) { return term->ends == empty && !term->is(Term::kLooksBack); };
  if (always_ends(body)) return empty;
  TermList options;
  for (Term* option : operands(body->op == Op::kPrefer ? Op::kPrefer : Op::kEither, body)) {
    bool trim = option->op == Op::kConcat &&
                (always_ends(option->parts[1]) || is_any_character(option, alphabet_));
    options.push_back(trim ? option->parts[0] : option);
  }
  Term* trimmed = either(std::move(options));
  return trimmed == body ? make(Op::kAhead, body) : ahead(trimmed);
}

Term* Terms::negate(Term* condition) {
  if (condition == dead) return empty;
  if (condition == empty) return dead;
  GRAMMARX_ASSERT(condition->is(Term::kZeroWidth));
  return condition->op == Op::kNot ? condition->parts[0] : make(Op::kNot, condition);
}

// "No letter follows" says all that "no rest of a keyword follows" does. One guard, not many.
void Terms::merge_bans(TermList& conditions) {
  auto banned = [](Term* condition) {
    bool is_ban = condition->op == Op::kNot && condition->parts[0]->op == Op::kAhead;
    return is_ban ? condition->parts[0]->parts[0] : nullptr;
  };
  ByteSet next;
  for (Term* condition : conditions) {
    if (Term* text = banned(condition); text && text->op == Op::kBytes) next |= text->first;
  }
  if (!next.empty()) {
    TermList kept{negate(ahead(bytes(next)))};
    for (Term* condition : conditions) {
      Term* text = banned(condition);
      bool implied = text && text->shortest > 0 && (text->first & next) == text->first;
      if (!implied) kept.push_back(condition);
    }
    conditions = flatten(Op::kAll, std::move(kept));
  }
  // The same for a class of characters that goes beyond ASCII, such as `\w`.
  for (Term* condition : conditions) {
    Term* letter = banned(condition);
    if (!letter || letter->op != Op::kEither || letter->is(Term::kOpen)) continue;
    auto is_bytes = [](Term* option) { return option->op == Op::kBytes; };
    auto singles = std::find_if(letter->parts.begin(), letter->parts.end(), is_bytes);
    if (singles == letter->parts.end()) continue;
    auto is_implied = [&](Term* other) {
      Term* text = banned(other);
      if (other == condition || !text || text->shortest == 0) return false;
      ByteSet others = text->first;
      (others & (*singles)->first).each([&](uint8_t byte) { others.remove(byte); });
      return starts_with(*this, text, letter, others);
    };
    auto end = std::remove_if(conditions.begin(), conditions.end(), is_implied);
    if (end != conditions.end()) return void(conditions.erase(end, conditions.end()));
  }
}

// A conjunction (kAll) or disjunction (kAny). One `decisive` operand settles it.
Term* Terms::junction(Op op, TermList conditions) {
  Term* decisive = op == Op::kAll ? dead : empty;
  if (contains(conditions, decisive)) return decisive;
  remove(conditions, negate(decisive));
  if (conditions.size() > 1) conditions = flatten(op, std::move(conditions));
  if (conditions.size() > 1 && op == Op::kAll) merge_bans(conditions);
  if (conditions.size() <= 1) return conditions.empty() ? negate(decisive) : conditions[0];
  for (Term* condition : conditions) {
    if (condition->op == Op::kNot && contains(conditions, condition->parts[0])) return decisive;
  }
  return make({op, conditions});
}

Term* Terms::all(Term* left, Term* right) {
  if (left == empty || right == dead) return right;
  if (right == empty || left == dead) return left;
  return junction(Op::kAll, {left, right});
}

Term* Terms::watch(uint64_t level, Term* side) {
  if (side == dead) return dead;
  return side == everything ? empty : make({Op::kWatch, {&side, 1}, level});
}

// `condition`, given that the next byte is in `next`. Most guards vanish here, so that a lexeme
// starts in the same state, with the same table, whatever came before it.
Term* Terms::narrow(Term* condition, const ByteSet& next) {
  work.check_stack();
  if (condition->op == Op::kAtEnd) return dead;
  if (condition->op == Op::kAhead) {
    TermList kept;
    for (Term* option : operands(Op::kEither, condition->parts[0])) {
      if (option->shortest == 0 || option->first.meets(next)) kept.push_back(option);
    }
    return ahead(either(std::move(kept)));
  }
  if (condition->op == Op::kNot) return negate(narrow(condition->parts[0], next));
  if (condition->op != Op::kAll && condition->op != Op::kAny) return condition;
  TermList parts;
  for (Term* part : condition->parts) parts.push_back(narrow(part, next));
  return junction(condition->op, std::move(parts));
}

Term* Terms::enter(Term* guard, Term* lexeme) {
  if (guard == empty && lexeme->op != Op::kRelease) return lexeme;
  return entered_.memo({guard, lexeme}, [&] {
    if (Term* entered = enter_decoded(guard, lexeme)) return entered;
    Span<Term*> conditions = operands(Op::kAll, guard);
    if (lexeme->op != Op::kRelease) return concat(guard, recall(lexeme, conditions));
    // A release ends the watch of its level, which must be satisfied here.
    TermList kept;
    for (Term* condition : conditions) {
      uint64_t level = condition->op == Op::kWatch ? condition->least : 0;
      if (level != lexeme->least) kept.push_back(condition);
      if (level == lexeme->least && !condition->is(Term::kFinal)) return dead;
    }
    return junction(Op::kAll, std::move(kept));
  });
}

// Starts the spelling watch afresh, in place of the one in the term's guard.
Term* Terms::respell(Term* term) {
  if (term == dead) return dead;
  return entered_.memo({nullptr, term}, [&] {
    Term *guard = empty, *rest = term;
    if (term->is(Term::kZeroWidth)) {
      std::swap(guard, rest);
    } else if (term->op == Op::kConcat && term->parts[0]->is(Term::kZeroWidth)) {
      guard = term->parts[0];
      rest = term->parts[1];
    }
    TermList kept{spelling_};
    for (Term* condition : operands(Op::kAll, guard)) {
      if (condition->op != Op::kWatch || condition->least != kSpellingLevel) {
        kept.push_back(condition);
      }
    }
    return concat(junction(Op::kAll, std::move(kept)), rest);
  });
}

}  // namespace grammarx
