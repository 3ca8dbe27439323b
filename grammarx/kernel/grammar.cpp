#include "grammar.h"

#include <deque>

#include "alternatives.h"
#include "distance.h"

namespace grammarx {

void Grammar::check(const Symbol& symbol) const {
  if (frozen) throw BadInput("the grammar has been compiled, and cannot change");
  const RuleId* rule = std::get_if<RuleId>(&symbol);
  if (rule ? *rule >= rules.size() : !std::get<Expr::Ref>(symbol)) {
    throw BadInput("the grammar has no such rule or lexeme");
  }
}

RuleId Grammar::add(std::shared_ptr<Rule> rule) {
  if (frozen) throw BadInput("the grammar has been compiled, and cannot change");
  rule->each_symbol([&](const Symbol& symbol) { check(symbol); });
  rules.push_back(std::move(rule));
  return RuleId(rules.size() - 1);
}

Machines::Machines(const Grammar& grammar, RuleId root, Terms& lexemes, Arena& memory)
    : terms(lexemes), arena(memory), grammar_(grammar), machines_(grammar.rules.size()) {
  std::vector<std::vector<RuleId>> users(machines_.size());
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
  ends_released = ends_with_release(root, uses);
  releases_early = releases > size_t{ends_released};
  for (size_t i = 0; i < guarded.size(); ++i) {
    for (RuleId user : users[guarded[i]]) {
      if (std::exchange(machines_[user]->plain, false)) guarded.push_back(user);
    }
  }
  // Costs only fall, so this settles; with used rules first, it mostly takes one pass.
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

bool Machines::ends_with_release(RuleId rule, const std::vector<uint32_t>& uses) const {
  for (uint32_t expected_uses = 0; uses[rule] == expected_uses; expected_uses = 1) {
    auto* choice = dynamic_cast<const Alternatives*>(grammar_.rules[rule].get());
    if (!choice || choice->alternatives.size() != 1 || choice->alternatives[0].empty()) break;
    const Symbol& last = choice->alternatives[0].back();
    if (auto* lexeme = std::get_if<Expr::Ref>(&last)) return (*lexeme)->op == Op::kRelease;
    rule = std::get<RuleId>(last);
  }
  return false;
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
  Cost step = move.kind == Move::kScan   ? cost(move.lexeme)
              : move.kind == Move::kCall ? cost(move.callee)
                                         : 0;
  return step > cost(local) || plus(step, cost(move.next)) > cost(local);
}

void Machines::match(RuleId rule, Local* next, Moves& out) {
  Machine& callee = *machines_[rule];
  if (callee.plain && callee.start_cost == kNever) return;
  // A rule that is only a choice of lexemes needs no frame.
  auto* choice = dynamic_cast<const Alternatives*>(grammar_.rules[rule].get());
  if (!choice || !choice->only_lexemes) return out.push_back(Move::call(callee.start(), next));
  for (const auto& symbols : choice->alternatives) {
    out.push_back(Move::scan(terms.convert(*std::get<Expr::Ref>(symbols[0])), next));
  }
}

}  // namespace grammarx
