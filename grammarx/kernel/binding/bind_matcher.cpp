// Vocabularies, automata, matchers and masks.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "binding/bound.h"
#include "masks/batch.h"
#include "masks/bits.h"
#include "masks/mask_rehearsal.h"
#include "summaries/rehearsal.h"

namespace grammarx {
namespace {

using namespace nb::literals;

struct PyVocabulary {
  std::shared_ptr<Vocabulary> ref;
};

// The Python vocabulary of an automaton or a matcher.
struct Owner {
  nb::object vocabulary;
  size_t size;
  size_t words() const { return (size + 31) / 32; }
};

struct PyAutomaton {
  std::shared_ptr<Automaton> automaton;
  Owner owner;
};

struct PyMatcher {
  Sequence sequence;
  Owner owner;

  // Gives `job(sequence)`, with other threads kept off the sequence.
  template <class Job>
  auto claimed(Job job) {
    return metered([&] {
      Sequence::Claim claim(sequence);
      return job(sequence);
    });
  }
  // Calls a method of Matcher that needs the engine.
  template <class Method, class... Arguments>
  auto call(Method method, Arguments... arguments) {
    auto job = [&](Matcher& matcher) { return (matcher.*method)(arguments...); };
    return claimed([&](Sequence& own) { return own.run(job); });
  }
  // Calls one that does not.
  template <class Method, class... Arguments>
  auto read(Method method, Arguments... arguments) {
    return claimed([&](Sequence& own) { return (own.matcher().*method)(arguments...); });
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

void start_matcher(PyMatcher* self, PyAutomaton& from, nb::handle max_tokens) {
  uint64_t budget = kUnbounded;
  if (!max_tokens.is_none()) budget = whole_number(max_tokens, "max_tokens", kUnbounded);
  new (self) PyMatcher{metered([&] { return Sequence(from.automaton, budget); }), from.owner};
}

// The copy has the original's Python class, which is a subclass of the bound one.
nb::object fork_matcher(nb::pointer_and_handle<PyMatcher> self) {
  nb::object copy = nb::inst_alloc(self.h.type());
  auto fork = [](Sequence& original) { return original; };
  new (nb::inst_ptr<PyMatcher>(copy)) PyMatcher{self.p->claimed(fork), self.p->owner};
  nb::inst_mark_ready(copy);
  return copy;
}

template <void (Matcher::*method)(Mask&)>
void fill(PyMatcher& self, nb::handle buffer, nb::handle row) {
  Bitmask rows(buffer, true);
  rows.check_width(self.owner);
  uint32_t* target = rows.row<uint32_t>(whole_number(row, "the row", rows.count()));
  if (method == &Matcher::mask && self.sequence.try_write_known_mask(target, rows.width())) return;
  metered([&] { fill_row({&self.sequence, target}, rows.width(), method); });
}

nb::object describe(PyMatcher& self) {
  auto job = [](Matcher& matcher) { return matcher.session().describe(matcher.state()); };
  std::string text = self.claimed([&](Sequence& own) { return own.run(job); });
  // A recorded text may stop inside a character.
  return to_bytes(text).attr("decode")("utf-8", "backslashreplace");
}

void fill_bitmasks(nb::handle given, nb::handle buffer) {
  Bitmask rows(buffer, true);
  if (PySequence_Size(given.ptr()) < 0) {
    PyErr_Clear();
    throw BadInput("fill_bitmasks() takes a list of matchers");
  }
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
  std::vector<BatchRow> batch;
  for (size_t i = 0; i < matchers.size(); ++i) {
    batch.push_back({matchers[i] ? &matchers[i]->sequence : nullptr, rows.row<uint32_t>(i)});
  }
  metered([&] {
    if (batch.size() > 1) work.notify();  // which lets the GIL go: copying masks spends no work
    fill_batch(batch, rows.width());
  });
}

void apply_bitmask(nb::handle array, nb::handle buffer, uint64_t blocked) {
  Rows logits(array, "the logits", "hilq", "int16, int32 or int64", true);
  Bitmask masks(buffer, false);
  masks.check_rows(logits.count());
  Gil gil;
  gil.release();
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
  Gil gil;
  gil.release();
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

void bind_vocabulary(nb::module_& module) {
  nb::class_<PyVocabulary>(module, "Vocabulary")
      .def(
          "__init__",
          [](PyVocabulary* self, const std::vector<std::optional<nb::bytes>>& given,
             std::vector<TokenId> eos_ids, bool drops_leading_space) {
            std::vector<std::string> texts;
            for (const auto& text : given) texts.emplace_back(text ? view(*text) : "");
            new (self) PyVocabulary{metered(
                [&] { return std::make_shared<Vocabulary>(texts, eos_ids, drops_leading_space); })};
          },
          "texts"_a, "eos_ids"_a, "drops_leading_space"_a)
      .def_static("of_bytes", [] { return PyVocabulary{Vocabulary::of_bytes()}; })
      .def_prop_ro("cached_bytes", [](PyVocabulary& self) { return self.ref->cached_bytes(); })
      .def_prop_ro("bound", [](PyVocabulary& self) { return self.ref->bound(); })
      .def("reserve", [](PyVocabulary& self, size_t bytes) { self.ref->reserve(bytes); })
      .def("starting_with",
           [](PyVocabulary& self, const nb::bytes& prefix) {
             return self.ref->tokens->starting_with(view(prefix));
           })
      .def("split", [](PyVocabulary& self, const nb::bytes& bytes) {
        std::string_view text = view(bytes);
        return metered([&] { return self.ref->tokens->split(text); });
      });
}

// Shows the cycle collector an object's reference to its Python vocabulary, which may cache it.
// Clearing the vocabulary's side is enough to break such a cycle.
template <class Bound>
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<Bound>(self)->owner.vocabulary.ptr());
  return 0;
}

void bind_automaton(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse<PyAutomaton>)},
                                {0, nullptr}};
  nb::class_<PyAutomaton>(module, "Automaton", nb::type_slots(slots),
                          "A constraint compiled for one vocabulary. Threads may share it.")
      .def(
          "__init__",
          [](PyAutomaton* self, PyGrammar& grammar, RuleId root, PyVocabulary& tokens,
             nb::object vocabulary, uint64_t max_work, uint64_t cache_bytes) {
            if (root >= grammar.ref->rules.size()) throw BadInput("the grammar has no such rule");
            grammar.ref->frozen = true;
            auto automaton = metered([&] {
              return std::make_shared<Automaton>(grammar.ref, root, tokens.ref, max_work,
                                                 std::min(cache_bytes, kHuge));
            });
            size_t size = tokens.ref->tokens->texts.size();
            new (self) PyAutomaton{std::move(automaton), {vocabulary, size}};
          },
          "grammar"_a, "root"_a, "tokens"_a, "vocabulary"_a.none(), "max_work"_a, "cache_bytes"_a)
      .def_prop_ro("vocabulary", [](PyAutomaton& self) { return self.owner.vocabulary; })
      .def_prop_ro("is_empty", [](PyAutomaton& self) { return self.automaton->is_empty(); })
      .def("_rehearse",
           [](PyAutomaton& self, uint64_t for_summaries, uint64_t for_masks) {
             metered([&] {
               std::shared_ptr<Engine> engine = self.automaton->engine();
               EngineUse use(*self.automaton, *engine);
               uint64_t most = self.automaton->max_work;
               if (for_summaries && engine->session.summaries) {
                 rehearse(engine->session, std::min(for_summaries, most));
               } else if (for_summaries) {
                 rehearse_first_mask(*engine, std::min(for_summaries, most));
               }
               if (for_masks) rehearse_masks(*engine, std::min(for_masks, most));
             });
           })
      .def("_accepts", [](PyAutomaton& self, const nb::bytes& bytes) {
        std::string_view text = view(bytes);
        return metered([&] { return self.automaton->accepts(text); });
      });
}

}  // namespace

void bind_matcher(nb::module_& module) {
  bind_vocabulary(module);
  auto property = [](auto method) {
    return [method](PyMatcher& self) { return self.read(method); };
  };
  auto text = [](auto method) {
    return [method](PyMatcher& self) { return to_bytes(self.call(method)); };
  };
  nb::class_<PyMatcher>(module, "Matcher", "One sequence's place in an automaton.")
      .def("__init__", start_matcher, "automaton"_a, "max_tokens"_a.none())
      .def("fill_bitmask", fill<&Matcher::mask>, "buffer"_a.none(), "row"_a.none() = 0,
           "Write the allowed tokens: token t is bit t % 32 of word t // 32 of the int32 row.")
      .def(
          "accept",
          [](PyMatcher& self, nb::handle token) {
            return self.call(&Matcher::accept,
                             TokenId(whole_number(token, "the token id", self.owner.size)));
          },
          "token_id"_a.none(), "Move past a token. An illegal one gives False and changes nothing.")
      .def("fork", fork_matcher, "An independent copy, in constant time.")
      .def("__copy__", fork_matcher)
      .def(
          "rollback",
          [](PyMatcher& self, nb::handle count) {
            uint64_t tokens = whole_number(count, "n", kUnbounded);
            self.claimed([&](Sequence& own) { own.rollback(tokens); });
          },
          "n"_a.none() = 1, "Take back the last n tokens.")
      .def_prop_ro("is_complete", property(&Matcher::is_complete), "The text so far is valid.")
      .def_prop_ro("is_finished", property(&Matcher::is_finished), "EOS was accepted.")
      .def_prop_ro("vocabulary", [](PyMatcher& self) { return self.owner.vocabulary; })
      .def_prop_ro("tokens_left",
                   [](PyMatcher& self) {
                     uint64_t left = self.read(&Matcher::tokens_left);
                     return left == kUnbounded ? std::nullopt : std::optional(left);
                   })
      .def_prop_ro("length", property(&Matcher::length))
      .def_prop_ro("distance", [](PyMatcher& self) { return self.call(&Matcher::distance); })
      .def_prop_ro("overruns", property(&Matcher::overruns),
                   "Steps that passed Limits.max_work and fell back on the plan.")
      .def("_recent_tokens",
           [](PyMatcher& self, size_t count) { return self.read(&Matcher::recent_tokens, count); })
      .def("describe", describe,
           "The current state's readings and parser items, for people. The form may change.")
      .def("completion", text(&Matcher::completion))
      .def("forced_bytes", text(&Matcher::forced_bytes))
      .def("next_bytes", text(&Matcher::next_bytes))
      .def("fill_unbudgeted", fill<&Matcher::unbudgeted_mask>, "buffer"_a.none(),
           "row"_a.none() = 0)
      .def("fill_closer", fill<&Matcher::closer_mask>, "buffer"_a.none(), "row"_a.none() = 0);
  bind_automaton(module);
  module.def("fill_bitmasks", fill_bitmasks, "matchers"_a.none(), "buffer"_a.none(),
             "Fill row i from matcher i. A row whose matcher is None allows every token.");
  module.def("apply_bitmask", apply_bitmask, "logits"_a, "buffer"_a.none(), "blocked_bits"_a);
  module.def("copy_masked", copy_masked);
}

}  // namespace grammarx
