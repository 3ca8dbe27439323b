// Lexeme automata. A state is a *term*: the expression for what may still follow, so a move is a
// derivative, worked out on first use. Terms are interned by content, which is what lets grammars
// share token tables, and they live as long as their `Terms`.
//
// Lookaround fits in because a term does not just match the empty string or not: it does so under a
// *condition* on the text that follows (`Term::ends`). A condition is a zero-width term, and is
// advanced over each byte until it is decided. One that is undecided when its lexeme ends is a
// *guard*, and is put in front of the next lexeme.
#pragma once

#include <functional>
#include <string_view>

#include "expr.h"
#include "work.h"

namespace grammarx {

struct Term;
struct Table;
using TermList = std::vector<Term*>;

// One way for a lexeme to end: so many bytes on, leaving this guard.
struct Exit {
  Term* guard;
  Cost cost;
};

struct Term {
  enum Flag : uint8_t {
    kZeroWidth = 1,
    kSimple = 2,     // `shortest` is exact, so the term is live
    kOpen = 4,       // may leave a guard
    kLooksBack = 8,  // holds a lookbehind, which must be told of every byte
    kFinal = 16,     // matches here if the text ends here
    kEndless = 32,   // known to match infinitely many texts
    kMeasured = 64,  // `exits` is known
    kLazy = 128,
  };

  Op op;
  uint8_t flags;
  uint8_t best_byte;  // starts the completion in `exits`, for terms that are not open
  std::array<uint8_t, 4> cuts_below;  // per word of `cuts`
  uint16_t depth;                     // of nested conditions and threads; chains do not count
  uint32_t id;
  uint32_t mark;  // scratch for one traversal; see Terms::new_mark
  Term* ends;     // the condition for matching the empty string here
  Term** next;    // per byte class: the derivative, or for a condition its advance
  Table* table;   // the token table last used from the trie's root
  ByteSet first;  // all bytes that can be consumed, and perhaps more
  ByteSet cuts;   // the first byte of each class; bytes of one class behave alike
  Span<Term*> parts;
  Span<Exit> exits;
  // kRepeat: the bounds. kWatch, kRelease: `least` is the level. kLiteral: `data` and, in `least`,
  // the length. kDfa: `data` and, in `least`, the state.
  uint64_t least, most;
  const void* data;
  Cost shortest;           // a lower bound
  Cost guess;              // steers the search; unlike `shortest` it adds up intersected parts
  uint64_t largest_bound;  // of the repeats that `Terms::relax` can reach

  bool is(Flag flag) const { return flags & flag; }
  bool dead() const { return op == Op::kDead; }
  bool nullable() const { return !ends->dead(); }
  unsigned byte_class(unsigned byte) const {
    return cuts_below[byte >> 6] + count_bits(cuts.words[byte >> 6] << (63 - (byte & 63)));
  }
};

class Terms {
 public:
  // Bytes outside `alphabet` are in no token, so expressions lose them. `atoms`, if any, are the
  // pieces that all spellable text is made of, sorted.
  Terms(const ByteSet& alphabet, const std::vector<std::string>& atoms);

  Term* dead;
  Term* empty;
  Term* everything;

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

  Term* derive(Term* term, uint8_t byte) { return term->first.has(byte) ? move(term, byte) : dead; }
  Term* derive(Term* term, std::string_view text);
  Term* advance(Term* condition, uint8_t byte) { return move(condition, byte); }

  // The start of `lexeme`, after a lexeme that left `guard`.
  Term* enter(Term* guard, Term* lexeme);
  // `term` between two tokens, where the rest must be spelled with whole tokens.
  Term* between_tokens(Term* term) { return spelling_ ? respell(term) : term; }
  bool tracks_spelling() const { return spelling_; }
  // Whether a token may end inside what a completion took for one atom.
  bool atoms_overlap() const { return atoms_overlap_; }
  // `term` without its repeats' upper bounds over `threshold`; `bound` drops to the least of them.
  // The two terms agree on all texts of up to `bound` bytes.
  Term* relax(Term* term, uint64_t threshold, uint64_t& bound);

  // A value that no term's `mark` has. One traversal may use marks at a time.
  uint32_t new_mark() { return ++marks_; }
  size_t bytes_used() const {
    return arena.bytes() + interned_.bytes() + converted_.bytes() + entered_.bytes();
  }

  Arena arena;

 private:
  struct Shape {
    Op op;
    Span<Term*> parts = {};
    uint64_t least = 0, most = 0;
    const void* data = nullptr;
    bool lazy = false;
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

  // term.cpp
  Term* make(const Shape& shape);
  Term* make(Op op, Term* part) { return make({op, {&part, 1}}); }
  Term* build(const Expr& expr);
  Term* suffix(const char* text, size_t size);
  Term* dfa_state(const Dfa* automaton, uint64_t state);
  Term* prefer(const TermList& options);
  Term* rebuild(Term* term, const std::function<bool(Term*)>& wanted,
                const std::function<Term*(Term*)>& change);

  // first_match.cpp
  Term* first_match(const TermList& threads);
  void branches(Term* term, Term* condition, std::vector<Branch>& out);

  // conditions.cpp
  Term* junction(Op op, TermList conditions);
  void merge_bans(TermList& conditions);
  Term* all(Term* left, Term* right);
  Term* watch(uint64_t level, Term* side);
  Term* narrow(Term* condition, const ByteSet& next);
  Term* respell(Term* term);

  // term_facts.cpp: what is known of a term from its parts.
  void describe(Term& term, const Shape& shape);
  Term* ending(Term* term);

  // derivative.cpp
  Term* move(Term* term, uint8_t byte) {
    Term* known = term->next ? term->next[term->byte_class(byte)] : nullptr;
    return known ? known : learn_move(term, byte);
  }
  Term* learn_move(Term* term, uint8_t byte);
  Term* derivative(Term* term, uint8_t byte);
  Term* derive_chain(Term* chain, uint8_t byte);
  Term* advanced(Term* condition, uint8_t byte);
  Term* shift(Term* term, uint8_t byte);
  Term* recall(Term* term, Span<Term*> conditions);

  ByteSet alphabet_;
  Term* spelling_ = nullptr;
  bool atoms_overlap_ = false;
  uint32_t count_ = 0, marks_ = 0;
  Interner<Term> interned_;
  Map<uint64_t, Term*> converted_;
  Map<Pair, Term*> entered_;
  std::vector<std::shared_ptr<const Dfa>> dfas_;
};

}  // namespace grammarx
