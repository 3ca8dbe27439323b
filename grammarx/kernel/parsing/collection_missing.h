// The entries that a collection still lacks: their cost in bytes and in tokens, and their text.
//
// They are the required members, a key of each required class, and then *fillers* up to the least
// number: the cheapest optional members and spare keys. A cost is asked for every successor of
// every state, so it comes from sums that are kept, and does not go through the entries.
//
// Where many fillers must come from one class, the cost supposes that the keys so far were its
// cheapest. It then depends on their number alone.
//
// Invariant: `pieces` has no more bytes than `bytes` says, and no more tokens than `most_tokens`.
//
// Ownership: a collection's machine owns one `MissingEntries`.
#pragma once

#include "parsing/collection_members.h"
#include "parsing/spare_keys.h"

namespace grammarx {

// A collection's lexemes, for one vocabulary.
struct CollectionTerms {
  CollectionTerms(const Collection& rule, Terms& terms);
  // What no class may give: the members' keys.
  Term* member_keys(Terms& terms);

  Term *empty, *opener, *separator, *closer, *link;
  TermList keys;  // for each entry
  uint64_t required_classes = 0;

 private:
  size_t members_;
  Term* member_keys_ = nullptr;
};

class MissingEntries {
 public:
  MissingEntries(const Collection& rule, Machines& machines, CollectionTerms& lexemes,
                 Members& members);

  // After the other machines' start costs have changed.
  void update();
  Cost value_cost(size_t entry);
  std::string value_text(size_t entry, EntryValues& values);
  Cost member_cost(size_t member) const { return member_costs_[member]; }
  // To the end of the closer. Before a key, at least one entry must come, with no separator first.
  Cost bytes(const Progress& at, bool before_key);

  // Whether the cost depends on how many keys were written, and not on which.
  bool counts_only(const Progress& at) const { return counts_only(fillers_wanted(at, false)); }
  // The key to suppose for one that is not known, because it makes the rest dearest; null if the
  // rest does not depend on it.
  const std::string* dearest_key(const Progress& at);
  // The keys that would make a completion use others.
  Term* contested(const Progress& at);

  // Whether many members are missing and nothing else is, so that writing any entry lowers the
  // sums.
  bool are_many_members(const Progress& at) const;

  // These three are for a place next to a key, with no ordered member that is required still to
  // come.
  bool are_many(const Progress& at) const;
  std::vector<std::string> pieces(const Progress& at, EntryValues& values, size_t most);
  Cost most_tokens(const Progress& at, EntryValues& values, const CountTokens& count);

 private:
  // With more entries than this, sums stand in for the text. Up to it, the exact text is short
  // enough to spell out for each successor, and saves a token or two at its ends.
  static constexpr uint64_t kFewEntries = 8;

  struct Total {
    uint64_t count;
    Cost cost;
  };
  struct Filler {
    Cost cost;
    size_t entry, place;  // for a class, its place among the unused keys
    const std::string* key;
  };
  // What the entries weigh, in bytes or in tokens.
  struct Sums {
    Map<const MemberSet*, Cost> required;  // the free ones that are not in the set
    std::vector<Cost> dearest;             // the sums of the dearest 1, 2, 3... of `first_spares`
  };

  uint64_t required_count(const Progress& at) const;
  uint64_t fillers_wanted(const Progress& at, bool before_key) const;
  bool counts_only(uint64_t fillers) const { return has_one_source_ && fillers > kFewEntries; }
  std::optional<std::vector<Filler>> choose_fillers(const Progress& at, uint64_t wanted);
  std::vector<const std::string*> unused_keys(size_t entry, Term* seen, uint64_t wanted);
  Span<uint32_t> optional_by_cost();
  std::vector<const std::string*> first_spares();
  SpareKeys& spares(size_t entry);

  template <class Weigh>
  Cost weigh(const Progress& at, bool before_key, Sums& sums, Weigh weight);
  std::string piece(size_t entry, const std::string& key, EntryValues& values);
  const std::string& shared_start();

  const Collection& rule_;
  Machines& machines_;
  Terms& terms_;
  CollectionTerms& lexemes_;
  Members& members_;
  bool has_one_source_;  // of fillers: one class, and no optional member
  std::vector<Cost> member_costs_;
  std::optional<std::vector<uint32_t>> optional_by_cost_;
  std::vector<Total> mandatory_;  // the required members from each place in `ordered` on
  std::vector<std::unique_ptr<SpareKeys>> spares_;
  Term* first_spares_ = nullptr;
  Sums bytes_, tokens_;
  Map<const std::string*, Cost> piece_tokens_;  // by key
  std::optional<std::string> shared_start_;
};

}  // namespace grammarx
