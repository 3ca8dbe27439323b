// Native stacks, and helper threads that have a deep one.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "support/work.h"

namespace grammarx {

// The lowest address of this thread's stack, or 0 if the platform does not tell.
uintptr_t stack_end();

// Runs one job on a thread of its own, whose stack holds the deepest recursion that the kernel
// admits. The job is metered with no limit, and must not touch Python.
class Helper : Observer {
 public:
  // Throws std::system_error if the process can have no more threads.
  explicit Helper(std::function<void()> job);
  // Abandons the job at its next report, if it is still running, and waits for the thread.
  ~Helper();

  // Waits for the job, with this thread's observer kept informed, and rethrows what the job threw.
  // What the job counted is added to this thread's counters.
  void finish();

 private:
  struct Thread;
  struct Abandoned {};
  void run();
  void still_working() override;

  std::function<void()> job_;
  std::atomic<bool> abandoned_{false};
  std::unique_ptr<Thread> thread_;
};

// Runs `job` on a helper and waits for it. Throws `StackLow` if no thread can be started.
void run_on_deep_stack(std::function<void()> job);

// How many threads are worth starting for work that is bound by the processor.
size_t usable_cores();

}  // namespace grammarx
