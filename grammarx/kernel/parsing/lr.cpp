// An LR parser by recursive ascent: each state on the LR stack is a call, and a reduction returns
// through them. So the general parser runs it, and keeps its stack.
//
// The next terminal is not known when a reduction is made. A *lookahead set* stands in for it. It
// gives each terminal's lexeme under the lexer of the state last shifted, unless a reduction since
// then has ruled that terminal out.
//
// A search for a completion tabulates each call once per lookahead set, depth of brackets and
// layout, so each call is given only the part of those that it can use. A state that needs the
// layout, such as the start of a statement, still does most of its work without it: it calls itself
// with none, and that call returns each local that cannot go on alone.
#include "parsing/lr.h"

#include "parsing/indentation.h"
#include "support/check.h"

namespace grammarx {
namespace {

// Per terminal: its lexeme, or kRuledOut. Interned.
using Lookaheads = Span<uint32_t>;
constexpr uint32_t kRuledOut = ~uint32_t{0};

class LrMachine : public Machine {
  enum Phase : uint32_t {
    kShifted,    // a token led to `state`; ignored text is next
    kOnTop,      // `state` reduces or pushes
    kPushing,    // `state` shifts, or reduces an empty rule
    kScanned,    // the token that leads from `state` to `target` has been read
    kOpening,    // the same, for a newline whose width is still to be recorded
    kWaiting,    // `state` is under another
    kGoing,      // a reduction leads from `state` to `target`
    kPopping,    // a reduction to `target` pops this state and `state` more
    kEntering,   // `target`, reached by a goto from `state`, is to push
    kAccepting,  // the start rule is complete, and the text may end
    kHolding,    // keeps the layout while a state works without it
  };
  // A `Value` is a local: kPopping, or one that is given back. Accepting gives 0.
  struct Key {
    Phase phase;
    uint32_t state, target = 0, depth = 0;
    const Lookaheads* lookaheads = nullptr;
    const Layout* layout = nullptr;  // null where it cannot change; a waiter below then holds it
    uint64_t slack = 0;              // in kOpening; see Indentation::Line
  };
  // `reason` is any address that tells one way of narrowing from the others.
  struct Narrowing {
    const Lookaheads* lookaheads;
    const void* reason;
  };

 public:
  LrMachine(const LrParser& rule, Machines& machines)
      : rule_(rule), terms_(machines.terms), arena_(machines.arena), locals_(this, arena_) {
    knows_costs = false;
    for (const Expr::Ref& lexeme : rule.lexemes) lexemes_.push_back(terms_.convert(*lexeme));
    for (const auto& entries : rule.lexers) lexers_.push_back(intern(entries));
    if (const auto& indenter = rule.indenter) {
      indentation_.emplace(terms_, arena_, indenter->tab_width, indenter->max_assumed);
      text_decides = true;
    }
  }

  Local* start() override {
    const Layout* layout = rule_.states[0].needs_layout ? indentation_->start() : nullptr;
    return locals_[{kShifted, 0, 0, 0, nullptr, layout}];
  }

  void expand(Local* local, Moves& out) override {
    Key key = locals_.key(local);
    switch (key.phase) {
      case kShifted:
        return skip_ignored(key, out);
      case kOnTop:
        each_reduction(key.state, key, [&](Value value) { out.push_back(Move::give(value)); });
        return push(key, out);
      case kPushing:
        return push(key, out);
      case kScanned:
      case kEntering:
        if (!key.layout && rule_.states[key.target].needs_layout) return give_back(local, out);
        return out.push_back(enter(key));
      case kAccepting:
        if (!key.layout && rule_.states[key.state].needs_layout) return give_back(local, out);
        if (key.layout && (key.layout->owed || key.layout->block->outer)) return;
        return out.push_back(Move::give());
      case kOpening:
        if (Local* next = record(local, nullptr)) out.push_back(Move::jump(next));
        return;
      case kGoing:
        return go(key, out);
      case kPopping:
        --key.state;
        return give_back(locals_[key], out);
      case kWaiting:
      case kHolding:
        return;
    }
  }

  Local* resume(Local* waiter, Value value) override {
    const Key& below = locals_.key(waiter);
    Key reduced = locals_.key(reinterpret_cast<Local*>(value));
    GRAMMARX_ASSERT(below.phase == kWaiting || below.phase == kHolding);
    if (!reduced.layout) reduced.layout = below.layout;
    if (below.phase == kHolding) {
      if (reduced.phase == kPopping) ++reduced.state;  // this call is no state of the LR stack
      return locals_[reduced];
    }
    if (reduced.state > 0) return locals_[reduced];  // more to pop, or a local given back
    const auto& gotos = rule_.states[below.state].gotos;
    auto found = std::lower_bound(gotos.begin(), gotos.end(), std::pair(reduced.target, 0u));
    if (found == gotos.end() || found->first != reduced.target) return nullptr;
    return locals_[{kGoing, below.state, found->second, below.depth, reduced.lookaheads,
                    reduced.layout}];
  }

  Local* record(Local* next, const std::string* text) override {
    const Key& key = locals_.key(next);
    if (key.phase != kOpening) return next;
    Term* newline = lexemes_[(*key.lookaheads)[LrParser::kNewline]];
    const Layout* layout = indentation_->open(newline, key.layout, key.slack, text);
    return layout ? scanned(key, key.target, layout) : nullptr;
  }

  std::string describe(Local* local) override {
    const Key& key = locals_.key(local);
    std::string text = "LR state " + std::to_string(key.state);
    if (key.phase == kScanned || key.phase == kOpening) {
      text += ", shifting to " + std::to_string(key.target);
    }
    if (key.phase == kHolding) text = "LR layout";
    if (key.depth > 0) text += ", in brackets";
    if (key.layout) text += ", indented by " + std::to_string(key.layout->block->width);
    return text;
  }

 private:
  static void give_back(Local* local, Moves& out) {
    out.push_back(Move::give(reinterpret_cast<Value>(local)));
  }
  static bool expects_text(const Key& key) { return !key.layout || key.layout->expects_text(); }
  static bool allows(const Key& key, uint32_t terminal) {
    return (*key.lookaheads)[terminal] != kRuledOut;
  }

  bool expects(uint32_t state, uint32_t terminal) const {
    for (const LrParser::Shift& shift : rule_.states[state].shifts) {
      if (shift.terminal == terminal) return true;
    }
    for (const LrParser::Reduction& reduction : rule_.states[state].reductions) {
      const auto& followers = rule_.follower_sets[reduction.followers];
      if (std::count(followers.begin(), followers.end(), terminal)) return true;
    }
    return false;
  }

  Local* scanned(const Key& from, uint32_t target, const Layout* layout) {
    return locals_[{kScanned, from.state, target, from.depth, nullptr, layout}];
  }

  void skip_ignored(Key key, Moves& out) {
    const LrParser::State& state = rule_.states[key.state];
    uint32_t ignored = key.depth > 0 ? state.ignored_in_brackets : state.ignored;
    key.phase = kOnTop;
    key.lookaheads = lexers_[state.lexer];
    Local* next = locals_[key];
    out.push_back(ignored && expects_text(key) ? Move::scan(lexemes_[ignored], next)
                                               : Move::jump(next));
  }

  // Puts `from.target` on top of `from.state`.
  Move enter(const Key& from) {
    const LrParser::State& state = rule_.states[from.target];
    Key callee{from.phase == kScanned ? kShifted : kPushing, from.target, 0, 0, from.lookaheads};
    Key waiter{kWaiting, from.state, 0, from.depth};
    callee.depth = std::min(from.depth + uint32_t(state.depth_change), state.max_depth);
    Key& holder = state.needs_layout || !expects_text(from) ? callee : waiter;
    holder.layout = from.layout;
    return Move::call(locals_[callee], locals_[waiter]);
  }

  // The value that pops `pops` more states; 0 if no lookahead may follow the reduction.
  Value reduce(const LrParser::Reduction& reduction, uint32_t pops, const Key& key) {
    const auto& followers = rule_.follower_sets[reduction.followers];
    const Lookaheads* rest = narrow(key.lookaheads, &followers, [&](auto keep) {
      for (uint32_t terminal : followers) keep(terminal);
    });
    if (!rest) return 0;
    return reinterpret_cast<Value>(
        locals_[{kPopping, pops, reduction.origin, 0, rest, key.layout}]);
  }

  // The values for the state below, of each reduction that pops `state`.
  template <class Visit>
  void each_reduction(uint32_t state, const Key& key, Visit visit) {
    for (const LrParser::Reduction& reduction : rule_.states[state].reductions) {
      if (reduction.length == 0) continue;
      if (Value value = reduce(reduction, reduction.length - 1, key)) visit(value);
    }
  }

  // Takes a reduction's value in `key.state`, with no call between.
  void arrive(const Key& key, Value value, Moves& out) {
    Local* next = resume(locals_[{kWaiting, key.state, 0, key.depth}], value);
    if (next) out.push_back(Move::jump(next));
  }

  // Most states after a goto only reduce again, which needs no call.
  void go(const Key& key, Moves& out) {
    if (key.target == rule_.final_state && allows(key, LrParser::kEnd)) {
      out.push_back(Move::jump(locals_[{kAccepting, 0, 0, 0, nullptr, key.layout}]));
    }
    each_reduction(key.target, key, [&](Value value) { arrive(key, value, out); });
    const LrParser::State& state = rule_.states[key.target];
    const Lookaheads* own = narrow(key.lookaheads, &state, [&](auto keep) {
      for (const LrParser::Shift& shift : state.shifts) keep(shift.terminal);
      for (const LrParser::Reduction& reduction : state.reductions) {
        if (reduction.length > 0) continue;
        for (uint32_t terminal : rule_.follower_sets[reduction.followers]) keep(terminal);
      }
    });
    if (!own) return;
    Key entering{kEntering, key.state, key.target, key.depth, own, key.layout};
    bool is_ready = key.layout || !state.needs_layout;
    out.push_back(is_ready ? enter(entering) : Move::jump(locals_[entering]));
    auto is_direct = [](const LrParser::Shift& shift) { return shift.direct; };
    auto is_empty = [](const LrParser::Reduction& reduction) { return reduction.length == 0; };
    out.back().detour = std::none_of(state.shifts.begin(), state.shifts.end(), is_direct) &&
                        std::none_of(state.reductions.begin(), state.reductions.end(), is_empty);
  }

  // The shifts of a state, and its reductions of empty rules.
  void push(const Key& key, Moves& out) {
    const LrParser::State& state = rule_.states[key.state];
    bool delegates = key.layout && expects_text(key) && !state.gotos.empty();
    if (delegates) {
      out.push_back(Move::call(locals_[{kPushing, key.state, 0, key.depth, key.lookaheads}],
                               locals_[{kHolding, 0, 0, 0, nullptr, key.layout}]));
    }
    for (const LrParser::Reduction& reduction : state.reductions) {
      if (delegates || reduction.length > 0) continue;
      if (Value value = reduce(reduction, 0, key)) arrive(key, value, out);
    }
    for (auto [terminal, target, direct] : state.shifts) {
      bool is_layout = indentation_ && terminal <= LrParser::kDedent;
      if (is_layout ? !key.layout : delegates) continue;
      size_t first = out.size();
      if (allows(key, terminal)) shift(key, terminal, target, out);
      for (size_t i = first; i < out.size(); ++i) out[i].detour = !direct;
    }
  }

  void shift(const Key& key, uint32_t terminal, uint32_t target, Moves& out) {
    if (key.layout && (terminal == LrParser::kIndent || terminal == LrParser::kDedent)) {
      const Layout* after = terminal == LrParser::kIndent ? indentation_->indent(key.layout)
                                                          : indentation_->dedent(key.layout);
      if (after) out.push_back(Move::jump(scanned(key, target, after)));
    }
    Term* lexeme = lexemes_[(*key.lookaheads)[terminal]];
    if (lexeme->dead() || !expects_text(key)) return;
    if (int64_t{key.depth} + rule_.states[target].depth_change < 0) return;
    if (!key.layout || terminal != LrParser::kNewline) {
      return out.push_back(Move::scan(lexeme, scanned(key, target, key.layout)));
    }
    if (key.depth > 0) return;
    const Lookaheads* only =
        narrow(key.lookaheads, this, [](auto keep) { keep(LrParser::kNewline); });
    for (const Indentation::Line& line : indentation_->lines(lexeme, key.layout)) {
      // Leaving out the widths that cannot be saves their token tables.
      int32_t owed = line.slack ? 1 : line.layout->owed;
      if (owed && !expects(target, owed > 0 ? LrParser::kIndent : LrParser::kDedent)) continue;
      Local* next = line.slack
                        ? locals_[{kOpening, key.state, target, 0, only, line.layout, line.slack}]
                        : scanned(key, target, line.layout);
      // After an assumed width, a mask must try the tokens that reach a newline one by one.
      bool needs_text = line.slack || key.layout->block->assumed;
      out.push_back(needs_text ? Move::recorded(line.lexeme, terms_.dead, next)
                               : Move::scan(line.lexeme, next));
      out.back().value = line.surcharge;
    }
  }

  const Lookaheads* intern(Lookaheads entries) {
    return interned_.intern(
        entries.hash(), [&](const Lookaheads& known) { return known == entries; },
        [&] { return arena_.make(arena_.copy(entries)); });
  }

  // `wide` with only the terminals that `choose` keeps; null if none is left.
  template <class Choose>
  const Lookaheads* narrow(const Lookaheads* wide, const void* reason, Choose choose) {
    return narrowed_.memo({wide, reason}, [&] {
      work.spend(1 + wide->size / 8);
      std::vector<uint32_t> entries(wide->size, kRuledOut);
      bool any = false;
      choose([&](uint32_t terminal) {
        entries[terminal] = (*wide)[terminal];
        any |= entries[terminal] != kRuledOut;
      });
      return any ? intern(entries) : nullptr;
    });
  }

  const LrParser& rule_;
  Terms& terms_;
  Arena& arena_;
  Locals<Key> locals_;
  TermList lexemes_;
  std::vector<const Lookaheads*> lexers_;
  Interner<Lookaheads> interned_;
  Map<Narrowing, const Lookaheads*> narrowed_;
  std::optional<Indentation> indentation_;
};

}  // namespace

std::unique_ptr<Machine> LrParser::instantiate(Machines& machines) const {
  return std::make_unique<LrMachine>(*this, machines);
}

void LrParser::each_symbol(const std::function<void(const Symbol&)>& visit) const {
  for (const Expr::Ref& lexeme : lexemes) visit(lexeme);
}

std::string LrParser::describe(const Names& name) const {
  using std::to_string;
  std::string text = "LR table, accepting in state " + to_string(final_state);
  if (indenter) text += ", with an Indenter";
  for (size_t number = 0; number < states.size(); ++number) {
    const State& state = states[number];
    text += "\n  state " + to_string(number) + ": lexer " + to_string(state.lexer);
    if (state.ignored) text += ", ignoring lexeme" + to_string(state.ignored);
    for (const Shift& shift : state.shifts) {
      text += "\n    t" + to_string(shift.terminal) + ": shift to " + to_string(shift.target);
    }
    for (const Reduction& reduction : state.reductions) {
      text += "\n   ";
      for (uint32_t terminal : follower_sets[reduction.followers])
        text += " t" + to_string(terminal);
      text += ": reduce " + to_string(reduction.length) + " to n" + to_string(reduction.origin);
    }
    for (auto [origin, target] : state.gotos) {
      text += "\n    n" + to_string(origin) + ": go to " + to_string(target);
    }
  }
  for (size_t number = 0; number < lexers.size(); ++number) {
    text += "\n  lexer " + to_string(number) + ":";
    for (size_t terminal = 0; terminal < lexers[number].size(); ++terminal) {
      uint32_t lexeme = lexers[number][terminal];
      if (lexeme) text += " t" + to_string(terminal) + "=lexeme" + to_string(lexeme);
    }
  }
  for (size_t number = 1; number < lexemes.size(); ++number) {
    text += "\n  lexeme" + to_string(number) + ": " + name(lexemes[number]);
  }
  return text;
}

void LrParser::prepare() {
  auto require = [](bool holds) {
    if (!holds) throw BadInput("the LR table refers to something that it does not have");
  };
  require(final_state < states.size() && !lexers.empty());
  size_t terminals = lexers[0].size();
  require(terminals > (indenter ? kDedent : kEnd) && (!indenter || indenter->tab_width > 0));
  for (const auto& lexer : lexers) {
    require(lexer.size() == terminals);
    for (uint32_t lexeme : lexer) require(lexeme < lexemes.size());
  }
  for (const auto& followers : follower_sets) {
    for (uint32_t terminal : followers) require(terminal < terminals);
  }
  auto is_target = [&](uint32_t state) { return state > 0 && state < states.size(); };
  for (State& state : states) {
    for (const Shift& each : state.shifts) {
      require(each.terminal < terminals && is_target(each.target));
    }
    for (auto [origin, target] : state.gotos) require(is_target(target));
    for (const Reduction& each : state.reductions) require(each.followers < follower_sets.size());
    require(state.lexer < lexers.size() && (indenter || !state.needs_layout));
    require(std::max(state.ignored, state.ignored_in_brackets) < lexemes.size());
    std::sort(state.gotos.begin(), state.gotos.end());
  }
}

}  // namespace grammarx
