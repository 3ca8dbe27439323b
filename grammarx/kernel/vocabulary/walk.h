// One walk of the token trie with a term, depth first: the trie and the lazy DFA in step. A branch
// is left as soon as the term dies, and slices (token_trie.h) stand in for most of a wide term's.
//
// Only `Tables` uses this. A walk belongs to one thread, and writes nothing shared but memos.
#pragma once

#include "lexemes/watched.h"
#include "support/words.h"
#include "vocabulary/tables.h"

namespace grammarx {

class Tables::Walk {
 public:
  struct Place {
    // For `emplace_back`. Copying a place that was just written stalls the processor.
    Place(NodeId at, Term* state) : node(at), term(state) {}
    NodeId node;
    Term* term;
  };
  // What a walk finds, and its scratch. A thread keeps one between walks, for the allocations.
  struct Buffers {
    std::vector<Place> crossed;   // nodes where the lexeme can end, each with its guard
    TermList ends;                // the live states in which tokens end
    std::vector<uint32_t> mask;   // the tokens taken in slices
    TermList slice_ends;          // the states in which those may end
    std::vector<Place> branches;  // all the tokens below such a node end in its state
    std::vector<TokenId> tokens;  // for the caller's `take`
    std::vector<Place> stack;
    TermList path;  // for `scan`: the state at each depth
    Map<Term*, bool> is_live;
    std::array<Map<Term*, bool>, TokenTrie::kAsciiKinds> is_steady;
  };

  // A walk that `groups` tokens by their end states takes fewer of them in bulk.
  Walk(Tables& owner, Follow follow, bool groups = false)
      : owner_(owner),
        terms_(owner.terms),
        tokens_(*owner.tokens),
        follow_(follow),
        groups_(groups) {
    // Moved out and not borrowed, since a signal handler may start another walk on this thread.
    std::swap(found, spare());
    found.crossed.clear();
    found.ends.clear();
    found.mask.clear();
    found.branches.clear();
    found.slice_ends.clear();
    found.tokens.clear();
    found.stack.clear();
    found.is_live.clear();
    for (auto& known : found.is_steady) known.clear();
  }
  ~Walk() { std::swap(found, spare()); }
  Walk(const Walk&) = delete;

  // Calls `take(token, end state)` for each token that stays inside the lexeme, except those that
  // it takes in bulk: in branches and, `with_slices`, in slices.
  template <class Take>
  void run(Term* term, const Cut* cut, bool with_slices, Take take) {
    // Slices are kept by first byte, so they serve the root and any child of it. Only the space is
    // worth it: half of all tokens start with one.
    NodeId space = tokens_.child(tokens_.root, ' ');
    for (NodeId node : cut->nodes) {
      bool at_root = node == tokens_.root;
      bool has_slices = with_slices && (at_root || node == space);
      if (has_slices && (is_wide(term) || (at_root && is_wide(terms_.derive(term, ' '))))) {
        sliced(term, at_root ? nullptr : &tokens_.nodes[node], take);
      } else {
        children(node, term, take);
        finish(take);
      }
    }
  }

  // After `run`: the tokens that it took in bulk, and those in `found.tokens`.
  TokenSet taken() {
    size_t count = found.tokens.size();
    for (Place branch : found.branches) count += tokens_.nodes[branch.node].weight;
    if (found.mask.empty() && !owner_.is_dense(count)) {
      for (Place branch : found.branches) {
        Span<TokenId> below = tokens_.tokens_below(branch.node);
        found.tokens.insert(found.tokens.end(), below.begin(), below.end());
      }
      return owner_.set_of(found.tokens);
    }
    work.spend(count / 64);
    found.mask.resize(tokens_.words);
    set_bits(found.mask.data(), found.tokens);
    for (Place branch : found.branches) {
      set_bits(found.mask.data(), tokens_.tokens_below(branch.node));
    }
    return owner_.intern(found.mask);
  }

  // Walks from the root, but only where `term` and the sibling's are in different states. Gives the
  // tokens inside, or nothing if the two are too far apart.
  std::optional<TokenSet> run_beside(Term* term, const Table& sibling);

  // In place of a run: takes a group from another walk, which was in the group's end state at
  // `nodes` too. Gives whether the group has tokens that stay inside.
  bool adopt(const Group& group, Span<NodeId> nodes);

  // Slices pay only where most letters are allowed; a narrower term soon runs out of trie.
  static bool is_wide(Term* term) {
    constexpr unsigned kMostLetters = 20;
    constexpr ByteSet kLetters = ByteSet::range('a', 'z');
    return (term->first & kLetters).size() > kMostLetters;
  }

  // For `Follow::kUnlessInside`: forgets the nodes below which every token is inside.
  void drop_needless_crossings(TokenSet inside);

  Buffers found;

 private:
  template <class T>
  using ByHead = std::array<T, TokenTrie::kWideHead + 1>;

  static Buffers& spare() {
    thread_local auto buffers = std::make_unique<Buffers>();  // on the heap; see `Counter::kMost`
    return *buffers;
  }

  // From the root, or from its child `head`.
  template <class Take>
  void sliced(Term* term, const TokenTrie::Node* head, Take take) {
    ByHead<Term*> after;  // the state once a token's head is consumed
    if (head) {
      after.fill(terms_.dead);
      after[head->byte] = term;
    } else {
      for (unsigned byte = 0; byte < TokenTrie::kWideHead; ++byte) {
        after[byte] = terms_.derive(term, uint8_t(byte));
      }
      after[TokenTrie::kWideHead] = term;
    }
    found.mask.assign(tokens_.words, 0);
    // Walks the tokens with one head in the trie whose root is `top`.
    auto walk_head = [&](NodeId top, unsigned byte) {
      if (byte == TokenTrie::kWideHead) return children(top, term, take, TokenTrie::kWideHead);
      NodeId node = tokens_.child(top, uint8_t(byte));
      if (node == kNone) return;
      if (head) return children(node, term, take);
      arrive(node, after[byte], take);
    };
    Map<Term*, RunLimit> known;
    for (unsigned k = 0; k < TokenTrie::kKinds; ++k) {
      const TokenTrie::Kind& kind = tokens_.sliced[k];
      ByHead<unsigned> lengths{};
      known.clear();
      for (unsigned byte = 0; byte <= TokenTrie::kWideHead; ++byte) {
        const TokenTrie::Slice& slice = kind.by_head[byte];
        if (after[byte]->dead() || slice.tokens.empty()) continue;
        RunLimit limit = known.memo(after[byte], [&] { return run_limit(after[byte], k); });
        lengths[byte] = limit.length;
        if (limit.length == 0) walk_head(kind.root, byte);
        if (!limit.has_one_more) continue;
        for (size_t i = slice.below[limit.length]; i < slice.below[limit.length + 1]; ++i) {
          std::string_view text = tokens_.texts[slice.tokens[i]];
          if (byte != TokenTrie::kWideHead) text.remove_prefix(1);
          work.spend();
          take(slice.tokens[i], terms_.derive(after[byte], text));
        }
      }
      take_slices(kind, lengths);
    }
    for (unsigned byte = 0; byte <= TokenTrie::kWideHead; ++byte) {
      if (!after[byte]->dead()) walk_head(tokens_.unsliced_root, byte);
    }
    finish(take);
    if (!head) return;
    // The token that ends at the head belongs to an earlier lexeme.
    tokens_.each_token(*head,
                       [&](TokenId token) { found.mask[token / 32] &= ~(1u << token % 32); });
  }

  // Whether a token may end in `term`, which then counts as an end state.
  bool can_end_token(Term* term) { return recently_live(term) == term || is_live(term); }
  Term*& recently_live(Term* term) { return live_[term->id % live_.size()]; }
  bool is_live(Term* term) {
    bool has_exit = found.is_live.memo(term, [&] {
      if (likely_exits(terms_, owner_.at_token_end(term, follow_)).empty()) return false;
      found.ends.push_back(term);
      return true;
    });
    if (has_exit) recently_live(term) = term;
    return has_exit;
  }

  // Whether some token below `node` gets past `guard`, or ends before the guard is decided. Most
  // guards are decided by a byte. One that bans `\w` needs a whole character.
  bool lets_pass(Term* guard, const TokenTrie::Node& node, unsigned depth = 1) {
    constexpr unsigned kLongestCharacter = 4;
    if (guard == terms_.empty || depth > kLongestCharacter) return true;
    for (NodeId id = node.children, end = id + node.child_count; id < end; ++id) {
      const TokenTrie::Node& child = tokens_.nodes[id];
      Term* rest = terms_.advance(guard, child.byte);
      if (rest != terms_.dead && (child.token != kNone || lets_pass(rest, child, depth + 1))) {
        return true;
      }
    }
    return false;
  }

  void note_crossing(NodeId id, Term* term) {
    if (follow_ != Follow::kNothing && term->nullable() &&
        (follow_ == Follow::kReleased || lets_pass(term->ends, tokens_.nodes[id]))) {
      found.crossed.emplace_back(tokens_.in_whole_trie[id], term->ends);
    }
  }

  // Whether every token below a node ends in `term` itself, with no crossing on the way. `kind` is
  // the node's `kind_below`.
  bool takes_branch(unsigned kind, Term* term) {
    if (kind == TokenTrie::kAsciiKinds) return false;
    return term == last_steady_[kind] || (term != last_unsteady_[kind] && is_steady(term, kind));
  }
  bool is_steady(Term* term, unsigned kind) {
    // Every kind has `e`, so this rules out most states at the cost of one transition.
    bool stays = terms_.derive(term, 'e') == term && found.is_steady[kind].memo(term, [&] {
      CharacterStep step = owner_.step(term, kind, false);
      return step.all_alive && step.next.size == 1 && !can_cross(term, kind) && can_end_token(term);
    });
    (stays ? last_steady_ : last_unsteady_)[kind] = term;
    return stays;
  }

  template <class Take>
  void arrive(NodeId id, Term* term, Take& take) {
    const TokenTrie::Node& node = tokens_.nodes[id];
    if (node.token != kNone && can_end_token(term)) {
      tokens_.each_token(node, [&](TokenId token) { take(token, term); });
    }
    if (node.child_count == 0) return;
    if (takes_branch(node.kind_below, term)) return void(found.branches.emplace_back(id, term));
    if (term->ends != terms_.dead) note_crossing(id, term);
    if (!term->is(Term::kZeroWidth)) found.stack.emplace_back(id, term);
  }

  template <class Take>
  void children(NodeId id, Term* term, Take& take, unsigned lowest = 0) {
    const TokenTrie::Node& node = tokens_.nodes[id];
    // A term with fewer first bytes, such as one for hexadecimal digits, dies at most nodes.
    constexpr unsigned kFewestToScan = 24;
    if (term->first.size() >= kFewestToScan && lowest == 0 && tokens_.lists_nodes()) {
      return scan(tokens_.nodes_below(id), term, take);
    }
    auto enter = [&](NodeId child, uint8_t byte) {
      Term* next = byte < lowest ? terms_.dead : terms_.derive(term, byte);
      if (next != terms_.dead) arrive(child, next, take);
    };
    // A search for one byte takes about as long as looking at this many children.
    constexpr unsigned kChildrenPerSearch = 8;
    if (node.child_count > kChildrenPerSearch * term->first.size()) {
      return term->first.each([&](uint8_t byte) {
        if (NodeId child = tokens_.child(id, byte); child != kNone) enter(child, byte);
      });
    }
    for (NodeId child = node.children, end = child + node.child_count; child < end; ++child) {
      if (uint8_t byte = tokens_.node_bytes[child]; term->first.has(byte)) enter(child, byte);
    }
  }

  // Walks all of a subtree, for a term that takes most of its nodes. The processor cannot predict a
  // trie's shape, so this goes straight through a list, and judges the tokens in a second loop.
  template <class Take>
  void scan(Span<TokenTrie::Listed> below, Term* term, Take& take) {
    constexpr size_t kNodesPerUnit = 16, kNodesPerRound = 256;
    constexpr uint32_t kSmallBranch = 2;  // nodes; it is walked as quickly as it is taken
    if (below.empty()) return;
    found.path.resize(tokens_.longest + 1);
    Term** path = found.path.data();
    Term* const dead = terms_.dead;
    path[below[0].depth - 1] = term;
    std::array<TokenId, kNodesPerRound> tokens;
    std::array<Term*, kNodesPerRound> ends;
    for (const TokenTrie::Listed* at = below.begin(); at < below.end();) {
      size_t count = 0, visited = 0;
      for (; visited < kNodesPerRound && at < below.end(); ++visited, ++at) {
        Term* before = path[at->depth - 1];
        Term* next = terms_.derive(before, at->byte);
        if (next == dead) {
          at += at->descendants;
          continue;
        }
        path[at->depth] = next;
        tokens[count] = at->token;
        ends[count] = next;
        count += at->token != kNone;
        // `&` makes one branch of three, each of which is unpredictable by itself.
        bool may_be_steady = (next == before) & (at->descendants > kSmallBranch) &
                             (at->kind_below < TokenTrie::kAsciiKinds);
        if (may_be_steady && takes_branch(at->kind_below, next)) {
          found.branches.emplace_back(at->node, next);
          at += at->descendants;
        } else if (next->ends != dead && at->descendants > 0) {
          note_crossing(at->node, next);
        }
      }
      work.spend(1 + visited / kNodesPerUnit);
      for (size_t i = 0; i < count; ++i) {
        if (!can_end_token(ends[i])) continue;
        tokens_.each_twin(tokens[i], [&](TokenId token) { take(token, ends[i]); });
      }
    }
  }

  template <class Take>
  void finish(Take& take) {
    constexpr size_t kNodesPerUnit = 8, kNodesPerRound = 512;
    while (!found.stack.empty()) {
      size_t visited = 0;
      for (; visited < kNodesPerRound && !found.stack.empty(); ++visited) {
        Place place = found.stack.back();
        found.stack.pop_back();
        children(place.node, place.term, take);
      }
      work.spend(1 + visited / kNodesPerUnit);
    }
  }

  // `term` takes all runs of a kind that are shorter than `length`, and cannot end inside any run.
  // It takes no others, except that if it `has_one_more`, it takes those of that very length.
  struct RunLimit {
    unsigned length;  // 0 if it is not that simple
    bool has_one_more;
  };
  RunLimit run_limit(Term* term, unsigned kind);

  // Whether the lexeme may end in `term` when a character of this kind comes next.
  bool can_cross(Term* term, unsigned kind) {
    if (follow_ == Follow::kNothing || follow_ == Follow::kUnlessInside) return false;
    if (!term->nullable()) return false;
    return follow_ == Follow::kReleased || !owner_.step(term->ends, kind, true).next.empty();
  }

  // Adds, for each head, the tokens whose run is shorter than its entry in `lengths`. It starts
  // from a ready-made mask for one common length, and corrects the heads that differ.
  void take_slices(const TokenTrie::Kind& kind, const ByHead<unsigned>& lengths);

  Tables& owner_;
  Terms& terms_;
  const TokenTrie& tokens_;
  Follow follow_;
  bool groups_;
  // Small caches in front of the maps in `found`. A counted repeat has a state for each depth.
  std::array<Term*, 64> live_{};
  std::array<Term*, TokenTrie::kAsciiKinds> last_steady_{}, last_unsteady_{};
};

}  // namespace grammarx
