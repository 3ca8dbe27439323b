#include "parsing/grammar.h"

#include <deque>

#include "lexemes/distance.h"
#include "parsing/alternatives.h"

namespace grammarx {

void Grammar::check(const Symbol& symbol) const {
  if (frozen) throw BadInput("the grammar has been compiled, and cannot change");
  const RuleId* rule = std::get_if<RuleId>(&symbol);
  bool exists = rule ? *rule < rules.size() : std::get<Expr::Ref>(symbol) != nullptr;
  if (!exists) throw BadInput("the grammar has no such rule or lexeme");
}

RuleId Grammar::add(std::shared_ptr<Rule> rule) {
  if (frozen) throw BadInput("the grammar has been compiled, and cannot change");
  rule->each_symbol([&](const Symbol& symbol) { check(symbol); });
  rules.push_back(std::move(rule));
  return RuleId(rules.size() - 1);
}

std::string Grammar::describe() const {
  constexpr size_t kLongestLexeme = 200;  // two lines of a terminal
  Names name = [](const Symbol& symbol) {
    const RuleId* rule = std::get_if<RuleId>(&symbol);
    return rule ? "rule" + std::to_string(*rule)
                : printed(*std::get<Expr::Ref>(symbol), kLongestLexeme);
  };
  std::string text;
  for (RuleId rule = 0; rule < rules.size(); ++rule) {
    text += name(rule) + ": " + rules[rule]->describe(name) + "\n";
  }
  return text;
}

Machines::Machines(const Grammar& grammar, RuleId root, Terms& lexemes, Arena& memory)
    : terms(lexemes), arena(memory), grammar_(grammar), machines_(grammar.rules.size()) {
  Users users(machines_.size());
  std::vector<RuleId> reached{root}, guarded;
  std::vector<uint32_t> uses(machines_.size());
  size_t releases = 0;
  machines_[root] = grammar.rules[root]->instantiate(*this);
  for (size_t i = 0; i < reached.size(); ++i) {
    RuleId rule = reached[i];
    bool plain = machines_[rule]->knows_costs;
    grammar.rules[rule]->each_symbol([&](const Symbol& symbol) {
      work.spend();
      if (const RuleId* used = std::get_if<RuleId>(&symbol)) {
        if (users[*used].empty() || users[*used].back() != rule) users[*used].push_back(rule);
        if (++uses[*used] > 1 || *used == root) return;
        machines_[*used] = grammar.rules[*used]->instantiate(*this);
        reached.push_back(*used);
      } else if (const Expr& lexeme = *std::get<Expr::Ref>(symbol); lexeme.op != Op::kLiteral) {
        plain &= !terms.convert(lexeme)->is(Term::kOpen);
        releases += lexeme.op == Op::kRelease;
      }
    });
    machines_[rule]->plain = plain;
    guesses_texts |= machines_[rule]->text_decides;
    if (!plain) guarded.push_back(rule);
  }
  size_t last_releases = releases_at_end(root, uses);
  ends_released = last_releases > 0;
  releases_early = releases > last_releases;
  spread_guards(std::move(guarded), users);
  settle_costs(reached, users);
}

// A rule that uses a guarded rule is not plain either.
void Machines::spread_guards(std::vector<RuleId> guarded, const Users& users) {
  for (size_t i = 0; i < guarded.size(); ++i) {
    for (RuleId user : users[guarded[i]]) {
      if (std::exchange(machines_[user]->plain, false)) guarded.push_back(user);
    }
  }
}

// Costs only fall, so this settles. With used rules first, it mostly takes one pass.
void Machines::settle_costs(const std::vector<RuleId>& reached, const Users& users) {
  std::deque<RuleId> queue(reached.rbegin(), reached.rend());
  std::vector<bool> queued(machines_.size(), true);
  for (; !queue.empty(); queue.pop_front()) {
    Machine& machine = *machines_[queue.front()];
    queued[queue.front()] = false;
    Cost cost = machine.update_costs();
    if (cost >= machine.start_cost) continue;
    machine.start_cost = cost;
    for (RuleId user : users[queue.front()]) {
      if (!queued[user]) queue.push_back(user);
      queued[user] = true;
    }
  }
}

// Goes back from the root's last symbol, while each rule has one alternative and no other user. A
// Lark grammar under an `&` ends with two: its own, and that of the side.
size_t Machines::releases_at_end(RuleId rule, const std::vector<uint32_t>& uses) const {
  auto is_release = [](const Symbol& symbol) {
    auto* lexeme = std::get_if<Expr::Ref>(&symbol);
    return lexeme && (*lexeme)->op == Op::kRelease;
  };
  size_t count = 0;
  for (uint32_t expected_uses = 0; uses[rule] == expected_uses; expected_uses = 1) {
    auto* choice = dynamic_cast<const Alternatives*>(grammar_.rules[rule].get());
    if (!choice || choice->alternatives.size() != 1) break;
    const auto& symbols = choice->alternatives[0];
    auto before = std::find_if_not(symbols.rbegin(), symbols.rend(), is_release);
    count += before - symbols.rbegin();
    if (before == symbols.rend() || !std::holds_alternative<RuleId>(*before)) break;
    rule = std::get<RuleId>(*before);
  }
  return count;
}

RuleId Machines::rule_of(const Machine* machine) const {
  auto is_it = [&](const auto& each) { return each.get() == machine; };
  return RuleId(std::find_if(machines_.begin(), machines_.end(), is_it) - machines_.begin());
}

Span<Move> Machines::moves(Local* local) {
  if (!local->expanded) {
    Moves found;
    local->machine->expand(local, found);
    work.spend(1 + 2 * found.size());
    local->moves = arena.copy(found);
    local->expanded = true;
  }
  return local->moves;
}

Cost Machines::cost(Local* local) {
  if (!local->costed) {
    local->cost = local->machine->cost(local);
    local->costed = true;
  }
  return local->cost;
}

Cost Machines::cost(Term* lexeme) {
  return lexeme->is(Term::kOpen) ? lexeme->shortest : distance(terms, lexeme);
}

bool Machines::is_detour(Local* local, const Move& move) {
  if (!local->machine->knows_costs || move.kind == Move::kReturn) return move.detour;
  Cost step = 0;
  if (move.kind == Move::kScan) step = cost(move.lexeme);
  if (move.kind == Move::kCall) step = cost(move.callee);
  return step > cost(local) || plus(step, cost(move.next)) > cost(local);
}

void Machines::match(RuleId rule, Local* next, Moves& out) {
  Machine& callee = *machines_[rule];
  if (callee.plain && callee.start_cost == kNever) return;
  // A rule that is only a choice of lexemes needs no frame.
  auto* choice = dynamic_cast<const Alternatives*>(grammar_.rules[rule].get());
  if (!choice || !choice->only_lexemes) {
    out.push_back(Move::call(callee.start(), next));
    return;
  }
  for (const auto& symbols : choice->alternatives) {
    out.push_back(Move::scan(terms.convert(*std::get<Expr::Ref>(symbols[0])), next));
  }
}

}  // namespace grammarx
