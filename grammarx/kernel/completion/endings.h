// Endings: the texts behind the estimates, written out.
//
// An ending goes from lexeme to lexeme, each time by the cheapest choice in the estimate's table.
// Unlike the table it records each key and each indentation as it is written, so an ending that
// exists is proof that its configuration is live. Under `&`, the grammar's own ending is tried
// against the side first.
//
// Endings are linked lists, and those that meet share the rest. So the thousands of successors of
// one state cost little more than one.
//
// Invariants: an ending is a function of its configuration alone. It is no longer than an estimate
// that assumes nothing.
//
// Ownership: `Costs` owns one `Endings`. The lists live in the session's arena.
#pragma once

#include "completion/estimates.h"
#include "parsing/collection.h"

namespace grammarx {

struct Ending {
  const Ending* next;  // null at the end of the text, where this node holds nothing
  // If not null, this node is the many entries that a collection lacks at that local. Each set of
  // keys lacks others, so they are spelled out only on demand. Otherwise the node is `byte`.
  Local* entries;
  Cost length;  // of the whole list, in bytes; with entries, at least that
  uint8_t byte;
  uint32_t key_length;  // of a recorded lexeme that starts here, or 0

  // Kept by Plans: the fewest tokens that spell the list, and the first of them.
  mutable bool planned;
  mutable uint32_t first_token;
  mutable Cost tokens;
};

class Endings : public EntryValues {
 public:
  Endings(Machines& machines, Parser& parser, Estimates& estimates);

  // Null if the config is dead, or if what its estimate assumes does not hold.
  const Ending* of(const Config& config);
  // For a recorded lexeme: the whole texts that would change its ending, or null for none.
  Term* contested(const Config& config);
  std::string text(const Ending* ending);
  // The text of the route, in full.
  std::string text(Route route);
  std::string text(RuleId rule) override;

  size_t bytes_used() const {
    return inside_.bytes() + between_.bytes() + along_.bytes() + verdicts_.bytes() +
           entry_texts_.bytes();
  }

 private:
  // The point between two lexemes, and the table to follow from it.
  struct Boundary {
    Term* guard;
    Row* row;
    WayFinder* table;
  };
  // From one boundary to the next: `lead`, and then a route or some entries.
  struct Leg {
    Boundary to{};
    Way way = kNoWay;  // to the end of the text
    std::string lead;
    Route route{};
    Local* entries = nullptr;
    Cost entry_bytes = 0;
    uint32_t key_length = 0;
    Config recording{};  // where it starts, if it is in a recorded lexeme
  };
  struct RoutePlace {
    Term* term;
    Term* guard;
    const Ending* rest;
  };
  struct WatchPlace {
    Term* watches;
    const Ending* rest;
  };

  bool is_like_any_key(const Config& config);
  const Ending* own(const Config& config, Way way);
  bool satisfies(Term* watches, const Ending* ending);
  std::string_view entry_text(const Ending* node);

  const Ending* from(Boundary start);
  const Ending* with_another_key(Leg first);
  Leg next_leg(const Boundary& at, Way way);
  Way way_on(Boundary& at);
  void offer_entries(const Boundary& at, Cost most, Leg& best);
  void offer_lexemes(const Boundary& at, std::optional<uint8_t> hint, Cost most, Leg& best);
  Leg leg_out_of(const Config& config, const Estimate& estimate);
  bool serves_any_width(const Config& config, Way way);
  void offer(Leg leg, Leg& best);
  std::string text(const Leg& leg);

  const Ending* prepend(const Leg& leg, const Ending* rest);
  const Ending* prepend(Route route, const Ending* rest);
  const Ending* prepend(std::string_view text, const Ending* rest, uint32_t key_length = 0);

  Machines& machines_;
  Parser& parser_;
  Terms& terms_;
  Estimates& estimates_;
  const Ending* end_;
  Map<Config, const Ending*> inside_;
  Map<Boundary, const Ending*> between_;
  Map<RoutePlace, const Ending*> along_;
  Map<WatchPlace, bool> verdicts_;
  Map<const Ending*, Span<char>> entry_texts_;
};

}  // namespace grammarx
