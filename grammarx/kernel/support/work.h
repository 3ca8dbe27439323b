// The work meter. Each thread has its own.
//
// Every loop or recursion whose size the user controls calls `work.spend`. That one call enforces
// `Limits.max_work`, watches the native stack, and lets the binding release the GIL and answer
// signals. Each of these can throw, and the call may then be made again. So a memo is written only
// once it is complete, and scratch is cleared before use and not after.
#pragma once

#include <cstdint>

#include "support/cost.h"
#include "support/errors.h"

namespace grammarx {

// Told now and then that a call is still at work. It may throw to abandon the call.
struct Observer {
  virtual void still_working() = 0;

 protected:
  ~Observer() = default;
};

// A unit is roughly 100 ns or 25 bytes, whichever a step takes more of.
class Work {
 public:
  class Call;
  class Limit;
  class Unlimited;

  void spend(uint64_t units = 1) {
    total_ += units;
    if (total_ > checkpoint_) report();
    check_stack();
  }
  // For a recursion that spends nothing on its way down.
  void check_stack() const {
#ifdef __GNUC__
    const void* frame = __builtin_frame_address(0);  // a sanitizer may move locals to the heap
#else
    const void* frame = &frame;
#endif
    // The subtraction wraps around for a frame on some other stack, such as a coroutine's.
    if (reinterpret_cast<uintptr_t>(frame) - stack_end_ < kStackMargin) throw_stack_low();
  }
  // Starts the limit afresh, for the next step of a call that has many.
  void renew() { set_limit(limit_); }
  // All that this thread has ever spent.
  uint64_t total() const { return total_; }
  // Counts what a helper thread spent, under limits of its own.
  void add_to_total(uint64_t units) {
    total_ += units;
    if (deadline_ != kUnbounded) set_deadline(deadline_ + units);
  }
  Observer* observer() const { return observer_; }
  // Tells the observer at once. For a thread that is waiting, and so spends nothing.
  void notify() {
    if (observer_) observer_->still_working();
  }

 private:
  // Room for the frames between two checks, and for the unwinder, which takes about 10 KB.
  static constexpr uintptr_t kStackMargin = 48 << 10;

  void set_limit(uint64_t units) {
    limit_ = units;
    set_deadline(units > kHuge ? kUnbounded : total_ + units);
  }
  void set_deadline(uint64_t total) {
    deadline_ = total;
    checkpoint_ = std::min(deadline_, next_report_);
  }
  void report();
  [[noreturn]] static void throw_stack_low();

  uint64_t total_ = 0;
  uint64_t limit_ = kUnbounded;
  // The values of `total_` past which to refuse, to tell the observer, and to do either.
  uint64_t deadline_ = kUnbounded, next_report_ = kUnbounded, checkpoint_ = kUnbounded;
  Observer* observer_ = nullptr;
  uintptr_t stack_end_ = 0;  // the lowest address of the stack, during a call
};

inline thread_local Work work;

// Meters one call into the kernel. Calls nest when a signal handler makes one. With no observer the
// stack is not watched either, so only the limit can make `spend` throw.
class Work::Call {
 public:
  Call(uint64_t limit, Observer* observer);
  ~Call();
  Call(const Call&) = delete;

 private:
  Work& meter_ = work;
  Work outer_ = meter_;
};

// Gives a scope a limit of its own. What is spent in it does not count against the outer limit.
class Work::Limit {
 public:
  explicit Limit(uint64_t units) { work.set_limit(units); }
  ~Limit() {
    work.limit_ = outer_limit_;
    work.set_deadline(outer_deadline_ == kUnbounded ? kUnbounded : outer_deadline_ + spent());
  }
  Limit(const Limit&) = delete;
  uint64_t spent() const { return work.total_ - start_; }

 private:
  uint64_t start_ = work.total_, outer_limit_ = work.limit_, outer_deadline_ = work.deadline_;
};

// For work that is known to end. Signals are still answered.
class Work::Unlimited : Limit {
 public:
  Unlimited() : Limit(kUnbounded) {}
};

}  // namespace grammarx
