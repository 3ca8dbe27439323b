// Reads the LR table that constraints/lr_table.py describes, field by field.
#include <nanobind/stl/vector.h>

#include "binding/bound.h"
#include "parsing/lr.h"

namespace grammarx {
namespace {

template <class T = uint32_t>
T field(nb::handle record, const char* name) {
  return nb::cast<T>(record.attr(name));
}

LrParser::State read_state(nb::handle given) {
  LrParser::State state;
  nb::object direct = given.attr("direct");
  for (auto [terminal, target] : field<nb::dict>(given, "shifts")) {
    bool is_direct = PySequence_Contains(direct.ptr(), terminal.ptr()) == 1;
    state.shifts.push_back({nb::cast<uint32_t>(terminal), nb::cast<uint32_t>(target), is_direct});
  }
  for (auto [origin, target] : field<nb::dict>(given, "gotos")) {
    state.gotos.emplace_back(nb::cast<uint32_t>(origin), nb::cast<uint32_t>(target));
  }
  for (nb::handle each : given.attr("reductions")) {
    state.reductions.push_back(
        {field(each, "origin"), field(each, "length"), field(each, "followers")});
  }
  nb::object lexing = given.attr("lexing");
  state.lexer = field(lexing, "lexer");
  state.ignored = field(lexing, "ignored");
  state.ignored_in_brackets = field(lexing, "ignored_in_brackets");
  nb::object nesting = given.attr("nesting");
  state.depth_change = field<int32_t>(nesting, "depth_change");
  state.max_depth = field(nesting, "max_depth");
  state.needs_layout = field<bool>(nesting, "needs_layout");
  return state;
}

RuleId add_lr_parser(PyGrammar& self, nb::handle table) {
  using Lists = std::vector<std::vector<uint32_t>>;
  auto rule = std::make_shared<LrParser>();
  for (nb::handle state : table.attr("states")) rule->states.push_back(read_state(state));
  rule->final_state = field(table, "final_state");
  for (nb::handle each : table.attr("lexemes")) rule->lexemes.push_back(nb::cast<PyExpr>(each).ref);
  rule->lexers = field<Lists>(table, "lexers");
  rule->follower_sets = field<Lists>(table, "follower_sets");
  if (nb::object indenter = table.attr("indenter"); !indenter.is_none()) {
    rule->indenter = {field<uint64_t>(indenter, "tab_width"),
                      field<uint64_t>(indenter, "max_assumed")};
  }
  rule->prepare();
  return self.ref->add(rule);
}

}  // namespace

void bind_lr_parser(nb::class_<PyGrammar>& grammar) {
  grammar.def("lr_parser", add_lr_parser, nb::arg("table"));
}

}  // namespace grammarx
