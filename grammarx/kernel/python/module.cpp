#include <cstring>

#include "bridge.h"

namespace grammarx {
namespace {

using namespace nb::literals;

template <class... Fields>
void set_error(const char* type, const std::string& message, Fields... fields) {
  nb::object error =
      nb::module_::import_("grammarx.errors").attr(type)(message.c_str(), std::move(fields)...);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const BadInput& error) {
    set_error("InvalidInputError", error.what());
  } catch (const LimitPassed& error) {
    set_error("LimitError", error.what(), "limit"_a = error.limit);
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

}  // namespace

Rows::Rows(nb::handle array, const char* name, const char* formats, const char* dtype,
           bool writable) {
  auto refuse = [&](const std::string& need) { throw BadInput(name + (" must " + need)); };
  nb::object converted;
  if (!PyObject_CheckBuffer(array.ptr())) {
    converted = nb::steal(PyObject_CallMethod(array.ptr(), "numpy", nullptr));
    array = converted;
  }
  if (!array || PyObject_GetBuffer(array.ptr(), &view_, PyBUF_RECORDS_RO)) {
    PyErr_Clear();
    refuse(std::string("be a numpy array, or a torch tensor on the CPU, of ") + dtype);
  }
  const char* format = view_.format + (*view_.format == '@' || *view_.format == '=');
  bool is_word = std::strchr(formats, 'i') && !std::strcmp(format, "l") && view_.itemsize == 4;
  std::string need;
  if (!is_word && (std::strlen(format) != 1 || !std::strchr(formats, *format))) {
    need = std::string("have dtype ") + dtype;
  } else if (view_.ndim != 2) {
    need = "have two dimensions, not " + std::to_string(view_.ndim);
  } else if (writable && view_.readonly) {
    need = "be writable";
  } else if ((width() > 1 && view_.strides[1] != view_.itemsize) ||
             (reinterpret_cast<uintptr_t>(view_.buf) | view_.strides[0]) % item_bytes()) {
    need = "have contiguous, aligned rows";
  }
  if (need.empty()) return;
  PyBuffer_Release(&view_);
  refuse(need);
}

uint64_t whole_number(nb::handle value, const char* name, uint64_t end) {
  int overflow = 0;
  long long number =
      PyBool_Check(value.ptr()) ? -1 : PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (number >= 0 && uint64_t(number) < end) return uint64_t(number);
  PyErr_Clear();
  std::string range =
      end > (1ull << 62) ? "from 0 up" : "from 0 up to but not " + std::to_string(end);
  throw BadInput(std::string(name) + " must be a whole number " + range + ", not " +
                 std::string(nb::repr(value).c_str()).substr(0, 40));
}

}  // namespace grammarx

NB_MODULE(_kernel, module) {
  using namespace grammarx;
  using namespace nb::literals;
  // Caches keep expressions and automata alive until the process ends, by design.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
#ifndef _WIN32
  // A forked child must not inherit the lock held. Its holder may be waiting for the GIL.
  auto unlock = [] { kernel_lock.unlock(); };
  nb::module_::import_("os").attr("register_at_fork")(
      "before"_a = nb::cpp_function([] {
        nb::gil_scoped_release released;
        kernel_lock.lock();
      }),
      "after_in_parent"_a = nb::cpp_function(unlock),
      "after_in_child"_a = nb::cpp_function(unlock));
#endif
  bind_grammar(module);
  bind_matcher(module);
}
