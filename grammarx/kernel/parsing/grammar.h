// The rules of the intermediate form (IR), and their machines.
//
// A `Grammar` is what a front end writes. It knows no vocabulary, and once compiled it is frozen,
// so automata and threads share it. `Machines` instantiates its rules for one session, with each
// lexeme converted to a term of that session's vocabulary.
//
// Ownership: Python and each automaton share a grammar. A session owns its `Machines`.
#pragma once

#include <optional>
#include <variant>

#include "parsing/machine.h"

namespace grammarx {

using RuleId = uint32_t;
using Symbol = std::variant<RuleId, Expr::Ref>;

class Machines;

// How a dump writes a symbol: `rule3`, or a lexeme's printed form.
using Names = std::function<std::string(const Symbol&)>;

struct Rule {
  virtual ~Rule() = default;
  // The other rules' machines may not exist yet.
  virtual std::unique_ptr<Machine> instantiate(Machines& machines) const = 0;
  virtual void each_symbol(const std::function<void(const Symbol&)>& visit) const = 0;
  // The right-hand side, for a dump of the grammar. It may take several lines.
  virtual std::string describe(const Names&) const { return "?"; }
};

// Rules are shared, not copied, so a compiled grammar must be left alone; `frozen` sees to that.
struct Grammar {
  RuleId add(std::shared_ptr<Rule> rule);
  // Throws unless a rule may be given this symbol.
  void check(const Symbol& symbol) const;
  // Every rule, in a form like BNF.
  std::string describe() const;

  std::vector<std::shared_ptr<Rule>> rules;
  bool frozen = false;
  bool timed = false;  // some rule has a token allowance
};

class Machines {
 public:
  // Instantiates the rules that `root` can reach, and works out which are plain and their costs.
  Machines(const Grammar& grammar, RuleId root, Terms& lexemes, Arena& memory);

  Machine& operator[](RuleId rule) { return *machines_[rule]; }
  // The rule that `machine` runs. It is a search, for dumps.
  RuleId rule_of(const Machine* machine) const;
  // These two ask the local's machine once, and keep its answer.
  Span<Move> moves(Local* local);
  Cost cost(Local* local);
  // A lower bound if the lexeme can leave a guard, and else exact.
  Cost cost(Term* lexeme);
  // Whether a shortest way to finish would do without this move, were there no guards. A move on a
  // way that takes no bytes is never a detour.
  bool is_detour(Local* local, const Move& move);
  // The moves that match `rule` and then go to `next`.
  void match(RuleId rule, Local* next, Moves& out);

  // Whether the grammar holds an `&`, or something else that is released.
  bool has_sides() const { return ends_released || releases_early; }

  Terms& terms;
  Arena& arena;
  bool guesses_texts = false;  // some machine sets `text_decides`
  bool ends_released;          // the last lexeme is always a `release`
  bool releases_early;         // some `release` may have text after it

 private:
  // For each rule, those that use it.
  using Users = std::vector<std::vector<RuleId>>;

  void spread_guards(std::vector<RuleId> guarded, const Users& users);
  void settle_costs(const std::vector<RuleId>& reached, const Users& users);
  size_t releases_at_end(RuleId root, const std::vector<uint32_t>& uses) const;

  const Grammar& grammar_;
  std::vector<std::unique_ptr<Machine>> machines_;
};

}  // namespace grammarx
