// Questions about an expression alone, which front ends ask while they compile.
#include <nanobind/stl/optional.h>

#include "binding/bound.h"
#include "lexemes/distance.h"
#include "masks/vocabulary.h"

namespace grammarx {
namespace {

template <class Question>
auto ask(uint64_t max_work, Question question) {
  return metered([&] {
    Vocabulary& bytes = *Vocabulary::of_bytes();
    auto answer =
        bytes.judge(max_work, [&](const auto& tables) { return question(tables->terms); });
    bytes.report();
    return answer;
  });
}

bool accepts(const PyExpr& expr, const nb::bytes& bytes, uint64_t max_work) {
  std::string_view text = view(bytes);
  return ask(max_work, [&](Terms& terms) {
    return terms.derive(terms.convert(*expr.ref), text)->is(Term::kFinal);
  });
}

std::optional<nb::bytes> find_example(const PyExpr& expr, uint64_t max_work) {
  auto text = ask(max_work, [&](Terms& terms) -> std::optional<std::string> {
    Term* term = terms.closed(terms.convert(*expr.ref));
    if (distance(terms, term) == kNever) return std::nullopt;
    return example(terms, term);
  });
  return text ? std::optional(to_bytes(*text)) : std::nullopt;
}

}  // namespace

void bind_terms(nb::module_& module) {
  module.def("matches_text", accepts);
  module.def("find_example", find_example);
}

}  // namespace grammarx
