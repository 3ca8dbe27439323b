// The kernel's lock, its work meter and its errors.
//
// One lock covers every memo. Building is rare and reading is brief, and masks are copied out after
// the lock is dropped, so finer locks would buy little; one lock also makes fork() easy to survive.
// An exception may leave any function that spends work, so memos are written only when complete.
#pragma once

#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <string>

namespace grammarx {

struct BadInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

struct LimitPassed : std::runtime_error {
  LimitPassed(const char* field, const std::string& message)
      : std::runtime_error(message), limit(field) {}
  const char* limit;
};

// A search took distinct keys to be available that a guard rules out; see docs/limits.md.
struct NoCompletion {};

struct OverBudget {
  uint64_t given, needed;
};

// Told now and then that a call is taking long. It may throw to abandon the call.
struct Observer {
  virtual void still_working() = 0;

 protected:
  ~Observer() = default;
};

// A unit is roughly 100 ns or 25 bytes, whichever a step takes more of.
class Work {
 public:
  void start(uint64_t limit, Observer* observer) {
    limit_ = limit;
    observer_ = observer;
    spent_ = 0;
    checkpoint_ = limit < kFirstReport ? limit : kFirstReport;
  }
  void renew() {
    checkpoint_ = limit_ < checkpoint_ - spent_ ? limit_ : checkpoint_ - spent_;
    spent_ = 0;
  }
  void spend(uint64_t units = 1) {
    if ((spent_ += units) > checkpoint_) report();
  }

 private:
  static constexpr uint64_t kFirstReport = 10'000, kBetweenReports = 1'000'000;

  void report() {
    if (spent_ > limit_) {
      throw LimitPassed("max_work", "this constraint needs more than Limits.max_work (" +
                                        std::to_string(limit_) +
                                        ") steps at once; simplify it or raise that limit");
    }
    checkpoint_ = limit_ - spent_ < kBetweenReports ? limit_ : spent_ + kBetweenReports;
    observer_->still_working();
  }
  uint64_t limit_ = 0, spent_ = 0, checkpoint_ = 0;
  Observer* observer_ = nullptr;
};

inline std::mutex kernel_lock;
inline Work work;  // belongs to whoever holds kernel_lock

}  // namespace grammarx
