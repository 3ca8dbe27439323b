#include "term.h"

namespace grammarx {
namespace {

constexpr uint64_t kSpellingLevel = kUnbounded;

// The operands of `op`, with nested uses of it opened up, in a canonical order.
TermList flatten(Op op, TermList terms) {
  for (size_t i = 0, given = terms.size(); i < given; ++i) {
    Term* term = terms[i];
    if (term->op != op) continue;
    terms[i] = term->parts[0];
    terms.insert(terms.end(), term->parts.begin() + 1, term->parts.end());
  }
  work.spend(terms.size());
  std::sort(terms.begin(), terms.end(), [](Term* a, Term* b) { return a->id < b->id; });
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

bool contains(const TermList& terms, Term* term) {
  return std::find(terms.begin(), terms.end(), term) != terms.end();
}

void remove(TermList& terms, Term* term) {
  terms.erase(std::remove(terms.begin(), terms.end(), term), terms.end());
}

Span<Term*> operands(Op op, Term* const& term) {
  return term->op == op ? term->parts : Span<Term*>(&term, 1);
}

// Whether `chain` is some UTF-8 lead bytes and all that can complete them. Texts are valid UTF-8,
// so the lead byte alone decides such a lookahead.
bool is_any_character(Term* chain, const ByteSet& alphabet) {
  if (chain->parts[0]->op != Op::kBytes) return false;
  bool complete = true;
  chain->parts[0]->first.each([&](uint8_t lead) {
    ByteSet needed = ByteSet::range(lead == 0xE0   ? 0xA0
                                    : lead == 0xF0 ? 0x90
                                                   : 0x80,
                                    lead == 0xED   ? 0x9F
                                    : lead == 0xF4 ? 0x8F
                                                   : 0xBF);
    complete &= lead >= 0xC2 && lead <= 0xF4;
    Term* rest = chain->parts[1];
    for (int left = 1 + (lead >= 0xE0) + (lead >= 0xF0); complete && left > 0; --left) {
      Term* next = rest;
      if (left > 1 && (complete = rest->op == Op::kConcat))
        next = rest->parts[0], rest = rest->parts[1];
      complete &= next->op == Op::kBytes && (next->first & needed) == (alphabet & needed);
      needed = ByteSet::range(0x80, 0xBF);
    }
  });
  return complete;
}

}  // namespace

Terms::Terms(const ByteSet& alphabet, const std::vector<std::string>& atoms) : alphabet_(alphabet) {
  dead = make({Op::kDead});
  empty = make({Op::kEmpty});
  everything = nullptr;
  everything = repeat(bytes(alphabet), 0, kUnbounded);
  if (atoms.empty()) return;
  TermList pieces;
  for (size_t i = 0; i < atoms.size(); ++i) {
    pieces.push_back(literal(atoms[i]));
    atoms_overlap_ |= i > 0 && atoms[i] != atoms[i - 1] && atoms[i].rfind(atoms[i - 1], 0) == 0;
  }
  spelling_ = watch(kSpellingLevel, repeat(either(pieces), 0, kUnbounded));
}

Term* Terms::make(const Shape& shape) {
  uint64_t hash = shape.parts.hash(mix(mix(uint64_t(shape.op), shape.least), shape.most));
  Span<char> text;
  if (shape.op == Op::kLiteral) {
    text = {static_cast<const char*>(shape.data), shape.least};
    // Hashing all of each suffix of a long literal would be quadratic.
    hash = hash_bytes(text.data, std::min<size_t>(text.size, 256), hash);
  } else if (shape.op == Op::kBytes) {
    hash = hash_bytes(&shape.set, sizeof shape.set, hash);
  } else if (shape.op == Op::kDfa) {
    hash = hash_bytes(&shape.data, sizeof shape.data, hash);
  }
  auto equal = [&](const Term& term) {
    if (term.op != shape.op || term.least != shape.least || term.most != shape.most) return false;
    if (term.op == Op::kLiteral)
      return text == Span(static_cast<const char*>(term.data), text.size);
    if (term.op == Op::kBytes) return term.first == shape.set;
    return term.parts == shape.parts && term.data == shape.data &&
           term.is(Term::kLazy) == shape.lazy;
  };
  return interned_.intern(hash, equal, [&] {
    work.spend(10);
    Term* term = arena.make(Term{});
    term->id = count_++;
    describe(*term, shape);
    return term;
  });
}

Term* Terms::convert(const Expr& expr) {
  if (expr.op == Op::kLiteral) return literal(expr.bytes);
  return converted_.memo(expr.serial, [&] { return build(expr); });
}

Term* Terms::build(const Expr& expr) {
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

Term* Terms::bytes(ByteSet set) {
  Shape shape{Op::kBytes};
  shape.set = set & alphabet_;
  return shape.set.empty() ? dead : make(shape);
}

Term* Terms::literal(std::string_view text) {
  for (char byte : text) {
    if (!alphabet_.has(static_cast<uint8_t>(byte))) return dead;
  }
  uint32_t known = count_;
  Term* term = suffix(text.data(), text.size());
  if (term->op == Op::kLiteral && term->id >= known) {
    term->data = arena.copy(Span(text.data(), text.size())).data;
  }
  return term;
}

Term* Terms::suffix(const char* text, size_t size) {
  if (size > 1) return make({Op::kLiteral, {}, size, 0, text});
  if (size == 0) return empty;
  ByteSet only;
  only.add(static_cast<uint8_t>(*text));
  return bytes(only);
}

Term* Terms::dfa(std::shared_ptr<const Dfa> automaton) {
  dfas_.push_back(std::move(automaton));
  return dfa_state(dfas_.back().get(), 0);
}

Term* Terms::dfa_state(const Dfa* automaton, uint64_t state) {
  if (automaton->states[state].distance == kNever) return dead;
  if (automaton->states[state].moves.empty()) return empty;
  return make({Op::kDfa, {}, state, 0, automaton});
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

// `condition`, given that the next byte is in `next`. Most guards vanish here, so that a lexeme
// starts in the same state, with the same table, whatever came before it.
Term* Terms::narrow(Term* condition, const ByteSet& next) {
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

Term* Terms::either(TermList options) {
  remove(options, dead);
  if (options.size() <= 1) return options.empty() ? dead : options[0];
  options = flatten(Op::kEither, std::move(options));
  if (contains(options, everything)) return everything;
  ByteSet singles;
  size_t single_count = 0, conditions = 0;
  for (Term* option : options) {
    if (option->op == Op::kBytes) singles |= option->first, ++single_count;
    conditions += option->is(Term::kZeroWidth);
  }
  if (conditions == options.size()) return junction(Op::kAny, std::move(options));
  if (single_count > 1) {
    auto is_single = [](Term* option) { return option->op == Op::kBytes; };
    options.erase(std::remove_if(options.begin(), options.end(), is_single), options.end());
    options.push_back(bytes(singles));
    return either(std::move(options));
  }
  return options.size() == 1 ? options[0] : make({Op::kEither, options});
}

Term* Terms::with_text(Term* texts, std::string_view text) {
  TermList path;
  for (; path.size() < text.size() && texts->first.has(uint8_t(text[path.size()]));) {
    path.push_back(texts);
    texts = derive(texts, uint8_t(text[path.size() - 1]));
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
  return condition->op == Op::kNot ? condition->parts[0] : make(Op::kNot, condition);
}

Term* Terms::junction(Op op, TermList conditions) {
  Term* decisive = op == Op::kAll ? dead : empty;
  if (contains(conditions, decisive)) return decisive;
  remove(conditions, negate(decisive));
  if (conditions.size() > 1) conditions = flatten(op, std::move(conditions));
  if (conditions.size() > 1 && op == Op::kAll) {
    // "No letter follows" says all that "no rest of a keyword follows" does. One guard, not many.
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
      conditions = flatten(op, std::move(kept));
    }
  }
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

// The same operator over changed parts. A long chain is followed while `wanted` holds of its rest.
Term* Terms::rebuild(Term* term, const std::function<bool(Term*)>& wanted,
                     const std::function<Term*(Term*)>& change) {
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
  if (term->op == Op::kMinus) return minus(relax(term->parts[0], threshold, bound), term->parts[1]);
  if (term->op != Op::kRepeat || term->most <= threshold || term->most == kUnbounded) {
    return rebuild(term, wanted, [&](Term* part) { return relax(part, threshold, bound); });
  }
  // Iterations that match nothing may use up part of the count.
  bound = std::min(bound, term->parts[0]->shortest ? term->most : term->most - term->least);
  return repeat(relax(term->parts[0], threshold, bound), term->least, kUnbounded);
}

Term* Terms::enter(Term* guard, Term* lexeme) {
  if (guard == empty && lexeme->op != Op::kRelease) return lexeme;
  return entered_.memo({guard, lexeme}, [&] {
    Span<Term*> conditions = operands(Op::kAll, guard);
    if (lexeme->op != Op::kRelease) return concat(guard, recall(lexeme, conditions));
    TermList kept;
    for (Term* condition : conditions) {
      uint64_t level = condition->op == Op::kWatch ? condition->least : 0;
      if (level != lexeme->least) kept.push_back(condition);
      if (level == lexeme->least && !condition->is(Term::kFinal)) return dead;
    }
    return junction(Op::kAll, std::move(kept));
  });
}

Term* Terms::respell(Term* term) {
  if (term == dead) return dead;
  return entered_.memo({nullptr, term}, [&] {
    Term *guard = empty, *rest = term;
    if (term->is(Term::kZeroWidth)) {
      std::swap(guard, rest);
    } else if (term->op == Op::kConcat && term->parts[0]->is(Term::kZeroWidth)) {
      guard = term->parts[0], rest = term->parts[1];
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
