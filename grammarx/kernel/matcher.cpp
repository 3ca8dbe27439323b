#include "matcher.h"

#include "distance.h"

namespace grammarx {

const std::shared_ptr<Tables>& Vocabulary::tables(size_t cap) {
  if (!tables_ || tables_->bytes_used() > cap) tables_ = std::make_shared<Tables>(tokens);
  return tables_;
}

Automaton::Automaton(std::shared_ptr<const Grammar> grammar, RuleId root,
                     std::shared_ptr<Vocabulary> vocabulary, size_t cache_bytes)
    : grammar_(std::move(grammar)),
      root_(root),
      vocabulary_(std::move(vocabulary)),
      cache_bytes_(cache_bytes) {
  renew();
}

void Automaton::renew() {
  std::shared_ptr<Tables> tables = vocabulary_->tables(cache_bytes_);
  size_t others = tables->bytes_used();
  engine_ = std::make_shared<Engine>(grammar_, root_, std::move(tables));
  // What compiling takes is not held against it, or a large grammar would be rebuilt every time.
  renew_at_ = engine_->bytes_used() - others + 2 * cache_bytes_;
}

const std::shared_ptr<Engine>& Automaton::engine() {
  if (engine_->bytes_used() > renew_at_) renew();
  return engine_;
}

bool Automaton::accepts(std::string_view text) {
  constexpr size_t kBytesPerStep = 64;
  Session& session = engine()->session;
  Configs configs(session.start->configs.begin(), session.start->configs.end());
  for (size_t at = 0; at < text.size() && !configs.empty(); at += kBytesPerStep) {
    work.renew();  // a long text is many steps, each with its own limit
    session.step(configs, text.substr(at, kBytesPerStep), true);
  }
  bool accepted = false;
  session.each_active(configs, -1, true, [&](const Config& config) {
    if (!session.guard_after(config)->is(Term::kFinal)) return;
    Row* row = session.row_after(config);
    accepted |= row && session.parser.expanded(row).accepts;
  });
  return accepted;
}

Matcher::Step::~Step() {
  // Freed in a loop, since a history can be longer than the native stack is deep.
  while (before.use_count() == 1) before = std::shared_ptr<Step>(before->before);
}

Matcher::Matcher(std::shared_ptr<Engine> engine, uint64_t max_tokens)
    : engine_(std::move(engine)), head_(std::make_shared<Step>()), max_tokens_(max_tokens) {
  // Past this, a token per byte is given as the budget that works, without making a plan.
  constexpr Cost kLongestPlan = 200'000;
  State& start = *(head_->state = engine_->session.start);
  if (start.bound == kNever) throw BadInput("the automaton's language is empty");
  if (start.bound < max_tokens) return;
  Cost bytes = engine_->session.cost(start);
  if (bytes < max_tokens) return;
  Cost tokens = bytes > kLongestPlan ? bytes : engine_->plans.best(start)->tokens;
  if (tokens >= max_tokens) throw OverBudget{max_tokens, tokens + 1};
}

void Matcher::unbudgeted_mask(Mask& out) {
  // A finished sequence may still be in a batch, and a row with nothing allowed cannot be sampled.
  if (is_finished()) return void(out.recipe = {{}, engine_->session.tokens.eos_ids, {}});
  engine_->masks.prepare(*head_->state);
  out.recipe = head_->state->mask;
}

void Matcher::mask(Mask& out) {
  State& state = *head_->state;
  uint64_t left = tokens_left();
  if (is_finished() || left == 1) {
    out.recipe = {{}, engine_->session.tokens.eos_ids, {}};
  } else if (is_overdue()) {
    out.recipe = {{}, {&engine_->plans.best(state)->first_token, 1}, {}};
  } else if (unbudgeted_mask(out); state.worst_successor > left - 2) {
    out.recipe =
        engine_->masks.build(state, {Filter::kWithinTokens, left - 2}, is_complete(), out.memory);
  }
}

void Matcher::closer_mask(Mask& out) {
  if (is_complete()) return void(out.recipe = {});
  out.recipe = engine_->masks.build(*head_->state, {Filter::kWithinBytes, distance() - 1}, false,
                                    out.memory);
}

State* Matcher::successor(TokenId token) {
  Session& session = engine_->session;
  Configs& configs = engine_->scratch;
  uint64_t left = tokens_left();
  if (left == 1) return nullptr;
  if (is_overdue() && token != engine_->plans.best(*head_->state)->first_token) return nullptr;
  auto fits = [&](const Config& config) { return engine_->plans.fits(config, left - 2); };
  session.step_token(*head_->state, token, true, configs);
  if (configs.empty()) return nullptr;
  State* merged = session.state(configs);
  if (merged->bound <= left - 2 || session.cost(*merged) <= left - 2) return merged;
  // Masks judge configs one by one, and a merged row may have another plan than its parts.
  session.step_token(*head_->state, token, false, configs);
  if (std::none_of(configs.begin(), configs.end(), fits)) return nullptr;
  bool merged_fits = std::any_of(merged->configs.begin(), merged->configs.end(), fits);
  return merged_fits ? merged : session.state(configs);
}

bool Matcher::accept(TokenId token) {
  if (is_finished()) return false;
  bool finishes = engine_->session.tokens.is_eos(token);
  State* state = !finishes ? successor(token) : is_complete() ? head_->state : nullptr;
  if (!state) return false;
  auto step = std::make_shared<Step>();
  step->state = state;
  step->token = token;
  step->finished = finishes;
  step->length = length() + 1;
  bool timed = head_->state->allowance != kUnbounded && state->allowance != kUnbounded;
  step->timed_tokens = timed ? head_->timed_tokens + 1 : 0;
  step->before = std::move(head_);
  head_ = std::move(step);
  return true;
}

void Matcher::rollback(uint64_t count) {
  if (count > length()) {
    throw BadInput("cannot roll back " + std::to_string(count) + " tokens: only " +
                   std::to_string(length()) + " were accepted");
  }
  while (count-- > 0) head_ = std::shared_ptr<Step>(head_->before);
}

std::vector<TokenId> Matcher::recent_tokens(size_t count) const {
  std::vector<TokenId> tokens;
  for (Step* step = head_.get(); step->before && count-- > 0; step = step->before.get()) {
    tokens.push_back(step->token);
  }
  return {tokens.rbegin(), tokens.rend()};
}

// Stops once it has `enough` of them.
ByteSet Matcher::live_bytes(Span<Config> configs, size_t enough) {
  Session& session = engine_->session;
  ByteSet live;
  session.each_active(configs, -1, true, [&](const Config& config) {
    config.term->first.each([&](uint8_t byte) {
      if (live.has(byte) || live.size() >= enough) return;
      if (session.bound(session.derive(config, byte)) != kNever) live.add(byte);
    });
  });
  return live;
}

std::string Matcher::next_bytes() {
  std::string bytes;
  if (is_finished()) return bytes;
  live_bytes(head_->state->configs, 256).each([&](uint8_t byte) { bytes.push_back(char(byte)); });
  return bytes;
}

std::string Matcher::forced_bytes() {
  constexpr size_t kMostAtOnce = 4096;
  std::string text;
  State* state = head_->state;
  Configs configs(state->configs.begin(), state->configs.end());
  while (text.size() < kMostAtOnce) {
    auto is_done = [&](const Config& config) { return engine_->session.bound(config) == 0; };
    if (std::any_of(configs.begin(), configs.end(), is_done)) break;
    ByteSet live = live_bytes(configs, 2);
    if (live.size() != 1) break;
    live.each([&](uint8_t byte) { text.push_back(char(byte)); });
    engine_->session.step(configs, {&text.back(), 1}, true);
  }
  return text;
}

}  // namespace grammarx
