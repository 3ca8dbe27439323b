#include "collection.h"

#include "distance.h"

namespace grammarx {
namespace {

class CollectionMachine : public Machine {
  enum Phase : uint32_t {
    kStart,
    kBeforeKey,
    kInKey,  // some members' keys have the same first `depth` bytes, and those have been read
    kAfterUnknownKey,
    kAfterKey,
    kBeforeValue,
    kAfterEntry,
    kDone,
  };
  using Bits = Span<uint64_t>;
  struct Key {
    Phase phase;
    uint32_t entry;  // a member, or past them a class; for kInKey, the first place in `sorted_`
    uint32_t end, depth;  // for kInKey
    uint32_t position;    // the first of `ordered_` that may still come
    uint32_t in_order;    // set in a search: a free member rules out the optional ones before it
    uint64_t count;       // entries so far; stops at `least` if there is no maximum
    uint64_t classes;     // the required classes that have appeared
    const Bits* taken;    // which of `free_` have appeared
    Term* seen;           // the other keys so far
  };

 public:
  CollectionMachine(const Collection& rule, Machines& machines)
      : rule_(rule), machines_(machines), terms_(machines.terms), locals_(this, machines.arena) {
    for (uint32_t i = 0; i < rule.members.size(); ++i) {
      const auto& member = rule.members[i];
      if (!member.ordered && member.required) required_free_.push_back(uint32_t(free_.size()));
      std::vector<uint32_t>& kind = member.ordered ? ordered_ : free_;
      places_.push_back(uint32_t(kind.size()));
      kind.push_back(i);
      keys_.push_back(terms_.literal(member.key));
      if (member.ordered && member.required) mandatory_end_ = ordered_.size();
    }
    for (size_t i = 0; i < rule.others.size(); ++i) {
      keys_.push_back(terms_.convert(*rule.others[i].keys));
      if (keys_.back()->is(Term::kOpen)) throw BadInput("a class of keys has an open condition");
      required_classes_ |= uint64_t{rule.others[i].required} << i;
    }
    next_required_.assign(ordered_.size() + 1, uint32_t(ordered_.size()));
    for (uint32_t i = uint32_t(ordered_.size()); i-- > 0;) {
      next_required_[i] = rule.members[ordered_[i]].required ? i : next_required_[i + 1];
    }
    separator_ = terms_.convert(*rule.separator);
    closer_ = terms_.convert(*rule.closer);
    link_ = rule.link ? terms_.convert(*rule.link) : terms_.empty;
    first_.taken = bits(std::vector<uint64_t>((free_.size() + 63) / 64));
    first_.seen = terms_.dead;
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
      case kInKey:
        return expand_members(key, out);
      case kAfterUnknownKey:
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
      case kInKey:
        return cheapest_member(key);
      case kAfterUnknownKey:
        // At worst the key is the shortest, which the completion would have liked to use.
        return plus(value_cost(key.entry), rest_cost(with_shortest_key(key)));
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
    if (left > kMembersInAnyOrder && key.phase != kInKey) key.in_order = 1;
    return locals_[key.phase == kAfterUnknownKey ? with_shortest_key(key) : key];
  }

  Local* record(Local* next, const std::string* text) override {
    return text ? locals_[with_key(locals_.key(next), *text)] : next;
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
    if (phase != kBeforeValue) key.entry = 0;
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

  Key with_key(Key key, const std::string& text) {
    key.phase = kAfterKey;
    key.seen = terms_.with_text(key.seen, text);
    return key;
  }

  // Stands in for an unknown key, where more keys must follow and so it matters.
  Key with_shortest_key(const Key& key) {
    if (key.count >= rule_.least) return key;
    std::vector<std::string> shortest = spare_keys(key.entry, key.seen, 1);
    return shortest.empty() ? key : with_key(key, shortest[0]);
  }

  Key after_key(Key key, size_t entry) const {
    if (rule_.most != kUnbounded || key.count < rule_.least) ++key.count;
    key.phase = entry < rule_.members.size() ? kAfterKey : kAfterUnknownKey;
    key.entry = uint32_t(entry);
    key.end = key.depth = 0;
    return key;
  }

  // Calls `visit(member)` for each member that may come next, among those that `key` stands for.
  template <class Visit>
  void each_member(const Key& key, Visit visit) {
    size_t ordered_end = std::min<size_t>(ordered_.size(), next_required_[key.position] + 1);
    size_t free_end = key.position < mandatory_end_ ? 0 : free_.size();
    for (uint32_t i : required_free_) {
      if (key.in_order && !has(key, i)) free_end = std::min<size_t>(free_end, i + 1);
    }
    auto offer = [&](uint32_t member) {
      uint32_t place = places_[member];
      if (rule_.members[member].ordered ? place >= key.position && place < ordered_end
                                        : place < free_end && !has(key, place)) {
        visit(member);
      }
    };
    if (key.phase == kInKey) {
      work.spend((key.end - key.entry) / 32);
      std::for_each(sorted_.begin() + key.entry, sorted_.begin() + key.end, offer);
      return;
    }
    std::for_each(ordered_.begin() + key.position, ordered_.begin() + ordered_end, offer);
    std::for_each(free_.begin(), free_.begin() + free_end, offer);
  }

  // `taken` is room for the bits of the result, which is not interned.
  Key after_member(const Key& key, uint32_t member, std::vector<uint64_t>& taken) const {
    Key next = after_key(key, member);
    taken.assign(key.taken->begin(), key.taken->end());
    size_t place = places_[member];
    if (rule_.members[member].ordered) {
      next.position = uint32_t(place + 1);
      return next;
    }
    for (size_t i = key.in_order ? 0 : place; i <= place; ++i)
      taken[i / 64] |= uint64_t{1} << i % 64;
    return next;
  }

  Cost cheapest_member(const Key& key) {
    Cost best = kNever;
    std::optional<Cost> after_optional;  // alike for all of them, once there are enough entries
    std::vector<uint64_t> taken;
    each_member(key, [&](uint32_t member) {
      auto rest = [&] {
        Key next = after_member(key, member, taken);
        Bits view(taken);
        next.taken = &view;
        return rest_cost(next);
      };
      bool is_alike = !rule_.members[member].required && key.count + 1 >= rule_.least;
      if (is_alike && !after_optional) after_optional = rest();
      Cost own = member_cost(member);
      if (own != kNever)
        best = std::min(best, plus(own - key.depth, is_alike ? *after_optional : rest()));
    });
    return best;
  }

  // A few members are offered one by one. Many are narrowed down by their keys' bytes, or writing
  // n of them would take n * n moves.
  void expand_members(Key key, Moves& out) {
    constexpr size_t kFewMembers = 24;
    auto text = [&](uint32_t member) { return std::string_view(rule_.members[member].key); };
    std::vector<uint32_t> members;
    each_member(key, [&](uint32_t member) { members.push_back(member); });
    bool few = members.size() <= kFewMembers || key.in_order;
    ByteSet bytes;
    std::array<uint32_t, 256> positions;  // the latest that offers the same members
    std::vector<uint64_t> taken;
    for (uint32_t member : members) {
      if (!few && text(member).size() > key.depth) {
        uint8_t byte = static_cast<uint8_t>(text(member)[key.depth]);
        uint32_t latest = rule_.members[member].ordered ? places_[member] : key.position;
        positions[byte] = bytes.has(byte) ? std::min(positions[byte], latest) : latest;
        bytes.add(byte);
        continue;
      }
      Key next = after_member(key, member, taken);
      next.taken = bits(taken);
      Term* rest = key.depth ? terms_.literal(text(member).substr(key.depth)) : keys_[member];
      out.push_back(Move::scan(rest, locals_[next]));
    }
    if (few) return;
    if (sorted_.empty()) {
      for (uint32_t i = 0; i < rule_.members.size(); ++i) sorted_.push_back(i);
      std::sort(sorted_.begin(), sorted_.end(), [&](auto a, auto b) { return text(a) < text(b); });
    }
    auto begin = sorted_.begin() + key.entry;
    auto end = key.phase == kInKey ? sorted_.begin() + key.end : sorted_.end();
    bytes.each([&](uint8_t byte) {
      auto past = [&](int limit) {
        return std::partition_point(begin, end, [&](uint32_t member) {
          return text(member).size() <= key.depth || uint8_t(text(member)[key.depth]) <= limit;
        });
      };
      auto from = past(byte - 1), to = past(byte);
      std::string_view low = text(*from), high = text(to[-1]);
      Key next = key;
      next.phase = kInKey;
      next.position = positions[byte];  // so that one local serves many positions
      next.entry = uint32_t(from - sorted_.begin());
      next.end = uint32_t(to - sorted_.begin());
      next.depth = uint32_t(std::mismatch(low.begin(), low.end(), high.begin(), high.end()).first -
                            low.begin());
      Term* shared = terms_.literal(low.substr(key.depth, next.depth - key.depth));
      out.push_back(Move::scan(shared, locals_[next]));
    });
  }

  void expand_keys(const Key& key, Moves& out) {
    expand_members(key, out);
    for (size_t i = 0; i < rule_.others.size() && key.position >= mandatory_end_; ++i) {
      Key next = after_key(key, rule_.members.size() + i);
      next.classes |= required_classes_ & uint64_t{1} << i;
      out.push_back(Move::recorded(keys_[next.entry], excluded(key.seen), locals_[next]));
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
  Key first_{};
  TermList keys_;  // per member, then per class
  Term *separator_, *closer_, *link_, *member_keys_ = nullptr;
  std::vector<uint32_t> ordered_, free_;  // members
  std::vector<uint32_t> sorted_;          // members by key; made if there are many
  std::vector<uint32_t> places_;          // per member, its place in `ordered_` or `free_`
  std::vector<uint32_t> next_required_;   // per place in `ordered_`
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
