// Expressions: regular expressions over bytes, as front ends write them. Beyond the usual operators
// they have intersection, difference, counted repeats and *conditions*, which match no bytes and
// test the text around them, as a lookahead does. Python builds them through `grammarx.engine.ir`.
//
// An expression is only syntax: it knows no vocabulary and is never matched directly. `Terms`
// (term.h) converts it to a term, whose Brzozowski derivatives are the states of a lazy DFA.
//
// Invariants: an expression never changes once it is shared, so any thread may read it without a
// lock. Parts may be shared, which makes it a DAG, and it nests at most 1000 deep.
//
// Ownership: by reference count, among Python handles, grammars' rules and parent expressions.
// Terms copy what they need, or share the `Dfa`, so an expression may be freed before its terms.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "support/support.h"

namespace grammarx {

// Terms use these operators too. The order matters: leaves, then operators, then conditions.
enum class Op : uint8_t {
  kDead,     // matches nothing; also the condition that never holds
  kEmpty,    // matches the empty string; also the condition that always holds
  kBytes,    // one byte of a set
  kLiteral,  // a fixed string
  kDfa,      // an explicit automaton
  kConcat,
  kEither,  // union
  kPrefer,  // union whose options `kFirst` tries in order
  kBoth,    // intersection
  kMinus,   // difference
  kRepeat,
  kFirst,    // only the match that a backtracking engine finds first
  kClosed,   // the part as a whole text: its conditions see nothing around it
  kDecoded,  // the texts whose escapes decode to a text of the part; see decoded.h
  // The rest are conditions: they match no bytes.
  kAhead,
  kBehind,
  kAtEnd,
  kMatchesEmpty,  // of a term whose lookbehinds are not settled yet
  kAll,
  kAny,
  kNot,
  kRemember,  // keeps a lookbehind up to date from one lexeme to the next
  kWatch,     // the text from here to the `kRelease` of the same level must match the part
  kRelease,
  kDecodedCondition,
};

struct Decoder;

// An explicit automaton over bytes, which starts in state 0.
struct Dfa {
  using Move = std::pair<uint8_t, uint32_t>;  // a byte and the next state
  // One state's part of the automaton's list of moves, sorted by byte.
  struct Moves {
    const Move *first, *last;

    const Move* begin() const { return first; }
    const Move* end() const { return last; }
    size_t size() const { return size_t(last - first); }
    bool empty() const { return first == last; }
    const Move& operator[](size_t index) const { return first[index]; }
    bool operator==(Moves other) const { return std::equal(first, last, other.first, other.last); }
  };
  struct State {
    Moves moves;
    Cost distance = kNever;  // to an accepting state
  };
  // The moves of all states in turn; those of state i stop at `ends[i]`.
  Dfa(std::vector<Move> moves, const std::vector<uint32_t>& ends,
      const std::vector<uint32_t>& accepting);
  Dfa(Dfa&&) = default;  // a copy's states would point into the original

  size_t bytes_used() const { return states.size() * sizeof(State) + moves_.size() * sizeof(Move); }

  std::vector<State> states;
  ByteSet alphabet;

 private:
  void measure(const std::vector<uint32_t>& accepting);

  std::vector<Move> moves_;
};

struct Expr {
  using Ref = std::shared_ptr<const Expr>;

  // Refuses deep nesting: all recursion in the kernel follows an expression's shape.
  explicit Expr(Op kind, std::vector<Ref> children = {});
  ~Expr();

  Op op;
  bool lazy = false;  // a repeat that `kFirst` ends as early as it can
  bool zero_width;    // it matches no bytes, so it can serve as a condition
  uint32_t depth = 1;
  uint64_t serial;               // unique in the process; the key of each vocabulary's conversion
  uint64_t least = 0, most = 0;  // a repeat's bounds; `least` is also a watch's level
  std::string bytes;             // a literal, or the members of a set
  std::vector<Ref> parts;
  std::shared_ptr<const Dfa> dfa;
  const Decoder* decoder = nullptr;
};

// The bytes of all expressions made so far, freed or not. Python's caches are bounded by it.
inline std::atomic<uint64_t> expression_bytes_made{0};

// For people, in a notation close to a regular expression's: `"0x" [0-9a-f]{1,4} | "nil"`. Shared
// parts can make the full text exponentially long, so it ends in "..." after `max_length` bytes.
std::string printed(const Expr& expr, size_t max_length);

}  // namespace grammarx
