// Which slices (token_trie.h) a term takes whole, and their tokens.
#include "vocabulary/walk.h"

namespace grammarx {

Tables::Walk::RunLimit Tables::Walk::run_limit(Term* term, unsigned kind) {
  // Each state costs a few dozen derivatives, so past this many it is quicker to walk.
  constexpr size_t kMostStates = 96;
  TermList states{term}, next, ends;
  size_t before_last = 0;  // the `ends` of all but the longest run
  unsigned taken = 0;      // lengths
  while (true) {
    size_t live = 0;
    bool all_alive = true;
    next.clear();
    for (Term* state : states) {
      if (can_cross(state, kind)) return {};
      live += can_end_token(state);
      CharacterStep step = owner_.step(state, kind, false);
      all_alive &= step.all_alive;
      next.insert(next.end(), step.next.begin(), step.next.end());
    }
    sort_unique(next);
    // A state that is not live leads to no live one. A bounded `/* */` has such states at its
    // end. That need not hold where the search for exits is partial, or only whole tokens may
    // follow.
    if (live == 0 && !terms_.tracks_spelling() && !is_watched(terms_, term)) break;
    if (live < states.size()) return {};
    before_last = ends.size();
    ends.insert(ends.end(), states.begin(), states.end());
    ++taken;
    if (next.empty()) break;
    if (!all_alive || next.size() > kMostStates) return {};
    if (next == states) taken = TokenTrie::kLongestRun + 1, before_last = ends.size();
    if (taken > TokenTrie::kLongestRun) break;
    states.swap(next);
  }
  // The longer runs are not inside, so their crossings may be needed.
  if (follow_ == Follow::kUnlessInside && taken <= TokenTrie::kLongestRun) return {};
  // A run that uses up a bound often fares worse than the rest, as in a bounded comment that has
  // no room left for its newline.
  bool splits = groups_ && before_last < ends.size();
  if (splits && taken == 1) return {};
  if (splits) ends.resize(before_last);
  found.slice_ends.insert(found.slice_ends.end(), ends.begin(), ends.end());
  return {taken - splits, splits};
}

void Tables::Walk::take_slices(const TokenTrie::Kind& kind, const ByHead<unsigned>& lengths) {
  auto corrections = [&](unsigned common, unsigned head) {
    const TokenTrie::Slice& slice = kind.by_head[head];
    auto [from, to] = std::minmax(slice.below[common], slice.below[lengths[head]]);
    return Span(slice.tokens.data() + from, to - from);
  };
  unsigned longest = *std::max_element(lengths.begin(), lengths.end());
  if (longest == 0) return;
  auto is_ready_made = [&](unsigned common, unsigned head) {
    return head == ' ' && corrections(common, head).size == kind.by_head[head].tokens.size();
  };
  size_t from_nothing = 0, from_longest = 0;
  for (unsigned head = 0; head <= TokenTrie::kWideHead; ++head) {
    if (!is_ready_made(0, head)) from_nothing += corrections(0, head).size;
    if (!is_ready_made(longest, head)) from_longest += corrections(longest, head).size;
  }
  unsigned common = from_longest < from_nothing ? longest : 0;
  uint32_t* mask = found.mask.data();
  if (common > 0) unite_words(mask, kind.below[common].data(), tokens_.words);
  for (unsigned head = 0; head <= TokenTrie::kWideHead; ++head) {
    if (is_ready_made(common, head)) {
      flip_words(mask, kind.after_space.data(), tokens_.words);
      continue;
    }
    for (TokenId token : corrections(common, head)) mask[token / 32] ^= 1u << token % 32;
  }
}

}  // namespace grammarx
