#include "parsing/distinct.h"

#include "lexemes/distance.h"

namespace grammarx {
namespace {

class DistinctMachine : public Machine {
  enum Phase : uint64_t {
    kStart,
    kBeforeItem,
    kInItem,
    kRecording,  // the top of the stack follows a scan whose text is still to be recorded
    kUntracked,  // in a search, once no rival is left: the stack's locals are called as usual
    kAfterItem,
    kDone,
  };
  // Locals of the item's machines, innermost first.
  struct Stack {
    Local* top;
    const Stack* below;
    Cost cost;  // of finishing them all
  };
  // The item so far, last piece first.
  struct Text {
    const Text* before;
    Span<char> piece;
  };
  // The texts equal to earlier items. Scalars are apart, so that thousands of them stay a trie.
  struct Seen {
    Term *scalars, *containers;
  };
  struct Key {
    Phase phase;
    uint64_t count;  // items so far; with no maximum, it stops where it no longer matters
    Seen seen;
    Term* rivals = nullptr;
    const Stack* stack = nullptr;
    const Text* text = nullptr;   // null in an item whose text is not known
    uint64_t passes_text_on = 0;  // kRecording: the item's own machine records this scan too
  };

 public:
  DistinctMachine(const DistinctItems& rule, Machines& machines, uint64_t least)
      : rule_(rule),
        machines_(machines),
        terms_(machines.terms),
        least_(least),
        separator_(terms_.convert(*rule.separator)),
        closer_(terms_.convert(*rule.closer)),
        locals_(this, machines.arena) {
    if (least > 1) spares_ = find_spares();
  }

  Local* start() override { return locals_[first(kStart)]; }

  void expand(Local* local, Moves& out) override {
    Key key = locals_.key(local);
    Local* done = locals_[first(kDone)];
    switch (key.phase) {
      case kStart:
        if (least_ == 0) out.push_back(Move::scan(terms_.convert(*rule_.empty), done));
        return out.push_back(
            Move::scan(terms_.convert(*rule_.opener), locals_[first(kBeforeItem)]));
      case kBeforeItem:
        // The item's own moves may take a dearer way than the spare that the costs count on.
        if (auto needed = needed_spares(key.seen, key.count); !needed.empty()) {
          out.push_back(Move::scan(terms_.literal(*needed[0]), after_item(key, needed[0])));
        }
        return out.push_back(Move::jump(item_start(key)));
      case kInItem:
        return expand_item(key, out);
      case kRecording:
        if (Local* next = record(local, nullptr)) out.push_back(Move::jump(next));
        return;
      case kUntracked: {
        if (!key.stack) return out.push_back(Move::jump(after_item(key, nullptr)));
        Local* callee = std::exchange(key.stack, key.stack->below)->top;
        return out.push_back(Move::call(callee, locals_[key]));
      }
      case kAfterItem:
        if (key.count >= least_) out.push_back(Move::scan(closer_, done));
        // It is recorded so that a mask does not go on from an unknown item into the next.
        key.phase = kBeforeItem;
        if (key.count < rule_.most)
          out.push_back(Move::recorded(separator_, terms_.dead, locals_[key]));
        return;
      case kDone:
        return out.push_back(Move::give());
    }
  }

  Local* record(Local* next, const std::string* text) override {
    Key key = locals_.key(next);
    if (key.phase != kRecording) return next;
    Local* top = key.stack->top;
    if (std::exchange(key.passes_text_on, 0)) top = top->machine->record(top, text);
    if (!top) return nullptr;
    key.phase = kInItem;
    key.stack = push(top, key.stack->below);
    key.text = text ? append(key.text, *text) : nullptr;
    return locals_[key];
  }

  Term* contested(Local* next) override {
    const Key& key = locals_.key(next);
    return key.passes_text_on ? key.stack->top->machine->contested(key.stack->top) : nullptr;
  }

  Local* simplify(Local* local) override {
    Key key = locals_.key(local);
    if (key.phase != kInItem || (may_take_spare(key) && !key.rivals->dead())) return local;
    key.text = nullptr;
    if (key.rivals->dead()) key.phase = kUntracked;
    return locals_[key];
  }

  Cost cost(Local* local) override {
    const Key& key = locals_.key(local);
    switch (key.phase) {
      case kStart:
        return start_cost;
      case kAfterItem:
        return rest_cost(key);
      case kDone:
        return 0;
      case kInItem:
      case kUntracked:
        if (key.rivals->dead()) {
          return plus(key.stack ? key.stack->cost : 0, machines_.cost(after_item(key, nullptr)));
        }
        // Without the text, all orders of the same keys share their costs.
        if (Local* simple = simplify(local); simple != local) return machines_.cost(simple);
        return chosen_move(local).cost;
      default:
        return chosen_move(local).cost;
    }
  }

  Cost update_costs() override {
    Cost items = plus(machines_[rule_.item(0)].start_cost, machines_.cost(closer_));
    if (least_ > 1) {
      items = rest_cost(first(kAfterItem));
      if (items != kNever) items -= machines_.cost(separator_);
    }
    Cost filled = plus(machines_.cost(terms_.convert(*rule_.opener)), items);
    return least_ > 0 ? filled : std::min(filled, machines_.cost(terms_.convert(*rule_.empty)));
  }

  std::string describe(Local* local) override {
    const Key& key = locals_.key(local);
    return "item " + std::to_string(key.count) +
           (key.rivals && !key.rivals->dead() ? ", with rivals" : "");
  }

 private:
  struct Choice {
    const Move* move = nullptr;
    Cost cost = kNever;
  };

  Key first(Phase phase) const { return {phase, 0, {terms_.dead, terms_.dead}}; }

  const Stack* push(Local* top, const Stack* below) {
    Stack stack{top, below, plus(machines_.cost(top), below ? below->cost : 0)};
    return stacks_.memo(stack, [&] { return machines_.arena.make(stack); });
  }

  const Text* append(const Text* before, std::string_view bytes) {
    if (!before) return nullptr;
    Span<char> piece(bytes.data(), bytes.size());
    auto equal = [&](const Text& known) { return known.before == before && known.piece == piece; };
    auto make = [&] { return machines_.arena.make(Text{before, machines_.arena.copy(piece)}); };
    return texts_.intern(piece.hash(reinterpret_cast<uintptr_t>(before)), equal, make);
  }

  static std::string spell(const Text* text) {
    std::string whole;
    for (; text; text = text->before) {
      whole.append(std::make_reverse_iterator(text->piece.end()),
                   std::make_reverse_iterator(text->piece.begin()));
    }
    work.spend(whole.size() / 16);
    return {whole.rbegin(), whole.rend()};
  }

  Local* item_start(Key key) {
    key.phase = kInItem;
    TermList rivals{key.seen.scalars, key.seen.containers};
    for (const std::string* spare : needed_spares(key.seen, key.count + 1))
      rivals.push_back(equal_texts(terms_, *spare));
    key.rivals = terms_.either(std::move(rivals));
    key.stack = push(machines_[rule_.item(key.count)].start(), nullptr);
    key.text = &no_text_;
    return locals_[key];
  }

  // An item whose text is not known has no rival left, so it is neither seen nor a needed spare.
  Local* after_item(const Key& key, const std::string* text) {
    Key next{kAfterItem, key.count, key.seen};
    if (rule_.most != kUnbounded || key.count < std::max<uint64_t>(least_, rule_.items.size()))
      ++next.count;
    if (text && (text->front() == '[' || text->front() == '{')) {
      next.seen.containers = terms_.either({key.seen.containers, equal_texts(terms_, *text)});
    } else if (text) {
      for (const std::string& each : equal_scalars(*text))
        next.seen.scalars = terms_.with_text(next.seen.scalars, each);
    }
    return locals_[next];
  }

  // The moves of the item's machines, with their calls and returns made on the stack.
  void expand_item(const Key& key, Moves& out) {
    std::vector<const Stack*> pending{key.stack};
    Set<const Stack*> reached;
    bool may_end = false;
    while (!pending.empty()) {
      const Stack* stack = pending.back();
      pending.pop_back();
      may_end |= !stack;
      if (!stack || stack->cost == kNever || !reached.insert(stack)) continue;
      for (const Move& move : machines_.moves(stack->top)) {
        work.spend();
        if (move.kind == Move::kScan) {
          split_scan(key, move, stack->below, out);
        } else if (move.kind == Move::kReturn) {
          pending.push_back(stack->below);
        } else if (move.kind == Move::kJump) {
          pending.push_back(push(move.next, stack->below));
        } else if (Local* waiter = move.next->machine->resume(move.next, 0)) {
          pending.push_back(push(move.callee, push(waiter, stack->below)));
        }
      }
    }
    if (!may_end) return;
    std::string text = spell(key.text);
    if (key.rivals->nullable() && (!may_take_spare(key) || is_seen(key.seen, text))) return;
    out.push_back(Move::jump(after_item(key, key.text ? &text : nullptr)));
  }

  void split_scan(const Key& key, const Move& move, const Stack* below, Moves& out) {
    Key others = key;
    others.phase = kRecording;
    others.rivals = terms_.dead;
    others.passes_text_on = move.excluded != nullptr;
    others.stack = push(move.next, below);
    Term* excluded = move.excluded ? move.excluded : terms_.dead;
    auto scan_known = [&](const std::string& text) {
      if (terms_.derive(excluded, text)->nullable()) return;
      Key known = others;
      known.rivals = terms_.derive(key.rivals, text);
      if (Local* next = record(locals_[known], &text))
        out.push_back(Move::scan(terms_.literal(text), next));
    };
    if (is_one_text(move.lexeme)) return scan_known(example(terms_, move.lexeme));
    Term* kept = key.rivals;  // where this lexeme ends the item, a rival is simply out
    if (others.stack->cost > 0 || may_take_spare(key)) {
      kept = terms_.dead;
      each_common_text(move.lexeme, key.rivals, [&](const std::string& text) {
        kept = terms_.with_text(kept, text);
        scan_known(text);
      });
    }
    out.push_back(Move::recorded(move.lexeme, terms_.either({excluded, kept}), locals_[others]));
  }

  static bool is_one_text(Term* lexeme) {
    for (; lexeme->op == Op::kConcat; lexeme = lexeme->parts[1]) {
      if (!is_one_text(lexeme->parts[0])) return false;
    }
    return lexeme->op == Op::kLiteral || (lexeme->op == Op::kBytes && lexeme->first.size() == 1);
  }

  // Visits each text of `lexeme` with which some rival starts.
  template <class Visit>
  void each_common_text(Term* lexeme, Term* rivals, Visit visit) {
    struct Step {
      Term *lexeme, *rivals;
      size_t length;
      char last;
    };
    std::string text;
    for (std::vector<Step> pending{{lexeme, rivals, 0, 0}}; !pending.empty();) {
      work.spend(2);
      Step at = pending.back();
      pending.pop_back();
      text.resize(at.length);
      if (at.length > 0) text.back() = at.last;
      if (at.lexeme->nullable()) visit(text);
      (at.lexeme->first & at.rivals->first).each([&](uint8_t byte) {
        Step next{terms_.derive(at.lexeme, byte), terms_.derive(at.rivals, byte), at.length + 1,
                  char(byte)};
        if (!next.lexeme->dead() && !next.rivals->dead()) pending.push_back(next);
      });
    }
  }

  Term* language(const Move& move) {
    if (!move.lexeme) return terms_.empty;
    return move.excluded ? terms_.minus(move.lexeme, move.excluded) : move.lexeme;
  }

  // The cheapest move that leaves the rivals behind at once. Only if there is none does it follow
  // one further: the cheapest way of all could take a search through every order of the keys.
  Choice chosen_move(Local* local) {
    bool is_in_item = locals_.key(local).phase == kInItem;
    Choice best;
    std::vector<Choice> following;
    for (const Move& move : machines_.moves(local)) {
      const Key& next = locals_.key(move.next);
      Cost step = machines_.cost(language(move));
      if (is_in_item && next.phase == kInItem && !next.rivals->dead()) {
        following.push_back({&move, plus(step, next.stack->cost)});
      } else if (Cost cost = plus(step, machines_.cost(move.next)); cost < best.cost) {
        best = {&move, cost};
      }
    }
    auto is_cheaper = [&](const Choice& a, const Choice& b) {
      return std::pair(a.cost, a.move->lexeme->id) < std::pair(b.cost, b.move->lexeme->id);
    };
    std::sort(following.begin(), following.end(), is_cheaper);
    for (size_t i = 0; i < following.size() && best.cost == kNever; ++i) {
      const Move* move = following[i].move;
      best = {move, plus(machines_.cost(move->lexeme), machines_.cost(move->next))};
    }
    return best;
  }

  bool is_seen(const Seen& seen, const std::string& text) {
    work.spend(text.size());
    return terms_.derive(seen.scalars, text)->nullable() ||
           terms_.derive(seen.containers, text)->nullable();
  }

  // The spares that the list counts on once it has `count` items. Too few if values have run out.
  std::vector<const std::string*> needed_spares(const Seen& seen, uint64_t count) {
    std::vector<const std::string*> needed;
    for (size_t i = 0; count + needed.size() < least_ && i < spares_.size(); ++i) {
      if (!is_seen(seen, spares_[i])) needed.push_back(&spares_[i]);
    }
    return needed;
  }

  // Whether more items must follow this one, so that it matters if it takes one of their spares.
  bool may_take_spare(const Key& key) const { return key.count + 1 < least_; }

  // The items that are still needed, each after a separator, and the closer.
  Cost rest_cost(const Key& key) {
    auto needed = needed_spares(key.seen, key.count);
    Cost cost = key.count + needed.size() < least_ ? kNever : machines_.cost(closer_);
    for (const std::string* spare : needed)
      cost = plus(cost, plus(machines_.cost(separator_), spare->size()));
    return cost;
  }

  // As many distinct items as the list needs, shortest first. This session's costs are not settled
  // yet, so other machines write them. A list inside its own items is left empty-handed there,
  // which loses nothing: the innermost such list must be made of other values.
  std::vector<std::string> find_spares() {
    static thread_local std::vector<const DistinctItems*> open;
    if (std::count(open.begin(), open.end(), &rule_)) return {};
    struct Entered {
      explicit Entered(const DistinctItems* rule) { open.push_back(rule); }
      ~Entered() { open.pop_back(); }
    } entered(&rule_);
    Machines trial(*rule_.grammar, rule_.item(0), terms_, machines_.arena);
    return DistinctMachine(rule_, trial, 0).write_items(least_);
  }

  std::vector<std::string> write_items(uint64_t count) {
    std::vector<std::string> items;
    for (Key key = first(kBeforeItem); items.size() < count;) {
      Local* local = item_start(key);
      if (machines_.cost(local) == kNever) break;
      std::string& item = items.emplace_back();
      while (locals_.key(local).phase != kAfterItem) {
        const Move& move = *chosen_move(local).move;
        std::string text = example(terms_, language(move));
        item += text;
        local = record(move.next, &text);
      }
      key.seen = locals_.key(local).seen;
    }
    auto is_shorter = [](const auto& a, const auto& b) { return a.size() < b.size(); };
    std::stable_sort(items.begin(), items.end(), is_shorter);
    return items;
  }

  const DistinctItems& rule_;
  Machines& machines_;
  Terms& terms_;
  const uint64_t least_;
  Term *separator_, *closer_;
  Locals<Key> locals_;
  Map<Stack, const Stack*> stacks_;
  Interner<Text> texts_;
  const Text no_text_{};
  std::vector<std::string> spares_;
};

}  // namespace

std::unique_ptr<Machine> DistinctItems::instantiate(Machines& machines) const {
  return std::make_unique<DistinctMachine>(*this, machines, least);
}

void DistinctItems::each_symbol(const std::function<void(const Symbol&)>& visit) const {
  for (const Expr::Ref& lexeme : {empty, opener, separator, closer}) visit(lexeme);
  for (RuleId rule : items) visit(rule);
}

std::string DistinctItems::describe(const Names& name) const {
  std::string text = "distinct items:";
  for (RuleId rule : items) text += " " + name(rule);
  return text + " {" + std::to_string(least) + "," +
         (most == kUnbounded ? "" : std::to_string(most)) + "}";
}

}  // namespace grammarx
