#include "masks/automaton.h"

#include "masks/matcher.h"

namespace grammarx {
namespace {

Counter engines_made("engines");

// A lock that is still held belongs to a thread that fork() left behind. That thread may have been
// halfway through changing the engine, so it is not safe to destroy.
void free_engine(Engine* engine) {
  if (!engine->lock.is_held()) delete engine;
}

}  // namespace

Automaton::Automaton(std::shared_ptr<const Grammar> grammar, RuleId root,
                     std::shared_ptr<Vocabulary> tokens, uint64_t work_limit, size_t byte_limit)
    : vocabulary(std::move(tokens)),
      max_work(work_limit),
      cache_bytes(byte_limit),
      grammar_(std::move(grammar)),
      root_(root) {
  vocabulary->raise_bound(cache_bytes);
  std::shared_ptr<Engine> engine =
      vocabulary->judge(max_work, [&](const auto& tables) { return compile(tables); });
  is_empty_ = engine->session.start->configs.empty();
  is_heavy_ = engine->tables.is_private;
  engine_ = engine;
  vocabulary->keep(engine);
}

Automaton::~Automaton() {
  if (std::shared_ptr<Engine> engine = engine_.lock()) vocabulary->retire(*engine);
}

std::shared_ptr<Engine> Automaton::compile(const std::shared_ptr<MeteredTables>& tables) const {
  engines_made.add();
  size_t before = tables->bytes_used();
  std::shared_ptr<Engine> engine(new Engine(grammar_, root_, tables), free_engine);
  engine->account.compiled_into_shared = tables->bytes_used() - before;
  return engine;
}

std::shared_ptr<Engine> Automaton::engine() {
  auto current = [&] {
    std::lock_guard guard(ShortLock::of(this));
    return engine_.lock();
  };
  if (std::shared_ptr<Engine> known = current()) {
    if (known->lock.is_stuck()) vocabulary->retire(*known);
    if (!known->retired.get()) return known;
  }
  std::shared_ptr<Engine> fresh, displaced;
  {
    auto tables = is_heavy_ ? vocabulary->private_tables() : vocabulary->shared_tables();
    WorkOn counted(*tables);
    Work::Unlimited admitted;
    fresh = compile(tables);
  }
  vocabulary->keep(fresh);
  {
    std::lock_guard guard(ShortLock::of(this));
    displaced = std::exchange(engine_, fresh).lock();
  }
  if (displaced) vocabulary->retire(*displaced);  // another thread may have made one meanwhile
  return fresh;
}

Matcher Automaton::start(const std::shared_ptr<Engine>& on, uint64_t max_tokens) {
  // A budget with a token for each byte needs no plan, and a larger one is never more work.
  bool needs_plan = on->session.start->bound >= max_tokens;
  if (needs_plan && max_tokens < least_admitted_) admit(on, max_tokens);
  EngineUse use(*this, *on);
  Work::Unlimited admitted;
  return Matcher(on, max_tokens);
}

// As `Vocabulary::judge`, but the job needs an engine as well as tables.
void Automaton::admit(const std::shared_ptr<Engine>& on, uint64_t max_tokens) {
  auto plan = [&](const std::shared_ptr<Engine>& planner, uint64_t units) {
    Work::Limit limit(units);
    try {
      Matcher(planner, max_tokens);
    } catch (const OverBudget&) {
      // Only the work is judged here.
    }
  };
  bool is_admitted = false;
  try {
    EngineUse use(*this, *on);
    plan(on, std::min(max_work, Vocabulary::kMostSharedWork));
    use.report();
    is_admitted = surely_fits(on->tables, max_work);
  } catch (const LimitPassed&) {
    // The verdict is left to an empty engine.
  }
  if (!is_admitted) {
    Work::Unlimited compiled_before;
    plan(compile(vocabulary->private_tables()), max_work);
  }
  uint64_t least = least_admitted_;
  while (max_tokens < least && !least_admitted_.compare_exchange_weak(least, max_tokens)) {
  }
}

bool Automaton::accepts(std::string_view text) {
  // A long text is many steps, each with its own limit. This is about the longest token.
  constexpr size_t kBytesPerStep = 64;
  std::shared_ptr<Engine> current = engine();
  EngineUse use(*this, *current);
  Work::Limit limit(max_work);
  Session& session = current->session;
  Configs configs(session.start->configs.begin(), session.start->configs.end());
  for (size_t at = 0; at < text.size() && !configs.empty(); at += kBytesPerStep) {
    work.renew();
    work.spend();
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

void EngineUse::report() {
  uint64_t units = engine_.unreported_work + work.total() - start_;
  engine_.unreported_work = 0;
  start_ = work.total();
  engine_.tables.work_done.fetch_add(units, std::memory_order_relaxed);
  size_t grown = automaton_.vocabulary->report(engine_, automaton_.cache_bytes);
  if (growth_) *growth_ += grown;
}

}  // namespace grammarx
