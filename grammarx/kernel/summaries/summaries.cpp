#include "summaries/summaries.h"

#include "lexemes/distance.h"
#include "parsing/alternatives.h"
#include "parsing/lr.h"

namespace grammarx {
namespace {

Counter summaries_made("summaries");

// Summaries nest about two deep for each byte of a token, and real tokens have at most 256.
constexpr size_t kDeepestSummary = 1000;

// Real grammars need a few thousand new summaries for their dearest mask. One that needs this many
// is left to the general walk.
constexpr size_t kMostAtOnce = 20'000;

// An ambiguous loop over single letters joins most of the trie's nodes, again and again. The
// general walk is better at that. Most grammars join some thousands of nodes for a mask, and one
// whose keywords may run into each other, as those of SQL++ may, a few hundred thousand.
constexpr size_t kMostJoined = 400'000;

// A loop of lexemes that match nothing would go round for ever. Few summaries have this many
// rounds, so the others are spared the check for that.
constexpr size_t kUncheckedRounds = 8;

// Equal for states that differ only in their stacks.
uint64_t likeness(Span<Config> configs) {
  uint64_t sum = 0;
  for (const Config& config : configs)
    sum += mix(config.term->id, uintptr_t(config.row->items[0].local));
  return sum;
}

// The bytes that lead from the root to `node`, and the node after each of them.
std::pair<std::string_view, std::vector<NodeId>> path_to(const TokenTrie& trie, NodeId node) {
  NodeId below = node;
  while (trie.nodes[below].token == kNone) below = trie.nodes[below].children;
  std::string_view text = trie.texts[trie.nodes[below].token];
  std::vector<NodeId> path{trie.root};
  while (path.back() != node) path.push_back(trie.child(path.back(), text[path.size() - 1]));
  return {text.substr(0, path.size() - 1), path};
}

}  // namespace

bool Summaries::suit(const Grammar& grammar, Machines& machines, RuleId root) {
  // With no rule but the root and one more, there is no stack to speak of.
  if (grammar.rules.size() <= 2 || grammar.timed || machines.terms.tracks_spelling()) return false;
  if (machines.releases_early || !(machines.ends_released || machines[root].plain)) return false;
  auto is_context_free = [](const std::shared_ptr<Rule>& rule) {
    return dynamic_cast<Alternatives*>(rule.get()) || dynamic_cast<LrParser*>(rule.get());
  };
  if (!std::all_of(grammar.rules.begin(), grammar.rules.end(), is_context_free)) return false;
  bool has_watch = false;
  for (const auto& rule : grammar.rules) {
    rule->each_symbol([&](const Symbol& symbol) {
      const auto* lexeme = std::get_if<Expr::Ref>(&symbol);
      has_watch |= lexeme && (*lexeme)->op == Op::kRelease && (*lexeme)->least > 0;
    });
  }
  return !has_watch;
}

Summaries::Summaries(Machines& machines, Parser& parser, Tables& tables)
    : terms_(machines.terms),
      arena_(machines.arena),
      parser_(parser),
      tables_(tables),
      places_(machines, parser),
      prover_(machines, places_),
      fronts_(tables, arena_),
      unions_(tables, arena_) {}

void Summaries::clear_scratch() {
  depth_ = made_ = 0;
  joined_before_ = fronts_.nodes_joined;
  gains_.clear(), returns_.clear(), steps_.clear(), followed_.clear(), agenda_.clear();
  prover_.clear_scratch();
}

std::optional<Cost> Summaries::bound(const Config& config) try {
  clear_scratch();
  Row* row = row_after_any(parser_, config);
  if (!row || config.term->dead()) return kNever;
  Cost least = kNever;
  bool is_decided = true;
  for (const Item& item : row->items) {
    Finish finish = prover_.from_lexeme(exits(terms_, config.term), places_.of(item));
    std::optional<Cost> rest = prover_.on_stack(finish.outcomes, item.frame);
    is_decided &= rest.has_value();
    if (rest) least = std::min(least, plus(finish.cost, *rest));
    if (least < kHuge) break;
  }
  if (least != kNever) return is_complete(config) ? 0 : std::max<Cost>(least, 1);
  return is_decided ? std::optional(kNever) : std::nullopt;
} catch (const TooLarge&) {
  return std::nullopt;
}

bool Summaries::is_complete(const Config& config) {
  if (!config.term->is(Term::kFinal)) return false;
  bool can_end = false;
  descend({&config, 1}, fronts_.end_of_text, [&](const Summary& summary, const Frame* frame) {
    if (frame || !summary.returns) return;
    for (const Return& each : *summary.returns) {
      for (Crossing end : each.front->members) can_end |= end.guard->is(Term::kFinal);
    }
  });
  return can_end;
}

std::optional<Summaries::Mask> Summaries::mask(Span<Config> configs, bool needs_costs,
                                               std::vector<TokenId>& doubtful) try {
  if (is_too_large(configs)) return std::nullopt;
  clear_scratch();
  allowed_.clear(), doubtful_.clear();
  Cost worst = 0;
  descend(configs, fronts_.root, [&](const Summary& summary, const Frame* frame) {
    for (const Gain& gain : summary.gains) {
      std::optional<Cost> rest = prover_.on_stack(gain.finish.outcomes, frame);
      if (rest == kNever) continue;
      Cost cost = rest ? plus(gain.finish.cost, *rest) : kHuge;
      bool is_proved = rest && (cost < kHuge || !needs_costs);
      (is_proved ? allowed_ : doubtful_).push_back(gain.tokens);
      if (is_proved) worst = std::max(worst, cost);
    }
  });
  const TokenSet* allowed = unions_.dense(allowed_);
  unions_.subtract(doubtful_, *allowed, doubtful);
  return Mask{allowed, worst};
} catch (const TooLarge&) {
  too_large_.push_back(likeness(configs));
  return std::nullopt;
}

// Whether states like this one have been left to the general walk. If many have, all are.
bool Summaries::is_too_large(Span<Config> configs) {
  constexpr size_t kMostGivenUp = 6;  // each wastes some 20 ms
  return !too_large_.empty() &&
         (too_large_.size() >= kMostGivenUp ||
          std::count(too_large_.begin(), too_large_.end(), likeness(configs)));
}

void Summaries::rehearse(Span<Config> configs) try {
  if (is_too_large(configs)) return;
  clear_scratch();
  descend(configs, fronts_.root, [&](const Summary& summary, const Frame* frame) {
    for (const Gain& gain : summary.gains) prover_.on_stack(gain.finish.outcomes, frame);
  });
} catch (const TooLarge&) {
  too_large_.push_back(likeness(configs));
}

// Calls `take(summary, frame)` for each frame that the tokens below `front` reach. Younger frames
// come first, so in an ambiguous grammar a frame is visited once, with all that arrives at it.
template <class Take>
void Summaries::descend(Span<Config> configs, const Front* front, Take take) {
  auto arrive = [&](const Summary& summary, const Frame* frame) {
    work.spend();
    take(summary, frame);
    if (!frame || !summary.returns) return;
    agenda_.push_back({frame, summary.returns});
    std::push_heap(agenda_.begin(), agenda_.end());
  };
  auto pop = [&] {
    std::pop_heap(agenda_.begin(), agenda_.end());
    Arrival youngest = agenda_.back();
    agenda_.pop_back();
    return youngest;
  };
  for (const Config& config : configs) {
    for (const Item& item : config.row->items) {
      arrive(of_lexeme(config, places_.of(item), front), item.frame);
    }
  }
  while (!agenda_.empty()) {
    auto [frame, returns] = pop();
    while (!agenda_.empty() && agenda_.front().frame == frame) {
      const Returns* more = pop().returns;
      if (more == returns) continue;
      size_t first = returns_.size();
      add({{}, returns});
      add({{}, more});
      returns = close_returns(first);
    }
    for (const Item& waiter : frame->waiters) {
      arrive(of_returns(returns, places_.of(waiter)), waiter.frame);
    }
  }
}

Summaries::Summary Summaries::of_lexeme(const Config& config, Place* next, const Front* front) {
  if (config.excluded) {
    GRAMMARX_ASSERT(config.excluded->dead());  // only a newline is recorded
    const Cut* cut = front->members[0].cut;
    return summarise([&] { add_recorded(config.term, cut, spell(config.text), next); });
  }
  return lexemes_.memo({config.term, front, next}, [&] {
    return summarise([&] {
      Scan scanned = scan({config.term, front});
      for (Table* table : scanned.tables) add_inside(*table, next);
      // Many states of a lexeme end alike, as those of a name do, and share this part.
      if (scanned.ends) add(of_place(next, scanned.ends));
    });
  });
}

Summaries::Summary Summaries::of_place(Place* place, const Front* front) {
  return positions_.memo({place, front}, [&] { return summarise([&] { reach(place, front); }); });
}

Summaries::Summary Summaries::of_returns(const Returns* returns, Place* waiter) {
  return resumptions_.memo({returns, waiter},
                           [&] { return summarise([&] { resume(returns, waiter); }); });
}

Summaries::Scan Summaries::scan(Lexeme lexeme) {
  return scans_.memo(lexeme, [&] {
    work.spend(2 + lexeme.front->members.size);
    ends_.clear(), scanned_.clear();
    for (auto [guard, cut] : lexeme.front->members) {
      if (!first_bytes(lexeme.term).meets(cut->next)) continue;
      Term* term = terms_.enter(guard, lexeme.term);
      if (term->nullable()) ends_.push_back({term->ends, cut});
      if (cut->nodes.empty() || !term->first.meets(cut->next)) continue;
      Table& table = tables_.table(term, cut, Follow::kGuarded, false);
      if (!table.inside.items.empty()) scanned_.push_back(&table);
      ends_.insert(ends_.end(), table.crossings.begin(), table.crossings.end());
    }
    return Scan{arena_.copy(scanned_), fronts_.of(ends_)};
  });
}

// Breadth first, so that the fronts which come to one edge by different ways go on as one.
template <class Start>
Summaries::Summary Summaries::summarise(Start start) {
  if (++depth_ > kDeepestSummary || ++made_ > kMostAtOnce) throw TooLarge{};
  summaries_made.add();
  work.spend(4);
  const size_t number = made_, first_gain = gains_.size(), first_return = returns_.size(),
               first_step = steps_.size();
  start();
  for (size_t next = first_step, round = 0; next < steps_.size(); ++round) {
    if (round > kDeepestSummary || fronts_.nodes_joined - joined_before_ > kMostJoined)
      throw TooLarge{};
    const size_t end = steps_.size();
    work.spend(end - next);
    std::sort(steps_.begin() + next, steps_.end());
    while (next < end) {
      Step step = steps_[next];
      meeting_.clear();
      for (; next < end && !(step < steps_[next]); ++next) meeting_.push_back(steps_[next].front);
      step.front = fronts_.unite(meeting_);
      if (round < kUncheckedRounds || followed_.insert({number, step.edge, step.front}))
        follow(step);
    }
  }
  steps_.resize(first_step);
  --depth_;
  return {close_gains(first_gain), close_returns(first_return)};
}

void Summaries::add(const Summary& part) {
  gains_.insert(gains_.end(), part.gains.begin(), part.gains.end());
  if (part.returns) returns_.insert(returns_.end(), part.returns->begin(), part.returns->end());
}

void Summaries::reach(Place* at, const Front* front) {
  if (!at) return;
  const Place& place = places_.expanded(at);
  for (EmptyReturn way : place.returns) returns_.push_back({way.value, front});
  if (!place.first.meets(front->next)) return;
  work.spend(1 + place.edges.size / 8);
  for (const Edge& edge : place.edges) {
    if (edge.first.meets(front->next))
      steps_.push_back({edge.move, edge.entry, front, &place, &edge});
  }
}

void Summaries::resume(const Returns* returns, Place* waiter) {
  for (const Return& each : *returns) reach(places_.resume(waiter, each.value), each.front);
}

void Summaries::follow(const Step& step) {
  auto next = [&] { return places_.after(*step.from, *step.edge); };
  if (step.edge->callee) {
    Summary callee = of_place(step.edge->callee, step.front);
    for (const Gain& gain : callee.gains) {
      Finish finish = prover_.from_call(gain.finish.outcomes, next());
      finish.cost = plus(finish.cost, gain.finish.cost);
      if (!finish.is_dead()) gains_.push_back({finish, gain.tokens});
    }
    if (callee.returns) resume(callee.returns, next());
  } else if (step.move->excluded) {
    for (auto [guard, cut] : step.front->members) {
      add_recorded(terms_.enter(guard, step.move->lexeme), cut, {}, next());
    }
  } else {
    Scan scanned = scan({step.move->lexeme, step.front});
    for (Table* table : scanned.tables) add_inside(*table, next());
    if (scanned.ends) reach(next(), scanned.ends);
  }
}

void Summaries::add_inside(Table& table, Place* next) {
  exits_.assign(table.exit_bounds.begin(), table.exit_bounds.end());
  if (add_together(table.inside, next)) return;
  // Some of the tokens may be dead where others are live, so each end state is judged alone.
  const Grouping* grouping = &tables_.grouping(table, true);
  exits_.clear();
  for (Term* end : grouping->slice_ends) exits_.push_back(exits(terms_, end));
  if (!add_together(grouping->in_slices, next)) grouping = &tables_.grouping(table, false);
  for (const Group& group : grouping->groups) {
    exits_.assign(1, exits(terms_, group.end));
    add_together(group.tokens, next);
  }
}

// Adds tokens that each end with one of `exits_`, unless the stack may well tell those apart.
bool Summaries::add_together(const TokenSet& tokens, Place* next) {
  size_t first = gains_.size();
  bool are_alike = true, are_promising = true;
  for (Span<Exit> ways_out : exits_) {
    Finish finish = prover_.from_lexeme(ways_out, next);
    gains_.push_back({finish, Tokens::of(tokens)});
    are_alike &= finish.outcomes == gains_[first].finish.outcomes;
    are_promising &= finish.outcomes->is_promising;
  }
  if (are_alike) {
    if (first < gains_.size() && gains_[first].finish.is_dead()) gains_.resize(first);
  } else if (are_promising) {
    // Should one of them fail after all, the mask is then unknown, and not wrong.
    for (size_t i = first; i < gains_.size(); ++i) {
      gains_[i].finish.outcomes = prover_.partial(gains_[i].finish.outcomes);
    }
  } else {
    gains_.resize(first);
  }
  return are_alike || are_promising;
}

// What follows a recorded lexeme depends on its text, which so far is `before`. So each node at
// which it ends goes on alone.
void Summaries::add_recorded(Term* term, const Cut* cut, const std::string& before, Place* next) {
  auto end_at = [&](Crossing end, const std::string& text) {
    ends_.assign(1, end);
    reach(places_.record(next, &text), fronts_.of(ends_));
  };
  if (term->nullable()) end_at({term->ends, cut}, before);
  if (cut->nodes.empty() || !term->first.meets(cut->next)) return;
  Place* after_any = places_.record(next, nullptr);
  if (!after_any) return;
  Table& table = tables_.table(term, cut, Follow::kGuarded, true);
  if (!table.inside.items.empty()) add_inside(table, after_any);
  for (const Crossing& crossing : table.crossings) {
    for (const NodeId& node : crossing.cut->nodes) {
      auto [bytes, path] = path_to(*tables_.tokens, node);
      work.spend(path.size());
      for (size_t start = 0; start < bytes.size(); ++start) {
        if (!std::binary_search(cut->nodes.begin(), cut->nodes.end(), path[start])) continue;
        std::string_view rest = bytes.substr(start);
        if (terms_.derive(term, rest)->ends != crossing.guard) continue;
        end_at({crossing.guard, tables_.cut_of({&node, 1})}, before + std::string(rest));
      }
    }
  }
}

// Gains with the same outcomes become one.
Span<Summaries::Gain> Summaries::close_gains(size_t first) {
  work.spend(gains_.size() - first);
  std::sort(gains_.begin() + first, gains_.end(),
            [](const Gain& a, const Gain& b) { return a.finish.outcomes < b.finish.outcomes; });
  size_t kept = first;
  for (size_t i = first; i < gains_.size(); ++kept) {
    Finish finish = gains_[i].finish;
    parts_.clear();
    for (; i < gains_.size() && gains_[i].finish.outcomes == finish.outcomes; ++i) {
      finish.cost = std::max(finish.cost, gains_[i].finish.cost);
      parts_.push_back(gains_[i].tokens);
    }
    gains_[kept] = {finish, unions_.unite(parts_)};
  }
  Span<Gain> gains = arena_.copy(Span(gains_.data() + first, kept - first));
  gains_.resize(first);
  return gains;
}

// Returns of the same value become one.
const Summaries::Returns* Summaries::close_returns(size_t first) {
  if (first == returns_.size()) return nullptr;
  work.spend(returns_.size() - first);
  std::sort(returns_.begin() + first, returns_.end(),
            [](const Return& a, const Return& b) { return a.value < b.value; });
  size_t kept = first;
  for (size_t i = first; i < returns_.size(); ++kept) {
    Value value = returns_[i].value;
    meeting_.clear();
    for (; i < returns_.size() && returns_[i].value == value; ++i) {
      meeting_.push_back(returns_[i].front);
    }
    returns_[kept] = {value, fronts_.unite(meeting_)};
  }
  Returns list(returns_.data() + first, kept - first);
  const Returns* known = interned_.intern(
      list.hash(), [&](const Returns& other) { return other == list; },
      [&] { return arena_.make(arena_.copy(list)); });
  returns_.resize(first);
  return known;
}

size_t Summaries::bytes_used() const {
  return places_.bytes_used() + prover_.bytes_used() + fronts_.bytes_used() + unions_.bytes_used() +
         lexemes_.bytes() + positions_.bytes() + resumptions_.bytes() + scans_.bytes() +
         interned_.bytes();
}

}  // namespace grammarx
