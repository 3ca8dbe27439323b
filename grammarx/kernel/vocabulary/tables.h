// Token tables: what a lexeme's state does with the tokens, whatever grammar it is in.
//
// A table comes from walking the token trie with a term (walk.h). It starts from a *cut*: the trie
// nodes that earlier lexemes of the same token have reached, which is just the root for a token's
// first lexeme. It holds the tokens that stay inside the lexeme, and the cuts at which the lexeme
// can end. For `[0-9]+` from the root, `12` is inside, and `12,` crosses at the node of `12`.
//
// Invariants: terms and cuts are both interned by content, so all grammars of a vocabulary share
// their tables. Everything here is immutable once it is published. Any number of threads may call
// any method of `Tables`: a hit takes no lock, and a miss walks the trie with no lock held.
//
// Ownership: a `Tables` owns its terms, cuts, token sets and tables, and frees them all at once.
#pragma once

#include "lexemes/term.h"
#include "vocabulary/token_trie.h"

namespace grammarx {

struct TokenSet {
  Span<uint32_t> items;  // the words of a mask if `dense`, else token ids
  bool dense;
};

// A set of trie nodes.
struct Cut {
  Span<NodeId> nodes;  // sorted
  ByteSet next;        // the bytes of their children
  size_t weight;       // how many tokens are below them
};

// The lexeme can end at these nodes, leaving this guard, and their tokens go on.
struct Crossing {
  Term* guard;
  const Cut* cut;
};

// Tokens that end in one state.
struct Group {
  Term* end;
  TokenSet tokens;
};

// A table's tokens by end state. Those taken in slices are one set, with all its possible ends.
struct Grouping {
  Span<Group> groups;
  TokenSet in_slices;
  Span<Term*> slice_ends;
};

// What comes after a lexeme, as far as its table cares.
enum class Follow : uint8_t {
  kNothing,   // so there are no crossings
  kGuarded,   // text that the lexeme's guard must admit
  kReleased,  // text that may be out of the guard's reach
  // Any text, but only the tokens that do not stay inside need to cross; see `Tables::table`.
  kUnlessInside,
};

struct Table {
  Term* term;
  const Cut* cut;
  Follow follow;
  TokenSet inside;
  Span<Crossing> crossings;
  // Upper bounds on finishing the lexeme after an `inside` token. End states that can exit with the
  // same guards share one entry, which has the highest of their costs for each guard. If the parser
  // can finish from every entry, then it can after every one of the tokens.
  Span<Span<Exit>> exit_bounds;
  Cost worst;                                           // the highest cost in `exit_bounds`
  std::array<Published<const Grouping*>, 2> groupings;  // without slices and with, made on demand
};

// Where the tokens below a cut meet a finite set of texts.
struct Trail {
  Span<TokenId> along;  // tokens that end within one of the texts, with few other ways on
  Span<NodeId> ends;    // sorted nodes where one of the texts ends
};

class Tables {
 public:
  explicit Tables(std::shared_ptr<const TokenTrie> vocabulary);

  // Unless `exact`, the table may be that of a term with the same tokens and costs, and may lack
  // the crossings that only a budget needs.
  Table& table(Term* term, const Cut* cut, Follow follow, bool exact);
  // Builds the tables from the root of many lexemes in one walk, where that is quicker. It only
  // fills the cache. It cannot take slices, so a few lexemes are left to their own walks.
  static constexpr size_t kFewestTogether = 6;
  void build_together(TermList lexemes, Follow follow);
  const Grouping& grouping(Table& table, bool with_slices);
  // With a `lexeme`, `along` leaves out the tokens after which it is endless.
  Trail trail(Term* texts, const Cut* cut, Term* lexeme = nullptr);
  // `cut` without `nodes`; null if nothing is left.
  const Cut* without(const Cut* cut, Span<NodeId> nodes);
  const Cut* unite(const Cut* left, const Cut* right);
  // The cut of these nodes, which are sorted.
  const Cut* cut_of(Span<NodeId> nodes);
  // The same for nodes in any order, and perhaps repeated. It sorts them.
  const Cut* cut_of_any(std::vector<NodeId>& nodes);
  // The one dense set with these words.
  TokenSet intern(const std::vector<uint32_t>& mask);
  // A set of these tokens, dense or not, whichever is quicker to write out.
  TokenSet set_of(const std::vector<TokenId>& ids);
  // `term` as completions must see it once a token has ended in it.
  Term* at_token_end(Term* term, Follow follow) {
    term = terms.between_tokens(term);
    return follow == Follow::kNothing ? terms.closed(term) : term;
  }
  size_t bytes_used() const {
    return terms.bytes_used() + tables_.bytes() + steps_.bytes() + trails_.bytes() + cuts_.bytes() +
           remainders_.bytes() + unions_.bytes() + masks_.bytes();
  }

  const std::shared_ptr<const TokenTrie> tokens;
  Terms terms;
  const Cut* root;

 private:
  class Walk;
  struct Key {
    const void* first;
    const void* second;
    uint64_t variant;
  };
  // What one character of a kind of slice does to a state, or to a guard.
  struct CharacterStep {
    Span<Term*> next;
    bool all_alive;
  };

  // Past this many, setting the bits one by one is slower than merging a whole mask.
  bool is_dense(size_t count) const { return count > tokens->words / 8; }
  Table* build(Term* term, const Cut* cut, Follow follow);
  Table* build_from_sibling(Term* term, Follow follow);
  Table* finish(Walk& walk, Table table);
  bool ends_inside_words(Term* term);
  Span<Crossing> crossings(Walk& walk);
  Span<Span<Exit>> exit_bounds(const TermList& ends, const Table& table);
  CharacterStep step(Term* term, unsigned kind, bool is_guard);

  SharedMap<Key, Table*> tables_;
  SharedMap<Key, CharacterStep> steps_;
  SharedMap<Key, Trail> trails_;
  SharedMap<Key, const Cut*> remainders_, unions_;
  SharedInterner<Cut> cuts_;
  SharedInterner<TokenSet> masks_;
};

}  // namespace grammarx
