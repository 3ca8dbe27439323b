// Earley's algorithm over machines, with a graph-structured stack in place of origin positions. It
// takes any ambiguity and recursion in polynomial time.
//
//   Row         an Earley set: the parser's state between two lexemes
//   Item        an Earley item: a machine's local, and the call that it is part of
//   Frame       a node of the graph-structured stack: one call, and all the items that wait for it
//   Prediction  Earley's predictor, run once per callee: all that it does before its first scan
//   Option      the scanner's result for one lexeme: the items of the next row
//
// Invariants. Nothing holds a position in the text, so rows and frames are interned: equal parser
// states are one object, and what is worked out for one is kept. Their items never change. The
// calls in a prediction, left recursion included, stay inside one frame, so frames form no cycle.
//
// Ownership: a session has one parser, and the session's arena holds its rows and frames.
#pragma once

#include <tuple>

#include "parsing/grammar.h"

namespace grammarx {

struct Frame;
struct Solved;

// How many completion tables may keep their results in frames and rows.
constexpr size_t kCompletionTables = 3;

// A machine at `local`, within a call that began at `entry`. That call is the frame's own, or one
// of those in its prediction.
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
    Local* entry;   // of the call that makes the move
    ByteSet first;  // see `first_bytes`
  };
  // A predicted call of `callee`, made within the call of `entry`.
  struct Wait {
    Local* callee;
    Local* waiter;
    Local* entry;
  };
  Span<Scan> scans;
  Span<Wait> waits;     // sorted by callee
  Span<Value> returns;  // what the callee can return without scanning
  bool left_recursive;

  Span<Wait> waits_for(Local* callee) const {
    auto before = [](const Wait& wait, Local* other) { return wait.callee < other; };
    const Wait* first = std::lower_bound(waits.begin(), waits.end(), callee, before);
    const Wait* last = first;
    while (last != waits.end() && last->callee == callee) ++last;
    return {first, size_t(last - first)};
  }
};

struct Frame {
  Local* callee;
  Span<Item> waiters;
  uint64_t serial;  // higher than those of the waiters' frames
  mutable std::array<const Solved*, kCompletionTables>
      solved{};  // kept by Completions, for each `Ways`
};

struct Row;

// The bytes that can begin `lexeme`, or all bytes if it can match nothing.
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

// An Earley set. It stores only its kernel, the items that a scan led to.
struct Row {
  Span<Item> items;      // sorted
  Span<Option> options;  // with `accepts` and `first`, known once it is `expanded`
  bool expanded = false, accepts = false;
  uint8_t peeked = 0;  // the items that `Parser::peek` has gone through for it
  // Kept by Completions, for no guard and for each `Ways`.
  std::array<bool, kCompletionTables> costed{};
  std::array<Cost, kCompletionTables> costs{};
  ByteSet first;  // of the options; see `first_bytes`
};

class Parser {
 public:
  explicit Parser(Machines& machines) : machines_(machines), arena_(machines.arena) {}

  // The row of these items, which it sorts.
  Row* row(std::vector<Item>& items);
  Row* after(const Option& option) {
    if (!option.next) option.next = intern(option.items);
    return option.next;
  }
  // The row with the items of both.
  Row* merge(Row* left, Row* right);
  // The row after a recorded lexeme, or null; see Machine::record.
  Row* record(Row* row, const std::string* text);
  Row& expanded(Row* row) { return row->expanded ? *row : expand(*row); }
  // At least the options that can begin with one of `bytes`, valid until the next call. Most rows
  // that a mask meets are met once or twice, deep in a token, and are not worth expanding.
  Span<Option> peek(Row* row, const ByteSet& bytes);

  const Prediction& predict(Local* callee);

  // Earley's completer: visits each item that goes on when the call of `entry` returns `value`.
  template <class Visit>
  static void resume(const Frame* frame, Local* entry, Value value, Visit visit) {
    auto go_on = [&](Item item) {
      item.local = item.local->machine->resume(item.local, value);
      if (item.local) visit(item);
    };
    for (const Prediction::Wait& wait : frame->callee->prediction->waits_for(entry)) {
      go_on({wait.waiter, frame, wait.entry});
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

  Machines& machines_;
  Arena& arena_;
  Interner<Row> rows_;
  Interner<Frame> frames_;
  uint64_t frame_count_ = 0;
  // Scratch for `close` and `find_options`.
  Set<Item> visited_;
  std::vector<Item> items_;
  std::vector<Scan> scans_;
  std::vector<Call> calls_;
  std::vector<Option> options_;
};

}  // namespace grammarx
