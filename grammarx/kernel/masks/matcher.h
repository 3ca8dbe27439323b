// One sequence's place in an automaton, and its token budget.
//
// Invariant: a matcher always has a *plan*, tokens that finish the text and leave room for EOS. It
// is the plan of its state (plans.h) or, if that does not fit, the rest of the plan that led there.
// A token is allowed if the state after it has a plan that fits, or if it is the plan's next token.
// So no sequence gets stuck, and none runs over.
//
// With a budget, no method passes the work limit on to its caller. It falls back on the plan, which
// the tables have already proved, and counts an *overrun*.
//
// Ownership: a matcher shares its engine, whose lock its methods need unless they say otherwise.
// Its history is an immutable list, which copies share.
#pragma once

#include "masks/automaton.h"

namespace grammarx {

// A recipe and, if no state keeps it, its memory.
struct Mask {
  Recipe recipe;
  Arena memory;
};

class Matcher {
 public:
  // `max_tokens` may be kUnbounded.
  Matcher(std::shared_ptr<Engine> engine, uint64_t max_tokens);
  // The same sequence on another engine of the same automaton. It needs only that engine's lock.
  Matcher moved_to(std::shared_ptr<Engine> engine) const;

  void mask(Mask& out);
  void unbudgeted_mask(Mask& out);
  // The tokens that lower `distance`.
  void closer_mask(Mask& out);
  bool accept(TokenId token);
  // At least the bytes of `completion`.
  Cost distance();
  std::string completion();
  std::string forced_bytes();
  std::string next_bytes();

  // It needs the lock only if it goes back past a move.
  void rollback(uint64_t count);

  // These need no lock.

  // The mask, if it has been worked out and the budget cannot change it; otherwise null.
  const Recipe* known_mask() const;
  bool is_complete() const {
    return head_->plan_only ? head_->plan_at == head_->plan->size() : head_->state->bound == 0;
  }
  bool is_finished() const { return head_->finished; }
  uint64_t length() const { return head_->length; }
  uint64_t tokens_left() const { return max_tokens_ - (max_tokens_ == kUnbounded ? 0 : length()); }
  std::vector<TokenId> recent_tokens(size_t count) const;
  uint64_t overruns() const { return overruns_; }
  const State& state() const { return *head_->state; }
  Session& session() const { return engine_->session; }

 private:
  struct Step {
    ~Step();
    std::shared_ptr<Step> before;
    // Null for a step that a move has only read again, as its bound is dear and seldom wanted.
    State* state = nullptr;
    Span<Config> configs;   // the state's
    bool is_merged = true;  // they are just what merged readings the token leaves live
    TokenId token = 0;
    bool finished = false;
    // No state could be worked out for this step, so `state` is an earlier one. The text can only
    // follow `plan` to its end.
    bool plan_only = false;
    uint64_t length = 0;
    uint64_t timed_tokens = 0;  // spent in the current lexeme, if it has an allowance
    // If not null, the plan is these tokens from `plan_at` on.
    std::shared_ptr<const std::vector<TokenId>> plan;
    size_t plan_at = 0;
  };
  struct Successor {
    State* state;  // null if no config is live
    bool fits;
    bool is_merged = true;
  };

  // The tokens that may follow the next one, before EOS.
  Cost room() const { return tokens_left() - 2; }
  bool is_tight() const { return head_->state->worst_successor > room(); }
  bool is_overdue() const {
    return head_->timed_tokens >= head_->state->allowance && !is_complete();
  }
  Recipe only_eos() const { return {{}, engine_->session.tokens.eos_ids, {}}; }

  // `job()` or, if that passes the work limit under a budget, `fallback()` with no limit.
  template <class Job, class Fallback>
  auto within_limit(Job job, Fallback fallback);
  void build_mask(Mask& out);
  void plan_mask(Mask& out);
  std::vector<TokenId> planned_tokens(size_t most);
  bool is_planned(TokenId token);
  std::string planned_text() const;

  void read_again(const Step& original);
  std::shared_ptr<Step> with_state(std::shared_ptr<Step> step);
  Successor successor(TokenId token);
  std::shared_ptr<Step> step_by_state(TokenId token);
  std::shared_ptr<Step> step_after_overrun(TokenId token);
  std::shared_ptr<Step> step_to(State* state, TokenId token);
  std::shared_ptr<Step> with_spent_lexemes_ended(std::shared_ptr<Step> step);
  uint64_t timed_tokens_after(const State& state, TokenId token);
  std::shared_ptr<Step> step_by_plan(State* state, TokenId token);
  ByteSet live_bytes(Span<Config> configs, size_t enough);

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Step> head_;
  uint64_t max_tokens_;
  uint64_t overruns_ = 0;
};

}  // namespace grammarx
