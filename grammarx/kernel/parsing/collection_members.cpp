#include "parsing/collection_members.h"

#include <numeric>

namespace grammarx {

Members::Members(const Collection& rule, Arena& arena) : rule_(rule), arena_(arena) {
  for (uint32_t i = 0; i < rule.members.size(); ++i) {
    const Collection::Member& member = rule.members[i];
    if (!member.ordered && member.required) required_free.push_back(uint32_t(free.size()));
    std::vector<uint32_t>& kind = member.ordered ? ordered : free;
    places.push_back(uint32_t(kind.size()));
    kind.push_back(i);
    is_ordered_.push_back(member.ordered);
    if (member.ordered && member.required) mandatory_end = ordered.size();
  }
  next_required_.assign(ordered.size() + 1, uint32_t(ordered.size()));
  for (uint32_t i = uint32_t(ordered.size()); i-- > 0;) {
    next_required_[i] = rule.members[ordered[i]].required ? i : next_required_[i + 1];
  }
  required_words_.assign((free.size() + 63) / 64, 0);
  none = intern(required_words_);
  for (uint32_t place : required_free) required_words_[place / 64] |= uint64_t{1} << place % 64;
}

uint32_t Members::pending(const Progress& at) const {
  bool after_member = at.phase == Progress::kAfterKey && at.entry < rule_.members.size();
  if (!after_member || rule_.members[at.entry].ordered) return kNoPlace;
  return at.taken->has(places[at.entry]) ? kNoPlace : places[at.entry];
}

const MemberSet* Members::with(const MemberSet* set, uint32_t place, bool and_earlier) {
  std::vector<uint64_t> words(set->words.begin(), set->words.end());
  uint64_t bit = uint64_t{1} << place % 64;
  words[place / 64] |= and_earlier ? bit | (bit - 1) : bit;
  if (and_earlier) std::fill_n(words.begin(), place / 64, ~uint64_t{0});
  return intern(words);
}

const MemberSet* Members::intern(const std::vector<uint64_t>& words) {
  work.spend(words.size() / 2);
  auto equal = [&](const MemberSet& known) { return known.words == Span(words); };
  return sets_.intern(Span(words).hash(), equal, [&] {
    MemberSet set{arena_.copy(words), 0, 0};
    for (size_t i = 0; i < words.size(); ++i) {
      set.size += count_bits(words[i]);
      set.required += count_bits(words[i] & required_words_[i]);
    }
    return arena_.make(set);
  });
}

std::vector<uint32_t> Members::next(const Progress& at) const {
  size_t ordered_end = std::min<size_t>(ordered.size(), next_required_[at.position] + 1);
  size_t free_end = at.position < mandatory_end ? 0 : free.size();
  if (at.in_order) {
    auto is_missing = [&](uint32_t place) { return !at.taken->has(place); };
    auto first = std::find_if(required_free.begin(), required_free.end(), is_missing);
    if (first != required_free.end()) free_end = std::min<size_t>(free_end, *first + 1);
  }
  bool is_in_key = at.phase == Progress::kInKey;
  std::vector<uint32_t> found(is_in_key ? at.end - at.entry : ordered_end - at.position + free_end);
  work.spend(found.size() / 32);
  uint32_t* last = found.data();
  auto offer = [&, position = at.position, taken = *at.taken](uint32_t member) {
    uint32_t place = places[member];
    *last = member;
    last += is_ordered_[member] ? place >= position && place < ordered_end
                                : place < free_end && !taken.has(place);
  };
  if (is_in_key) {
    std::for_each(sorted_.begin() + at.entry, sorted_.begin() + at.end, offer);
  } else {
    std::for_each(ordered.begin() + at.position, ordered.begin() + ordered_end, offer);
    std::for_each(free.begin(), free.begin() + free_end, offer);
  }
  found.resize(last - found.data());
  return found;
}

const std::vector<uint32_t>& Members::sorted() {
  if (!sorted_.empty()) return sorted_;
  sorted_.resize(rule_.members.size());
  std::iota(sorted_.begin(), sorted_.end(), 0);
  auto by_key = [&](uint32_t a, uint32_t b) { return rule_.members[a].key < rule_.members[b].key; };
  std::sort(sorted_.begin(), sorted_.end(), by_key);
  return sorted_;
}

}  // namespace grammarx
