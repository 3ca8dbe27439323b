// A vocabulary as tries, fixed once built.
//
// Besides the whole trie there are *slices*: tokens grouped by their first byte and by the kind of
// characters after it. A state that takes any run of one kind takes a slice without walking it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support.h"

namespace grammarx {

using TokenId = uint32_t;
using NodeId = uint32_t;
constexpr uint32_t kNone = ~uint32_t{0};

class Tokens {
 public:
  struct Node {
    NodeId children;  // they are adjacent
    TokenId token;    // or kNone
    uint16_t child_count;
    uint8_t byte;
    bool has_twins;  // other tokens have the same text
  };

  // A character, as the set of each of its bytes.
  using Spelling = std::vector<ByteSet>;
  static constexpr unsigned kKinds = 4;
  static const std::array<std::vector<Spelling>, kKinds>& kinds();
  static constexpr unsigned kLongestRun = 31;
  // The head of tokens that start beyond ASCII. It is empty: their first character is in the run.
  static constexpr unsigned kWideHead = 128;

  struct Slice {
    std::vector<TokenId> tokens;                    // shortest run first
    std::array<uint32_t, kLongestRun + 2> below{};  // how many have a run shorter than each length
  };
  struct Kind {
    NodeId root;
    std::array<Slice, kWideHead + 1> by_head;
    std::array<std::vector<uint32_t>, kLongestRun + 2> below;  // the same, of all heads, as masks
  };

  Tokens(std::vector<std::string> token_texts, std::vector<TokenId> eos, bool drops_space);

  NodeId child(NodeId parent, uint8_t byte) const {
    const uint8_t* first = node_bytes.data() + nodes[parent].children;
    auto* found = static_cast<const uint8_t*>(std::memchr(first, byte, nodes[parent].child_count));
    return found ? NodeId(found - node_bytes.data()) : kNone;
  }
  template <class Visit>
  void each_token(const Node& node, Visit visit) const {
    if (node.token == kNone) return;
    visit(node.token);
    if (!node.has_twins) return;
    for (TokenId twin = twins_[node.token]; twin != kNone; twin = twins_[twin]) visit(twin);
  }
  // Appends the tokens at and below `node`.
  void collect(NodeId node, std::vector<TokenId>& out) const;
  std::vector<TokenId> starting_with(std::string_view prefix) const;
  std::optional<std::vector<TokenId>> split(std::string_view text, bool properly = false) const;
  bool is_eos(TokenId token) const {
    return std::find(eos_ids.begin(), eos_ids.end(), token) != eos_ids.end();
  }

  std::vector<std::string> texts;  // empty for a token that is never text
  std::vector<TokenId> eos_ids;
  bool drops_leading_space;
  size_t words, longest = 0;  // per mask; bytes per token
  ByteSet alphabet;
  // The tokens that no others can spell; left empty when every byte of the alphabet is a token.
  std::vector<std::string> atoms;

  std::vector<Node> nodes;
  std::vector<uint8_t> node_bytes;
  std::vector<NodeId> in_whole_trie;  // the node with the same prefix
  NodeId root, unsliced_root;
  std::array<Kind, kKinds> sliced;

 private:
  NodeId build_trie(const std::vector<TokenId>& sorted);
  void match_prefixes();
  void build_slices(const std::vector<TokenId>& sorted);
  void find_atoms(const std::vector<TokenId>& sorted);

  std::vector<TokenId> twins_;
};

}  // namespace grammarx
