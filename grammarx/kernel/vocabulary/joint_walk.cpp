// One walk of the token trie for many terms, with their product automaton.
//
// Five overlapping `patternProperties` sort an object's keys into 32 classes. Each is a lexeme that
// takes most tokens, and all are in progress at once. Their product has few states, so the tokens
// are grouped by those, and each term's table is put together from the groups.
#include <deque>

#include "vocabulary/walk.h"

namespace grammarx {
namespace {

Counter joint_walks("joint_walks");

// A state of the product, and what the walk found in it.
struct Joint {
  TermList terms;
  ByteSet class_starts;
  bool is_dead = true, is_nullable = false;
  std::array<Joint*, 256> next{};
  std::vector<TokenId> tokens;  // those that end here
  std::vector<NodeId> nodes;    // where tokens go on from here, if it is nullable
};

class Product {
 public:
  explicit Product(Terms& terms) : terms_(terms) {}

  Joint* state(const TermList& parts) {
    auto equal = [&](const Joint& known) { return known.terms == parts; };
    return interned_.intern(Span(parts).hash(), equal, [&] {
      Joint& joint = states.emplace_back();
      joint.terms = parts;
      for (Term* part : parts) {
        joint.class_starts |= part->class_starts;
        joint.is_dead &= part->dead();
        joint.is_nullable |= part->nullable();
      }
      return &joint;
    });
  }

  Joint* move(Joint* from, uint8_t byte) {
    return from->next[byte] ? from->next[byte] : learn_move(from, byte);
  }

  std::deque<Joint> states;

 private:
  // It holds for the byte's whole class.
  Joint* learn_move(Joint* from, uint8_t byte) {
    work.spend(1 + from->terms.size() / 8);
    moved_.clear();
    for (Term* part : from->terms) moved_.push_back(terms_.derive(part, byte));
    Joint* to = state(moved_);
    unsigned first = byte, end = byte + 1;
    while (first > 0 && !from->class_starts.has(first)) --first;
    while (end < 256 && !from->class_starts.has(end)) ++end;
    std::fill(from->next.begin() + first, from->next.begin() + end, to);
    return to;
  }

  Terms& terms_;
  Interner<Joint> interned_;
  TermList moved_;
};

// False if the product has too many states to be of use.
bool group_tokens(const TokenTrie& trie, Product& product, Joint* start) {
  constexpr size_t kMostStates = 4096;  // each holds 2 KB of moves
  constexpr size_t kNodesPerUnit = 16, kNodesPerRound = 256;
  std::vector<Joint*> path(trie.longest + 1, start);
  Span<TokenTrie::Listed> below = trie.nodes_below(trie.root);
  for (const TokenTrie::Listed* at = below.begin(); at < below.end();) {
    if (product.states.size() > kMostStates) return false;
    work.spend(kNodesPerRound / kNodesPerUnit);
    for (size_t visited = 0; visited < kNodesPerRound && at < below.end(); ++visited, ++at) {
      Joint* next = path[at->depth] = product.move(path[at->depth - 1], at->byte);
      if (next->is_dead) {
        at += at->descendants;
        continue;
      }
      if (at->token != kNone) {
        trie.each_twin(at->token, [&](TokenId token) { next->tokens.push_back(token); });
      }
      if (next->is_nullable && at->descendants > 0) next->nodes.push_back(at->node);
    }
  }
  return true;
}

}  // namespace

void Tables::build_together(TermList lexemes, Follow follow) {
  // `table` would relax the term or change `follow`, or the term soon runs out of trie.
  auto is_left_out = [&](Term* term) {
    return term->table.get() || !Walk::is_wide(term) || term->largest_bound > tokens->longest ||
           ends_inside_words(term);
  };
  lexemes.erase(std::remove_if(lexemes.begin(), lexemes.end(), is_left_out), lexemes.end());
  if (lexemes.size() < kFewestTogether || !tokens->lists_nodes()) return;
  Product product(terms);
  if (!group_tokens(*tokens, product, product.state(lexemes))) return;
  joint_walks.add();
  std::vector<TokenSet> sets;
  for (const Joint& joint : product.states) sets.push_back(set_of(joint.tokens));

  for (size_t part = 0; part < lexemes.size(); ++part) {
    Walk walk(*this, follow);
    std::vector<Group> groups;
    work.spend(product.states.size() / 8);
    for (size_t i = 0; i < sets.size(); ++i) {
      Group group{product.states[i].terms[part], sets[i]};
      if (walk.adopt(group, product.states[i].nodes)) groups.push_back(group);
    }
    Table* table = finish(walk, {lexemes[part], root, follow, walk.taken(), {}, {}, 0, {}});
    const Grouping* grouping = terms.arena.make(Grouping{terms.arena.copy(groups), {}, {}});
    for (auto& each : table->groupings) each.set(grouping);
    lexemes[part]->table.set_once(table);
  }
}

}  // namespace grammarx
