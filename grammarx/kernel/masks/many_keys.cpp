#include "masks/many_keys.h"

#include "parsing/collection.h"

namespace grammarx {
namespace {

// The texts are sorted, so each goes on from the nodes that it shares with the one before.
void walk(const TokenTrie& trie, NodeId start, const std::vector<std::string_view>& texts,
          std::vector<TokenId>& inside, std::vector<TokenId>& beyond) {
  std::vector<NodeId> path{start};
  std::string_view walked;
  for (std::string_view text : texts) {
    auto shared = std::mismatch(walked.begin(), walked.end(), text.begin(), text.end());
    path.resize(1 + (shared.first - walked.begin()));
    for (auto byte = shared.second; byte != text.end(); ++byte) {
      NodeId child = trie.child(path.back(), uint8_t(*byte));
      if (child == kNone) break;
      trie.each_token(trie.nodes[child], [&](TokenId token) { inside.push_back(token); });
      path.push_back(child);
    }
    walked = text.substr(0, path.size() - 1);
    if (walked.size() == text.size()) trie.collect(path.back(), beyond);
  }
  work.spend(texts.size() / 4);
}

}  // namespace

std::optional<Cost> walk_many_keys(Session& session, Row* row, const Cut* cut, Filter* filter,
                                   std::vector<TokenId>& inside, std::vector<TokenId>& beyond) {
  // Past these, the general walk has few keys to go into, or this one has many places to start.
  constexpr size_t kFewestFirstBytes = 16, kMostNodes = 8;
  if (cut->nodes.size > kMostNodes || cut->next.size() < kFewestFirstBytes) return std::nullopt;
  Item item = row->items[0];
  auto* collection =
      row->items.size == 1 ? dynamic_cast<EntryWriter*>(item.local->machine) : nullptr;
  std::optional<KeysAhead> keys = collection ? collection->keys_ahead(item.local) : std::nullopt;
  if (!keys) return std::nullopt;

  Exit dearest{session.terms.empty, keys->most_extra_bytes};
  Cost worst = session.costs.bound({&dearest, 1}, row);
  if (worst >= kHuge) return std::nullopt;
  if (filter && worst > filter->limit) {
    std::vector<Item> items{{keys->before_key, item.frame, item.entry}};
    if (!keys->before_key || !filter->has_room(session.parser.row(items), keys->longest_entry)) {
      return std::nullopt;
    }
  }
  for (NodeId node : cut->nodes) walk(session.tokens, node, keys->rests, inside, beyond);
  return worst;
}

}  // namespace grammarx
