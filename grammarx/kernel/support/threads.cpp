#include "support/threads.h"

#include <optional>
#include <system_error>
#include <thread>

#ifdef _WIN32
#define NOMINMAX
#include <process.h>
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#endif

#include "support/counters.h"
#include "support/locks.h"
#include "support/published.h"

namespace grammarx {
namespace {

// Terms nest at most 3000 deep, at about 1 KB a level and several times that under a sanitizer.
// Only the pages that are touched take memory, and glibc reuses stacks of up to 40 MB in all.
constexpr size_t kHelperStack = 16 << 20;

uintptr_t find_stack_end() {
#if defined(_WIN32)
  ULONG_PTR low, high;
  GetCurrentThreadStackLimits(&low, &high);
  return low;
#elif defined(__APPLE__)
  auto top = reinterpret_cast<uintptr_t>(pthread_get_stackaddr_np(pthread_self()));
  return top - pthread_get_stacksize_np(pthread_self());
#elif defined(__linux__)
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* low = nullptr;
  size_t size;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(low);
#else
  return 0;
#endif
}

}  // namespace

uintptr_t stack_end() {
  constexpr uintptr_t kNotAsked = 1;
  thread_local uintptr_t end = kNotAsked;
  if (end == kNotAsked) end = find_stack_end();
  return end;
}

// std::thread cannot set the size of its stack.
struct Helper::Thread {
#ifdef _WIN32
  static unsigned __stdcall enter(void* helper) {
    static_cast<Helper*>(helper)->run();
    return 0;
  }
  int start(Helper* helper) {
    uintptr_t started = _beginthreadex(nullptr, kHelperStack, enter, helper,
                                       STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
    handle = reinterpret_cast<HANDLE>(started);
    return started ? 0 : errno;
  }
  void join() {
    WaitForSingleObject(handle, INFINITE);
    CloseHandle(handle);
  }
  HANDLE handle;
#else
  static void* enter(void* helper) {
    static_cast<Helper*>(helper)->run();
    return nullptr;
  }
  int start(Helper* helper) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kHelperStack);
    int error = pthread_create(&handle, &attributes, enter, helper);
    pthread_attr_destroy(&attributes);
    return error;
  }
  void join() { pthread_join(handle, nullptr); }
  pthread_t handle;
#endif

  // How the job went. The rest is written before `done` is.
  Published<bool> done;
  std::exception_ptr thrown;
  Counter::Counts counts{};
  uint64_t spent = 0;
};

Helper::Helper(std::function<void()> job)
    : job_(std::move(job)), thread_(std::make_unique<Thread>()) {
  if (int error = thread_->start(this)) throw std::system_error(error, std::generic_category());
}

Helper::~Helper() {
  abandoned_ = true;
  thread_->join();
}

void Helper::run() {
  try {
    Work::Call call(kUnbounded, this);
    job_();
  } catch (...) {
    thread_->thrown = std::current_exception();
  }
  thread_->counts = Counter::of_this_thread();
  thread_->spent = work.total();
  thread_->done.set(true);
}

void Helper::still_working() {
  if (abandoned_) throw Abandoned{};
}

void Helper::finish() {
  for (Backoff backoff; !thread_->done.get(); backoff.pause()) work.notify();
  for (size_t i = 0; i < Counter::kMost; ++i) Counter::of_this_thread()[i] += thread_->counts[i];
  work.add_to_total(thread_->spent);
  if (thread_->thrown) std::rethrow_exception(thread_->thrown);
}

void run_on_deep_stack(std::function<void()> job) {
  std::optional<Helper> helper;
  try {
    helper.emplace(std::move(job));
  } catch (const std::system_error&) {
    throw StackLow{};
  }
  helper->finish();
}

size_t usable_cores() {
  static const size_t installed = std::thread::hardware_concurrency();
  size_t cores = installed;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = size_t(CPU_COUNT(&allowed));
#endif
  return std::clamp<size_t>(cores, 1, ShortLock::kLanes);
}

}  // namespace grammarx
