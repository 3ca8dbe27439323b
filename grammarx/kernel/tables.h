// Token tables: what a lexeme's state does with the tokens, whatever grammar it is in.
//
// A table starts from a *cut*, the trie nodes that earlier lexemes of the same token have reached.
// It holds the tokens that stay inside the lexeme, and the cuts at which the lexeme can end. Terms
// and cuts are both interned by content, so all grammars of a vocabulary share their tables.
#pragma once

#include "term.h"
#include "tokens.h"

namespace grammarx {

struct TokenSet {
  Span<uint32_t> items;  // the words of a mask if `dense`, else token ids
  bool dense;
};

struct Cut {
  Span<NodeId> nodes;  // sorted
  ByteSet next;        // the bytes of their children
};

struct Crossing {
  Term* guard;
  const Cut* cut;
};

// The tokens that end in one state.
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
};

struct Table {
  Term* term;
  const Cut* cut;
  Follow follow;
  TokenSet inside;
  Span<Crossing> crossings;
  // For each set of guards that some end state can exit with, the dearest of those states' exits.
  Span<Span<Exit>> outlooks;
  Cost worst;                                // the dearest of all
  std::array<const Grouping*, 2> groupings;  // without slices and with, made on demand
};

// Where the tokens below a cut meet a finite set of texts.
struct Trail {
  Span<TokenId> along;  // tokens that end within one of the texts, with few other ways on
  Span<NodeId> ends;    // sorted nodes where one of the texts ends
};

class Tables {
 public:
  explicit Tables(std::shared_ptr<const Tokens> vocabulary);

  // Unless `exact`, the table may be that of a term with the same tokens and costs.
  Table& table(Term* term, const Cut* cut, Follow follow, bool exact);
  const Grouping& grouping(Table& table, bool with_slices);
  // With a `lexeme`, `along` leaves out the tokens after which it is endless.
  Trail trail(Term* texts, const Cut* cut, Term* lexeme = nullptr);
  // `cut` without `nodes`; null if nothing is left.
  const Cut* without(const Cut* cut, Span<NodeId> nodes);
  const Cut* unite(const Cut* left, const Cut* right);
  TokenSet intern(const std::vector<uint32_t>& mask);
  // `term` as the completion table must see it between two tokens.
  Term* outlook(Term* term, Follow follow) {
    term = terms.between_tokens(term);
    return follow == Follow::kNothing ? terms.closed(term) : term;
  }
  size_t bytes_used() const {
    return terms.bytes_used() + tables_.bytes() + runs_.bytes() + trails_.bytes() + cuts_.bytes() +
           remainders_.bytes() + unions_.bytes();
  }

  const std::shared_ptr<const Tokens> tokens;
  Terms terms;
  const Cut* root;

 private:
  class Walk;
  struct Key {
    Term* term;
    const void* place;
    uint64_t variant;
  };
  // What one character of a kind does to a state.
  struct Run {
    Span<Term*> next;
    bool all_alive;
  };

  Table* build(Term* term, const Cut* cut, Follow follow);
  Run run(Term* term, unsigned kind);
  const Cut* cut_of(Span<NodeId> nodes);
  TokenSet set_of(const std::vector<TokenId>& ids);

  Map<Key, Table*> tables_;
  Map<Key, Run> runs_;
  Map<Key, Trail> trails_;
  Map<Key, const Cut*> remainders_, unions_;
  Interner<Cut> cuts_;
  Interner<TokenSet> masks_;

  // Scratch for one walk.
  struct Place {
    NodeId node;
    Term* term;
  };
  std::vector<Place> stack_, crossed_;
  std::vector<TokenId> found_;
  std::vector<uint32_t> mask_;
  TermList ends_, slice_ends_;
};

}  // namespace grammarx
