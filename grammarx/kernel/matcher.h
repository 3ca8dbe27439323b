// What Python holds: a vocabulary's shared tables, automata and matchers. Every method needs
// `kernel_lock`; destructors do not.
#pragma once

#include "masks.h"

namespace grammarx {

class Vocabulary {
 public:
  explicit Vocabulary(Tokens all) : tokens(std::make_shared<const Tokens>(std::move(all))) {}

  // The shared tables, started afresh if they hold more than `cap` bytes.
  const std::shared_ptr<Tables>& tables(size_t cap);
  size_t cached_bytes() const { return tables_ ? tables_->bytes_used() : 0; }

  const std::shared_ptr<const Tokens> tokens;

 private:
  std::shared_ptr<Tables> tables_;
};

struct Engine {
  Engine(std::shared_ptr<const Grammar> grammar, RuleId root, std::shared_ptr<Tables> tables)
      : session(std::move(grammar), root, std::move(tables)) {}
  size_t bytes_used() const { return session.bytes_used() + session.tables->bytes_used(); }

  Session session;
  Plans plans{session};
  Masks masks{session, plans};
  Configs scratch;
};

// A recipe and, if no state keeps it, its memory.
struct Mask {
  Recipe recipe;
  Arena memory;
};

class Matcher {
 public:
  // `max_tokens` may be kUnbounded.
  Matcher(std::shared_ptr<Engine> engine, uint64_t max_tokens);

  void mask(Mask& out);
  void unbudgeted_mask(Mask& out);
  void closer_mask(Mask& out);
  bool accept(TokenId token);
  void rollback(uint64_t count);

  bool is_complete() const { return head_->state->bound == 0; }
  bool is_finished() const { return head_->finished; }
  uint64_t length() const { return head_->length; }
  uint64_t tokens_left() const { return max_tokens_ - (max_tokens_ == kUnbounded ? 0 : length()); }
  Cost distance() { return engine_->session.cost(*head_->state); }
  std::vector<TokenId> recent_tokens(size_t count) const;
  std::string completion() { return engine_->plans.completion(head_->state); }
  std::string forced_bytes();
  std::string next_bytes();

 private:
  // History is a shared list, so forking copies one pointer.
  struct Step {
    ~Step();
    std::shared_ptr<Step> before;
    State* state = nullptr;
    TokenId token = 0;
    bool finished = false;
    uint64_t length = 0;
    uint64_t timed_tokens = 0;  // spent in the current lexeme, if it has an allowance
  };
  bool is_overdue() const {
    return head_->timed_tokens >= head_->state->allowance && !is_complete();
  }
  State* successor(TokenId token);
  ByteSet live_bytes(Span<Config> configs, size_t enough);

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Step> head_;
  uint64_t max_tokens_;
};

class Automaton {
 public:
  Automaton(std::shared_ptr<const Grammar> grammar, RuleId root,
            std::shared_ptr<Vocabulary> vocabulary, size_t cache_bytes);

  // The engine for a new matcher: a fresh one, if the last has outgrown the cap.
  const std::shared_ptr<Engine>& engine();
  bool is_empty() const { return engine_->session.start->configs.empty(); }
  bool accepts(std::string_view text);

 private:
  void renew();

  std::shared_ptr<const Grammar> grammar_;
  RuleId root_;
  std::shared_ptr<Vocabulary> vocabulary_;
  size_t cache_bytes_, renew_at_ = 0;
  std::shared_ptr<Engine> engine_;
};

}  // namespace grammarx
