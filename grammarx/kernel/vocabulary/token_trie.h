// A vocabulary as tries over the tokens' bytes.
//
// Besides the whole trie there are *slices*. A token is its first byte, called its *head*, and then
// a *run* of characters. A slice has the tokens with one head whose run is all of one kind: `
// house` has the head ` ` and a run of five lower-case letters. A state that takes any run of that
// kind, such as the inside of a JSON string, takes the slice without walking it. Each token is in
// the first kind that fits it, or is unsliced. Each kind also has a trie of its own, as have the
// unsliced tokens, for the states that must walk them after all.
//
// Slices serve only from the start of a token. Deeper down, a node knows whether all the text below
// it is of one ASCII kind, and its tokens are adjacent in a list. So a state that such characters
// leave unchanged, as they do the tail of a name, takes a whole branch without walking it.
//
// Invariants: nothing changes after construction, so any thread may read it. All the tries share
// `nodes`, where a node's children are adjacent, sorted by byte, and come after it.
//
// Ownership: shared by a vocabulary and every `Tables` made for it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/support.h"

namespace grammarx {

using TokenId = uint32_t;
using NodeId = uint32_t;
constexpr uint32_t kNone = ~uint32_t{0};

class TokenTrie {
 public:
  struct Node {
    NodeId children;  // they are adjacent
    TokenId token;    // or kNone
    uint32_t weight;  // how many tokens are below it
    uint16_t child_count;
    uint8_t byte;
    uint8_t kind_below;  // the first kind that has every byte below it, or kAsciiKinds
  };
  // A node again, in preorder: its descendants follow it.
  struct Listed {
    NodeId node;
    TokenId token;
    uint32_t descendants;
    uint16_t depth;
    uint8_t byte, kind_below;
  };

  // A character, as the set of each of its bytes.
  using Spelling = std::vector<ByteSet>;
  // Lower-case letters; ASCII letters; printable ASCII; what `\w` matches in the common scripts;
  // all characters of those scripts.
  static constexpr unsigned kKinds = 5;
  static constexpr unsigned kAsciiKinds = 3;  // the first ones; each contains those before it
  // Longer tokens are rare, and each length costs one ready-made mask for each kind.
  static constexpr unsigned kLongestRun = 31;
  // The head of tokens that start beyond ASCII. It is empty: their first character is in the run.
  static constexpr unsigned kWideHead = 128;

  struct Slice {
    std::vector<TokenId> tokens;                    // shortest run first
    std::array<uint32_t, kLongestRun + 2> below{};  // how many have a run shorter than each length
  };
  struct Kind {
    std::vector<Spelling> characters;
    NodeId root;
    std::array<Slice, kWideHead + 1> by_head;
    std::array<std::vector<uint32_t>, kLongestRun + 2> below;  // the same, of all heads, as masks
    std::vector<uint32_t> after_space;  // the whole slice of the space, which is half of all
  };

  TokenTrie(std::vector<std::string> token_texts, std::vector<TokenId> eos, bool drops_space);

  // kNone if there is no such child.
  NodeId child(NodeId parent, uint8_t byte) const {
    const uint8_t* first = node_bytes.data() + nodes[parent].children;
    auto* found = static_cast<const uint8_t*>(std::memchr(first, byte, nodes[parent].child_count));
    return found ? NodeId(found - node_bytes.data()) : kNone;
  }
  // Calls `visit(token)` for the tokens that end exactly at `node`.
  template <class Visit>
  void each_token(const Node& node, Visit visit) const {
    if (node.token != kNone) each_twin(node.token, visit);
  }
  // The same for a node's `token`: it and the others with its text.
  template <class Visit>
  void each_twin(TokenId token, Visit visit) const {
    visit(token);
    if (!has_twins_) return;
    for (TokenId twin = twins_[token]; twin != kNone; twin = twins_[twin]) visit(twin);
  }
  Span<TokenId> tokens_below(NodeId node) const {
    return {in_order_.data() + first_below_[node], nodes[node].weight};
  }
  // False only if some token is too long for `Listed::depth`.
  bool lists_nodes() const { return longest <= UINT16_MAX; }
  // In preorder, if the trie `lists_nodes`.
  Span<Listed> nodes_below(NodeId node) const {
    const Listed* top = &preorder_[in_preorder_[node]];
    return {top + 1, top->descendants};
  }
  // Appends the tokens at and below `node`.
  void collect(NodeId node, std::vector<TokenId>& out) const;
  std::vector<TokenId> starting_with(std::string_view prefix) const;
  // The fewest tokens that spell `text`, if any do. `properly` rules out a single token.
  std::optional<std::vector<TokenId>> split(std::string_view text, bool properly = false) const;
  bool is_eos(TokenId token) const {
    return std::find(eos_ids.begin(), eos_ids.end(), token) != eos_ids.end();
  }

  std::vector<std::string> texts;  // empty for a token that is never text
  std::vector<TokenId> eos_ids;
  bool drops_leading_space;
  size_t words;        // of 32 bits, in a mask
  size_t longest = 0;  // bytes in a token
  ByteSet alphabet;    // the bytes that some token has
  // The tokens that no others can spell; left empty when every byte of the alphabet is a token.
  std::vector<std::string> atoms;

  std::vector<Node> nodes;
  std::vector<uint8_t> node_bytes;    // each node's `byte` again, packed for searching
  std::vector<NodeId> in_whole_trie;  // for each node, the whole trie's node with the same prefix
  NodeId root, unsliced_root;
  std::array<Kind, kKinds> sliced;

 private:
  NodeId build_trie(const std::vector<TokenId>& sorted);
  void match_prefixes();
  void find_kinds_below();
  void list_in_preorder();
  void build_slices(const std::vector<TokenId>& sorted);
  void find_atoms(const std::vector<TokenId>& sorted);

  bool has_twins_ = false;
  std::vector<TokenId> twins_;         // for each token, the next with the same text, or kNone
  std::vector<TokenId> in_order_;      // each trie's tokens, sorted by text
  std::vector<uint32_t> first_below_;  // for each node, its place in `in_order_`
  std::vector<Listed> preorder_;
  std::vector<uint32_t> in_preorder_;  // for each node, its place in `preorder_`
};

}  // namespace grammarx
