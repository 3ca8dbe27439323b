// A grammar as front ends write it, which knows no vocabulary, and its machines for one.
#pragma once

#include <optional>
#include <variant>

#include "machine.h"

namespace grammarx {

using RuleId = uint32_t;
using Symbol = std::variant<RuleId, Expr::Ref>;

class Machines;

struct Rule {
  virtual ~Rule() = default;
  // May not look at other machines yet.
  virtual std::unique_ptr<Machine> instantiate(Machines& machines) const = 0;
  virtual void each_symbol(const std::function<void(const Symbol&)>& visit) const = 0;
};

// Rules are shared, not copied, so a compiled grammar must be left alone; `frozen` sees to that.
struct Grammar {
  RuleId add(std::shared_ptr<Rule> rule);
  void check(const Symbol& symbol) const;

  std::vector<std::shared_ptr<Rule>> rules;
  bool frozen = false;
  bool timed = false;  // some rule has a token allowance
};

class Machines {
 public:
  // Instantiates the rules that `root` can reach, and works out which are plain and their costs.
  Machines(const Grammar& grammar, RuleId root, Terms& lexemes, Arena& memory);

  Machine& operator[](RuleId rule) { return *machines_[rule]; }
  Span<Move> moves(Local* local);
  Cost cost(Local* local);
  Cost cost(Term* lexeme);
  // Whether a shortest way to finish would do without this move, were there no guards. A move on a
  // way that takes no bytes is never a detour.
  bool is_detour(Local* local, const Move& move);
  // The moves that match `rule` and then go to `next`.
  void match(RuleId rule, Local* next, Moves& out);

  Terms& terms;
  Arena& arena;
  bool guesses_texts = false;  // some machine sets `text_decides`
  bool ends_released;          // the last lexeme is always a `release`
  bool releases_early;         // some `release` may have text after it

 private:
  bool ends_with_release(RuleId root, const std::vector<uint32_t>& uses) const;

  const Grammar& grammar_;
  std::vector<std::unique_ptr<Machine>> machines_;
};

}  // namespace grammarx
