// The module, and the kernel's exceptions as Python's.
#include "binding/bridge.h"
#include "lexemes/expr.h"

namespace grammarx {
namespace {

using namespace nb::literals;

template <class... Fields>
void set_error(const char* type, const std::string& message, Fields... fields) {
  ParkAtExit parking;
  nb::object error =
      nb::module_::import_("grammarx.errors").attr(type)(message.c_str(), std::move(fields)...);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  parking.returned();
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted&) {
    // The handler's error is already set.
  } catch (const BadInput& error) {
    set_error("InvalidInputError", error.what());
  } catch (const LimitPassed& error) {
    set_error("LimitError", error.what(), "limit"_a = error.limit);
  } catch (const StackLow&) {
    set_error("LimitError", "the constraint nests too deep for this thread's stack",
              "limit"_a = "max_depth");
  } catch (const NoCompletion&) {
    set_error("UnsupportedError",
              "the other side of an & leaves too few distinct items or keys to finish the text; "
              "list the values that remain in an enum",
              "feature"_a = "uniqueItems");
  } catch (const OverBudget& error) {
    std::string needed = std::to_string(error.needed);
    set_error("BudgetError",
              "no valid output was found that fits in " + std::to_string(error.given) +
                  " tokens, counting EOS; allow at least " + needed,
              "needed"_a = error.needed);
  }
}

nb::dict counters() {
  nb::dict counts;
  counts["work"] = work.total();
  for (size_t i = 0; i < Counter::defined(); ++i) {
    counts[Counter::name(i)] = Counter::of_this_thread()[i];
  }
  return counts;
}

}  // namespace

}  // namespace grammarx

NB_MODULE(_kernel, module) {
  using namespace grammarx;
  using namespace nb::literals;
  // Caches keep expressions and automata alive until the process ends, by design.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  find_main_thread();
  nb::object os = nb::module_::import_("os");
  if (nb::hasattr(os, "register_at_fork")) {
    os.attr("register_at_fork")("after_in_child"_a = nb::cpp_function(find_main_thread));
  }
  module.def("_counters", counters, "What this thread has done in the kernel so far, by name.");
  module.def("work_done", [] { return work.total(); }, "The `work` counter alone.");
  bind_expressions(module);
  bind_terms(module);
  bind_grammar(module);
  bind_matcher(module);
  module.def("expression_bytes_made", [] { return expression_bytes_made.load(); });
}
