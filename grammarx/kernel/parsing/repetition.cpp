#include "parsing/repetition.h"

namespace grammarx {
namespace {

class RepetitionMachine : public Machine {
  enum Phase : uint64_t { kStart, kBeforeItem, kAfterItem };
  struct Key {
    Phase phase;
    uint64_t least, most, marked_least, marked_most;
  };

 public:
  RepetitionMachine(const Repetition& rule, Machines& machines)
      : rule_(rule),
        machines_(machines),
        separator_(rule.separator ? machines.terms.convert(*rule.separator) : machines.terms.empty),
        locals_(this, machines.arena) {}

  Local* start() override {
    return locals_[{kStart, rule_.least, rule_.most, rule_.marked_least,
                    rule_.marked ? rule_.marked_most : 0}];
  }

  void expand(Local* local, Moves& out) override {
    Key key = locals_.key(local);
    if (key.phase != kBeforeItem && key.least == 0 && key.marked_least == 0) {
      out.push_back(Move::give());
    }
    if (key.most == 0) return;
    if (key.phase == kAfterItem && rule_.separator) {
      key.phase = kBeforeItem;
      return out.push_back(Move::scan(separator_, locals_[key]));
    }
    key = {kAfterItem, one_less(key.least), one_less(key.most), key.marked_least, key.marked_most};
    if (rule_.item) machines_.match(*rule_.item, locals_[key], out);
    if (key.marked_most == 0) return;
    key.marked_least = one_less(key.marked_least);
    key.marked_most = one_less(key.marked_most);
    machines_.match(*rule_.marked, locals_[key], out);
  }

  Cost cost(Local* local) override {
    const Key& key = locals_.key(local);
    uint64_t items = std::max({key.least, key.marked_least, uint64_t{key.phase == kBeforeItem}});
    if (items > key.most || key.marked_least > key.marked_most) return kNever;
    if (items == 0) return 0;
    Cost item = rule_.item ? machines_[*rule_.item].start_cost : kNever;
    Cost marked = rule_.marked ? machines_[*rule_.marked].start_cost : kNever;
    uint64_t marks = marked < item ? std::min(items, key.marked_most) : key.marked_least;
    Cost separators = times(items - (key.phase != kAfterItem), machines_.cost(separator_));
    return plus(plus(times(marks, marked), times(items - marks, item)), separators);
  }

  Cost update_costs() override { return cost(start()); }

  Local* simplify(Local* local) override {
    // A search visits every count, so it may add only so many items beyond the minimum. That is
    // room for a required phrase in each, for more phrases than a schema is likely to be given.
    constexpr uint64_t kSpareItems = 64;
    Key key = locals_.key(local);
    uint64_t enough = plus(std::max(key.least, key.marked_least), kSpareItems);
    for (uint64_t* bound : {&key.most, &key.marked_most}) {
      if (*bound != kUnbounded) *bound = std::min(*bound, enough);
    }
    return locals_[key];
  }

  std::string describe(Local* local) override {
    const Key& key = locals_.key(local);
    const char* phases[] = {"at the start", "before an item", "after an item"};
    std::string text = std::string(phases[key.phase]) + ", " + describe_count(key.least, key.most);
    if (rule_.marked) text += ", marked " + describe_count(key.marked_least, key.marked_most);
    return text + " to come";
  }

 private:
  const Repetition& rule_;
  Machines& machines_;
  Term* separator_;
  Locals<Key> locals_;
};

}  // namespace

std::unique_ptr<Machine> Repetition::instantiate(Machines& machines) const {
  return std::make_unique<RepetitionMachine>(*this, machines);
}

std::string describe_count(uint64_t least, uint64_t most) {
  return "{" + std::to_string(least) + "," + (most == kUnbounded ? "" : std::to_string(most)) + "}";
}

std::string Repetition::describe(const Names& name) const {
  std::string text = "list" + describe_count(least, most);
  if (item) text += " of " + name(*item);
  if (marked) text += " with " + name(*marked) + describe_count(marked_least, marked_most);
  if (separator) text += " separated by " + name(separator);
  return text;
}

void Repetition::each_symbol(const std::function<void(const Symbol&)>& visit) const {
  if (item) visit(*item);
  if (marked) visit(*marked);
  if (separator) visit(separator);
}

}  // namespace grammarx
