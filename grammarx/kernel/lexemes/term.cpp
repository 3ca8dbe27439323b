// Constructors. They keep terms in a normal form, so that an expression has finitely many
// derivatives: unions and intersections are flat, sorted and free of repeats, concatenations nest
// to the right, and `dead`, `empty` and `everything` are simplified away.
#include "lexemes/term.h"

#include "lexemes/term_lists.h"

namespace grammarx {
namespace {

// A condition followed by a union.
bool is_guarded_choice(Term* term) {
  return term->op == Op::kConcat && term->parts[0]->is(Term::kZeroWidth) &&
         term->parts[1]->op == Op::kEither;
}

}  // namespace

Terms::Terms(const ByteSet& alphabet, const std::vector<std::string>& atoms) : alphabet_(alphabet) {
  dead = make({Op::kDead});
  empty = make({Op::kEmpty});
  everything = repeat(bytes(alphabet), 0, kUnbounded);
  if (atoms.empty()) return;
  TermList pieces;
  for (const std::string& atom : atoms) pieces.push_back(literal(atom));
  spelling_ = watch(kSpellingLevel, repeat(either(pieces), 0, kUnbounded));
}

Term* Terms::convert(const Expr& expr) {
  if (expr.op == Op::kLiteral) return literal(expr.bytes);
  return converted_.memo(expr.serial, [&] { return build(expr); });
}

Term* Terms::build(const Expr& expr) {
  work.check_stack();
  TermList parts;
  for (const Expr::Ref& part : expr.parts) parts.push_back(convert(*part));
  switch (expr.op) {
    case Op::kBytes: {
      ByteSet set;
      for (char byte : expr.bytes) set.add(static_cast<uint8_t>(byte));
      return bytes(set);
    }
    case Op::kDfa:
      return dfa(expr.dfa);
    case Op::kConcat: {
      Term* result = empty;
      for (size_t i = parts.size(); i-- > 0;) result = concat(parts[i], result);
      return result;
    }
    case Op::kEither:
      return either(std::move(parts));
    case Op::kPrefer:
      return prefer(parts);
    case Op::kBoth:
      return both(std::move(parts));
    case Op::kMinus:
      return minus(parts[0], parts[1]);
    case Op::kRepeat:
      return repeat(parts[0], expr.least, expr.most, expr.lazy);
    case Op::kFirst:
      return first_match(parts);
    case Op::kClosed:
      return closed(parts[0]);
    case Op::kDecoded:
      return decoded(parts[0], expr.decoder, 0);
    case Op::kAhead:
      return ahead(parts[0]);
    case Op::kBehind:
      // The body as written, which names it; the body now; the matches of it that are under way.
      return make({Op::kBehind, TermList{parts[0], parts[0], dead}});
    case Op::kNot:
      return negate(parts[0]);
    case Op::kRemember:
      for (Term*& part : parts) part = make(Op::kRemember, part);
      return junction(Op::kAll, std::move(parts));
    case Op::kWatch:
      return watch(expr.least, parts[0]);
    default:
      return make({expr.op, {}, expr.least});
  }
}

// Concatenations nest to the right, and adjacent conditions are one conjunction.
Term* Terms::concat(Term* head, Term* tail) {
  if (head == dead || tail == dead) return dead;
  if (head == empty) return tail;
  if (tail == empty) return head;
  if (tail == everything && head->ends == empty && !head->is(Term::kOpen)) return everything;
  if (head->op == Op::kConcat) {
    TermList chain;
    for (; head->op == Op::kConcat; head = head->parts[1]) chain.push_back(head->parts[0]);
    work.spend(chain.size());
    tail = concat(head, tail);
    for (size_t i = chain.size(); i-- > 0;) tail = concat(chain[i], tail);
    return tail;
  }
  if (head->is(Term::kZeroWidth)) {
    if (tail->is(Term::kZeroWidth)) return all(head, tail);
    if (tail->op == Op::kConcat && tail->parts[0]->is(Term::kZeroWidth)) {
      return concat(all(head, tail->parts[0]), tail->parts[1]);
    }
    if (tail->shortest > 0) head = narrow(head, tail->first);
    if (head == dead) return dead;
    if (head == empty) return tail;
  }
  Term* parts[] = {head, tail};
  return make({Op::kConcat, {parts, 2}});
}

Term* Terms::either(TermList options) {
  remove(options, dead);
  if (options.size() <= 1) return options.empty() ? dead : options[0];
  options = flatten(Op::kEither, std::move(options));
  if (contains(options, everything)) return everything;
  if (std::any_of(options.begin(), options.end(), is_guarded_choice)) {
    // Left inside, a condition that stays undecided would add a level of nesting at each byte.
    TermList opened;
    for (Term* option : options) {
      if (!is_guarded_choice(option)) {
        opened.push_back(option);
        continue;
      }
      for (Term* inner : option->parts[1]->parts) opened.push_back(concat(option->parts[0], inner));
    }
    return either(std::move(opened));
  }
  ByteSet singles;
  size_t single_count = 0, conditions = 0;
  for (Term* option : options) {
    if (option->op == Op::kBytes) {
      singles |= option->first;
      ++single_count;
    }
    conditions += option->is(Term::kZeroWidth);
  }
  if (conditions == options.size()) return junction(Op::kAny, std::move(options));
  if (single_count > 1) {
    auto is_single = [](Term* option) { return option->op == Op::kBytes; };
    options.erase(std::remove_if(options.begin(), options.end(), is_single), options.end());
    options.push_back(bytes(singles));
    return either(std::move(options));
  }
  if (merge_counts(options)) return either(std::move(options));
  return options.size() == 1 ? options[0] : make({Op::kEither, options});
}

Term* Terms::with_text(Term* texts, std::string_view text) {
  // Go down the trie as far as it has the text, add the rest there, and rebuild the nodes above.
  TermList path;
  for (char byte : text) {
    if (!texts->first.has(uint8_t(byte))) break;
    path.push_back(texts);
    texts = derive(texts, uint8_t(byte));
  }
  Term* result = either({texts, literal(text.substr(path.size()))});
  for (size_t i = path.size(); i-- > 0;) {
    TermList options{concat(literal(text.substr(i, 1)), result)};
    for (Term* option : operands(Op::kEither, path[i])) {
      ByteSet others = option->first;
      others.remove(uint8_t(text[i]));
      if (option->op == Op::kBytes) options.push_back(bytes(others));
      if (option->op != Op::kBytes && others == option->first) options.push_back(option);
    }
    result = either(std::move(options));
  }
  return result;
}

Term* Terms::prefer(const TermList& options) {
  TermList kept = options;
  remove(kept, dead);
  auto is_condition = [](Term* option) { return option->is(Term::kZeroWidth); };
  if (kept.size() < 2 || std::all_of(kept.begin(), kept.end(), is_condition)) return either(kept);
  return make({Op::kPrefer, kept});
}

Term* Terms::both(TermList parts) {
  if (contains(parts, dead)) return dead;
  parts = flatten(Op::kBoth, std::move(parts));
  remove(parts, everything);
  if (parts.size() <= 1) return parts.empty() ? everything : parts[0];
  ByteSet shared = alphabet_;
  for (Term* part : parts) shared = shared & part->first;
  if (!shared.empty()) return make({Op::kBoth, parts});
  // No byte suits every part, so only the empty string is left.
  for (Term*& part : parts) {
    if (part->is(Term::kZeroWidth)) continue;
    part = part->is(Term::kLooksBack) ? make(Op::kMatchesEmpty, part) : part->ends;
  }
  return junction(Op::kAll, std::move(parts));
}

Term* Terms::minus(Term* kept, Term* removed) {
  if (removed == dead) return kept;
  if (kept == dead || kept == removed || removed == everything) return dead;
  if (removed->shortest > 0 && !kept->first.meets(removed->first)) return kept;
  if (kept->is(Term::kZeroWidth) && !removed->is(Term::kLooksBack)) {
    return all(kept, negate(removed->ends));
  }
  if (kept->op == Op::kMinus) return minus(kept->parts[0], either({kept->parts[1], removed}));
  Term* parts[] = {kept, removed};
  return make({Op::kMinus, {parts, 2}});
}

Term* Terms::repeat(Term* body, uint64_t least, uint64_t most, bool lazy) {
  if (least > most) return dead;
  if (most == 0) return empty;
  if (body->is(Term::kZeroWidth)) return least == 0 ? empty : body;
  if (least == 1 && most == 1) return body;
  return make({Op::kRepeat, {&body, 1}, least, most, nullptr, lazy});
}

Term* Terms::closed(Term* body) {
  if (!body->is(Term::kOpen)) return body;
  if (body->is(Term::kZeroWidth)) return body->is(Term::kFinal) ? empty : dead;
  return make(Op::kClosed, body);
}

// The same operator over changed parts. A long chain is followed while `wanted` holds of its rest.
Term* Terms::rebuild(Term* term, const std::function<bool(Term*)>& wanted,
                     const std::function<Term*(Term*)>& change) {
  work.check_stack();
  TermList parts;
  if (term->op == Op::kConcat) {
    for (; term->op == Op::kConcat && wanted(term); term = term->parts[1]) {
      parts.push_back(change(term->parts[0]));
    }
    work.spend(parts.size());
    Term* result = change(term);
    for (size_t i = parts.size(); i-- > 0;) result = concat(parts[i], result);
    return result;
  }
  work.spend(term->parts.size);
  for (Term* part : term->parts) parts.push_back(change(part));
  switch (term->op) {
    case Op::kEither:
      return either(std::move(parts));
    case Op::kPrefer:
      return prefer(parts);
    case Op::kBoth:
      return both(std::move(parts));
    case Op::kMinus:
      return minus(parts[0], parts[1]);
    case Op::kRepeat:
      return repeat(parts[0], term->least, term->most, term->is(Term::kLazy));
    case Op::kFirst:
      return first_match(parts);
    case Op::kClosed:
      return closed(parts[0]);
    case Op::kAhead:
      return ahead(parts[0]);
    case Op::kDecoded:
    case Op::kDecodedCondition:
      return rewrapped(term, parts[0]);
    case Op::kMatchesEmpty:
      return both({parts[0], empty});
    case Op::kNot:
      return negate(parts[0]);
    case Op::kWatch:
      return watch(term->least, parts[0]);
    default:
      return junction(term->op, std::move(parts));
  }
}

Term* Terms::relax(Term* term, uint64_t threshold, uint64_t& bound) {
  auto wanted = [&](Term* part) { return part->largest_bound > threshold; };
  if (!wanted(term)) return term;
  work.check_stack();
  if (term->op == Op::kMinus) return minus(relax(term->parts[0], threshold, bound), term->parts[1]);
  if (term->op != Op::kRepeat || term->most <= threshold || term->most == kUnbounded) {
    return rebuild(term, wanted, [&](Term* part) { return relax(part, threshold, bound); });
  }
  // Iterations that match nothing may use up part of the count.
  bound = std::min(bound, term->parts[0]->shortest ? term->most : term->most - term->least);
  return repeat(relax(term->parts[0], threshold, bound), term->least, kUnbounded);
}

}  // namespace grammarx
