#include "vocabulary/token_trie.h"

#include "support/work.h"

namespace grammarx {
namespace {

constexpr uint8_t kSpecialMarker = 0xFF;  // starts a special token's stand-in text

// How many characters of this kind `text` is, if it is only such characters.
std::optional<unsigned> run_length(std::string_view text,
                                   const std::vector<TokenTrie::Spelling>& kind) {
  unsigned length = 0;
  for (; !text.empty(); ++length) {
    auto starts = [&](const TokenTrie::Spelling& spelling) {
      auto in = [](const ByteSet& set, char byte) { return set.has(static_cast<uint8_t>(byte)); };
      return spelling.size() <= text.size() &&
             std::equal(spelling.begin(), spelling.end(), text.begin(), in);
    };
    auto found = std::find_if(kind.begin(), kind.end(), starts);
    if (found == kind.end() || length == TokenTrie::kLongestRun) return std::nullopt;
    text.remove_prefix(found->size());
  }
  return length;
}

// The kinds leave out what common classes do: quotes, backslashes, controls and every kind of
// space. So the last skips U+0080 to U+00BF, U+1680, U+2000 to U+207F, U+3000 and U+FEFF.
std::array<std::vector<TokenTrie::Spelling>, TokenTrie::kKinds> characters_by_kind() {
  auto range = ByteSet::range;
  auto one = [](unsigned byte) { return ByteSet::range(byte, byte); };
  auto join = [](ByteSet left, const ByteSet& right) { return left |= right; };
  ByteSet letters = join(range('a', 'z'), range('A', 'Z')), tail = range(0x80, 0xBF);
  return {{
      {{range('a', 'z')}},
      {{letters}},
      {{join(one('!'), join(range('#', '['), range(']', '~')))}},
      {{letters},
       {one(0xC3), join(range(0x80, 0x96), join(range(0x98, 0xB6), range(0xB8, 0xBF)))},  // Latin
       {join(range(0xC4, 0xCA), range(0xD0, 0xD1)), tail},       // Latin, Cyrillic
       {one(0xCE), join(range(0x8E, 0xA1), range(0xA3, 0xBF))},  // Greek
       {one(0xCF), range(0x80, 0xB5)},
       {one(0xD7), range(0x90, 0xAA)},  // Hebrew
       {one(0xD8), range(0xA0, 0xBF)},  // Arabic
       {one(0xD9), join(range(0x80, 0x8A), range(0xAE, 0xAF))},
       {one(0xDA), tail},
       {one(0xDB), range(0x80, 0x93)},
       {one(0xE1), range(0xB8, 0xBB), tail},       // Vietnamese
       {one(0xE3), one(0x81), range(0x81, 0xBF)},  // kana
       {one(0xE3), one(0x82), join(range(0x80, 0x96), range(0xA1, 0xBF))},
       {one(0xE3), one(0x83), join(range(0x80, 0xBA), range(0xBC, 0xBF))},
       {one(0xE4), range(0xB8, 0xBF), tail},                      // Han
       {join(range(0xE5, 0xE9), range(0xEB, 0xEC)), tail, tail},  // Han, Hangul
       {one(0xEA), range(0xB0, 0xBF), tail},
       {one(0xED), range(0x80, 0x9D), tail}},
      {{letters},
       {range(0xC3, 0xDF), tail},
       {range(0xE4, 0xEC), tail, tail},
       {one(0xE0), range(0xA0, 0xBF), tail},
       {one(0xE1), range(0x9B, 0xBF), tail},
       {one(0xE2), range(0x82, 0xBF), tail},
       {one(0xE3), tail, range(0x81, 0xBF)},
       {one(0xE3), range(0x81, 0xBF), tail},
       {one(0xED), range(0x80, 0x9F), tail},
       {one(0xEF), range(0xBC, 0xBF), tail}},
  }};
}

}  // namespace

TokenTrie::TokenTrie(std::vector<std::string> token_texts, std::vector<TokenId> eos,
                     bool drops_space)
    : texts(std::move(token_texts)),
      eos_ids(std::move(eos)),
      drops_leading_space(drops_space),
      words((texts.size() + 31) / 32),
      twins_(texts.size(), kNone) {
  if (eos_ids.empty()) throw BadInput("a vocabulary needs an EOS id");
  for (TokenId token : eos_ids) {
    if (token >= texts.size()) throw BadInput("an EOS id is outside the vocabulary");
    texts[token].clear();
  }
  std::vector<TokenId> sorted;
  for (TokenId token = 0; token < texts.size(); ++token) {
    if (!texts[token].empty()) sorted.push_back(token);
    longest = std::max(longest, texts[token].size());
    for (char byte : texts[token]) alphabet.add(static_cast<uint8_t>(byte));
  }
  std::stable_sort(sorted.begin(), sorted.end(),
                   [&](TokenId a, TokenId b) { return texts[a] < texts[b]; });
  root = build_trie(sorted);
  build_slices(sorted);
  for (const Node& node : nodes) node_bytes.push_back(node.byte);
  match_prefixes();
  find_kinds_below();
  if (lists_nodes()) list_in_preorder();
  find_atoms(sorted);
}

NodeId TokenTrie::build_trie(const std::vector<TokenId>& sorted) {
  struct Range {
    NodeId node;
    size_t depth, begin, end;
  };
  NodeId top = NodeId(nodes.size());
  nodes.push_back({0, kNone, 0, 0, 0, 0});
  for (std::vector<Range> stack{{top, 0, 0, sorted.size()}}; !stack.empty();) {
    auto [node, depth, at, end] = stack.back();
    stack.pop_back();
    work.spend();
    for (; at < end && texts[sorted[at]].size() == depth; ++at) {
      if (nodes[node].token == kNone) {
        nodes[node].token = sorted[at];
      } else {
        has_twins_ = true;
        twins_[sorted[at - 1]] = sorted[at];
      }
    }
    nodes[node].children = NodeId(nodes.size());
    nodes[node].weight = uint32_t(end - at);
    first_below_.resize(nodes.size());
    first_below_[node] = uint32_t(in_order_.size() + at);
    while (at < end) {
      size_t begin = at;
      char byte = texts[sorted[at]][depth];
      while (at < end && texts[sorted[at]][depth] == byte) ++at;
      stack.push_back({NodeId(nodes.size()), depth + 1, begin, at});
      nodes.push_back({0, kNone, 0, 0, static_cast<uint8_t>(byte), 0});
      ++nodes[node].child_count;
    }
  }
  in_order_.insert(in_order_.end(), sorted.begin(), sorted.end());
  return top;
}

void TokenTrie::build_slices(const std::vector<TokenId>& sorted) {
  std::vector<TokenId> left = sorted;
  auto head_of = [&](TokenId token) {
    return std::min<unsigned>(static_cast<uint8_t>(texts[token][0]), kWideHead);
  };
  auto characters = characters_by_kind();
  for (unsigned k = 0; k < kKinds; ++k) {
    Kind& kind = sliced[k];
    kind.characters = std::move(characters[k]);
    std::vector<TokenId> taken, passed;
    std::array<std::vector<TokenId>, kLongestRun + 1> by_length;
    for (TokenId token : left) {
      work.spend();
      size_t head_size = head_of(token) == kWideHead ? 0 : 1;
      auto run = std::string_view(texts[token]).substr(head_size);
      auto length = run_length(run, kind.characters);
      (length ? taken : passed).push_back(token);
      if (length) by_length[*length].push_back(token);
    }
    kind.root = build_trie(taken);
    kind.below[0].resize(words);
    for (unsigned length = 0; length <= kLongestRun; ++length) {
      std::vector<uint32_t>& mask = kind.below[length + 1];
      mask = kind.below[length];
      for (TokenId token : by_length[length]) {
        kind.by_head[head_of(token)].tokens.push_back(token);
        mask[token / 32] |= 1u << token % 32;
      }
      for (Slice& slice : kind.by_head) slice.below[length + 1] = uint32_t(slice.tokens.size());
    }
    kind.after_space.resize(words);
    for (TokenId token : kind.by_head[' '].tokens) kind.after_space[token / 32] |= 1u << token % 32;
    left = std::move(passed);
  }
  unsliced_root = build_trie(left);
}

void TokenTrie::match_prefixes() {
  in_whole_trie.assign(nodes.size(), root);
  for (NodeId parent = 0; parent < nodes.size(); ++parent) {  // parents come before their children
    for (unsigned i = 0; i < nodes[parent].child_count; ++i) {
      NodeId node = nodes[parent].children + i;
      in_whole_trie[node] = child(in_whole_trie[parent], nodes[node].byte);
    }
  }
}

void TokenTrie::find_kinds_below() {
  for (size_t parent = nodes.size(); parent-- > 0;) {
    Node& node = nodes[parent];
    unsigned kind = 0;
    for (const Node& child : Span(nodes.data() + node.children, node.child_count)) {
      kind = std::max<unsigned>(kind, child.kind_below);
      while (kind < kAsciiKinds && !sliced[kind].characters[0][0].has(child.byte)) ++kind;
    }
    node.kind_below = uint8_t(kind);
  }
}

void TokenTrie::list_in_preorder() {
  std::vector<uint32_t> descendants(nodes.size());
  for (size_t id = nodes.size(); id-- > 0;) {
    for (unsigned i = 0; i < nodes[id].child_count; ++i) {
      descendants[id] += 1 + descendants[nodes[id].children + i];
    }
  }
  preorder_.resize(nodes.size());
  in_preorder_.assign(nodes.size(), kNone);
  for (NodeId id = 0; id < nodes.size(); ++id) {
    // A root keeps its number, since the rest of its trie follows it in both orders.
    if (in_preorder_[id] == kNone) in_preorder_[id] = id;
    const Node& node = nodes[id];
    uint32_t place = in_preorder_[id];
    uint16_t depth = preorder_[place].depth;
    preorder_[place] = {id, node.token, descendants[id], depth, node.byte, node.kind_below};
    ++place;
    for (NodeId child = node.children; child < node.children + node.child_count; ++child) {
      in_preorder_[child] = place;
      preorder_[place].depth = uint16_t(depth + 1);
      place += 1 + descendants[child];
    }
  }
}

void TokenTrie::find_atoms(const std::vector<TokenId>& sorted) {
  ByteSet singles;
  for (TokenId token : sorted) {
    if (texts[token].size() == 1) singles.add(static_cast<uint8_t>(texts[token][0]));
  }
  bool needed = false;
  for (TokenId token : sorted) {
    const std::string& text = texts[token];
    auto is_single = [&](char byte) { return singles.has(static_cast<uint8_t>(byte)); };
    bool easy = std::all_of(text.begin(), text.end(), is_single);
    if (text.size() > 1 && (easy || split(text, true))) continue;
    atoms.push_back(text);
    // Expressions only ever hold a special token whole.
    needed |= !easy && static_cast<uint8_t>(text[0]) != kSpecialMarker;
  }
  if (!needed) atoms.clear();
}

void TokenTrie::collect(NodeId node, std::vector<TokenId>& out) const {
  each_token(nodes[node], [&](TokenId token) { out.push_back(token); });
  Span<TokenId> below = tokens_below(node);
  out.insert(out.end(), below.begin(), below.end());
}

std::vector<TokenId> TokenTrie::starting_with(std::string_view prefix) const {
  NodeId node = root;
  for (char byte : prefix) {
    if ((node = child(node, static_cast<uint8_t>(byte))) == kNone) return {};
  }
  std::vector<TokenId> found;
  collect(node, found);
  std::sort(found.begin(), found.end());
  return found;
}

// From the end backwards: `count` tokens spell each suffix, starting with `first`.
std::optional<std::vector<TokenId>> TokenTrie::split(std::string_view text, bool properly) const {
  std::vector<Cost> count(text.size() + 1, kNever);
  std::vector<TokenId> first(text.size());
  count[text.size()] = 0;
  for (size_t from = text.size(); from-- > 0;) {
    work.spend();
    NodeId node = root;
    size_t furthest = properly && from == 0 ? text.size() - 1 : text.size();
    for (size_t to = from + 1; to <= furthest; ++to) {
      if ((node = child(node, static_cast<uint8_t>(text[to - 1]))) == kNone) break;
      if (nodes[node].token == kNone || count[to] >= count[from]) continue;
      count[from] = count[to] + 1;
      first[from] = nodes[node].token;
    }
  }
  if (count[0] == kNever) return std::nullopt;
  std::vector<TokenId> tokens;
  for (size_t at = 0; at < text.size(); at += texts[first[at]].size()) tokens.push_back(first[at]);
  return tokens;
}

}  // namespace grammarx
