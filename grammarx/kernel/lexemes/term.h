// Lexemes as lazy DFAs, built from Brzozowski derivatives.
//
// A state is a *term*: the regular expression for what may still follow. A transition is the term's
// derivative by one byte, worked out on first use and kept for each byte class. So `[0-9]+ "px"`
// becomes `[0-9]* "px"` after `1`, and `"x"` after `1p`.
//
// Terms are hash-consed: the constructors keep them in a normal form, and give one object for each
// form. So equal terms are equal pointers, an expression has finitely many derivatives, and
// grammars share token tables.
//
// Lookaround fits in because a term does not just match the empty string or not: it does so under a
// *condition* on the text that follows (`Term::ends`). A condition is a zero-width term, and is
// advanced over each byte until it is decided. One that is undecided when its lexeme ends is a
// *guard*, and is put in front of the next lexeme.
//
// Invariants: a term never changes once it is interned, except that each of its `Published` fields
// is set once. Nothing about a term depends on which other terms were made before it. Any number of
// threads may call any method of `Terms`; finding a known term or transition takes no lock.
//
// Ownership: a `Terms` owns its terms, and they live as long as it does.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lexemes/expr.h"
#include "support/work.h"

namespace grammarx {

struct Decoder;
struct Term;
struct Table;
struct Watched;
using TermList = std::vector<Term*>;

// One way for a lexeme to end: so many bytes on, leaving this guard.
struct Exit {
  Term* guard;
  Cost cost;
};

// How far a term is from its end; see distance.h.
struct Measure {
  Span<Exit> exits;
};

// The fields that a transition reads come first, so that they share a cache line or two.
struct Term {
  enum Flag : uint8_t {
    kZeroWidth = 1,  // a condition
    kSimple = 2,     // `shortest` is exact, so the term is live
    kOpen = 4,       // may leave a guard
    kLooksBack = 8,  // holds a lookbehind, which must be told of every byte
    kFinal = 16,     // matches here if the text ends here
    kEndless = 32,   // known to match infinitely many texts
    kLazy = 64,      // a repeat that ends as early as it can
  };

  Op op;
  uint8_t flags;
  uint16_t depth;  // of nested conditions and threads; chains do not count
  std::array<uint8_t, 4>
      classes_below;  // how many classes start in earlier words of `class_starts`
  Term* ends;         // the condition for matching the empty string here
  // For each byte class: the derivative, or for a condition its advance. Null until first needed.
  Published<Published<Term*>*> next;
  ByteSet first;         // all bytes that can be consumed, and perhaps more
  ByteSet class_starts;  // the first byte of each class but the lowest; a class's bytes act alike

  // A hash of the content, the same in every process. Order terms by this and not by address, so
  // that no result depends on what was cached.
  uint64_t id;
  Span<Term*> parts;
  // kRepeat: the bounds. kWatch, kRelease: `least` is the level. kLiteral: `data` is the bytes,
  // `least` their number and `most` their hash. kDfa: `data` is a `KeptDfa` and `least` the state.
  uint64_t least, most;
  const void* data;

  Cost shortest;           // a lower bound on the bytes in a match
  Cost guess;              // steers the search; unlike `shortest` it adds up intersected parts
  uint64_t largest_bound;  // of the repeats that `Terms::relax` can reach
  // Equal for chains that differ only in the bounds of counted repeats; 0 for one with none.
  uint32_t skeleton;

  Published<const Measure*> measure;  // null until distance.h has been asked
  Published<Watched*> watched;        // see watched.h
  Published<Table*> table;            // its first token table from the trie's root

  bool is(Flag flag) const { return flags & flag; }
  bool dead() const { return op == Op::kDead; }
  bool nullable() const { return !ends->dead(); }
  // Classes are numbered by counting the class starts up to and including `byte`.
  unsigned byte_class(unsigned byte) const {
    uint64_t starts_up_to_byte = class_starts.words[byte >> 6] << (63 - (byte & 63));
    return classes_below[byte >> 6] + count_bits(starts_up_to_byte);
  }
};

// The canonical order of terms. Addresses matter only if two hashes collide.
inline constexpr auto comes_before = [](const Term* a, const Term* b) {
  return a->id != b->id ? a->id < b->id : std::less<>()(a, b);
};

// An explicit automaton that a `Terms` keeps alive, one for each content.
struct KeptDfa {
  const Dfa* automaton;
  uint64_t hash;
};

class Terms {
 public:
  // Bytes outside `alphabet` are in no token, so expressions lose them. `atoms`, if any, are the
  // pieces that all spellable text is made of.
  Terms(const ByteSet& alphabet, const std::vector<std::string>& atoms);

  Term* dead = nullptr;        // matches nothing; the condition that never holds
  Term* empty = nullptr;       // matches the empty string; the condition that always holds
  Term* everything = nullptr;  // matches any text

  // Constructors; expr.h explains the operators.
  Term* convert(const Expr& expr);
  Term* bytes(ByteSet set);
  Term* literal(std::string_view text);
  Term* concat(Term* head, Term* tail);
  Term* either(TermList options);
  // A finite set and one more text. The set stays a trie, so adding n texts is not quadratic.
  Term* with_text(Term* texts, std::string_view text);
  Term* both(TermList parts);
  Term* minus(Term* kept, Term* removed);
  Term* repeat(Term* body, uint64_t least, uint64_t most, bool lazy = false);
  Term* dfa(std::shared_ptr<const Dfa> automaton);
  Term* closed(Term* body);
  Term* ahead(Term* body);
  Term* negate(Term* condition);
  // `lexeme`, narrowed to the texts that are in `texts` once any escapes are decoded.
  Term* both_decoded(Term* lexeme, Term* texts);

  // Transitions: what may follow once `byte` is consumed, and a condition once `byte` has gone by.
  Term* derive(Term* term, uint8_t byte) { return term->first.has(byte) ? move(term, byte) : dead; }
  Term* derive(Term* term, std::string_view text);
  Term* advance(Term* condition, uint8_t byte) {
    GRAMMARX_ASSERT(condition->is(Term::kZeroWidth));
    return move(condition, byte);
  }

  // The start of `lexeme`, after a lexeme that left `guard`.
  Term* enter(Term* guard, Term* lexeme);
  // `term` between two tokens, where the rest must be spelled with whole tokens.
  Term* between_tokens(Term* term) { return spelling_ ? respell(term) : term; }
  bool tracks_spelling() const { return spelling_; }
  // `term` without its repeats' upper bounds over `threshold`; `bound` drops to the least of them.
  // The two terms agree on all texts of up to `bound` bytes.
  Term* relax(Term* term, uint64_t threshold, uint64_t& bound);

  // Sets `term->measure`, with a copy of `exits`, unless it is set. Gives the one that stands.
  const Measure& publish(Term* term, Span<Exit> exits);

  size_t bytes_used() const {
    return arena.bytes() + interned_.bytes() + converted_.bytes() + entered_.bytes() +
           dfa_bytes_.load(std::memory_order_relaxed);
  }

  SharedArena arena;

 private:
  // A term before it is interned. Its fields are as in `Term`.
  struct Shape {
    Op op;
    Span<Term*> parts = {};
    uint64_t least = 0, most = 0;
    const void* data = nullptr;
    bool lazy = false;
    bool copy_data = false;  // a literal's bytes are the caller's, and not yet in the arena
    ByteSet set = {};
  };
  // Under `first_match`: one way to go on, in order of preference. `head` consumes, unless null.
  struct Branch {
    Term* condition;
    Term* head;
    Term* tail;
  };
  struct Pair {
    Term* left;
    Term* right;
  };

  static constexpr uint64_t kSpellingLevel = kUnbounded;  // of the watch in `spelling_`

  // interning.cpp: one object for each content.
  Term* make(const Shape& shape);
  Term* make(Op op, Term* part) { return make({op, {&part, 1}}); }
  Term* after_first_byte(Term* literal);
  Term* dfa_state(const KeptDfa* kept, uint64_t state);

  // term.cpp: the normal form.
  Term* build(const Expr& expr);
  Term* prefer(const TermList& options);
  Term* rebuild(Term* term, const std::function<bool(Term*)>& wanted,
                const std::function<Term*(Term*)>& change);

  // counted.cpp: unions of chains that differ only in their counts.
  bool merge_counts(TermList& options);
  Term* united(Term* left, Term* right);

  // decoded.cpp: text behind escapes.
  Term* decoded(Term* inner, const Decoder* decoder, uint64_t state);
  Term* decoded_condition(Term* inner, const Decoder* decoder, uint64_t state);
  Term* rewrapped(Term* wrapper, Term* inner);
  void describe_decoded(Term& term);
  Term* move_decoded(Term* term, uint8_t byte);
  Term* enter_decoded(Term* guard, Term* lexeme);  // null unless the guard is decoded

  // first_match.cpp: ordered matching.
  Term* first_match(const TermList& threads);
  void branches(Term* term, Term* condition, std::vector<Branch>& out);

  // conditions.cpp: conditions and guards.
  Term* junction(Op op, TermList conditions);
  void merge_bans(TermList& conditions);
  Term* all(Term* left, Term* right);
  Term* watch(uint64_t level, Term* side);
  Term* narrow(Term* condition, const ByteSet& next);
  Term* respell(Term* term);

  // term_facts.cpp: what is known of a term from its parts.
  void describe(Term& term);
  Term* ending(Term* term);

  // derivative.cpp: transitions.
  Term* move(Term* term, uint8_t byte) {
    Published<Term*>* moves = term->next.get();
    Term* known = moves ? moves[term->byte_class(byte)].get() : nullptr;
    return known ? known : learn_move(term, byte);
  }
  Term* learn_move(Term* term, uint8_t byte);
  Term* derivative(Term* term, uint8_t byte);
  Term* derive_repeat(Term* term, uint8_t byte);
  Term* derive_chain(Term* chain, uint8_t byte);
  Term* advanced(Term* condition, uint8_t byte);
  Term* shift(Term* term, uint8_t byte);
  Term* recall(Term* term, Span<Term*> conditions);

  const ByteSet alphabet_;
  // For a vocabulary that lacks some single bytes: the condition that the text is whole atoms.
  Term* spelling_ = nullptr;
  SharedInterner<Term> interned_;
  SharedMap<uint64_t, Term*> converted_;  // by `Expr::serial`
  SharedMap<Pair, Term*> entered_;        // by guard and lexeme; with no guard, `respell`'s
  SharedInterner<KeptDfa> dfas_;
  std::vector<std::shared_ptr<const Dfa>> dfa_owners_;  // under its short lock
  std::atomic<size_t> dfa_bytes_{0};
};

// `term` in a notation close to a regex's, cut short after about `most_chars`. For debugging.
std::string dump(const Term* term, size_t most_chars = 200);

}  // namespace grammarx
