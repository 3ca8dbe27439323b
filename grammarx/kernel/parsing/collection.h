// A bracketed list of entries with distinct keys, each perhaps with a value. It serves for JSON
// objects and for arrays of unique items, whose items are keys with no value.
//
// A *member* is a key that the rule names. An *ordered* member keeps its place among the others
// that are ordered. A *free* one may come anywhere after the last ordered member that is required.
// A *class* is a regular set of other keys. Those are recorded as they are written, so that none is
// written twice.
//
// The machine is in four files: collection.cpp has its moves, collection_members.h which members
// may come next, collection_missing.h what it takes to finish, and spare_keys.h unused keys.
//
// Ownership: the grammar owns the rule; each session has a machine for it, which owns the locals.
#pragma once

#include "parsing/grammar.h"

namespace grammarx {

struct Collection : Rule {
  static constexpr size_t kMaxClasses = 64;  // a local has one word for those that have appeared

  struct Member {
    std::string key;
    std::optional<RuleId> value;
    bool required, ordered;
  };
  // A class. If it is required, at least one of its keys must appear.
  struct Others {
    Expr::Ref keys;
    std::optional<RuleId> value;
    bool required;
  };

  std::unique_ptr<Machine> instantiate(Machines& machines) const override;
  void each_symbol(const std::function<void(const Symbol&)>& visit) const override;
  std::string describe(const Names& name) const override;

  // Entries are numbered with the members first, and then the classes.
  const std::optional<RuleId>& value_of(size_t entry) const {
    return entry < members.size() ? members[entry].value : others[entry - members.size()].value;
  }

  Expr::Ref empty, opener, separator, closer, link;  // `link` may be null
  std::vector<Member> members;
  std::vector<Others> others;
  uint64_t least, most;
};

// Gives a shortest text of a value's rule.
class EntryValues {
 public:
  virtual std::string text(RuleId rule) = 0;

 protected:
  ~EntryValues() = default;
};

using CountTokens = std::function<Cost(std::string_view)>;

// The many members' keys that may come next, less what has been read. Each can finish the
// collection.
struct KeysAhead {
  std::vector<std::string_view> rests;  // sorted
  Cost most_extra_bytes = 0;            // that finishing takes by one of them, over the cheapest
  Cost longest_entry = 0;               // the bytes of a key's rest, its value and a separator
  // If not null, the plan after any of those entries has no more tokens than the plan from here.
  Local* before_key = nullptr;
};

// A collection's machine writes out the entries that its costs count on. Parsing them one by one
// would make a local for each, and a set of keys for each, in every successor of every state.
class EntryWriter : public Machine {
 public:
  // Where the missing entries lead, if they can be written from `local`; otherwise null.
  virtual Local* after_entries(Local* local) = 0;
  // What comes before them: nothing, or the value and separator after a key that has been read.
  virtual std::string lead(Local* local, EntryValues& values) = 0;
  // Their text, cut where a token is likely to end. It may stop after `most` pieces.
  virtual std::vector<std::string> pieces(Local* local, EntryValues& values, size_t most) = 0;
  // Whether they are too many to spell out for each successor.
  virtual bool lacks_many(Local* local) = 0;
  // If so, a bound on the tokens of the pieces, from sums that are kept.
  virtual Cost most_tokens(Local* local, EntryValues& values, const CountTokens& count) = 0;
  // Nothing unless `local` is before a key or inside one, and there are many.
  virtual std::optional<KeysAhead> keys_ahead(Local* local) = 0;
};

}  // namespace grammarx
