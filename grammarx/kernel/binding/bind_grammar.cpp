// Grammars and their rules.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "binding/bound.h"
#include "parsing/alternatives.h"
#include "parsing/collection.h"
#include "parsing/distinct.h"
#include "parsing/repetition.h"

namespace grammarx {
namespace {

using namespace nb::literals;
using Bound = std::optional<uint64_t>;

Expr::Ref ref_of(const std::optional<PyExpr>& expr) { return expr ? expr->ref : nullptr; }

}  // namespace

void bind_grammar(nb::module_& module) {
  using Value = std::optional<RuleId>;
  nb::class_<PyGrammar> grammar(module, "Grammar");
  bind_lr_parser(grammar);
  grammar.def(nb::init<>())
      .def("__str__", [](PyGrammar& self) { return self.ref->describe(); })
      .def("rule", [](PyGrammar& self) { return self.ref->add(std::make_shared<Alternatives>()); })
      .def(
          "add",
          [](PyGrammar& self, RuleId rule, const std::vector<std::variant<PyExpr, RuleId>>& given) {
            self.ref->check(rule);
            auto* choice = dynamic_cast<Alternatives*>(self.ref->rules[rule].get());
            if (!choice) throw BadInput("only a rule made by rule() takes alternatives");
            std::vector<Symbol> symbols;
            for (const auto& symbol : given) {
              const PyExpr* lexeme = std::get_if<PyExpr>(&symbol);
              symbols.push_back(lexeme ? Symbol(lexeme->ref) : Symbol(std::get<RuleId>(symbol)));
              self.ref->check(symbols.back());
            }
            choice->add(std::move(symbols));
          },
          "rule"_a, "symbols"_a)
      .def(
          "timed",
          [](PyGrammar& self, const PyExpr& lexeme, uint64_t max_tokens) {
            auto rule = std::make_shared<Alternatives>();
            rule->token_allowance = max_tokens;
            rule->add({lexeme.ref});
            self.ref->timed = true;
            return self.ref->add(rule);
          },
          "lexeme"_a, "max_tokens"_a)
      .def(
          "repetition",
          [](PyGrammar& self, Value item, const std::optional<PyExpr>& separator, uint64_t least,
             Bound most, Value marked, uint64_t marked_least, Bound marked_most) {
            auto rule = std::make_shared<Repetition>();
            rule->item = item;
            rule->marked = marked;
            rule->separator = ref_of(separator);
            rule->least = std::min(least, kHuge);
            rule->most = most.value_or(kUnbounded);
            rule->marked_least = std::min(marked_least, kHuge);
            rule->marked_most = marked_most.value_or(kUnbounded);
            return self.ref->add(rule);
          },
          "item"_a.none(), "separator"_a.none(), "least"_a, "most"_a.none(),
          "marked"_a = nb::none(), "marked_least"_a = 0, "marked_most"_a = nb::none())
      .def(
          "distinct_items",
          [](PyGrammar& self, const PyExpr& empty, const PyExpr& opener, const PyExpr& separator,
             const PyExpr& closer, std::vector<RuleId> items, uint64_t least, Bound most) {
            if (items.empty() || (least > 1 && items.size() > 1) ||
                most.value_or(kUnbounded) < std::max<uint64_t>(least, 1)) {
              throw BadInput("these items and bounds make no list");
            }
            auto rule = std::make_shared<DistinctItems>();
            rule->grammar = self.ref.get();
            rule->empty = empty.ref;
            rule->opener = opener.ref;
            rule->separator = separator.ref;
            rule->closer = closer.ref;
            rule->items = std::move(items);
            rule->least = std::min(least, kHuge);
            rule->most = most.value_or(kUnbounded);
            return self.ref->add(rule);
          },
          "empty"_a, "opener"_a, "separator"_a, "closer"_a, "items"_a, "least"_a, "most"_a.none())
      .def(
          "collection",
          [](PyGrammar& self, const PyExpr& empty, const PyExpr& opener, const PyExpr& separator,
             const PyExpr& closer, const std::optional<PyExpr>& link,
             const std::vector<std::tuple<nb::bytes, Value, bool, bool>>& members,
             const std::vector<std::tuple<PyExpr, Value, bool>>& others, uint64_t least,
             Bound most) {
            if (others.size() > Collection::kMaxClasses) throw BadInput("too many classes of keys");
            auto rule = std::make_shared<Collection>();
            rule->empty = empty.ref;
            rule->opener = opener.ref;
            rule->separator = separator.ref;
            rule->closer = closer.ref;
            rule->link = ref_of(link);
            for (const auto& [key, value, required, ordered] : members) {
              rule->members.push_back({std::string(view(key)), value, required, ordered});
            }
            for (const auto& [keys, value, required] : others) {
              rule->others.push_back({keys.ref, value, required});
            }
            rule->least = std::min(least, kHuge);
            rule->most = most.value_or(kUnbounded);
            return self.ref->add(rule);
          },
          "empty"_a, "opener"_a, "separator"_a, "closer"_a, "link"_a.none(), "members"_a,
          "others"_a, "least"_a, "most"_a.none());
}

}  // namespace grammarx
