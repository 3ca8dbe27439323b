// How far a collection has got, and which of its members may come next.
//
// Invariant: sets of members are interned, so a `Progress` compares as bytes. A mask reaches the
// end of many keys and goes on from few, so the free member whose key was just read joins the set
// only when the text goes on.
//
// Ownership: a collection's machine owns one `Members`. The sets live in the session's arena.
#pragma once

#include "parsing/collection.h"

namespace grammarx {

// Some of the free members.
struct MemberSet {
  Span<uint64_t> words;  // a bit for each place in `Members::free`
  uint64_t size, required;

  bool has(size_t place) const { return words[place / 64] >> (place % 64) & 1; }
};

struct Progress {
  enum Phase : uint32_t {
    kStart,
    kBeforeKey,
    kInKey,  // some members' keys have the same first `depth` bytes, and those have been read
    kAfterUnknownKey,
    kAfterKey,
    kBeforeValue,
    kAfterEntry,
    kBeforeCloser,  // in a completion, whose entries were written at once
    kDone,
  };

  Phase phase;
  uint32_t entry;       // the one being written; for kInKey, the first place in `Members::sorted`
  uint32_t end, depth;  // for kInKey
  uint32_t position;    // the first place in `Members::ordered` that may still come
  uint32_t in_order;    // set in a search: a free member rules out the optional ones before it
  uint64_t count;       // entries so far; stops at `least` if there is no maximum
  uint64_t classes;     // the required classes that have appeared
  const MemberSet* taken;
  Term* seen;  // the classes' keys so far
};

class Members {
 public:
  static constexpr uint32_t kNoPlace = ~uint32_t{0};

  Members(const Collection& rule, Arena& arena);

  // The place of the free member that was just read, if it is not in `taken` yet.
  uint32_t pending(const Progress& at) const;
  bool has_appeared(const Progress& at, uint32_t place) const {
    return at.taken->has(place) || pending(at) == place;
  }
  // `set` with the free member at `place` and, if `and_earlier`, all those before it.
  const MemberSet* with(const MemberSet* set, uint32_t place, bool and_earlier);
  // The members that may come next, among those that `at` stands for.
  std::vector<uint32_t> next(const Progress& at) const;
  // All members, by key. It is made on first use, since few collections need it.
  const std::vector<uint32_t>& sorted();

  const MemberSet* none;
  std::vector<uint32_t> ordered, free;  // members
  std::vector<uint32_t> places;         // for each member, its place in `ordered` or `free`
  std::vector<uint32_t> required_free;  // places in `free`
  size_t mandatory_end = 0;             // past the last required place in `ordered`

 private:
  const MemberSet* intern(const std::vector<uint64_t>& words);

  const Collection& rule_;
  Arena& arena_;
  Interner<MemberSet> sets_;
  std::vector<uint64_t> required_words_;  // `required_free`, as bits
  std::vector<char> is_ordered_;          // for each member; packed, since `next` goes through many
  std::vector<uint32_t> next_required_;   // for each place in `ordered`
  std::vector<uint32_t> sorted_;
};

}  // namespace grammarx
