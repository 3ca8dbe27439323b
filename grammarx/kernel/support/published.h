// A word that one thread writes and others read with no lock.
//
// Whatever a thread wrote before it published a value is visible to a thread that reads that value.
// So a pointer is published only once its object is complete, and the object never changes again.
// On x86-64, `get` and `set` are plain loads and stores.
#pragma once

#include <atomic>

namespace grammarx {

template <class T>
class Published {
 public:
  Published() = default;
  // Copying is for objects that no other thread can see yet.
  Published(const Published& other) : value_(other.get()) {}
  Published& operator=(const Published& other) {
    set(other.get());
    return *this;
  }

  // Zero or null until a value is published.
  T get() const { return value_.load(std::memory_order_acquire); }
  void set(T value) { value_.store(value, std::memory_order_release); }
  // Publishes `value` unless another thread was first. Gives the value that stands.
  T set_once(T value) {
    T known{};
    return value_.compare_exchange_strong(known, value, std::memory_order_acq_rel) ? value : known;
  }

 private:
  std::atomic<T> value_{};
};

}  // namespace grammarx
