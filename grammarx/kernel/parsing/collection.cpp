#include "parsing/collection.h"

#include "lexemes/distance.h"
#include "parsing/collection_missing.h"
#include "parsing/repetition.h"

namespace grammarx {
namespace {

class CollectionMachine : public EntryWriter {
 public:
  CollectionMachine(const Collection& rule, Machines& machines)
      : rule_(rule),
        machines_(machines),
        terms_(machines.terms),
        locals_(this, machines.arena),
        lexemes_(rule, terms_),
        members_(rule, machines.arena),
        missing_(rule, machines, lexemes_, members_) {
    first_.taken = members_.none;
    first_.seen = terms_.dead;
  }

  Local* start() override { return locals_[first_]; }

  void expand(Local* local, Moves& out) override {
    Progress now = locals_.key(local);
    auto scan = [&](Term* lexeme, Progress::Phase phase) {
      out.push_back(Move::scan(lexeme, at(now, phase)));
    };
    switch (now.phase) {
      case Progress::kStart:
        if (may_close(now)) scan(lexemes_.empty, Progress::kDone);
        if (rule_.most > 0) scan(lexemes_.opener, Progress::kBeforeKey);
        return;
      case Progress::kBeforeKey:
        expand_members(now, out);
        return expand_classes(now, out);
      case Progress::kInKey:
        return expand_members(now, out);
      case Progress::kAfterUnknownKey:
      case Progress::kAfterKey:
        if (uint32_t place = members_.pending(now); place != Members::kNoPlace) {
          now.taken = members_.with(now.taken, place, false);
        }
        if (rule_.value_of(now.entry)) return scan(lexemes_.link, Progress::kBeforeValue);
        return out.push_back(Move::jump(at(now, Progress::kAfterEntry)));
      case Progress::kBeforeValue:
        return machines_.match(*rule_.value_of(now.entry), at(now, Progress::kAfterEntry), out);
      case Progress::kAfterEntry:
        if (may_close(now)) scan(lexemes_.closer, Progress::kDone);
        if (now.count < rule_.most) scan(lexemes_.separator, Progress::kBeforeKey);
        return;
      case Progress::kBeforeCloser:
        return scan(lexemes_.closer, Progress::kDone);
      case Progress::kDone:
        return out.push_back(Move::give());
    }
  }

  Cost cost(Local* local) override {
    const Progress& now = locals_.key(local);
    switch (now.phase) {
      case Progress::kStart:
        return start_cost;
      case Progress::kBeforeKey:
        return missing_.bytes(now, true);
      case Progress::kInKey:
        return cheapest_member(now);
      case Progress::kAfterUnknownKey:
        return plus(missing_.value_cost(now.entry), missing_.bytes(with_dearest_key(now), false));
      case Progress::kAfterKey:
        return plus(missing_.value_cost(now.entry), missing_.bytes(now, false));
      case Progress::kBeforeValue:
        return plus(machines_[*rule_.value_of(now.entry)].start_cost, missing_.bytes(now, false));
      case Progress::kAfterEntry:
        return missing_.bytes(now, false);
      case Progress::kBeforeCloser:
        return machines_.cost(lexemes_.closer);
      default:
        return 0;
    }
  }

  Cost update_costs() override {
    missing_.update();
    Cost nothing = may_close(first_) ? machines_.cost(lexemes_.empty) : kNever;
    if (nothing != kNever) return nothing;
    return plus(machines_.cost(lexemes_.opener), missing_.bytes(first_, true));
  }

  Local* simplify(Local* local) override {
    // A search visits every subset of the free members that are left, so 64 at most.
    constexpr size_t kMembersInAnyOrder = 6;
    Progress now = locals_.key(local);
    size_t left = members_.free.size() - now.taken->size;
    left -= members_.pending(now) != Members::kNoPlace;
    bool has_keys_to_come = now.phase != Progress::kBeforeCloser && now.phase != Progress::kInKey;
    if (left > kMembersInAnyOrder && has_keys_to_come) now.in_order = 1;
    // A search only assumes that its keys are unused, so states with other keys can share it.
    if (has_keys_to_come && missing_.counts_only(now)) now.seen = terms_.dead;
    bool supposes_key = now.phase == Progress::kAfterUnknownKey && !machines_.has_sides();
    return locals_[supposes_key ? with_dearest_key(now) : now];
  }

  // The dearest key may be the only one that the side of an `&` allows later on.
  bool trusts_text(Local* local) override {
    const Progress& now = locals_.key(local);
    return machines_.has_sides() && now.phase == Progress::kAfterUnknownKey &&
           missing_.dearest_key(now);
  }

  Local* record(Local* next, const std::string* text) override {
    return text ? locals_[with_key(locals_.key(next), *text)] : next;
  }
  Term* contested(Local* next) override { return missing_.contested(locals_.key(next)); }

  Local* after_entries(Local* local) override {
    const Progress& now = locals_.key(local);
    if (!plain || now.position < members_.mandatory_end) return nullptr;
    bool is_after_key = now.phase == Progress::kAfterKey || now.phase == Progress::kAfterUnknownKey;
    bool can_write = is_after_key ? missing_.are_many(now) : now.phase == Progress::kBeforeKey;
    return can_write ? at(first_, Progress::kBeforeCloser) : nullptr;
  }
  std::string lead(Local* local, EntryValues& values) override {
    const Progress& now = locals_.key(local);
    if (now.phase == Progress::kBeforeKey) return {};
    return missing_.value_text(now.entry, values) + example(terms_, lexemes_.separator);
  }
  std::vector<std::string> pieces(Local* local, EntryValues& values, size_t most) override {
    return missing_.pieces(locals_.key(local), values, most);
  }
  bool lacks_many(Local* local) override { return missing_.are_many(locals_.key(local)); }
  Cost most_tokens(Local* local, EntryValues& values, const CountTokens& count) override {
    return missing_.most_tokens(locals_.key(local), values, count);
  }

  std::optional<KeysAhead> keys_ahead(Local* local) override {
    Progress now = locals_.key(local);
    if (!plain || members_.free.size() <= kFewMembers)
      return {};  // ordered ones share their locals
    if (now.phase == Progress::kBeforeKey) {
      // Keys that all begin alike are one move up to where they part.
      auto first_byte = [&](uint32_t member) { return key_of(member).substr(0, 1); };
      if (first_byte(members_.sorted().front()) == first_byte(members_.sorted().back())) return {};
      now.phase = Progress::kInKey;
      now.end = uint32_t(members_.sorted().size());
    }
    if (now.phase != Progress::kInKey || now.end - now.entry <= kFewMembers) return {};
    KeysAhead keys;
    keys.rests.reserve(now.end - now.entry);
    Cost cheapest = machines_.cost(local), separator = machines_.cost(lexemes_.separator);
    each_member(now, [&](uint32_t member, Cost entry, Cost total) {
      keys.rests.push_back(key_of(member).substr(now.depth));
      keys.most_extra_bytes = std::max(keys.most_extra_bytes, total - std::min(total, cheapest));
      keys.longest_entry = std::max(keys.longest_entry, plus(entry, separator));
    });
    if (keys.rests.size() <= kFewMembers || keys.rests[0].empty()) return {};
    now.end = now.depth = 0;
    Local* before_key = at(now, Progress::kBeforeKey);
    if (missing_.are_many_members(locals_.key(before_key))) keys.before_key = before_key;
    return keys;
  }

  std::string describe(Local* local) override {
    const Progress& now = locals_.key(local);
    const char* phases[] = {"at the start",   "before a key",      "in a key",
                            "after some key", "after a key",       "before a value",
                            "after an entry", "before the closer", "done"};
    std::string text = phases[now.phase];
    if (!members_.ordered.empty()) text += ", from ordered member " + std::to_string(now.position);
    if (now.taken->size > 0) text += ", free members taken: " + std::to_string(now.taken->size);
    if (!now.seen->dead()) text += ", other keys: " + dump(now.seen);
    return text;
  }

 private:
  // About as many as there are first letters, so that narrowing by bytes would save no moves.
  static constexpr size_t kFewMembers = 24;

  Local* at(Progress now, Progress::Phase phase) {
    if (phase == Progress::kDone) now = first_;
    if (phase != Progress::kBeforeValue) now.entry = 0;
    now.phase = phase;
    return locals_[now];
  }

  bool may_close(const Progress& now) const {
    return now.position >= members_.mandatory_end && now.count >= rule_.least &&
           now.classes == lexemes_.required_classes &&
           now.taken->required == members_.required_free.size();
  }

  Progress with_key(Progress now, const std::string& text) {
    now.phase = Progress::kAfterKey;
    now.seen = terms_.with_text(now.seen, text);
    return now;
  }
  Progress with_dearest_key(const Progress& now) {
    const std::string* key = missing_.dearest_key(now);
    return key ? with_key(now, *key) : now;
  }

  Progress after_key(Progress now, size_t entry) const {
    if (rule_.most != kUnbounded || now.count < rule_.least) ++now.count;
    now.phase = entry < rule_.members.size() ? Progress::kAfterKey : Progress::kAfterUnknownKey;
    now.entry = uint32_t(entry);
    now.end = now.depth = 0;
    return now;
  }
  Progress after_member(const Progress& now, uint32_t member) {
    Progress next = after_key(now, member);
    uint32_t place = members_.places[member];
    if (rule_.members[member].ordered) {
      next.position = place + 1;
    } else if (now.in_order) {
      next.taken = members_.with(now.taken, place, true);
    }
    return next;
  }

  // Calls `visit(member, bytes to the end of its value, bytes to the end of the closer)` for each
  // member that may come next and can finish.
  template <class Visit>
  void each_member(const Progress& now, Visit visit) {
    std::optional<Cost> after_optional;  // alike for all of them, once there are enough entries
    for (uint32_t member : members_.next(now)) {
      Cost own = missing_.member_cost(member);
      if (own == kNever) continue;
      bool is_alike = !rule_.members[member].required && now.count + 1 >= rule_.least;
      Cost rest = is_alike && after_optional ? *after_optional
                                             : missing_.bytes(after_member(now, member), false);
      if (is_alike) after_optional = rest;
      if (rest != kNever) visit(member, own - now.depth, plus(own - now.depth, rest));
    }
  }

  Cost cheapest_member(const Progress& now) {
    Cost best = kNever;
    each_member(now, [&](uint32_t, Cost, Cost total) { best = std::min(best, total); });
    return best;
  }

  std::string_view key_of(uint32_t member) const { return rule_.members[member].key; }

  // A few members are offered one by one. Many are narrowed down by their keys' bytes, or writing
  // n of them would take n * n moves.
  void expand_members(const Progress& now, Moves& out) {
    std::vector<uint32_t> members = members_.next(now);
    bool few = members.size() <= kFewMembers || now.in_order;
    ByteSet bytes;
    std::array<uint32_t, 256> positions;  // the latest that offers the same members
    for (uint32_t member : members) {
      std::string_view key = key_of(member);
      if (few || key.size() == now.depth) {
        Term* rest = now.depth ? terms_.literal(key.substr(now.depth)) : lexemes_.keys[member];
        out.push_back(Move::scan(rest, locals_[after_member(now, member)]));
        continue;
      }
      uint8_t byte = uint8_t(key[now.depth]);
      uint32_t latest = rule_.members[member].ordered ? members_.places[member] : now.position;
      positions[byte] = bytes.has(byte) ? std::min(positions[byte], latest) : latest;
      bytes.add(byte);
    }
    bytes.each([&](uint8_t byte) { out.push_back(narrow(now, byte, positions[byte])); });
  }

  // Scans what all the keys that go on with `byte` have in common.
  Move narrow(const Progress& now, uint8_t byte, uint32_t position) {
    const std::vector<uint32_t>& sorted = members_.sorted();
    auto begin = sorted.begin() + now.entry;
    auto end = now.phase == Progress::kInKey ? sorted.begin() + now.end : sorted.end();
    auto past = [&](int limit) {
      return std::partition_point(begin, end, [&](uint32_t member) {
        return key_of(member).size() <= now.depth || uint8_t(key_of(member)[now.depth]) <= limit;
      });
    };
    auto from = past(byte - 1), to = past(byte);
    std::string_view low = key_of(*from), high = key_of(to[-1]);
    auto differs = std::mismatch(low.begin(), low.end(), high.begin(), high.end()).first;
    Progress next = now;
    next.phase = Progress::kInKey;
    next.position = position;  // so that one local serves many positions
    next.entry = uint32_t(from - sorted.begin());
    next.end = uint32_t(to - sorted.begin());
    next.depth = uint32_t(differs - low.begin());
    return Move::scan(terms_.literal(low.substr(now.depth, next.depth - now.depth)), locals_[next]);
  }

  void expand_classes(const Progress& now, Moves& out) {
    if (rule_.others.empty() || now.position < members_.mandatory_end) return;
    Term* excluded = terms_.either({lexemes_.member_keys(terms_), now.seen});
    for (size_t i = 0; i < rule_.others.size(); ++i) {
      Progress next = after_key(now, rule_.members.size() + i);
      next.classes |= lexemes_.required_classes & uint64_t{1} << i;
      out.push_back(Move::recorded(lexemes_.keys[next.entry], excluded, locals_[next]));
    }
  }

  const Collection& rule_;
  Machines& machines_;
  Terms& terms_;
  Locals<Progress> locals_;
  CollectionTerms lexemes_;
  Members members_;
  MissingEntries missing_;
  Progress first_{};
};

}  // namespace

std::string Collection::describe(const Names& name) const {
  auto entry = [&](const std::string& key, const std::optional<RuleId>& value, bool required) {
    return "\n    " + key + (value ? " -> " + name(*value) : "") + (required ? ", required" : "");
  };
  std::string text = "collection" + describe_count(least, most) + " " + name(opener) + " ... " +
                     name(closer) + " separated by " + name(separator);
  for (const Member& member : members) {
    auto key = std::make_shared<Expr>(Op::kLiteral);
    key->bytes = member.key;
    text += entry(name(Expr::Ref(key)), member.value, member.required);
    if (!member.ordered) text += ", in any order";
  }
  for (const Others& other : others) {
    text += entry("other keys " + name(other.keys), other.value, other.required);
  }
  return text;
}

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
