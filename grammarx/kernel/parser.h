// A general parser over machines: it takes any ambiguity and recursion in polynomial time.
//
// The stack is a graph of immutable frames. Nothing holds a position in the text, so equal parser
// states are one object, and what is worked out for it is kept. Calls that a callee makes before it
// scans anything, left recursion included, are the same each time; they are its `Prediction`, and
// stay inside its frame, so frames never form a cycle.
#pragma once

#include <tuple>

#include "grammar.h"

namespace grammarx {

struct Frame;
struct Solved;

// A machine at `local`, within a call of `entry` that `frame` began or predicted.
struct Item {
  Local* local;
  const Frame* frame;  // null at the root
  Local* entry;

  auto tied() const { return std::tie(local, frame, entry); }
  bool operator<(const Item& other) const { return tied() < other.tied(); }
  bool operator==(const Item& other) const { return tied() == other.tied(); }
};

struct Prediction {
  struct Scan {
    const Move* move;
    Local* entry;
    ByteSet first;  // see `first_bytes`
  };
  struct Wait {
    Local* callee;
    Local* waiter;
    Local* entry;
  };
  Span<Scan> scans;
  Span<Wait> waits;     // sorted by callee
  Span<Value> returns;  // what the callee can give without scanning
  bool left_recursive;
};

struct Frame {
  Local* callee;
  Span<Item> waiters;
  mutable std::array<const Solved*, 2> solved{};  // kept by Completions, for each `Ways`
};

struct Row;

// Those that can begin `lexeme`, or all bytes if it can match nothing.
inline ByteSet first_bytes(const Term* lexeme) {
  constexpr uint64_t kAll = ~uint64_t{0};
  return lexeme->shortest > 0 ? lexeme->first : ByteSet{{kAll, kAll, kAll, kAll}};
}

// A lexeme that may come next, and the parser's state after it.
struct Option {
  Term* lexeme;
  Term* excluded;  // null unless its text is recorded
  Span<Item> items;
  mutable Row* next;  // the row of `items`, once `Parser::after` has been asked; few ever are
};

// The parser's state between two lexemes.
struct Row {
  Span<Item> items;
  Span<Option> options;
  bool expanded = false, accepts = false;
  uint8_t glanced = 0;  // the items that `Parser::glance` has gone through for it
  // Kept by Completions, for no guard and for each `Ways`.
  std::array<bool, 2> costed{};
  std::array<Cost, 2> costs{};
  ByteSet first;  // of the options; see `first_bytes`
};

class Parser {
 public:
  explicit Parser(Machines& machines) : machines_(machines), arena_(machines.arena) {}

  Row* row(std::vector<Item>& items);
  Row* after(const Option& option) {
    return option.next ? option.next : option.next = intern(option.items);
  }
  Row* merge(Row* left, Row* right);
  // The row after a recorded lexeme, or null; see Machine::record.
  Row* record(Row* row, const std::string* text);
  Row& expanded(Row* row) { return row->expanded ? *row : expand(*row); }
  // At least the options that can begin with one of `bytes`, valid until the next call. Most rows
  // that a mask meets are met once or twice, deep in a token, and are not worth expanding.
  Span<Option> glance(Row* row, const ByteSet& bytes);

  // Calls `visit(item)` for each item that goes on when the call that `item` is in gives `value`.
  template <class Visit>
  static void resume(const Frame* frame, Local* entry, Value value, Visit visit) {
    auto go_on = [&](Item item) {
      item.local = item.local->machine->resume(item.local, value);
      if (item.local) visit(item);
    };
    Span<Prediction::Wait> waits = frame->callee->prediction->waits;
    auto before = [](const Prediction::Wait& wait, Local* callee) { return wait.callee < callee; };
    for (auto* wait = std::lower_bound(waits.begin(), waits.end(), entry, before);
         wait != waits.end() && wait->callee == entry; ++wait) {
      go_on({wait->waiter, frame, wait->entry});
    }
    if (entry != frame->callee) return;
    for (const Item& waiter : frame->waiters) go_on(waiter);
  }

  size_t bytes_used() const { return rows_.bytes() + frames_.bytes(); }

 private:
  struct Scan {
    Term* lexeme;
    Term* excluded;
    Item next;
  };
  struct Call {
    Local* callee;
    Item waiter;
  };
  // `items` are sorted. A new row keeps them, or a copy.
  Row* intern(Span<Item> items, bool copy = false);
  Row& expand(Row& row);
  void close(Row& row);
  Span<Option> find_options(const ByteSet* bytes);
  void open_frames(const ByteSet* bytes);
  const Prediction& predict(Local* callee);

  Machines& machines_;
  Arena& arena_;
  Interner<Row> rows_;
  Interner<Frame> frames_;
  // Scratch for `close` and `find_options`.
  Set<Item> visited_;
  std::vector<Item> items_;
  std::vector<Scan> scans_;
  std::vector<Call> calls_;
  std::vector<Option> options_;
};

}  // namespace grammarx
