// Hash-consing: one term for each content. Literals and explicit automata are here too, because
// their content lies outside the term.
#include "lexemes/term.h"

namespace grammarx {
namespace {

Counter terms_made("terms");

// A literal's hash is the sum of these over its bytes. So the hash of each suffix follows in
// constant time, where hashing it afresh would make a long literal quadratic.
uint64_t byte_hash(char byte, uint64_t bytes_left) {
  return mix(mix(0, bytes_left), static_cast<uint8_t>(byte));
}

Span<char> text_of(const void* data, uint64_t size) {
  return {static_cast<const char*>(data), size};
}

uint64_t hash_of(const Dfa& automaton) {
  uint64_t hash = 0;
  for (const Dfa::State& state : automaton.states) {
    hash = mix(hash, state.distance);
    for (auto [byte, next] : state.moves) hash = mix(hash, uint64_t{next} << 8 | byte);
  }
  return hash;
}

bool are_equal(const Dfa& left, const Dfa& right) {
  auto same = [](const Dfa::State& a, const Dfa::State& b) {
    return a.distance == b.distance && a.moves == b.moves;
  };
  return std::equal(left.states.begin(), left.states.end(), right.states.begin(),
                    right.states.end(), same);
}

size_t bytes_of(const Dfa& automaton) {
  size_t bytes = 0;
  for (const Dfa::State& state : automaton.states) {
    bytes += sizeof state + state.moves.size() * sizeof state.moves[0];
  }
  return bytes;
}

}  // namespace

Term* Terms::make(const Shape& shape) {
  uint64_t id = mix(mix(mix(0, uint64_t(shape.op) << 1 | shape.lazy), shape.least), shape.most);
  for (Term* part : shape.parts) id = mix(id, part->id);
  if (shape.op == Op::kBytes) id = hash_bytes(&shape.set, sizeof shape.set, id);
  if (shape.op == Op::kDfa) id = mix(id, static_cast<const KeptDfa*>(shape.data)->hash);

  auto equal = [&](const Term& term) {
    if (term.op != shape.op || term.least != shape.least || term.most != shape.most) return false;
    if (term.op == Op::kBytes) return term.first == shape.set;
    if (term.op == Op::kLiteral) {
      return text_of(term.data, term.least) == text_of(shape.data, shape.least);
    }
    return term.parts == shape.parts && term.data == shape.data &&
           term.is(Term::kLazy) == shape.lazy;
  };
  return interned_.intern(id, equal, [&] {
    work.spend(10);  // a term, its slot and its first transitions take about 250 bytes
    terms_made.add();
    // One allocation holds the term and then its parts.
    char* memory = arena.allocate<char>(sizeof(Term) + shape.parts.size * sizeof(Term*));
    auto* parts = reinterpret_cast<Term**>(memory + sizeof(Term));
    std::copy(shape.parts.begin(), shape.parts.end(), parts);
    Term* term = new (memory) Term{};
    term->op = shape.op;
    term->flags = shape.lazy ? Term::kLazy : 0;
    term->id = id;
    term->parts = {parts, shape.parts.size};
    term->least = shape.least;
    term->most = shape.most;
    term->data = shape.copy_data ? arena.copy(text_of(shape.data, shape.least)).data : shape.data;
    term->first = shape.set;
    describe(*term);
    return term;
  });
}

Term* Terms::bytes(ByteSet set) {
  Shape shape{Op::kBytes};
  shape.set = set & alphabet_;
  return shape.set.empty() ? dead : make(shape);
}

Term* Terms::literal(std::string_view text) {
  if (text.empty()) return empty;
  work.spend(text.size() / 25);
  uint64_t hash = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!alphabet_.has(static_cast<uint8_t>(text[i]))) return dead;
    hash += byte_hash(text[i], text.size() - i);
  }
  if (text.size() == 1) return bytes(ByteSet::range(uint8_t(text[0]), uint8_t(text[0])));
  Shape shape{Op::kLiteral, {}, text.size(), hash, text.data()};
  shape.copy_data = true;
  return make(shape);
}

// The suffixes of a literal share its bytes.
Term* Terms::after_first_byte(Term* whole) {
  auto* text = static_cast<const char*>(whole->data);
  uint64_t size = whole->least;
  if (size == 2) return literal({text + 1, 1});
  return make({Op::kLiteral, {}, size - 1, whole->most - byte_hash(text[0], size), text + 1});
}

Term* Terms::dfa(std::shared_ptr<const Dfa> automaton) {
  size_t bytes = bytes_of(*automaton);
  work.spend(bytes / 100);
  uint64_t hash = hash_of(*automaton);
  auto equal = [&](const KeptDfa& known) { return are_equal(*known.automaton, *automaton); };
  KeptDfa* kept = dfas_.intern(hash, equal, [&] {
    KeptDfa* fresh = arena.make(KeptDfa{automaton.get(), hash});
    std::lock_guard guard(ShortLock::of(&dfa_owners_));
    dfa_owners_.push_back(automaton);
    dfa_bytes_ += bytes;
    return fresh;
  });
  return dfa_state(kept, 0);
}

Term* Terms::dfa_state(const KeptDfa* kept, uint64_t state) {
  if (kept->automaton->states[state].distance == kNever) return dead;
  if (kept->automaton->states[state].moves.empty()) return empty;
  return make({Op::kDfa, {}, state, 0, kept});
}

const Measure& Terms::publish(Term* term, Span<Exit> exits) {
  if (const Measure* known = term->measure.get()) return *known;
  char* memory = arena.allocate<char>(sizeof(Measure) + exits.size * sizeof(Exit));
  auto* copy = reinterpret_cast<Exit*>(memory + sizeof(Measure));
  std::uninitialized_copy(exits.begin(), exits.end(), copy);
  return *term->measure.set_once(new (memory) Measure{{copy, exits.size}});
}

}  // namespace grammarx
