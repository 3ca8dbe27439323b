#include "summaries/unions.h"

#include "support/words.h"

namespace grammarx {
namespace {

Counter masks_written("dense_unions");

// Ids are joined up to this many, which is as much memory as sixteen pointers to them take.
constexpr size_t kMostJoined = 64;

// Fewer ids than this are quicker to write again than to look up.
constexpr size_t kFewestChecked = 8;

template <class T>
Span<T> items(const Tokens& tokens) {
  return {static_cast<const T*>(tokens.data), tokens.size};
}

}  // namespace

Unions::Union& Unions::intern(Span<Tokens> parts) {
  work.spend(1 + parts.size / 2);
  auto equal = [&](const Union& known) { return known.parts == parts; };
  return *unions_.intern(parts.hash(), equal,
                         [&] { return arena_.make(Union{arena_.copy(parts), {}, nullptr}); });
}

Tokens Unions::unite(std::vector<Tokens>& parts) {
  sort_unique(parts);
  if (parts.size() == 1) return parts[0];
  Union& known = intern(parts);
  if (!known.joined.data) known.joined = join(known.parts);
  return known.joined;
}

Tokens Unions::join(Span<Tokens> parts) {
  size_t count = 0;
  for (const Tokens& part : parts) count += part.kind == Tokens::kIds ? part.size : kMostJoined;
  if (count > kMostJoined) return {parts.data, uint32_t(parts.size), Tokens::kParts};
  TokenId* ids = arena_.allocate<TokenId>(count);
  TokenId* end = ids;
  for (const Tokens& part : parts) end = std::copy_n(items<TokenId>(part).data, part.size, end);
  return {ids, uint32_t(count), Tokens::kIds};
}

const TokenSet* Unions::dense(std::vector<Tokens>& parts) {
  sort_unique(parts);
  Union& known = intern(parts);
  if (known.dense) return known.dense;
  masks_written.add();
  write(parts);
  known.dense = arena_.make(tables_.intern(words_));
  return known.dense;
}

void Unions::subtract(const std::vector<Tokens>& parts, const TokenSet& dense,
                      std::vector<TokenId>& out) {
  if (parts.empty()) return;
  write(parts);
  work.spend(words_.size() / 64);
  for (size_t i = 0; i < words_.size(); ++i) words_[i] &= ~dense.items[i];
  each_bit(words_, [&](TokenId token) { out.push_back(token); });
}

// Into `words_`.
void Unions::write(const std::vector<Tokens>& parts) {
  words_.assign(tables_.tokens->words, 0);
  uint32_t* words = words_.data();
  written_.clear();
  for (open_ = parts; !open_.empty();) {
    Tokens part = open_.back();
    open_.pop_back();
    bool is_small = part.kind == Tokens::kIds && part.size < kFewestChecked;
    if (!is_small && !written_.insert(part.data)) continue;
    if (part.kind == Tokens::kIds) {
      set_bits(words, items<TokenId>(part));
    } else if (part.kind == Tokens::kDense) {
      unite_words(words, items<uint32_t>(part).data, part.size);
    } else {
      work.spend(1 + part.size / 4);
      open_.insert(open_.end(), items<Tokens>(part).begin(), items<Tokens>(part).end());
    }
  }
}

}  // namespace grammarx
