#include "binding/bridge.h"

#include <cstring>
#include <thread>

#include "support/published.h"

namespace grammarx {
namespace {

Published<unsigned long> main_thread;

}  // namespace

void find_main_thread() {
  nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread.set(nb::cast<unsigned long>(thread.attr("ident")));
}

ParkAtExit::~ParkAtExit() {
  // pthread_exit unwinds the stack without throwing a C++ exception.
  if (has_returned_ || std::uncaught_exceptions() > exceptions_) return;
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

// Not inlined into the destructor that calls it: unwinding must meet `parking` before `noexcept`.
NB_NOINLINE void Gil::restore(PyThreadState* thread) {
  ParkAtExit parking;
  PyEval_RestoreThread(thread);
  parking.returned();
}

void PythonObserver::still_working() {
  // Beside a busy thread it takes 5 ms to get the GIL back, so this costs a tenth at most.
  constexpr std::chrono::milliseconds kBetweenChecks{50};
  gil_.release();
  if (PyThread_get_thread_ident() != main_thread.get()) return;
  auto now = std::chrono::steady_clock::now();
  if (!last_check_) last_check_ = now;
  if (now - *last_check_ < kBetweenChecks) return;

  // Only running the handlers tells whether a signal has come. One that returns lets the call go on
  // from where it is, so frequent signals cannot keep it from ending.
  Work::Call unobserved(kUnbounded, nullptr);
  gil_.take();
  bool has_raised = PyErr_CheckSignals() != 0;
  gil_.release();
  if (has_raised) throw Interrupted{};
  last_check_ = std::chrono::steady_clock::now();
}

Rows::Rows(nb::handle array, const char* name, const char* formats, const char* dtype,
           bool writable) {
  auto refuse = [&](const std::string& need) { throw BadInput(name + (" must " + need)); };
  nb::object converted;
  if (!PyObject_CheckBuffer(array.ptr())) {
    ParkAtExit parking;
    converted = nb::steal(PyObject_CallMethod(array.ptr(), "numpy", nullptr));
    parking.returned();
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
  nb::object shown = nb::module_::import_("grammarx.engine.brief").attr("brief")(value);
  throw BadInput(std::string(name) + " must be a whole number " + range + ", not " +
                 nb::str(shown).c_str());
}

}  // namespace grammarx
