#include "parsing/alternatives.h"

namespace grammarx {
namespace {

// The alternatives as a trie, since front ends expand optional parts into many with equal starts.
class AlternativesMachine : public Machine {
 public:
  AlternativesMachine(const Alternatives& rule, Machines& machines)
      : machines_(machines), token_allowance_(rule.token_allowance), nodes_(1) {
    struct Key {
      uint64_t parent, rule;
      Term* lexeme;
    };
    Map<Key, uint32_t> children;
    for (const auto& symbols : rule.alternatives) {
      uint32_t at = 0;
      for (const Symbol& symbol : symbols) {
        Node child;
        child.parent = at;
        if (auto* used = std::get_if<RuleId>(&symbol)) {
          child.rule = *used;
        } else {
          child.lexeme = machines.terms.convert(*std::get<Expr::Ref>(symbol));
        }
        auto add_child = [&] {
          work.spend(4);
          child.sibling = std::exchange(nodes_[at].child, uint32_t(nodes_.size()));
          nodes_.push_back(child);
          return nodes_[at].child;
        };
        at = rule.alternatives.size() == 1
                 ? add_child()
                 : children.memo({at, child.rule, child.lexeme}, add_child);
      }
      nodes_[at].final = true;
    }
    for (Node& node : nodes_) node.machine = this;
  }

  Local* start() override { return &nodes_[0]; }

  void expand(Local* local, Moves& out) override {
    Node& node = *static_cast<Node*>(local);
    if (node.final) out.push_back(Move::give());
    for (uint32_t i = node.child; i; i = nodes_[i].sibling) {
      Node& next = nodes_[i];
      if (next.lexeme) {
        out.push_back(Move::scan(next.lexeme, &next));
      } else if (next.child) {
        machines_.match(next.rule, &next, out);
      } else {
        out.push_back(Move::tail_call(machines_[next.rule].start(), &next));
      }
    }
  }

  Cost cost(Local* local) override { return local->cost; }

  Cost update_costs() override {
    work.spend(nodes_.size());
    for (size_t at = nodes_.size(); at-- > 0;) {  // children come after their parents
      Node& node = nodes_[at];
      node.cost = node.final ? 0 : kNever;
      for (uint32_t i = node.child; i; i = nodes_[i].sibling) {
        Node& next = nodes_[i];
        Cost step = next.lexeme ? machines_.cost(next.lexeme) : machines_[next.rule].start_cost;
        node.cost = std::min(node.cost, plus(step, next.cost));
      }
    }
    return nodes_[0].cost;
  }

  uint64_t token_allowance(Local*) override { return token_allowance_; }

  std::string describe(Local* local) override {
    std::string read;
    for (Node* node = static_cast<Node*>(local); node != start(); node = &nodes_[node->parent]) {
      read = (node->lexeme ? dump(node->lexeme) : "rule" + std::to_string(node->rule)) + " " + read;
    }
    return read + ".";
  }

 private:
  struct Node : Local {
    Term* lexeme = nullptr;  // the symbol that leads here: this, or else `rule`
    RuleId rule = 0;
    uint32_t parent = 0, child = 0, sibling = 0;  // in `nodes_`; a child or sibling of 0 is none
    bool final = false;                           // an alternative ends here
  };
  Machines& machines_;
  uint64_t token_allowance_;
  std::vector<Node> nodes_;
};

}  // namespace

void Alternatives::add(std::vector<Symbol> symbols) {
  only_lexemes &= symbols.size() == 1 && std::holds_alternative<Expr::Ref>(symbols[0]) &&
                  token_allowance == kUnbounded;
  alternatives.push_back(std::move(symbols));
}

std::unique_ptr<Machine> Alternatives::instantiate(Machines& machines) const {
  return std::make_unique<AlternativesMachine>(*this, machines);
}

std::string Alternatives::describe(const Names& name) const {
  std::string text = alternatives.empty() ? "(nothing)" : "";
  for (const auto& symbols : alternatives) {
    if (!text.empty()) text += "\n  | ";
    if (symbols.empty()) text += "(empty)";
    for (size_t i = 0; i < symbols.size(); ++i) text += (i ? " " : "") + name(symbols[i]);
  }
  if (token_allowance == kUnbounded) return text;
  return text + " (at most " + std::to_string(token_allowance) + " tokens)";
}

void Alternatives::each_symbol(const std::function<void(const Symbol&)>& visit) const {
  for (const auto& symbols : alternatives) {
    for (const Symbol& symbol : symbols) visit(symbol);
  }
}

}  // namespace grammarx
