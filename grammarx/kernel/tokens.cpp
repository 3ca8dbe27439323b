#include "tokens.h"

#include "work.h"

namespace grammarx {
namespace {

constexpr uint8_t kSpecialMarker = 0xFF;  // starts a special token's stand-in text

// How many characters of this kind `text` is, if it is only such characters.
std::optional<unsigned> run_length(std::string_view text,
                                   const std::vector<Tokens::Spelling>& kind) {
  unsigned length = 0;
  for (; !text.empty(); ++length) {
    auto starts = [&](const Tokens::Spelling& spelling) {
      auto in = [](const ByteSet& set, char byte) { return set.has(static_cast<uint8_t>(byte)); };
      return spelling.size() <= text.size() &&
             std::equal(spelling.begin(), spelling.end(), text.begin(), in);
    };
    auto found = std::find_if(kind.begin(), kind.end(), starts);
    if (found == kind.end() || length == Tokens::kLongestRun) return std::nullopt;
    text.remove_prefix(found->size());
  }
  return length;
}

}  // namespace

// The kinds leave out what common classes do: quotes, backslashes, controls and every kind of
// space.
const std::array<std::vector<Tokens::Spelling>, Tokens::kKinds>& Tokens::kinds() {
  static const auto all = [] {
    auto range = ByteSet::range;
    auto one = [](unsigned byte) { return ByteSet::range(byte, byte); };
    auto join = [](ByteSet left, const ByteSet& right) { return left |= right; };
    ByteSet letters = join(range('a', 'z'), range('A', 'Z')), tail = range(0x80, 0xBF);
    return std::array<std::vector<Spelling>, kKinds>{{
        {{range('a', 'z')}},
        {{letters}},
        {{join(one('!'), join(range('#', '['), range(']', '~')))}},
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
  }();
  return all;
}

Tokens::Tokens(std::vector<std::string> token_texts, std::vector<TokenId> eos, bool drops_space)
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
  find_atoms(sorted);
}

NodeId Tokens::build_trie(const std::vector<TokenId>& sorted) {
  struct Range {
    NodeId node;
    size_t depth, begin, end;
  };
  NodeId top = NodeId(nodes.size());
  nodes.push_back({0, kNone, 0, 0, false});
  for (std::vector<Range> stack{{top, 0, 0, sorted.size()}}; !stack.empty();) {
    auto [node, depth, at, end] = stack.back();
    stack.pop_back();
    for (; at < end && texts[sorted[at]].size() == depth; ++at) {
      nodes[node].has_twins = nodes[node].token != kNone;
      (nodes[node].has_twins ? twins_[sorted[at - 1]] : nodes[node].token) = sorted[at];
    }
    nodes[node].children = NodeId(nodes.size());
    while (at < end) {
      size_t begin = at;
      char byte = texts[sorted[at]][depth];
      while (at < end && texts[sorted[at]][depth] == byte) ++at;
      stack.push_back({NodeId(nodes.size()), depth + 1, begin, at});
      nodes.push_back({0, kNone, 0, static_cast<uint8_t>(byte), false});
      ++nodes[node].child_count;
    }
  }
  return top;
}

void Tokens::build_slices(const std::vector<TokenId>& sorted) {
  std::vector<TokenId> left = sorted;
  auto head_of = [&](TokenId token) {
    return std::min<unsigned>(static_cast<uint8_t>(texts[token][0]), kWideHead);
  };
  for (unsigned k = 0; k < kKinds; ++k) {
    std::vector<TokenId> taken, passed;
    std::array<std::vector<TokenId>, kLongestRun + 1> by_length;
    for (TokenId token : left) {
      auto run = std::string_view(texts[token]).substr(head_of(token) != kWideHead);
      auto length = run_length(run, kinds()[k]);
      (length ? taken : passed).push_back(token);
      if (length) by_length[*length].push_back(token);
    }
    Kind& kind = sliced[k];
    kind.root = build_trie(taken);
    kind.below[0].resize(words);
    for (unsigned length = 0; length <= kLongestRun; ++length) {
      std::vector<uint32_t>& mask = kind.below[length + 1] = kind.below[length];
      for (TokenId token : by_length[length]) {
        kind.by_head[head_of(token)].tokens.push_back(token);
        mask[token / 32] |= 1u << token % 32;
      }
      for (Slice& slice : kind.by_head) slice.below[length + 1] = uint32_t(slice.tokens.size());
    }
    left = std::move(passed);
  }
  unsliced_root = build_trie(left);
}

void Tokens::match_prefixes() {
  in_whole_trie.assign(nodes.size(), root);
  for (NodeId parent = 0; parent < nodes.size(); ++parent) {  // parents come before their children
    for (unsigned i = 0; i < nodes[parent].child_count; ++i) {
      NodeId node = nodes[parent].children + i;
      in_whole_trie[node] = child(in_whole_trie[parent], nodes[node].byte);
    }
  }
}

void Tokens::find_atoms(const std::vector<TokenId>& sorted) {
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

void Tokens::collect(NodeId node, std::vector<TokenId>& out) const {
  for (std::vector<NodeId> stack{node}; !stack.empty();) {
    const Node& at = nodes[stack.back()];
    stack.pop_back();
    each_token(at, [&](TokenId token) { out.push_back(token); });
    for (unsigned i = 0; i < at.child_count; ++i) stack.push_back(at.children + i);
  }
}

std::vector<TokenId> Tokens::starting_with(std::string_view prefix) const {
  NodeId node = root;
  for (char byte : prefix) {
    if ((node = child(node, static_cast<uint8_t>(byte))) == kNone) return {};
  }
  std::vector<TokenId> found;
  collect(node, found);
  std::sort(found.begin(), found.end());
  return found;
}

// `properly` rules out the token that is the whole text.
std::optional<std::vector<TokenId>> Tokens::split(std::string_view text, bool properly) const {
  std::vector<Cost> count(text.size() + 1, kNever);
  std::vector<TokenId> first(text.size());
  count[text.size()] = 0;
  for (size_t from = text.size(); from-- > 0;) {
    NodeId node = root;
    for (size_t to = from + 1; to <= text.size() - (properly && from == 0); ++to) {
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
