#include "masks/plans.h"

#include "completion/endings.h"

namespace grammarx {

// An ending whose bound is above this cannot fit, and may be too long to write out.
Cost Plans::most_bytes(Cost limit) const {
  constexpr Cost kLoosest = 4096;  // how far a bound may be above its ending, from unknown keys
  if (session_.machines.guesses_texts) return kHuge;  // an unknown width can add any amount
  return plus(times(limit, session_.tokens.longest), kLoosest);
}

bool Plans::fits(const Config& config, Cost limit) {
  Cost bytes = session_.costs.bound(config);
  if (bytes <= limit) return true;
  if (bytes > most_bytes(limit)) return false;
  return count(session_.costs.endings().of(config)) <= limit;
}

const Ending* Plans::shortest(const State& state, Cost limit) {
  return shortest_within(state, most_bytes(limit));
}

const Ending* Plans::choose(const State& state, Cost limit) {
  const Ending* nearest = shortest_within(state, session_.costs.bound(state.configs));
  return count(nearest) <= limit ? nearest : shortest(state, limit);
}

const Ending* Plans::shortest_within(const State& state, Cost most_bytes) {
  Endings& endings = session_.costs.endings();
  const Ending* best = nullptr;
  for (const Config& config : state.configs) {
    if (session_.costs.bound(config) > most_bytes) continue;
    const Ending* other = endings.of(config);
    // Configs are in order of address, so a tie must be broken by the text.
    bool ties = best && other != best && count(other) == count(best);
    if (ties ? is_preferred(endings.text(other), endings.text(best)) : count(other) < count(best)) {
      best = other;
    }
  }
  return best;
}

Cost Plans::count(const Ending* ending) {
  if (!ending) return kNever;
  std::vector<const Ending*> unplanned;
  for (const Ending* at = ending; !at->planned; at = at->next) unplanned.push_back(at);
  for (; !unplanned.empty(); unplanned.pop_back()) split(*unplanned.back());
  return ending->tokens;
}

// The nodes after `node` are planned. No token reaches into or out of a node of entries.
void Plans::split(const Ending& node) {
  const TokenTrie& trie = session_.tokens;
  work.spend();
  Cost fewest = kNever;
  if (node.entries) {
    auto& writer = dynamic_cast<EntryWriter&>(*node.entries->machine);
    auto count = [&](std::string_view text) { return Cost{split(text).size()}; };
    Cost tokens = writer.most_tokens(node.entries, session_.costs.endings(), count);
    fewest = plus(std::min(tokens, node.length - node.next->length), node.next->tokens);
  }
  NodeId prefix = trie.root;
  for (const Ending* at = &node; at->next && !at->entries; at = at->next) {
    if ((prefix = trie.child(prefix, at->byte)) == kNone) break;
    if (trie.nodes[prefix].token == kNone || at->next->tokens >= fewest) continue;
    fewest = at->next->tokens + 1;  // on a tie, the longer token
    node.first_token = trie.nodes[prefix].token;
  }
  node.tokens = fewest;
  node.planned = true;
}

// Entries are written at once only where every byte is a token, so a piece can always be split.
std::vector<TokenId> Plans::split(std::string_view text) {
  work.spend(text.size());
  return session_.tokens.split(text).value();
}

std::vector<TokenId> Plans::tokens(const Ending* ending, size_t most) {
  std::vector<TokenId> found;
  count(ending);
  while (ending->next && found.size() < most) {
    work.spend();
    if (!ending->entries) {
      found.push_back(ending->first_token);
      for (size_t left = session_.tokens.texts[found.back()].size(); left > 0; --left) {
        ending = ending->next;
      }
      continue;
    }
    auto& writer = dynamic_cast<EntryWriter&>(*ending->entries->machine);
    // The first piece may be empty, and each of the others has a token.
    size_t most_pieces = plus(most, 1);
    for (const auto& piece :
         writer.pieces(ending->entries, session_.costs.endings(), most_pieces)) {
      for (TokenId token : split(piece)) found.push_back(token);
    }
    ending = ending->next;
  }
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace grammarx
