#include "vocabulary/walk.h"

namespace grammarx {

std::optional<TokenSet> Tables::Walk::run_beside(Term* term, const Table& sibling) {
  constexpr size_t kMostNodes = 2000;  // a small part of a walk with slices
  struct Pair {
    NodeId node;
    Term *ours, *theirs;
  };
  std::vector<Pair> pairs{{tokens_.root, term, sibling.term}};
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (pairs.size() > kMostNodes) return std::nullopt;
    auto [id, ours, theirs] = pairs[i];
    const TokenTrie::Node& node = tokens_.nodes[id];
    work.spend(1 + node.child_count / 8);
    for (NodeId child = node.children; child < node.children + node.child_count; ++child) {
      uint8_t byte = tokens_.node_bytes[child];
      Pair next{child, terms_.derive(ours, byte), terms_.derive(theirs, byte)};
      if (next.ours != next.theirs) pairs.push_back(next);
    }
    if (i == 0) continue;
    bool is_inside = node.token != kNone && !ours->dead() && can_end_token(ours);
    tokens_.each_token(node, [&](TokenId token) {
      if (is_inside != has_bit(sibling.inside.items.data, token)) found.tokens.push_back(token);
    });
    if (node.child_count > 0) note_crossing(id, ours);
  }

  TokenSet inside = sibling.inside;
  if (!found.tokens.empty()) {
    found.mask.assign(inside.items.begin(), inside.items.end());
    for (TokenId token : found.tokens) found.mask[token / 32] ^= 1u << token % 32;
    inside = owner_.intern(found.mask);
  }
  drop_needless_crossings(inside);

  std::vector<NodeId> walked;
  for (const Pair& pair : pairs) walked.push_back(pair.node);
  std::sort(walked.begin(), walked.end());
  for (const Crossing& crossing : sibling.crossings) {
    work.spend(crossing.cut->nodes.size / 8);
    for (NodeId node : crossing.cut->nodes) {
      if (std::binary_search(walked.begin(), walked.end(), node)) continue;
      found.crossed.push_back({node, crossing.guard});
    }
  }
  return inside;
}

bool Tables::Walk::adopt(const Group& group, Span<NodeId> nodes) {
  if (group.end->nullable()) {
    work.spend(nodes.size / 8);
    for (NodeId node : nodes) note_crossing(node, group.end);
  }
  Span<uint32_t> items = group.tokens.items;
  if (items.empty() || group.end->dead() || !can_end_token(group.end)) return false;
  if (group.tokens.dense) {
    found.mask.resize(tokens_.words);
    unite_words(found.mask.data(), items.data, tokens_.words);
  } else {
    found.tokens.insert(found.tokens.end(), items.begin(), items.end());
  }
  return true;
}

void Tables::Walk::drop_needless_crossings(TokenSet inside) {
  if (follow_ != Follow::kUnlessInside || !inside.dense) return;
  auto is_inside = [&](TokenId token) { return has_bit(inside.items.data, token); };
  auto is_needless = [&](Place place) {
    Span<TokenId> below = tokens_.tokens_below(place.node);
    auto outside = std::find_if_not(below.begin(), below.end(), is_inside);
    work.spend((outside - below.begin()) / 64);
    return outside == below.end();
  };
  std::vector<Place>& places = found.crossed;
  places.erase(std::remove_if(places.begin(), places.end(), is_needless), places.end());
}

}  // namespace grammarx
