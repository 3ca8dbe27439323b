#include "masks/vocabulary.h"

namespace grammarx {
namespace {

Counter tables_replaced("tables_replaced"), engines_retired("engines_retired");

std::shared_ptr<MeteredTables> new_tables(std::shared_ptr<const TokenTrie> tokens,
                                          bool is_private) {
  Work::Unlimited unlimited;  // what this takes depends on the vocabulary alone
  return std::make_shared<MeteredTables>(std::move(tokens), is_private);
}

size_t bytes_of(const Engine& engine) {
  size_t own_tables = engine.tables.is_private ? engine.tables.bytes_used() : 0;
  return sizeof engine + engine.session.bytes_used() + engine.masks.bytes_used() + own_tables;
}

size_t bytes_with_tables(const Engine& engine, size_t own_bytes) {
  return own_bytes + (engine.tables.is_private ? 0 : engine.tables.bytes_used());
}

}  // namespace

const std::shared_ptr<Vocabulary>& Vocabulary::of_bytes() {
  // Its masks are 9 words, so it needs far less room than a model's vocabulary.
  constexpr size_t kBound = 32 << 20;
  // Never destroyed, since a daemon thread may be using it while the process exits.
  static const auto* vocabulary = [] {
    std::vector<std::string> texts(257);
    for (unsigned byte = 0; byte < 256; ++byte) texts[byte] = char(byte);
    Work::Call unobserved(kUnbounded, nullptr);
    auto* made = new auto(std::make_shared<Vocabulary>(texts, std::vector<TokenId>{256}, false));
    (*made)->raise_bound(kBound);
    return made;
  }();
  return *vocabulary;
}

std::shared_ptr<MeteredTables> Vocabulary::private_tables() const {
  return new_tables(tokens, true);
}

std::shared_ptr<MeteredTables> Vocabulary::shared_tables() {
  {
    std::lock_guard guard(ShortLock::of(this));
    if (tables_) return tables_;
  }
  std::shared_ptr<MeteredTables> fresh = new_tables(tokens, false);
  std::lock_guard guard(ShortLock::of(this));
  if (!tables_) tables_ = fresh;
  return tables_;
}

void Vocabulary::raise_bound(size_t bytes) {
  std::lock_guard guard(ShortLock::of(this));
  bound_.set(std::max(bound_.get(), bytes));
}

size_t Vocabulary::cached_bytes() const {
  std::lock_guard guard(ShortLock::of(this));
  return (tables_ ? tables_->bytes_used() : 0) + engine_bytes_ + reserved_.get();
}

void Vocabulary::keep(const std::shared_ptr<Engine>& engine) {
  std::list<std::shared_ptr<Engine>> node{engine};
  Engine::Account& account = engine->account;
  Dropped dropped;
  std::lock_guard guard(ShortLock::of(this));
  account.first_bytes = account.bytes = bytes_of(*engine);
  account.place = node.begin();
  engines_.splice(engines_.end(), node);
  engine_bytes_ += account.bytes;
  bool tables_were_replaced = !engine->tables.is_private && &engine->tables != tables_.get();
  if (tables_were_replaced) return retire(*engine, dropped);
  restore_bound(engine.get(), dropped);
}

size_t Vocabulary::report(Engine& engine, size_t own_limit) {
  Engine::Account& account = engine.account;
  size_t bytes = bytes_of(engine);
  Dropped dropped;
  std::lock_guard guard(ShortLock::of(this));
  size_t before = std::exchange(account.bytes, bytes);
  if (!engine.retired.get()) {
    engine_bytes_ += bytes - before;
    engines_.splice(engines_.end(), engines_, account.place);
    if (bytes > account.first_bytes + own_limit) retire(engine, dropped);
    restore_bound(engine.retired.get() ? nullptr : &engine, dropped);
  }
  return bytes > before ? bytes - before : 0;
}

void Vocabulary::report() {
  Dropped dropped;
  std::lock_guard guard(ShortLock::of(this));
  restore_bound(nullptr, dropped);
}

void Vocabulary::retire(Engine& engine) {
  Dropped dropped;
  std::lock_guard guard(ShortLock::of(this));
  if (!engine.retired.get()) retire(engine, dropped);
}

size_t Vocabulary::growth_since_retired(Engine& engine) const {
  GRAMMARX_ASSERT(engine.retired.get());
  size_t bytes = bytes_with_tables(engine, bytes_of(engine));
  return bytes - std::min(bytes, engine.account.bytes_when_retired);
}

void Vocabulary::retire(Engine& engine, Dropped& dropped) {
  engines_retired.add();
  engine.account.bytes_when_retired = bytes_with_tables(engine, engine.account.bytes);
  engine.retired.set(true);
  engine_bytes_ -= engine.account.bytes;
  dropped.engines.splice(dropped.engines.end(), engines_, engine.account.place);
}

void Vocabulary::restore_bound(Engine* in_use, Dropped& dropped) {
  // What compiling took is not held against the engine in use, or a grammar that is larger than the
  // bound would be compiled again for every sequence.
  size_t compiled = in_use ? std::min(in_use->account.first_bytes, in_use->account.bytes) : 0;
  size_t room = bound_.get() - std::min(bound_.get(), reserved_.get());
  size_t table_bytes = tables_ ? tables_->bytes_used() : 0;
  if (in_use && !in_use->tables.is_private) {
    table_bytes -= std::min(table_bytes, in_use->account.compiled_into_shared);
  }
  auto is_over = [&] { return table_bytes + engine_bytes_ - compiled > room; };

  // Tables serve every grammar, so engines go first. But they keep a quarter of the room, or full
  // tables would leave none for the grammars in use.
  while (is_over() && engine_bytes_ - compiled > room / 4) {
    Engine& oldest = *engines_.front();
    if (&oldest == in_use) compiled = 0;
    retire(oldest, dropped);
  }
  if (!is_over()) return;
  tables_replaced.add();
  dropped.tables = std::move(tables_);
  for (auto next = engines_.begin(); next != engines_.end();) {
    Engine& engine = **next++;
    if (!engine.tables.is_private) retire(engine, dropped);
  }
}

}  // namespace grammarx
