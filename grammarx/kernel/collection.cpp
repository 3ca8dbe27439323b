#include "collection.h"

#include "distance.h"

namespace grammarx {
namespace {

class CollectionMachine : public Machine {
  enum Phase : uint32_t { kStart, kBeforeKey, kAfterKey, kBeforeValue, kAfterEntry, kDone };
  using Bits = Span<uint64_t>;
  struct Key {
    Phase phase;
    uint32_t entry;     // from kAfterKey to kBeforeValue: a member, or past them a class
    uint32_t position;  // the first of `ordered_` that may still come
    uint32_t in_order;  // set in a search: a free member rules out the optional ones before it
    uint64_t count;     // entries so far; stops at `least` if there is no maximum
    uint64_t classes;   // the required classes that have appeared
    const Bits* taken;  // which of `free_` have appeared
    Term* seen;         // the other keys so far
  };

 public:
  CollectionMachine(const Collection& rule, Machines& machines)
      : rule_(rule), machines_(machines), terms_(machines.terms), locals_(this, machines.arena) {
    for (uint32_t i = 0; i < rule.members.size(); ++i) {
      const auto& member = rule.members[i];
      if (!member.ordered && member.required) required_free_.push_back(uint32_t(free_.size()));
      (member.ordered ? ordered_ : free_).push_back(i);
      keys_.push_back(terms_.literal(member.key));
      if (member.ordered && member.required) mandatory_end_ = ordered_.size();
    }
    for (size_t i = 0; i < rule.others.size(); ++i) {
      keys_.push_back(terms_.convert(*rule.others[i].keys));
      if (keys_.back()->is(Term::kOpen)) throw BadInput("a class of keys has an open condition");
      required_classes_ |= uint64_t{rule.others[i].required} << i;
    }
    separator_ = terms_.convert(*rule.separator);
    closer_ = terms_.convert(*rule.closer);
    link_ = rule.link ? terms_.convert(*rule.link) : terms_.empty;
    first_ = {kStart,     0, 0, 0, 0, 0, bits(std::vector<uint64_t>((free_.size() + 63) / 64)),
              terms_.dead};
  }

  Local* start() override { return locals_[first_]; }

  void expand(Local* local, Moves& out) override {
    Key key = locals_.key(local);
    auto scan = [&](Term* lexeme, Phase phase) {
      out.push_back(Move::scan(lexeme, at(key, phase)));
    };
    switch (key.phase) {
      case kStart:
        if (may_close(key)) scan(terms_.convert(*rule_.empty), kDone);
        if (rule_.most > 0) scan(terms_.convert(*rule_.opener), kBeforeKey);
        return;
      case kBeforeKey:
        return expand_keys(key, out);
      case kAfterKey:
        if (value_of(key.entry)) return scan(link_, kBeforeValue);
        return out.push_back(Move::jump(at(key, kAfterEntry)));
      case kBeforeValue:
        return machines_.match(*value_of(key.entry), at(key, kAfterEntry), out);
      case kAfterEntry:
        if (may_close(key)) scan(closer_, kDone);
        if (key.count < rule_.most) scan(separator_, kBeforeKey);
        return;
      case kDone:
        return out.push_back(Move::give());
    }
  }

  Cost cost(Local* local) override {
    const Key& key = locals_.key(local);
    switch (key.phase) {
      case kStart:
        return start_cost;
      case kBeforeKey: {
        Cost best = kNever;
        for (const Move& move : machines_.moves(local)) {
          Cost rest = machines_.cost(move.next);
          if (plus(move.lexeme->shortest, rest) >= best) continue;
          Term* lexeme = move.excluded ? terms_.minus(move.lexeme, move.excluded) : move.lexeme;
          best = std::min(best, plus(machines_.cost(lexeme), rest));
        }
        return best;
      }
      case kAfterKey:
        return plus(value_cost(key.entry), rest_cost(key));
      case kBeforeValue:
        return plus(machines_[*value_of(key.entry)].start_cost, rest_cost(key));
      case kAfterEntry:
        return rest_cost(key);
      default:
        return 0;
    }
  }

  Cost update_costs() override {
    work.spend(ordered_.size() + 1);
    mandatory_.assign(ordered_.size() + 1, {0, 0});
    for (size_t i = ordered_.size(); i-- > 0;) {
      mandatory_[i] = mandatory_[i + 1];
      if (rule_.members[ordered_[i]].required) add(mandatory_[i], member_cost(ordered_[i]));
    }
    if (may_close(first_)) {
      Cost nothing = machines_.cost(terms_.convert(*rule_.empty));
      if (nothing != kNever) return nothing;
    }
    Total entries = missing(first_, std::max<uint64_t>(rule_.least, 1));
    return plus(machines_.cost(terms_.convert(*rule_.opener)), with_punctuation(entries, true));
  }

  Local* simplify(Local* local) override {
    constexpr size_t kMembersInAnyOrder = 6;  // a search visits every subset of them
    Key key = locals_.key(local);
    size_t left = free_.size();
    for (uint64_t word : *key.taken) left -= count_bits(word);
    if (left > kMembersInAnyOrder) key.in_order = 1;
    return locals_[key];
  }

  Local* record(Local* next, const std::string* text) override {
    if (!text) return next;
    Key key = locals_.key(next);
    key.seen = terms_.either({key.seen, terms_.literal(*text)});
    return locals_[key];
  }

  // The keys that a shortest completion would use next: taking one now makes it use another.
  Term* contested(Local* next) override {
    const Key& key = locals_.key(next);
    uint64_t wanted = 1 + (rule_.least > key.count ? rule_.least - key.count : 0);
    TermList texts;
    for (const std::string& text : spare_keys(key.entry, key.seen, wanted)) {
      texts.push_back(terms_.literal(text));
    }
    return terms_.either(std::move(texts));
  }

 private:
  struct Total {
    uint64_t count;
    Cost cost;
  };
  static void add(Total& total, Cost cost) { total = {total.count + 1, plus(total.cost, cost)}; }
  static bool has(const Key& key, size_t i) { return (*key.taken)[i / 64] >> (i % 64) & 1; }

  const Bits* bits(const std::vector<uint64_t>& words) {
    work.spend(words.size() / 2);
    auto equal = [&](const Bits& known) { return known == Bits(words); };
    auto make = [&] { return machines_.arena.make(machines_.arena.copy(words)); };
    return bitsets_.intern(Bits(words).hash(), equal, make);
  }

  Local* at(Key key, Phase phase) {
    if (phase == kDone) key = first_;
    if (phase != kAfterKey && phase != kBeforeValue) key.entry = 0;
    key.phase = phase;
    return locals_[key];
  }

  const std::optional<RuleId>& value_of(size_t entry) const {
    size_t members = rule_.members.size();
    return entry < members ? rule_.members[entry].value : rule_.others[entry - members].value;
  }

  bool may_close(const Key& key) const {
    auto appeared = [&](uint32_t i) { return has(key, i); };
    return key.position >= mandatory_end_ && key.count >= rule_.least &&
           key.classes == required_classes_ &&
           std::all_of(required_free_.begin(), required_free_.end(), appeared);
  }

  void expand_keys(Key key, Moves& out) {
    if (rule_.most != kUnbounded || key.count < rule_.least) ++key.count;
    auto after = [&](Key next, size_t entry) {
      next.entry = uint32_t(entry);
      return at(next, kAfterKey);
    };
    for (Key next = key; next.position < ordered_.size();) {
      uint32_t member = ordered_[next.position++];
      out.push_back(Move::scan(keys_[member], after(next, member)));
      if (rule_.members[member].required) break;
    }
    if (key.position < mandatory_end_) return;
    std::vector<uint64_t> taken(key.taken->begin(), key.taken->end());
    for (size_t i = 0; i < free_.size(); ++i) {
      if (has(key, i)) continue;
      Key next = key;
      taken[i / 64] ^= uint64_t{1} << (i % 64);
      next.taken = bits(taken);
      out.push_back(Move::scan(keys_[free_[i]], after(next, free_[i])));
      if (!key.in_order) taken[i / 64] ^= uint64_t{1} << (i % 64);
      if (key.in_order && rule_.members[free_[i]].required) break;
    }
    for (size_t i = 0; i < rule_.others.size(); ++i) {
      Key next = key;
      next.classes |= required_classes_ & uint64_t{1} << i;
      size_t entry = rule_.members.size() + i;
      out.push_back(Move::recorded(keys_[entry], excluded(key.seen), after(next, entry)));
    }
  }

  Term* excluded(Term* seen) {
    if (!member_keys_) {
      member_keys_ = terms_.either(TermList(keys_.begin(), keys_.begin() + rule_.members.size()));
    }
    return terms_.either({member_keys_, seen});
  }

  // Up to `wanted` short keys of a class that are not among `seen`.
  std::vector<std::string> spare_keys(size_t entry, Term* seen, uint64_t wanted) {
    if (spares_.empty()) spares_.resize(rule_.others.size());
    Spares& spares = spares_[entry - rule_.members.size()];
    if (!spares.rest) spares.rest = terms_.minus(keys_[entry], excluded(terms_.dead));
    std::vector<std::string> found;
    for (size_t i = 0; found.size() < wanted; ++i) {
      work.spend();
      if (i == spares.keys.size()) {
        if (distance(terms_, spares.rest) == kNever) break;
        std::string text = example(terms_, spares.rest);
        spares.rest = terms_.minus(spares.rest, terms_.literal(text));
        spares.keys.push_back(std::move(text));
      }
      if (!terms_.derive(seen, spares.keys[i])->nullable()) found.push_back(spares.keys[i]);
    }
    return found;
  }

  Cost value_cost(size_t entry) {
    const auto& value = value_of(entry);
    return value ? plus(machines_.cost(link_), machines_[*value].start_cost) : 0;
  }
  Cost member_cost(size_t member) { return plus(keys_[member]->shortest, value_cost(member)); }

  // The entries that must still come: the required ones, then the cheapest up to `least`.
  Total missing(const Key& key, uint64_t least) {
    Total total = mandatory_[key.position];
    for (uint32_t i : required_free_) {
      if (!has(key, i)) add(total, member_cost(free_[i]));
    }
    uint64_t lacking = required_classes_ & ~key.classes;
    uint64_t promised = key.count + total.count + count_bits(lacking);
    if (std::max(promised, least) > rule_.most) return {0, kNever};
    uint64_t wanted = least > promised ? least - promised : 0;
    if (!wanted && !lacking) return total;
    std::vector<Cost> optional;
    for (size_t i = 0; i < rule_.others.size(); ++i) {
      size_t entry = rule_.members.size() + i;
      bool needed = lacking >> i & 1;
      for (const std::string& text : spare_keys(entry, key.seen, wanted + needed)) {
        Cost cost = plus(text.size(), value_cost(entry));
        std::exchange(needed, false) ? add(total, cost) : optional.push_back(cost);
      }
      if (needed) return {0, kNever};
    }
    auto offer = [&](uint32_t member) {
      if (!rule_.members[member].required) optional.push_back(member_cost(member));
    };
    for (size_t i = key.position; i < ordered_.size(); ++i) offer(ordered_[i]);
    for (size_t i = 0; i < free_.size(); ++i) {
      if (!has(key, i)) offer(free_[i]);
    }
    work.spend(optional.size() / 4);
    if (optional.size() < wanted) return {0, kNever};
    std::nth_element(optional.begin(), optional.begin() + wanted, optional.end());
    for (size_t i = 0; i < wanted; ++i) add(total, optional[i]);
    return total;
  }

  Cost with_punctuation(Total entries, bool first_has_none) {
    if (entries.cost == kNever) return kNever;
    Cost separators = times(entries.count - first_has_none, machines_.cost(separator_));
    return plus(plus(entries.cost, separators), machines_.cost(closer_));
  }
  Cost rest_cost(const Key& key) { return with_punctuation(missing(key, rule_.least), false); }

  struct Spares {
    std::vector<std::string> keys;  // shortest first
    Term* rest = nullptr;
  };
  const Collection& rule_;
  Machines& machines_;
  Terms& terms_;
  Locals<Key> locals_;
  Interner<Bits> bitsets_;
  Key first_;
  TermList keys_;  // per member, then per class
  Term *separator_, *closer_, *link_, *member_keys_ = nullptr;
  std::vector<uint32_t> ordered_, free_;  // members
  std::vector<uint32_t> required_free_;   // places in `free_`
  size_t mandatory_end_ = 0;              // past the last required place in `ordered_`
  uint64_t required_classes_ = 0;
  std::vector<Total> mandatory_;  // the required members from each place in `ordered_` on
  std::vector<Spares> spares_;
};

}  // namespace

std::unique_ptr<Machine> Collection::instantiate(Machines& machines) const {
  return std::make_unique<CollectionMachine>(*this, machines);
}

void Collection::each_symbol(const std::function<void(const Symbol&)>& visit) const {
  for (const Expr::Ref& lexeme : {empty, opener, separator, closer}) visit(lexeme);
  if (link) visit(link);
  for (const Member& member : members) {
    if (member.value) visit(*member.value);
  }
  for (const Others& other : others) {
    visit(other.keys);
    if (other.value) visit(*other.value);
  }
}

}  // namespace grammarx
