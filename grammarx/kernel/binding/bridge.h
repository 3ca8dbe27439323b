// What every bound function needs: a metered call, the GIL, signals and checked buffers.
//
// A call starts with the GIL and lets it go once it has run for a few microseconds, or has to wait.
// So no thread waits for a kernel lock with the GIL, and taking the GIL under one cannot deadlock.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>
#include <string_view>
#include <utility>

#include "support/threads.h"

namespace grammarx {

namespace nb = nanobind;

void bind_expressions(nb::module_& module);
void bind_terms(nb::module_& module);
void bind_grammar(nb::module_& module);
void bind_matcher(nb::module_& module);

// A signal's handler raised, and Python's error is set.
struct Interrupted {};

// Notes which thread runs signal handlers. Call it on import, and in a forked child.
void find_main_thread();

// Put this around a call of Python's C API that may take the GIL. Python ends a daemon thread that
// asks for the GIL at exit with pthread_exit, whose unwinding aborts the process if it meets
// `noexcept` or `catch (...)`. This parks the thread for good instead, as Python 3.14 itself does.
class ParkAtExit {
 public:
  ~ParkAtExit();
  void returned() { has_returned_ = true; }

 private:
  bool has_returned_ = false;
  int exceptions_ = std::uncaught_exceptions();
};

// Lets the GIL go on request, and has it back at the end of the scope.
class Gil {
 public:
  Gil() = default;
  Gil(const Gil&) = delete;
  ~Gil() { take(); }
  void release() {
    if (!thread_) thread_ = PyEval_SaveThread();
  }
  void take() {
    if (thread_) restore(std::exchange(thread_, nullptr));
  }

 private:
  static void restore(PyThreadState* thread);
  PyThreadState* thread_ = nullptr;
};

// Releases the GIL when a call proves long, and runs Python's signal handlers now and then.
class PythonObserver : public Observer {
 public:
  void still_working() override;

 private:
  Gil gil_;
  std::optional<std::chrono::steady_clock::time_point> last_check_;
};

// Gives `job()`, which must not touch Python, and which sets its own limits on work. If the
// thread's stack proves too small, the job is run again on a helper's.
template <class Job>
auto metered(Job job) {
  PythonObserver observer;
  Work::Call call(kUnbounded, &observer);
  try {
    return job();
  } catch (const StackLow&) {
    if constexpr (std::is_void_v<decltype(job())>) {
      run_on_deep_stack(job);
    } else {
      std::optional<decltype(job())> result;
      run_on_deep_stack([&] { result.emplace(job()); });
      return std::move(*result);
    }
  }
}

// A 2-D array in CPU memory whose rows are contiguous.
class Rows {
 public:
  // `formats` lists the struct-module codes allowed, and `dtype` names them for errors.
  Rows(nb::handle array, const char* name, const char* formats, const char* dtype, bool writable);
  ~Rows() { PyBuffer_Release(&view_); }
  Rows(const Rows&) = delete;

  size_t count() const { return size_t(view_.shape[0]); }
  size_t width() const { return size_t(view_.shape[1]); }
  size_t item_bytes() const { return size_t(view_.itemsize); }
  template <class T>
  T* row(size_t index) const {
    return reinterpret_cast<T*>(static_cast<char*>(view_.buf) +
                                Py_ssize_t(index) * view_.strides[0]);
  }

 private:
  Py_buffer view_;
};

// A whole number from 0 up to but not including `end`, of any integer type but bool.
uint64_t whole_number(nb::handle value, const char* name, uint64_t end);

inline std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

}  // namespace grammarx
