// The one interface between kinds of rule and the parser. A machine is a pushdown automaton whose
// states, called *locals*, are made on demand. Parsing, liveness, shortest completions and masks
// are written against this alone, so a new kind of rule gets them all.
#pragma once

#include "term.h"

namespace grammarx {

class Machine;
struct Local;
struct Prediction;

// What a call gives back to its waiter. Only the machine that made the call reads it, and rules
// that other machines may call always give 0.
using Value = uint64_t;

struct Move {
  enum Kind : uint8_t { kScan, kCall, kJump, kReturn };

  static Move scan(Term* lexeme, Local* next) {
    return {kScan, false, lexeme, nullptr, next, nullptr, 0};
  }
  // A scan whose text is not one of the finite set `excluded`, and is passed to `Machine::record`.
  static Move recorded(Term* lexeme, Term* excluded, Local* next) {
    return {kScan, false, lexeme, excluded, next, nullptr, 0};
  }
  static Move call(Local* callee, Local* waiter) {
    return {kCall, false, nullptr, nullptr, waiter, callee, 0};
  }
  static Move jump(Local* next) { return {kJump, false, nullptr, nullptr, next, nullptr, 0}; }
  // A call whose waiter only returns. It is a jump, which keeps right recursion flat, but the
  // parser may make it a call after all: the waiter is kept in `callee`.
  static Move tail_call(Local* callee, Local* waiter) {
    return {kJump, false, nullptr, nullptr, callee, waiter, 0};
  }
  static Move give(Value value = 0) {
    return {kReturn, false, nullptr, nullptr, nullptr, nullptr, value};
  }

  Kind kind;
  bool detour;  // see Machines::is_detour
  Term* lexeme;
  Term* excluded;  // null unless recorded
  Local* next;
  Local* callee;
  Value value;  // for a scan, bytes that a search adds to its cost, to keep that an upper bound
};
using Moves = std::vector<Move>;

// Owned by its machine's session. Machines derive their own locals from this.
struct Local {
  Machine* machine = nullptr;
  bool expanded = false, costed = false;
  Span<Move> moves;
  Cost cost = 0;
  const Prediction* prediction = nullptr;
};

class Machine {
 public:
  virtual ~Machine() = default;

  virtual Local* start() = 0;
  // Called once per local.
  virtual void expand(Local* local, Moves& out) = 0;
  // Where `waiter` goes on when its call gives `value`; null if nowhere.
  virtual Local* resume(Local* waiter, Value) { return waiter; }

  // A machine that does not implement `cost` marks its own detours.
  bool knows_costs = true;
  // Whether `cost` is right where there is no guard. If not, it serves only to tell detours.
  bool plain = false;
  // Bytes from `local` until it gives 0, from the other machines' current `start_cost`.
  virtual Cost cost(Local*) { return 0; }
  // Recomputes what `cost` relies on, and returns the cost of `start()`.
  virtual Cost update_costs() { return 0; }
  Cost start_cost = kNever;

  // The local that a search uses in place of this one. Finitely many must be reachable from it,
  // with the same liveness, costs no lower, and a cost of 0 exactly when this one's is.
  virtual Local* simplify(Local* local) { return local; }

  // What follows a recorded scan into `next`. With no text, as in a search or for all the tokens
  // of a table at once, the answer must hold for any text that is not `contested`.
  virtual Local* record(Local* next, const std::string* /* text */) { return next; }
  // A finite set of texts, or null for none. Tokens that spell one of them are tried singly, as
  // are tokens that go on into another recorded lexeme.
  virtual Term* contested(Local* /* next */) { return nullptr; }
  // Set if costs after an unknown text are loose upper bounds, and plans differ for every text.
  bool text_decides = false;

  // How many tokens may be spent in the lexeme that leads to `next`.
  virtual uint64_t token_allowance(Local* /* next */) { return kUnbounded; }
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
