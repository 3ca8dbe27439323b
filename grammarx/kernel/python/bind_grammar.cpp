// Expressions and grammars.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "../alternatives.h"
#include "../collection.h"
#include "../distance.h"
#include "../lr.h"
#include "../repetition.h"
#include "bound.h"

namespace grammarx {
namespace {

using namespace nb::literals;
using Bound = std::optional<uint64_t>;

template <class Fill>
PyExpr make(Op op, const std::vector<PyExpr>& parts, Fill fill) {
  std::vector<Expr::Ref> refs;
  for (const PyExpr& part : parts) refs.push_back(part.ref);
  auto expr = std::make_shared<Expr>(op, std::move(refs));
  fill(*expr);
  return {std::move(expr)};
}

PyExpr make(Op op, const std::vector<PyExpr>& parts = {}) {
  return make(op, parts, [](Expr&) {});
}

// Terms over all bytes, for questions about an expression alone.
Terms& scratch_terms() {
  constexpr size_t kCap = 32 << 20;
  static std::unique_ptr<Terms> terms;
  if (!terms || terms->bytes_used() > kCap) {
    terms = std::make_unique<Terms>(ByteSet::range(0, 255), std::vector<std::string>());
  }
  return *terms;
}

void bind_expressions(nb::module_& module) {
  nb::class_<PyExpr>(module, "Expr");
  for (auto [name, op] : {std::pair("literal", Op::kLiteral), {"byte_set", Op::kBytes}}) {
    module.def(name, [op = op](const nb::bytes& bytes) {
      if (op == Op::kLiteral && bytes.size() == 0) return make(Op::kEmpty);
      return make(op, {}, [&](Expr& expr) { expr.bytes = view(bytes); });
    });
  }
  for (auto [name, op] :
       {std::pair("concat", Op::kConcat), {"either", Op::kEither}, {"prefer", Op::kPrefer}}) {
    module.def(name, [op = op](const std::vector<PyExpr>& parts) {
      return parts.size() == 1 ? parts[0] : make(op, parts);
    });
  }
  for (auto [name, op] : {std::pair("first_match", Op::kFirst),
                          {"closed", Op::kClosed},
                          {"ahead", Op::kAhead},
                          {"behind", Op::kBehind}}) {
    module.def(name, [op = op](const PyExpr& body) { return make(op, {body}); });
  }
  module.def("both", [](const std::vector<PyExpr>& parts) {
    if (parts.empty()) throw BadInput("both() needs at least one part");
    return parts.size() == 1 ? parts[0] : make(Op::kBoth, parts);
  });
  module.def("minus", [](const PyExpr& kept, const PyExpr& removed) {
    return make(Op::kMinus, {kept, removed});
  });
  module.def(
      "repeat",
      [](const PyExpr& body, uint64_t least, Bound most, bool lazy) {
        return make(Op::kRepeat, {body}, [&](Expr& expr) {
          expr.least = std::min(least, kHuge);
          expr.most = most.value_or(kUnbounded);
          expr.lazy = lazy;
        });
      },
      "body"_a, "least"_a = 0, "most"_a = nb::none(), "lazy"_a = false);
  module.def("dfa", [](const std::vector<std::vector<std::pair<uint8_t, uint32_t>>>& moves,
                       const std::vector<uint32_t>& accepting) {
    return make(Op::kDfa, {},
                [&](Expr& expr) { expr.dfa = std::make_shared<Dfa>(moves, accepting); });
  });
  module.def("at_end", [] { return make(Op::kAtEnd); });
  module.def("negate", [](const PyExpr& condition) {
    if (!condition.ref->zero_width) throw BadInput("negate() takes a zero-width expression");
    return make(Op::kNot, {condition});
  });
  module.def("remember", [](const std::vector<PyExpr>& lookbehinds) {
    for (const PyExpr& part : lookbehinds) {
      if (part.ref->op != Op::kBehind) throw BadInput("remember() takes results of behind()");
    }
    return make(Op::kRemember, lookbehinds);
  });
  module.def("watch", [](uint32_t level, const PyExpr& side) {
    return make(Op::kWatch, {side}, [&](Expr& expr) { expr.least = level; });
  });
  module.def("release", [](uint32_t level) {
    return make(Op::kRelease, {}, [&](Expr& expr) { expr.least = level; });
  });
  module.def("accepts", [](const PyExpr& expr, const nb::bytes& bytes) {
    std::string_view text = view(bytes);
    return locked(kUnbounded, [&] {
      Terms& terms = scratch_terms();
      return terms.derive(terms.convert(*expr.ref), text)->is(Term::kFinal);
    });
  });
  module.def(
      "example",
      [](const PyExpr& expr, uint64_t max_work) -> std::optional<nb::bytes> {
        auto text = locked(max_work, [&]() -> std::optional<std::string> {
          Terms& terms = scratch_terms();
          Term* term = terms.closed(terms.convert(*expr.ref));
          if (distance(terms, term) == kNever) return std::nullopt;
          return example(terms, term);
        });
        return text ? std::optional(to_bytes(*text)) : std::nullopt;
      },
      "expr"_a, "max_work"_a);
}

Expr::Ref ref_of(const std::optional<PyExpr>& expr) { return expr ? expr->ref : nullptr; }

using Three = std::tuple<uint32_t, uint32_t, uint32_t>;
using Edges = std::vector<std::pair<uint32_t, uint32_t>>;
using Shifts = std::vector<std::tuple<uint32_t, uint32_t, bool>>;
using LrState =
    std::tuple<Shifts, Edges, std::vector<Three>, Three, std::tuple<int32_t, uint32_t, bool>>;

RuleId add_lr_parser(PyGrammar& self, std::vector<LrState> states, uint32_t final_state,
                     const std::vector<PyExpr>& lexemes, std::vector<std::vector<uint32_t>> menus,
                     std::vector<std::vector<uint32_t>> follower_sets,
                     std::optional<std::pair<uint64_t, uint64_t>> indenter) {
  auto rule = std::make_shared<LrParser>();
  for (auto& [shifts, gotos, reductions, lexer, nesting] : states) {
    LrParser::State& state = rule->states.emplace_back();
    for (auto [terminal, target, direct] : shifts)
      state.shifts.push_back({terminal, target, direct});
    state.gotos = std::move(gotos);
    for (auto [origin, length, followers] : reductions) {
      state.reductions.push_back({origin, length, followers});
    }
    std::tie(state.menu, state.ignored, state.ignored_in_brackets) = lexer;
    std::tie(state.depth_change, state.max_depth, state.needs_layout) = nesting;
  }
  rule->final_state = final_state;
  for (const PyExpr& lexeme : lexemes) rule->lexemes.push_back(lexeme.ref);
  rule->menus = std::move(menus);
  rule->follower_sets = std::move(follower_sets);
  if (indenter) rule->indenter = {indenter->first, indenter->second};
  rule->prepare();
  return self.ref->add(rule);
}

}  // namespace

void bind_grammar(nb::module_& module) {
  using Value = std::optional<RuleId>;
  bind_expressions(module);
  nb::class_<PyGrammar>(module, "Grammar")
      .def(nb::init<>())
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
      .def("lr_parser", add_lr_parser, "states"_a, "final_state"_a, "lexemes"_a, "menus"_a,
           "follower_sets"_a, "indenter"_a.none())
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
