#include "masks/batch.h"

#include <chrono>
#include <deque>
#include <system_error>

#include "masks/bits.h"
#include "support/threads.h"

namespace grammarx {
namespace {

Counter helpers_started("helpers");

// The rows that are not known yet, and the threads that work them out.
class Misses : Observer {
 public:
  Misses(std::vector<BatchRow> rows, size_t words) : rows_(std::move(rows)), words_(words) {
    auto automaton = [](const BatchRow& row) { return &row.sequence->automaton(); };
    std::stable_sort(rows_.begin(), rows_.end(), [&](const BatchRow& a, const BatchRow& b) {
      return std::less<>()(automaton(a), automaton(b));
    });
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (i == 0 || automaton(rows_[i]) != automaton(rows_[i - 1])) group_starts_.push_back(i);
    }
    group_starts_.push_back(rows_.size());
  }

  void fill() {
    {
      Work::Call call(kUnbounded, this);
      while (fill_next_group()) call_for_help();
    }
    for (Helper& helper : helpers_) helper.finish();
  }

 private:
  using Clock = std::chrono::steady_clock;

  size_t groups() const { return group_starts_.size() - 1; }

  bool fill_next_group() {
    size_t group = next_group_++;
    if (group >= groups()) return false;
    for (size_t i = group_starts_[group]; i < group_starts_[group + 1]; ++i) {
      fill_row(rows_[i], words_);
    }
    return true;
  }

  void still_working() override {
    call_for_help();
    if (caller_) caller_->still_working();
  }

  void call_for_help() {
    // Starting and joining a thread takes about half of this.
    constexpr std::chrono::microseconds kPatience{100};
    if (has_called_ || next_group_ >= groups() || Clock::now() - start_ < kPatience) return;
    has_called_ = true;
    size_t wanted = std::min(usable_cores() - 1, groups() - next_group_);
    try {
      while (helpers_.size() < wanted) {
        helpers_.emplace_back([this] {
          while (fill_next_group()) {
          }
        });
        helpers_started.add();
      }
    } catch (const std::system_error&) {
      // The process may be at its limit of threads; this one does the rest.
    }
  }

  std::vector<BatchRow> rows_;
  size_t words_;
  std::vector<size_t> group_starts_;  // in `rows_`, and then its end
  std::atomic<size_t> next_group_{0};
  Observer* caller_ = work.observer();
  Clock::time_point start_ = Clock::now();
  bool has_called_ = false;
  std::deque<Helper> helpers_;  // last, so that they stop before the rest is destroyed
};

}  // namespace

void fill_row(BatchRow row, size_t words, void (Matcher::*method)(Mask&)) {
  Sequence::Claim claim(*row.sequence);
  Mask mask;
  row.sequence->run([&](Matcher& matcher) { (matcher.*method)(mask); });
  write_mask(mask.recipe, row.mask, words);
}

void fill_batch(const std::vector<BatchRow>& rows, size_t words) {
  std::vector<char> is_done(rows.size(), true);
  {
    Work::Call unobserved(kUnbounded, nullptr);
    each_row(rows.size(), words * sizeof(uint32_t), [&](size_t i) {
      if (rows[i].sequence) {
        is_done[i] = rows[i].sequence->try_write_known_mask(rows[i].mask, words);
      } else {
        std::fill_n(rows[i].mask, words, ~0u);
      }
    });
  }
  std::vector<BatchRow> missed;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!is_done[i]) missed.push_back(rows[i]);
  }
  if (!missed.empty()) Misses(std::move(missed), words).fill();
}

}  // namespace grammarx
