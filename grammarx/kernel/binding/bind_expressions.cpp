// The constructors of expressions.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding/bound.h"
#include "lexemes/decoded.h"
#include "lexemes/substrings.h"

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
  constexpr size_t kOverhead = 64;  // the allocator's, and the Python handle
  expression_bytes_made += sizeof(Expr) + kOverhead + expr->bytes.size() +
                           parts.size() * sizeof(Expr::Ref) +
                           (expr->dfa ? expr->dfa->bytes_used() : 0);
  return {std::move(expr)};
}

PyExpr make(Op op, const std::vector<PyExpr>& parts = {}) {
  return make(op, parts, [](Expr&) {});
}

PyExpr make(Dfa dfa) {
  return make(Op::kDfa, {}, [&](Expr& expr) { expr.dfa = std::make_shared<Dfa>(std::move(dfa)); });
}

using DecoderMoves = std::vector<std::vector<std::tuple<uint8_t, nb::bytes, uint32_t>>>;

struct PyDecoder {
  explicit PyDecoder(const DecoderMoves& given) {
    std::vector<std::vector<Decoder::Move>> moves(given.size());
    for (size_t state = 0; state < given.size(); ++state) {
      for (const auto& [byte, output, next] : given[state]) {
        moves[state].emplace_back(byte, view(output), next);
      }
    }
    kept = new Decoder(moves);  // never freed, since terms point to it
  }
  const Decoder* kept;
};

}  // namespace

void bind_expressions(nb::module_& module) {
  nb::class_<PyExpr>(module, "Expr").def("__repr__", [](const PyExpr& self) {
    constexpr size_t kMaxLength = 400;  // a few lines of a terminal
    return printed(*self.ref, kMaxLength);
  });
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
  module.def("dfa", [](const std::vector<std::vector<Dfa::Move>>& by_state,
                       const std::vector<uint32_t>& accepting) {
    std::vector<Dfa::Move> moves;
    std::vector<uint32_t> ends;
    for (const auto& own : by_state) {
      moves.insert(moves.end(), own.begin(), own.end());
      ends.push_back(uint32_t(moves.size()));
    }
    return make(Dfa(std::move(moves), ends, accepting));
  });
  module.def("substrings", [](std::string_view text, const CodePoints& joining, bool unique) {
    return make(metered([&] { return substrings(text, joining, unique); }));
  });
  nb::class_<PyDecoder>(module, "Decoder").def(nb::init<const DecoderMoves&>());
  module.def("decoded", [](const PyExpr& body, const PyDecoder& decoder) {
    // The parser looks for a release as it stands, and it reads no bytes.
    if (body.ref->op == Op::kRelease) return body;
    return make(Op::kDecoded, {body}, [&](Expr& expr) { expr.decoder = decoder.kept; });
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
}

}  // namespace grammarx
