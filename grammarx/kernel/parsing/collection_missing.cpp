#include "parsing/collection_missing.h"

#include <cctype>
#include <numeric>

#include "lexemes/distance.h"

namespace grammarx {

CollectionTerms::CollectionTerms(const Collection& rule, Terms& terms)
    : empty(terms.convert(*rule.empty)),
      opener(terms.convert(*rule.opener)),
      separator(terms.convert(*rule.separator)),
      closer(terms.convert(*rule.closer)),
      link(rule.link ? terms.convert(*rule.link) : terms.empty),
      members_(rule.members.size()) {
  for (const Collection::Member& member : rule.members) keys.push_back(terms.literal(member.key));
  for (size_t i = 0; i < rule.others.size(); ++i) {
    keys.push_back(terms.convert(*rule.others[i].keys));
    if (keys.back()->is(Term::kOpen)) throw BadInput("a class of keys has an open condition");
    required_classes |= uint64_t{rule.others[i].required} << i;
  }
}

Term* CollectionTerms::member_keys(Terms& terms) {
  if (!member_keys_) member_keys_ = terms.either(TermList(keys.begin(), keys.begin() + members_));
  return member_keys_;
}

MissingEntries::MissingEntries(const Collection& rule, Machines& machines, CollectionTerms& lexemes,
                               Members& members)
    : rule_(rule),
      machines_(machines),
      terms_(machines.terms),
      lexemes_(lexemes),
      members_(members),
      spares_(rule.others.size()) {
  auto is_required = [](const Collection::Member& member) { return member.required; };
  has_one_source_ =
      rule.others.size() == 1 && std::all_of(rule.members.begin(), rule.members.end(), is_required);
}

void MissingEntries::update() {
  work.spend(rule_.members.size() + 1);
  optional_by_cost_.reset();
  member_costs_.clear();
  for (size_t member = 0; member < rule_.members.size(); ++member) {
    member_costs_.push_back(plus(lexemes_.keys[member]->shortest, value_cost(member)));
  }
  bytes_.required.clear();
  bytes_.dearest.clear();
  mandatory_.assign(members_.ordered.size() + 1, {0, 0});
  for (size_t i = members_.ordered.size(); i-- > 0;) {
    uint32_t member = members_.ordered[i];
    Total after = mandatory_[i + 1];
    bool required = rule_.members[member].required;
    mandatory_[i] =
        required ? Total{after.count + 1, plus(after.cost, member_cost(member))} : after;
  }
}

Cost MissingEntries::value_cost(size_t entry) {
  const std::optional<RuleId>& value = rule_.value_of(entry);
  return value ? plus(machines_.cost(lexemes_.link), machines_[*value].start_cost) : 0;
}

std::string MissingEntries::value_text(size_t entry, EntryValues& values) {
  const std::optional<RuleId>& value = rule_.value_of(entry);
  return value ? example(terms_, lexemes_.link) + values.text(*value) : "";
}

uint64_t MissingEntries::required_count(const Progress& at) const {
  uint32_t pending = members_.pending(at);
  uint64_t appeared = at.taken->required;
  appeared += pending != Members::kNoPlace && rule_.members[members_.free[pending]].required;
  return mandatory_[at.position].count + members_.required_free.size() - appeared +
         count_bits(lexemes_.required_classes & ~at.classes);
}

uint64_t MissingEntries::fillers_wanted(const Progress& at, bool before_key) const {
  uint64_t least = std::max(rule_.least, at.count + before_key);
  return least - std::min(least, at.count + required_count(at));
}

SpareKeys& MissingEntries::spares(size_t entry) {
  std::unique_ptr<SpareKeys>& list = spares_[entry - rule_.members.size()];
  if (!list) {
    Term* keys = terms_.minus(lexemes_.keys[entry], lexemes_.member_keys(terms_));
    list = std::make_unique<SpareKeys>(terms_, keys);
  }
  return *list;
}

// The first `wanted`, or all if there are fewer.
std::vector<const std::string*> MissingEntries::unused_keys(size_t entry, Term* seen,
                                                            uint64_t wanted) {
  std::vector<const std::string*> found;
  for (size_t i = 0; found.size() < wanted; ++i) {
    work.spend();
    const std::string* key = spares(entry).at(i);
    if (!key) break;
    if (!terms_.derive(seen, *key)->nullable()) found.push_back(key);
  }
  return found;
}

Span<uint32_t> MissingEntries::optional_by_cost() {
  if (optional_by_cost_) return *optional_by_cost_;
  work.spend(rule_.members.size() / 4);
  std::vector<uint32_t> found;
  for (uint32_t member = 0; member < rule_.members.size(); ++member) {
    if (!rule_.members[member].required) found.push_back(member);
  }
  auto is_cheaper = [&](uint32_t a, uint32_t b) { return member_cost(a) < member_cost(b); };
  std::stable_sort(found.begin(), found.end(), is_cheaper);
  return optional_by_cost_.emplace(std::move(found));
}

// A key of each required class that is lacking, and the `wanted` cheapest fillers. Members come
// first and in their order, so they can be written as they stand. Null if there are too few.
std::optional<std::vector<MissingEntries::Filler>> MissingEntries::choose_fillers(
    const Progress& at, uint64_t wanted) {
  std::vector<Filler> chosen, optional;
  for (uint32_t member : wanted > 0 ? optional_by_cost() : Span<uint32_t>()) {
    if (optional.size() == wanted) break;
    uint32_t place = members_.places[member];
    const Collection::Member& each = rule_.members[member];
    bool is_left = each.ordered ? place >= at.position : !members_.has_appeared(at, place);
    if (is_left) optional.push_back({member_cost(member), member, 0, &each.key});
  }
  for (size_t i = 0; i < rule_.others.size(); ++i) {
    size_t entry = rule_.members.size() + i;
    bool lacking = (lexemes_.required_classes & ~at.classes) >> i & 1;
    std::vector<const std::string*> keys = unused_keys(entry, at.seen, wanted + lacking);
    if (lacking && keys.empty()) return std::nullopt;
    for (size_t place = 0; place < keys.size(); ++place) {
      Filler filler{plus(keys[place]->size(), value_cost(entry)), entry, place, keys[place]};
      (lacking && place == 0 ? chosen : optional).push_back(filler);
    }
  }
  work.spend(optional.size() / 4 + (at.position + at.taken->size) / 32);
  if (optional.size() < wanted) return std::nullopt;
  auto is_earlier = [](auto& a, auto& b) {
    return std::tie(a.entry, a.place) < std::tie(b.entry, b.place);
  };
  auto is_cheaper = [&](auto& a, auto& b) {
    return a.cost != b.cost ? a.cost < b.cost : is_earlier(a, b);
  };
  std::nth_element(optional.begin(), optional.begin() + wanted, optional.end(), is_cheaper);
  chosen.insert(chosen.end(), optional.begin(), optional.begin() + wanted);
  std::sort(chosen.begin(), chosen.end(), is_earlier);
  return chosen;
}

// The sum of `weight(entry, key)` over the missing entries, except the ordered required members.
template <class Weigh>
Cost MissingEntries::weigh(const Progress& at, bool before_key, Sums& sums, Weigh weight) {
  auto of_member = [&](uint32_t place) {
    return weight(members_.free[place], rule_.members[members_.free[place]].key);
  };
  Cost total = 0;
  if (at.taken->required < members_.required_free.size()) {
    total = sums.required.memo(at.taken, [&] {
      work.spend(1 + members_.required_free.size() / 16);
      Cost sum = 0;
      for (uint32_t place : members_.required_free) {
        if (!at.taken->has(place)) sum = plus(sum, of_member(place));
      }
      return sum;
    });
  }
  uint32_t pending = members_.pending(at);
  if (total < kHuge && pending != Members::kNoPlace) {
    if (rule_.members[members_.free[pending]].required) total -= of_member(pending);
  }
  uint64_t wanted = fillers_wanted(at, before_key);
  uint64_t lacking = count_bits(lexemes_.required_classes & ~at.classes);
  if (wanted + lacking == 0) return total;
  if (!counts_only(wanted)) {
    std::optional<std::vector<Filler>> fillers = choose_fillers(at, wanted);
    if (!fillers) return kNever;
    for (const Filler& filler : *fillers) total = plus(total, weight(filler.entry, *filler.key));
    return total;
  }
  if (sums.dearest.empty()) {
    size_t entry = rule_.members.size();
    std::vector<Cost> weights;
    for (const std::string* key : first_spares()) weights.push_back(weight(entry, *key));
    if (weights.size() < rule_.least - entry) return kNever;
    std::sort(weights.rbegin(), weights.rend());
    std::partial_sum(weights.begin(), weights.end(), weights.begin(), plus);
    sums.dearest = std::move(weights);
  }
  return plus(total, sums.dearest[wanted + lacking - 1]);
}

// As many as the one class must give in all. Whichever keys are written, enough of these are left.
std::vector<const std::string*> MissingEntries::first_spares() {
  return unused_keys(rule_.members.size(), terms_.dead, rule_.least - rule_.members.size());
}

Cost MissingEntries::bytes(const Progress& at, bool before_key) {
  uint64_t count = required_count(at) + fillers_wanted(at, before_key);
  if (at.count + count > rule_.most) return kNever;
  auto weight = [&](size_t entry, const std::string& key) {
    return entry < rule_.members.size() ? member_cost(entry) : plus(key.size(), value_cost(entry));
  };
  Cost entries = plus(mandatory_[at.position].cost, weigh(at, before_key, bytes_, weight));
  Cost separators = times(count - before_key, machines_.cost(lexemes_.separator));
  return plus(plus(entries, separators), machines_.cost(lexemes_.closer));
}

const std::string* MissingEntries::dearest_key(const Progress& at) {
  uint64_t wanted = fillers_wanted(at, false);
  if (wanted == 0 || counts_only(wanted)) return nullptr;
  std::vector<const std::string*> keys = unused_keys(at.entry, at.seen, wanted);
  auto is_shorter = [](auto* a, auto* b) { return a->size() < b->size(); };
  return keys.empty() ? nullptr : *std::min_element(keys.begin(), keys.end(), is_shorter);
}

Term* MissingEntries::contested(const Progress& at) {
  auto any_of = [&](const std::vector<const std::string*>& keys) {
    TermList texts;
    for (const std::string* key : keys) texts.push_back(terms_.literal(*key));
    return terms_.either(std::move(texts));
  };
  uint64_t wanted = fillers_wanted(at, false);
  if (!counts_only(wanted)) return any_of(unused_keys(at.entry, at.seen, wanted + 1));
  // The cost is the same for any key, but the side of an `&` reads the keys themselves.
  if (!machines_.has_sides()) return nullptr;
  if (!first_spares_) first_spares_ = any_of(first_spares());
  return first_spares_;
}

bool MissingEntries::are_many(const Progress& at) const {
  return required_count(at) + fillers_wanted(at, true) > kFewEntries;
}

bool MissingEntries::are_many_members(const Progress& at) const {
  return at.position >= members_.mandatory_end && at.classes == lexemes_.required_classes &&
         fillers_wanted(at, true) == 0 && are_many(at);
}

// Punctuation that all keys begin with, such as a string's quote. Tokens join it to the separator.
const std::string& MissingEntries::shared_start() {
  if (shared_start_) return *shared_start_;
  std::string text;
  Term* keys = terms_.either(lexemes_.keys);
  while (!keys->nullable() && keys->first.size() == 1) {
    uint8_t only = 0;
    keys->first.each([&](uint8_t byte) { only = byte; });
    if (!std::ispunct(only)) break;
    work.spend();
    text.push_back(char(only));
    keys = terms_.derive(keys, only);
  }
  return shared_start_.emplace(text);
}

// From after the shared start, to the end of the value.
std::string MissingEntries::piece(size_t entry, const std::string& key, EntryValues& values) {
  return key.substr(shared_start().size()) + value_text(entry, values);
}

std::vector<std::string> MissingEntries::pieces(const Progress& at, EntryValues& values,
                                                size_t most) {
  std::vector<std::string> found{shared_start()};
  std::string joint = example(terms_, lexemes_.separator) + shared_start();
  auto add = [&](size_t entry, const std::string& key) {
    if (found.size() > most) return;
    if (found.size() > 1) found.back() += joint;
    found.push_back(piece(entry, key, values));
    work.spend(2 + found.back().size() / 16);
  };
  for (uint32_t place : members_.required_free) {
    uint32_t member = members_.free[place];
    if (!members_.has_appeared(at, place)) add(member, rule_.members[member].key);
  }
  uint64_t wanted = fillers_wanted(at, true);
  if (has_one_source_) wanted = std::min<uint64_t>(wanted, most);  // they come in the list's order
  std::optional<std::vector<Filler>> fillers = choose_fillers(at, wanted);
  GRAMMARX_ASSERT(fillers.has_value());
  for (const Filler& filler : *fillers) add(filler.entry, *filler.key);
  return found;
}

Cost MissingEntries::most_tokens(const Progress& at, EntryValues& values,
                                 const CountTokens& count) {
  auto weight = [&](size_t entry, const std::string& key) {
    return piece_tokens_.memo(&key, [&] {
      std::string text = piece(entry, key, values);
      // Any of them may be the last, which has no separator.
      return std::max(count(text),
                      count(text + example(terms_, lexemes_.separator) + shared_start()));
    });
  };
  return plus(count(shared_start()), weigh(at, true, tokens_, weight));
}

}  // namespace grammarx
