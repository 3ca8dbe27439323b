// The parser's positions with the stack left out, each with all that it can do next.
//
// An Earley item is a local in a call, on some stack. A *place* keeps of that stack only the top
// frame's callee, whose prediction holds the calls that the frame made before its first scan. So
// whatever is worked out for a place holds wherever in a text it occurs, until that frame returns.
//
// Invariants: places are interned, and their edges never change.
//
// Ownership: a session's `Summaries` has one `Places`. Places live in the session's arena.
#pragma once

#include "parsing/parser.h"

namespace grammarx {

struct Place;

// A scan or a call that a place reaches without reading.
struct Edge {
  ByteSet first;     // see `first_bytes`
  const Move* move;  // a scan or a call
  Local* entry;
  Place* callee;  // for a call: its first scans; null for a scan
  Place* next;    // see Places::after
  bool is_detour;
};

// A way for the frame to return without reading.
struct EmptyReturn {
  Value value;
  bool is_detour;
};

struct Place {
  Local* local;  // null for the place that stands for the first scans of `context`
  // As in `Item`, and the callee of its frame. Both are null if that callee predicts no calls.
  Local* entry;
  Local* context;

  // Known once it is expanded.
  bool is_expanded;
  Span<Edge> edges;  // direct ones first
  Span<EmptyReturn> returns;
  ByteSet first;  // of the edges
};

class Places {
 public:
  Places(Machines& machines, Parser& parser) : machines_(machines), parser_(parser) {}

  Place* of(const Item& item) {
    return intern(item.local, item.entry, item.frame ? item.frame->callee : nullptr);
  }
  // The start of a call, in no frame.
  Place* start(Local* callee) { return intern(callee, nullptr, nullptr); }
  const Place& expanded(Place* place) { return place->is_expanded ? *place : expand(*place); }
  // Where an edge of `from` leads: to the end of its lexeme, or to the waiter of its call.
  Place* after(const Place& from, const Edge& edge);
  // Where `waiter` goes on when its call returns `value`; null if nowhere.
  Place* resume(Place* waiter, Value value);
  // After a recorded lexeme; see Machine::record.
  Place* record(Place* next, const std::string* text);

  size_t bytes_used() const { return places_.bytes(); }

 private:
  struct Key {
    Local* local;
    Local* entry;
    Local* context;
  };
  struct Position {
    Local* local;
    Local* entry;
  };
  Place* intern(Local* local, Local* entry, Local* context);
  Place* moved(Place* from, Local* local);
  Place* first_scans(Local* callee);
  const Place& expand(Place& place);
  void follow(const Place& place, Position at, bool is_detour);
  void reach(Position at, bool is_detour);

  Machines& machines_;
  Parser& parser_;
  Map<Key, Place*> places_;
  // Scratch for `expand`.
  Set<Position> visited_;
  std::vector<Position> direct_, detours_;
  std::vector<Edge> edges_;
  std::vector<EmptyReturn> returns_;
};

}  // namespace grammarx
