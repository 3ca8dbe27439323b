#include "parsing/spare_keys.h"

#include "lexemes/distance.h"

namespace grammarx {

SpareKeys::SpareKeys(Terms& terms, Term* keys) : terms_(terms) { add({keys, 0, 0, 0}); }

const std::string* SpareKeys::at(size_t index) {
  while (index >= keys_.size() && !queue_.empty()) extend_best();
  return index < keys_.size() ? &keys_[index] : nullptr;
}

// One small step, which changes nothing until all its work is spent, so it can be abandoned.
void SpareKeys::extend_best() {
  auto [total, depth, index] = queue_.top();
  Prefix prefix = prefixes_[index];
  if (!prefix.is_finished) return finish(index, total);
  auto is_new = [&](uint8_t byte) {
    return prefix.rest->first.has(byte) && byte != prefix.followed;
  };
  unsigned rank = prefix.tried;
  while (rank < 256 && !is_new(preferred_bytes()[rank])) ++rank;
  if (rank == 256) return queue_.pop();
  uint8_t byte = preferred_bytes()[rank];
  add({terms_.derive(prefix.rest, byte), index, prefix.length + 1, byte});
  prefixes_[index].tried = uint16_t(rank + 1);
}

void SpareKeys::finish(uint32_t index, Cost total) {
  Prefix start = prefixes_[index];
  std::string rest = example(terms_, start.rest);
  work.spend(1 + start.length / 8 + 2 * rest.size());
  TermList along{start.rest};
  for (char byte : rest) along.push_back(terms_.derive(along.back(), uint8_t(byte)));

  std::string key(start.length, '\0');
  for (const Prefix* at = &start; at->length > 0; at = &prefixes_[at->before]) {
    key[at->length - 1] = char(at->byte);
  }
  prefixes_[index].is_finished = true;
  for (size_t i = 0; i < rest.size() && !along[i]->nullable(); ++i) {
    uint8_t byte = uint8_t(rest[i]);
    key.push_back(rest[i]);
    prefixes_[index].followed = byte;
    push({along[i + 1], index, uint32_t(key.size()), byte, true}, total);
    index = uint32_t(prefixes_.size() - 1);
  }
  keys_.push_back(std::move(key));
}

void SpareKeys::add(const Prefix& prefix) {
  work.spend(2);
  Cost total = plus(prefix.length, distance(terms_, prefix.rest));
  if (total != kNever) push(prefix, total);
}

void SpareKeys::push(const Prefix& prefix, Cost total) {
  prefixes_.push_back(prefix);
  queue_.emplace(total, -int64_t{prefix.length}, uint32_t(prefixes_.size() - 1));
}

}  // namespace grammarx
