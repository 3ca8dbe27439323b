#include "support/work.h"

#include "support/threads.h"

namespace grammarx {
namespace {

// About 20 us. A shorter call is over before releasing the GIL could help another thread.
constexpr uint64_t kFirstReport = 200;
// About 1 ms, so that the observer's look at the clock costs nothing.
constexpr uint64_t kBetweenReports = 10'000;

}  // namespace

void Work::report() {
  if (total_ > deadline_) {
    throw LimitPassed("max_work", "this constraint needs more than Limits.max_work (" +
                                      std::to_string(limit_) +
                                      ") steps at once; simplify it or raise that limit");
  }
  next_report_ = total_ + kBetweenReports;
  set_deadline(deadline_);
  notify();
}

void Work::throw_stack_low() { throw StackLow{}; }

Work::Call::Call(uint64_t limit, Observer* observer) {
  meter_.observer_ = observer;
  meter_.stack_end_ = observer ? stack_end() : 0;
  meter_.next_report_ = meter_.total_ + kFirstReport;
  meter_.set_limit(limit);
}

Work::Call::~Call() {
  uint64_t spent = meter_.total_ - outer_.total_;
  meter_ = outer_;
  meter_.add_to_total(spent);
}

}  // namespace grammarx
