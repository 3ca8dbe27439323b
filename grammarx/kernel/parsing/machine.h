// The one interface between the kinds of rule and the parser.
//
// A *machine* is a rule as a recursive transition network: a finite automaton whose moves scan a
// lexeme, call another machine, or return. Its states are called *locals*, since they say nothing
// of the stack. In an ordinary rule a local is a dotted rule, such as `pair: STRING . ":" value`.
// Parsing, liveness, completions and masks are written against this file alone, so a new kind of
// rule gets them all.
//
// Invariants: equal locals are one object, and a local's moves never change. Locals are made on
// demand, so a machine may have infinitely many, as a counter does.
//
// Ownership: a session owns its machines, and its arena holds their locals and moves.
#pragma once

#include "lexemes/term.h"

namespace grammarx {

class Machine;
struct Local;
struct Prediction;

// What a call returns to its *waiter*, the local at which the caller waits. Only the machine that
// made the call reads it. Rules that other machines may call always return 0.
using Value = uint64_t;

struct Move {
  enum Kind : uint8_t { kScan, kCall, kJump, kReturn };

  static Move scan(Term* lexeme, Local* next) {
    Move move = to(kScan, next);
    move.lexeme = lexeme;
    return move;
  }
  // A scan whose text is not one of the finite set `excluded`, and is passed to `Machine::record`.
  static Move recorded(Term* lexeme, Term* excluded, Local* next) {
    Move move = scan(lexeme, next);
    move.excluded = excluded;
    return move;
  }
  static Move call(Local* callee, Local* waiter) {
    Move move = to(kCall, waiter);
    move.callee = callee;
    return move;
  }
  // A move that reads nothing.
  static Move jump(Local* next) { return to(kJump, next); }
  // A call whose waiter only returns. It is a jump, which keeps right recursion flat, but the
  // parser may make it a call after all: the waiter is kept in `callee`.
  static Move tail_call(Local* callee, Local* waiter) {
    Move move = jump(callee);
    move.callee = waiter;
    return move;
  }
  // Returns `value` to the waiter.
  static Move give(Value value = 0) {
    Move move = to(kReturn, nullptr);
    move.value = value;
    return move;
  }

  Kind kind;
  bool detour;  // see Machines::is_detour
  Term* lexeme;
  Term* excluded;  // null unless recorded
  Local* next;
  Local* callee;
  Value value;  // for a scan, bytes that a search adds to its cost, to keep that an upper bound

 private:
  static Move to(Kind kind, Local* next) {
    Move move{};
    move.kind = kind;
    move.next = next;
    return move;
  }
};
using Moves = std::vector<Move>;

// A machine's state. Machines derive their own locals from this; the fields here are caches.
struct Local {
  Machine* machine = nullptr;
  bool expanded = false, costed = false;   // whether `moves` and `cost` are known
  Span<Move> moves;                        // see Machines::moves
  Cost cost = 0;                           // see Machines::cost
  const Prediction* prediction = nullptr;  // see Parser::predict
};

class Machine {
 public:
  virtual ~Machine() = default;

  // Parsing.

  virtual Local* start() = 0;
  // Appends the moves from `local`. Called once per local.
  virtual void expand(Local* local, Moves& out) = 0;
  // Where `waiter` goes on when its call returns `value`; null if nowhere.
  virtual Local* resume(Local* waiter, Value) { return waiter; }

  // Costs: the bytes that it takes to finish. See completion/.

  // A machine that does not implement `cost` marks its own detours.
  bool knows_costs = true;
  // Whether no lexeme of this rule, or of those that it calls, leaves a guard. `cost` is then
  // exact. If not, it serves only to tell detours.
  bool plain = false;
  // Bytes from `local` until it returns 0, from the other machines' current `start_cost`.
  virtual Cost cost(Local*) { return 0; }
  // Recomputes what `cost` relies on, and returns the cost of `start()`.
  virtual Cost update_costs() { return 0; }
  Cost start_cost = kNever;

  // The local that a search for a completion uses in place of this one, such as a counter with no
  // upper bound. Finitely many must be reachable from it, with the same liveness, costs no lower,
  // and a cost of 0 exactly when this one's is.
  virtual Local* simplify(Local* local) { return local; }

  // Recorded lexemes: those whose text changes the machine's state, as a key that may not repeat.

  // What follows a recorded scan into `next`. With no text, as in a search or for all the tokens
  // of a table at once, the answer must hold for any text that is not `contested`.
  virtual Local* record(Local* next, const std::string* /* text */) { return next; }
  // The texts for which that answer does not hold: a finite set, or null for none. Tokens that
  // spell one of them are tried one by one, as are tokens that go on into another recorded lexeme.
  virtual Term* contested(Local* /* next */) { return nullptr; }
  // Whether a search from `local` supposes that the unknown text took nothing that it will need.
  virtual bool trusts_text(Local*) { return false; }
  // Set if costs after an unknown text are loose upper bounds, and plans differ for every text.
  bool text_decides = false;

  // How many tokens may be spent in the lexeme that leads to `next`.
  virtual uint64_t token_allowance(Local* /* next */) { return kUnbounded; }

  // Where `local` is in its rule, for a dump of a state. One line.
  virtual std::string describe(Local*) { return "?"; }
};

// One local per key, for keys that compare as bytes.
template <class Key>
class Locals {
 public:
  Locals(Machine* machine, Arena& arena) : machine_(machine), arena_(arena) {}

  Local* operator[](const Key& key) {
    auto equal = [&](const Keyed& local) { return Span(&local.key, 1) == Span(&key, 1); };
    return interned_.intern(hash_bytes(&key, sizeof key), equal, [&] {
      work.spend(6);
      Keyed* local = arena_.make(Keyed{{}, key});
      local->machine = machine_;
      return local;
    });
  }
  static const Key& key(Local* local) { return static_cast<Keyed*>(local)->key; }

 private:
  struct Keyed : Local {
    Key key;
  };
  Machine* machine_;
  Arena& arena_;
  Interner<Keyed> interned_;
};

}  // namespace grammarx
