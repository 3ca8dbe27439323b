// Vocabularies, automata, matchers and masks.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "../bits.h"
#include "../matcher.h"
#include "bound.h"

namespace grammarx {
namespace {

using namespace nb::literals;

struct PyTokens {
  std::shared_ptr<Vocabulary> ref;
};

struct Owner {
  nb::object vocabulary;
  uint64_t max_work;
  size_t size;
  size_t words() const { return (size + 31) / 32; }
};

struct PyAutomaton {
  Automaton automaton;
  Owner owner;
};

struct PyMatcher {
  Matcher matcher;
  Owner owner;

  template <class Method, class... Arguments>
  auto call(Method method, Arguments&&... arguments) {
    return locked(owner.max_work, [&] { return (matcher.*method)(arguments...); });
  }
};

struct Bitmask : Rows {
  Bitmask(nb::handle array, bool writable) : Rows(array, "the bitmask", "i", "int32", writable) {}
  void check_width(const Owner& owner) const {
    if (width() == owner.words()) return;
    throw BadInput("the bitmask must have " + std::to_string(owner.words()) + " columns for " +
                   std::to_string(owner.size) + " tokens, not " + std::to_string(width()));
  }
  void check_rows(size_t needed) const {
    if (count() >= needed) return;
    throw BadInput("the bitmask has " + std::to_string(count()) + " rows, but needs " +
                   std::to_string(needed));
  }
};

void fill(PyMatcher& self, nb::handle buffer, nb::handle row, void (Matcher::*method)(Mask&)) {
  Bitmask rows(buffer, true);
  rows.check_width(self.owner);
  uint32_t* target = rows.row<uint32_t>(whole_number(row, "the row", rows.count()));
  Mask mask;
  self.call(method, mask);
  write_mask(mask.recipe, target, rows.width());
}

void fill_bitmasks(nb::handle given, nb::handle buffer) {
  Bitmask rows(buffer, true);
  if (!PySequence_Check(given.ptr())) throw BadInput("fill_bitmasks() takes a list of matchers");
  // Our own references, so that another thread cannot free a matcher while we work.
  nb::tuple items(given);
  std::vector<PyMatcher*> matchers;
  for (nb::handle item : items) {
    if (!nb::try_cast(item, matchers.emplace_back())) {
      throw BadInput("item " + std::to_string(matchers.size() - 1) + " is not a Matcher or None");
    }
    if (matchers.back()) rows.check_width(matchers.back()->owner);
  }
  rows.check_rows(matchers.size());
  std::vector<Mask> masks(matchers.size());
  for (size_t i = 0; i < masks.size(); ++i) {
    if (matchers[i]) matchers[i]->call(&Matcher::mask, masks[i]);
  }
  std::optional<nb::gil_scoped_release> released;
  if (masks.size() > 1) released.emplace();
  each_row(masks.size(), 4 * rows.width(), [&](size_t i) {
    if (matchers[i]) return write_mask(masks[i].recipe, rows.row<uint32_t>(i), rows.width());
    std::fill_n(rows.row<uint32_t>(i), rows.width(), ~0u);
  });
}

void apply_bitmask(nb::handle array, nb::handle buffer, uint64_t blocked) {
  Rows logits(array, "the logits", "hilq", "int16, int32 or int64", true);
  Bitmask masks(buffer, false);
  masks.check_rows(logits.count());
  nb::gil_scoped_release released;
  each_row(logits.count(), logits.width() * logits.item_bytes(), [&](size_t i) {
    mask_logits(logits.row<void>(i), logits.row<void>(i), logits.width(), logits.item_bytes(),
                blocked, masks.row<uint32_t>(i), masks.width());
  });
}

std::vector<size_t> copy_masked(nb::handle from, nb::handle to, nb::handle buffer) {
  Rows source(from, "the logits", "f", "float32", false),
      target(to, "the target", "f", "float32", true);
  Bitmask masks(buffer, false);
  masks.check_rows(source.count());
  if (source.count() != target.count() || source.width() != target.width()) {
    throw BadInput("the logits and the target must have the same shape");
  }
  nb::gil_scoped_release released;
  std::vector<char> alive(source.count());
  each_row(source.count(), 4 * source.width(), [&](size_t i) {
    const uint32_t* mask = masks.row<uint32_t>(i);
    const float* row = source.row<float>(i);
    copy_logits(row, target.row<float>(i), source.width(), mask, masks.width(),
                4 * source.width() * source.count());
    alive[i] = has_finite(row, source.width(), mask, masks.width());
  });
  std::vector<size_t> stuck;
  for (size_t i = 0; i < alive.size(); ++i) {
    if (!alive[i]) stuck.push_back(i);
  }
  return stuck;
}

void bind_tokens(nb::module_& module) {
  nb::class_<PyTokens>(module, "Tokens")
      .def(
          "__init__",
          [](PyTokens* self, const std::vector<std::optional<nb::bytes>>& given,
             std::vector<TokenId> eos_ids, bool drops_leading_space) {
            std::vector<std::string> texts;
            for (const auto& text : given) texts.emplace_back(text ? view(*text) : "");
            nb::gil_scoped_release released;
            Tokens tokens(std::move(texts), std::move(eos_ids), drops_leading_space);
            new (self) PyTokens{std::make_shared<Vocabulary>(std::move(tokens))};
          },
          "texts"_a, "eos_ids"_a, "drops_leading_space"_a)
      .def_prop_ro(
          "cached_bytes",
          [](PyTokens& self) { return locked(0, [&] { return self.ref->cached_bytes(); }); })
      .def("starting_with",
           [](PyTokens& self, const nb::bytes& prefix) {
             return self.ref->tokens->starting_with(view(prefix));
           })
      .def("split", [](PyTokens& self, const nb::bytes& text) {
        return self.ref->tokens->split(view(text));
      });
}

void bind_automaton(nb::module_& module) {
  nb::class_<PyAutomaton>(module, "Automaton",
                          "A constraint compiled for one vocabulary. Threads may share it.")
      .def(
          "__init__",
          [](PyAutomaton* self, PyGrammar& grammar, RuleId root, PyTokens& tokens,
             nb::object vocabulary, uint64_t max_work, uint64_t cache_bytes) {
            if (root >= grammar.ref->rules.size()) throw BadInput("the grammar has no such rule");
            grammar.ref->frozen = true;
            Automaton automaton = locked(max_work, [&] {
              return Automaton(grammar.ref, root, tokens.ref, std::min(cache_bytes, kHuge));
            });
            size_t size = tokens.ref->tokens->texts.size();
            new (self) PyAutomaton{std::move(automaton), {vocabulary, max_work, size}};
          },
          "grammar"_a, "root"_a, "tokens"_a, "vocabulary"_a.none(), "max_work"_a, "cache_bytes"_a)
      .def_prop_ro("vocabulary", [](PyAutomaton& self) { return self.owner.vocabulary; })
      .def_prop_ro(
          "_is_empty",
          [](PyAutomaton& self) { return locked(0, [&] { return self.automaton.is_empty(); }); })
      .def("_accepts",
           [](PyAutomaton& self, const nb::bytes& bytes) {
             std::string_view text = view(bytes);
             return locked(self.owner.max_work, [&] { return self.automaton.accepts(text); });
           })
      .def(
          "matcher",
          [](PyAutomaton& self, nb::handle max_tokens) {
            uint64_t budget = kUnbounded;
            if (!max_tokens.is_none()) budget = whole_number(max_tokens, "max_tokens", kUnbounded);
            auto start = [&] { return Matcher(self.automaton.engine(), budget); };
            return PyMatcher{locked(self.owner.max_work, start), self.owner};
          },
          "max_tokens"_a = nb::none(), "A matcher at the start. max_tokens counts the EOS token.");
}

}  // namespace

void bind_matcher(nb::module_& module) {
  bind_tokens(module);
  auto property = [](auto method) {
    return [method](PyMatcher& self) { return self.call(method); };
  };
  auto text = [](auto method) {
    return [method](PyMatcher& self) { return to_bytes(self.call(method)); };
  };
  auto fork = [](PyMatcher& self) {
    return PyMatcher{locked(0, [&] { return self.matcher; }), self.owner};
  };
  nb::class_<PyMatcher>(module, "Matcher", "One sequence's place in an automaton.")
      .def(
          "fill_bitmask",
          [](PyMatcher& self, nb::handle buffer, nb::handle row) {
            fill(self, buffer, row, &Matcher::mask);
          },
          "buffer"_a.none(), "row"_a.none() = 0,
          "Write the allowed tokens: token t is bit t % 32 of word t // 32 of the int32 row.")
      .def(
          "accept",
          [](PyMatcher& self, nb::handle token) {
            return self.call(&Matcher::accept,
                             TokenId(whole_number(token, "the token id", self.owner.size)));
          },
          "token_id"_a.none(), "Move past a token. An illegal one gives False and changes nothing.")
      .def("fork", fork, "An independent copy, in constant time.")
      .def("__copy__", fork)
      .def(
          "rollback",
          [](PyMatcher& self, nb::handle count) {
            self.call(&Matcher::rollback, whole_number(count, "n", kUnbounded));
          },
          "n"_a.none() = 1, "Take back the last n tokens.")
      .def_prop_ro("is_complete", property(&Matcher::is_complete), "The text so far is valid.")
      .def_prop_ro("is_finished", property(&Matcher::is_finished), "EOS was accepted.")
      .def_prop_ro("vocabulary", [](PyMatcher& self) { return self.owner.vocabulary; })
      .def_prop_ro("tokens_left",
                   [](PyMatcher& self) {
                     uint64_t left = self.call(&Matcher::tokens_left);
                     return left == kUnbounded ? std::nullopt : std::optional(left);
                   })
      .def_prop_ro("_length", property(&Matcher::length))
      .def_prop_ro("_distance", property(&Matcher::distance))
      .def("_recent_tokens",
           [](PyMatcher& self, size_t count) { return self.call(&Matcher::recent_tokens, count); })
      .def("_completion", text(&Matcher::completion))
      .def("_forced_bytes", text(&Matcher::forced_bytes))
      .def("_next_bytes", text(&Matcher::next_bytes))
      .def("_fill", [](PyMatcher& self, nb::handle buffer, nb::handle row, std::string_view kind) {
        fill(self, buffer, row,
             kind == "closer" ? &Matcher::closer_mask : &Matcher::unbudgeted_mask);
      });
  bind_automaton(module);
  module.def("fill_bitmasks", fill_bitmasks, "matchers"_a.none(), "buffer"_a.none(),
             "Fill row i from matcher i. A row whose matcher is None allows every token.");
  module.def("apply_bitmask", apply_bitmask, "logits"_a, "buffer"_a.none(), "blocked_bits"_a);
  module.def("copy_masked", copy_masked);
}

}  // namespace grammarx
