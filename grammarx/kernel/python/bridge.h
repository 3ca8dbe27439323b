// What every bound function needs: the lock, the GIL, Ctrl-C and checked buffers.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <utility>

#include "../work.h"

namespace grammarx {

namespace nb = nanobind;

void bind_grammar(nb::module_& module);
void bind_matcher(nb::module_& module);

// Holds the kernel's lock. A short call keeps the GIL; one that waits or runs long lets it go.
// Nobody waits for the lock with the GIL, so taking the GIL under the lock cannot deadlock.
class Turn : Observer {
 public:
  struct Interrupted {};

  explicit Turn(uint64_t max_work) {
    if (!kernel_lock.try_lock()) {
      thread_ = PyEval_SaveThread();
      kernel_lock.lock();
    }
    work.start(max_work, this);
  }
  ~Turn() {
    kernel_lock.unlock();
    if (thread_) PyEval_RestoreThread(thread_);
  }
  Turn(const Turn&) = delete;

  void still_working() override {
    if (thread_) PyEval_RestoreThread(std::exchange(thread_, nullptr));
    if (PyOS_InterruptOccurred()) throw Interrupted{};
    thread_ = PyEval_SaveThread();
  }

 private:
  PyThreadState* thread_ = nullptr;
};

// Runs `job`, which must not touch Python, under the lock. A signal's handler runs outside it.
template <class Job>
auto locked(uint64_t max_work, Job job) {
  while (true) {
    try {
      Turn turn(max_work);
      return job();
    } catch (const Turn::Interrupted&) {
      PyErr_SetInterrupt();
      if (PyErr_CheckSignals()) throw nb::python_error();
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
