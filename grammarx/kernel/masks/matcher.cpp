#include "masks/matcher.h"

#include "completion/endings.h"
#include "masks/bits.h"

namespace grammarx {
namespace {

class WithinTokens final : public Filter {
 public:
  WithinTokens(Plans& plans, Terms& terms, Cost most)
      : Filter(most), plans_(plans), terms_(terms) {}
  bool passes(const Config& config) override { return plans_.fits(config, limit); }
  bool has_room(Row* row, Cost bytes) override {
    return bytes <= limit && plans_.fits({terms_.empty, nullptr, nullptr, row}, limit - bytes);
  }

 private:
  Plans& plans_;
  Terms& terms_;
};

class WithinBytes final : public Filter {
 public:
  WithinBytes(Costs& costs, Cost most) : Filter(most), costs_(costs) {}
  bool passes(const Config& config) override { return costs_.bound(config) <= limit; }
  bool has_room(Row*, Cost) override { return false; }  // its limit is always nearly used up

 private:
  Costs& costs_;
};

bool is_empty(const Recipe& recipe) { return recipe.sets.empty() && recipe.on.empty(); }

// The tokens that the config's lexeme may take; kUnbounded if it has no cap, or is over.
uint64_t allowance_of(const Config& config) {
  if (config.term->is(Term::kZeroWidth)) return kUnbounded;
  uint64_t most = 0;
  for (const Item& item : config.row->items) {
    most = std::max(most, item.local->machine->token_allowance(item.local));
    if (most == kUnbounded) break;
  }
  return most;
}

bool is_timed(const Config& config) { return allowance_of(config) != kUnbounded; }

void allow(TokenId token, Mask& mask) {
  std::vector<TokenId> on(mask.recipe.on.begin(), mask.recipe.on.end()), off;
  on.push_back(token);
  std::remove_copy(mask.recipe.off.begin(), mask.recipe.off.end(), std::back_inserter(off), token);
  mask.recipe = {mask.recipe.sets, mask.memory.copy(on), mask.memory.copy(off)};
}

}  // namespace

Matcher::Step::~Step() {
  // Freed in a loop, since a history can be longer than the native stack is deep.
  while (before.use_count() == 1) before = std::shared_ptr<Step>(before->before);
}

Matcher::Matcher(std::shared_ptr<Engine> engine, uint64_t max_tokens)
    : engine_(std::move(engine)), head_(std::make_shared<Step>()), max_tokens_(max_tokens) {
  // A longer plan would take a tenth of the default work limit. A token per byte is then given as
  // the budget that works, without making one.
  constexpr Cost kLongestPlan = 200'000;
  State& start = *(head_->state = engine_->session.start);
  head_->configs = start.configs;
  if (start.bound == kNever) throw BadInput("the automaton's language is empty");
  if (start.bound < max_tokens) return;
  Plans& plans = engine_->plans;
  Cost tokens = engine_->session.costs.bound(start.configs);
  if (tokens <= kLongestPlan) tokens = plans.count(plans.shortest(start, tokens));
  if (tokens >= max_tokens) throw OverBudget{max_tokens, tokens + 1};
}

Matcher Matcher::moved_to(std::shared_ptr<Engine> engine) const {
  Work::Unlimited repeated;  // every one of these steps has been taken before
  std::vector<const Step*> steps;
  for (const Step* step = head_.get(); step->before; step = step->before.get()) {
    steps.push_back(step);
  }
  Matcher moved(std::move(engine), kUnbounded);
  moved.max_tokens_ = max_tokens_;
  moved.overruns_ = overruns_;
  for (; !steps.empty(); steps.pop_back()) moved.read_again(*steps.back());
  moved.head_ = moved.with_state(moved.head_);
  return moved;
}

void Matcher::read_again(const Step& original) {
  Session& session = engine_->session;
  auto step = std::make_shared<Step>(original);
  step->state = nullptr;
  if (step->finished || step->plan_only) {
    step->configs = head_->configs;
  } else if (step->is_merged) {
    Configs& configs = engine_->scratch;
    configs.assign(head_->configs.begin(), head_->configs.end());
    work.spend();
    session.step(configs, session.tokens.texts[step->token], true);
    for (Config& config : configs) config.term = session.terms.between_tokens(config.term);
    sort_unique(configs);
    if (configs.size() > original.configs.size) session.keep_live(configs);
    step->configs = session.arena.copy(configs);
  } else {
    head_ = with_state(head_);
    State* state = successor(step->token).state;
    step->configs = step->plan ? state->configs
                               : with_spent_lexemes_ended(step_to(state, step->token))->configs;
  }
  GRAMMARX_ASSERT(step->configs.size == original.configs.size);
  step->before = std::exchange(head_, step);
}

std::shared_ptr<Matcher::Step> Matcher::with_state(std::shared_ptr<Step> step) {
  if (step->state) return step;
  Work::Unlimited repeated;
  auto copy = std::make_shared<Step>(*step);  // forks share the original
  Configs configs(step->configs.begin(), step->configs.end());
  copy->state = engine_->session.state(configs);
  return copy;
}

template <class Job, class Fallback>
auto Matcher::within_limit(Job job, Fallback fallback) {
  try {
    return job();
  } catch (const LimitPassed&) {
    if (max_tokens_ == kUnbounded) throw;
  }
  ++overruns_;
  Work::Unlimited proved;
  return fallback();
}

std::vector<TokenId> Matcher::planned_tokens(size_t most) {
  if (const auto& plan = head_->plan) {
    auto first = plan->begin() + head_->plan_at;
    return {first, first + std::min<size_t>(most, plan->end() - first)};
  }
  const Ending* ending = engine_->plans.choose(*head_->state, tokens_left() - 1);
  GRAMMARX_ASSERT(engine_->plans.count(ending) < tokens_left());
  if (!ending) throw NoCompletion{};
  return engine_->plans.tokens(ending, most);
}

bool Matcher::is_planned(TokenId token) { return planned_tokens(1) == std::vector{token}; }

std::string Matcher::planned_text() const {
  std::string text;
  for (size_t i = head_->plan_at; i < head_->plan->size(); ++i) {
    text += engine_->session.tokens.texts[(*head_->plan)[i]];
  }
  return text;
}

const Recipe* Matcher::known_mask() const {
  if (is_finished() || head_->plan_only || tokens_left() == 1 || is_overdue()) return nullptr;
  const Recipe* recipe = engine_->masks.known(*head_->state);
  return recipe && !is_tight() && !is_empty(*recipe) ? recipe : nullptr;
}

void Matcher::plan_mask(Mask& out) {
  out.recipe = is_complete() ? only_eos() : Recipe{{}, out.memory.copy(planned_tokens(1)), {}};
}

void Matcher::build_mask(Mask& out) {
  if (is_finished() || tokens_left() == 1 || head_->plan_only || is_overdue())
    return plan_mask(out);
  out.recipe = engine_->masks.prepare(*head_->state, max_tokens_ != kUnbounded);
  if (is_tight()) {
    WithinTokens filter(engine_->plans, engine_->session.terms, room());
    out.recipe = engine_->masks.build(*head_->state, &filter, is_complete(), out.memory);
  }
  if (is_complete() || !(is_tight() || is_empty(out.recipe))) return;
  allow(planned_tokens(1)[0], out);
}

void Matcher::mask(Mask& out) {
  within_limit([&] { build_mask(out); }, [&] { plan_mask(out); });
}

void Matcher::unbudgeted_mask(Mask& out) {
  // A finished sequence may still be in a batch, and a row with nothing allowed cannot be sampled.
  if (is_finished() || head_->plan_only) return plan_mask(out);
  within_limit([&] { out.recipe = engine_->masks.prepare(*head_->state); },
               [&] { plan_mask(out); });
}

void Matcher::closer_mask(Mask& out) {
  out.recipe = {};
  if (is_complete()) return;
  if (head_->plan_only) return plan_mask(out);
  WithinBytes filter(engine_->session.costs, distance() - 1);
  within_limit(
      [&] { out.recipe = engine_->masks.build(*head_->state, &filter, false, out.memory); },
      [&] { plan_mask(out); });
}

Matcher::Successor Matcher::successor(TokenId token) {
  Session& session = engine_->session;
  Configs& configs = engine_->scratch;
  session.step_token(*head_->state, token, true, configs);
  if (configs.empty()) return {nullptr, false};
  // Most tokens of a string or a comment change nothing.
  bool stays = Span<Config>(configs) == head_->state->configs;
  State* merged = stays ? head_->state : session.state(configs);
  if (merged->bound <= room()) return {merged, true};
  // Masks judge configs one by one, and a merged row may have another plan than its parts.
  auto fits = [&](const Config& config) { return engine_->plans.fits(config, room()); };
  session.step_token(*head_->state, token, false, configs);
  if (std::none_of(configs.begin(), configs.end(), fits)) return {merged, false};
  bool merged_fits = std::any_of(merged->configs.begin(), merged->configs.end(), fits);
  return {merged_fits ? merged : session.state(configs), true, merged_fits};
}

std::shared_ptr<Matcher::Step> Matcher::step_to(State* state, TokenId token) {
  auto step = std::make_shared<Step>();
  step->before = head_;
  step->state = state;
  step->configs = state->configs;
  step->token = token;
  step->length = length() + 1;
  step->timed_tokens = timed_tokens_after(*state, token);
  return step;
}

// The count goes on while the token stays inside a lexeme with a cap, and starts again in another.
uint64_t Matcher::timed_tokens_after(const State& state, TokenId token) {
  if (std::none_of(state.configs.begin(), state.configs.end(), is_timed)) return 0;
  Session& session = engine_->session;
  for (const Config& config : head_->state->configs) {
    if (!is_timed(config)) continue;
    Term* rest = session.terms.derive(config.term, session.tokens.texts[token]);
    if (!rest->is(Term::kZeroWidth)) return head_->timed_tokens + 1;
  }
  return 1;
}

// A lexeme that has had its tokens ends here if it can, and if the rest then still fits. If it
// cannot, the matcher is overdue and follows the plan.
std::shared_ptr<Matcher::Step> Matcher::with_spent_lexemes_ended(std::shared_ptr<Step> step) {
  if (step->timed_tokens == 0) return step;
  Session& session = engine_->session;
  Configs configs(step->state->configs.begin(), step->state->configs.end());
  for (Config& config : configs) {
    bool is_spent = step->timed_tokens >= allowance_of(config);
    if (is_spent && config.term->nullable()) config.term = session.guard_after(config);
  }
  session.keep_live(configs);
  auto fits = [&](const Config& config) { return engine_->plans.fits(config, room()); };
  if (std::none_of(configs.begin(), configs.end(), fits)) return step;
  step->state = session.state(configs);
  step->configs = step->state->configs;
  step->is_merged = false;
  if (std::none_of(configs.begin(), configs.end(), is_timed)) step->timed_tokens = 0;
  return step;
}

// Null unless `token` is the plan's next. The rest of the plan goes along. `state` may be null.
std::shared_ptr<Matcher::Step> Matcher::step_by_plan(State* state, TokenId token) {
  if (!is_planned(token)) return nullptr;
  std::shared_ptr<Step> step = step_to(state ? state : head_->state, token);
  step->plan_only = !state;
  step->plan = head_->plan;
  if (!step->plan) step->plan = std::make_shared<std::vector<TokenId>>(planned_tokens(kHuge));
  step->plan_at = head_->plan_at + 1;
  return step;
}

std::shared_ptr<Matcher::Step> Matcher::step_by_state(TokenId token) {
  auto [state, fits, is_merged] = successor(token);
  if (state) {
    bool is_free = fits && !is_overdue();
    std::shared_ptr<Step> step = is_free ? step_to(state, token) : step_by_plan(state, token);
    if (step) step->is_merged = is_merged;
    return is_free ? with_spent_lexemes_ended(std::move(step)) : step;
  }
  // Under `&` the search is not exhaustive, and can miss an ending that it found a token earlier.
  if (!engine_->session.machines.has_sides()) return nullptr;
  bool offers_plan = is_overdue() || is_empty(engine_->masks.prepare(*head_->state)) || is_tight();
  return offers_plan ? step_by_plan(nullptr, token) : nullptr;
}

// A token that the mask allows must be accepted, and the mask has done most of its work.
std::shared_ptr<Matcher::Step> Matcher::step_after_overrun(TokenId token) {
  work.renew();
  Mask mask;
  bool has_mask = within_limit([&] { return build_mask(mask), true; }, [] { return false; });
  Work::Unlimited proved;
  if (!has_mask) return step_by_plan(nullptr, token);
  std::vector<uint32_t> words(engine_->session.tokens.words);
  write_mask(mask.recipe, words.data(), words.size());
  return words[token / 32] >> token % 32 & 1 ? step_by_state(token) : nullptr;
}

bool Matcher::accept(TokenId token) {
  if (is_finished()) return false;
  std::shared_ptr<Step> step;
  if (engine_->session.tokens.is_eos(token)) {
    if (!is_complete()) return false;
    step = std::make_shared<Step>(*head_);
    step->before = head_;
    step->token = token;
    step->finished = true;
    ++step->length;
  } else if (head_->plan_only) {
    step = step_by_plan(nullptr, token);
  } else if (tokens_left() > 1) {
    try {
      step = step_by_state(token);
    } catch (const LimitPassed&) {
      if (max_tokens_ == kUnbounded) throw;
      step = step_after_overrun(token);
    }
  }
  if (!step) return false;
  head_ = std::move(step);
  return true;
}

void Matcher::rollback(uint64_t count) {
  if (count > length()) {
    throw BadInput("cannot roll back " + std::to_string(count) + " tokens: only " +
                   std::to_string(length()) + " were accepted");
  }
  const std::shared_ptr<Step>* step = &head_;
  while (count-- > 0) step = &(*step)->before;
  head_ = with_state(*step);
}

std::vector<TokenId> Matcher::recent_tokens(size_t count) const {
  std::vector<TokenId> tokens;
  for (Step* step = head_.get(); step->before && count-- > 0; step = step->before.get()) {
    tokens.push_back(step->token);
  }
  return {tokens.rbegin(), tokens.rend()};
}

Cost Matcher::distance() {
  if (head_->plan_only) return planned_text().size();
  auto bound = [&] { return engine_->session.costs.bound(head_->state->configs); };
  return within_limit(bound, bound);
}

std::string Matcher::completion() {
  if (head_->plan_only) return planned_text();
  auto write = [&] {
    const Ending* ending = engine_->plans.choose(*head_->state, kHuge);
    if (!ending) throw NoCompletion{};
    return engine_->session.costs.endings().text(ending);
  };
  return within_limit(write, write);
}

// Stops once it has `enough` of them.
ByteSet Matcher::live_bytes(Span<Config> configs, size_t enough) {
  Session& session = engine_->session;
  ByteSet live;
  session.each_active(configs, -1, true, [&](const Config& config) {
    config.term->first.each([&](uint8_t byte) {
      if (live.has(byte) || live.size() >= enough) return;
      if (session.costs.bound(session.derive(config, byte)) != kNever) live.add(byte);
    });
  });
  return live;
}

std::string Matcher::next_bytes() {
  if (is_finished()) return {};
  auto planned = [&] { return completion().substr(0, 1); };
  auto all = [&] {
    std::string bytes;
    live_bytes(head_->state->configs, 256).each([&](uint8_t byte) { bytes.push_back(char(byte)); });
    return bytes;
  };
  return head_->plan_only ? planned() : within_limit(all, planned);
}

std::string Matcher::forced_bytes() {
  constexpr size_t kMostAtOnce = 4096;  // the caller comes back for more; this bounds one call
  std::string text;
  if (head_->plan_only) return text;
  Session& session = engine_->session;
  Configs configs(head_->state->configs.begin(), head_->state->configs.end());
  auto is_done = [&](const Config& config) { return session.costs.bound(config) == 0; };
  auto follow = [&] {
    while (text.size() < kMostAtOnce && std::none_of(configs.begin(), configs.end(), is_done)) {
      ByteSet live = live_bytes(configs, 2);
      if (live.size() != 1) break;
      live.each([&](uint8_t byte) { text.push_back(char(byte)); });
      session.step(configs, {&text.back(), 1}, true);
    }
  };
  within_limit(follow, [] {});
  return text;
}

}  // namespace grammarx
