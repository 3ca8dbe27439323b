// A piece may start only at a *boundary*. To keep that in one automaton, the last byte of each
// character is marked if a boundary lies before the character, and a piece's first character must
// be marked. Any later character's mark follows from the character before it, so it can be ignored
// and the automaton stays deterministic.
#include "lexemes/substrings.h"

#include "support/work.h"

namespace grammarx {
namespace {

constexpr uint32_t kNoState = ~uint32_t{0};
constexpr uint16_t kMark = 256;

size_t character_length(uint8_t lead) {
  return lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
}

bool is_among(const CodePoints& set, std::string_view character) {
  uint32_t code = uint8_t(character[0]);
  if (character.size() > 1) code &= 0x7F >> character.size();
  for (char byte : character.substr(1)) code = code << 6 | (byte & 0x3F);
  auto after = std::upper_bound(set.begin(), set.end(), std::pair(code, ~uint32_t{0}));
  return after != set.begin() && code <= after[-1].second;
}

class SuffixAutomaton {
 public:
  // A state stands for the substrings that end at the same set of places.
  struct State {
    uint32_t length;  // of the longest of them
    uint32_t link;    // the state of their longest suffix that ends at more places
    uint32_t first_edge = 0;
    uint16_t edge_count = 0;
    uint8_t occurrences = 0;  // counted up to 2
    bool ends_at_boundary = false;
  };
  struct Edge {
    uint32_t target;
    uint16_t symbol;
  };

  explicit SuffixAutomaton(size_t size) {
    states.reserve(2 * size + 1), edges.reserve(4 * size);
    states.push_back({0, kNoState});
  }

  void append(uint16_t symbol) {
    uint32_t added = uint32_t(states.size()), state = std::exchange(whole_, added);
    states.push_back({states[state].length + 1, 0, 0, 0, 1});
    Edge* edge = nullptr;
    for (; state != kNoState && !(edge = find(state, symbol)); state = states[state].link) {
      add_edge(state, symbol, added);
    }
    if (!edge) return;
    uint32_t next = edge->target;
    states[added].link =
        states[next].length == states[state].length + 1 ? next : split(state, symbol, next);
  }

  void end_at_boundary() { states[whole_].ends_at_boundary = true; }

  // A state's substrings end wherever those of the states that link to it do.
  void sum_up_links() {
    std::vector<uint32_t> waiting(states.size());
    for (size_t i = 1; i < states.size(); ++i) ++waiting[states[i].link];
    constexpr uint32_t kDone = ~uint32_t{0};
    for (uint32_t first = 1; first < states.size(); ++first) {
      for (uint32_t i = first; i != 0 && waiting[i] == 0; i = states[i].link) {
        State& suffix = states[states[i].link];
        suffix.occurrences = uint8_t(std::min(suffix.occurrences + states[i].occurrences, 2));
        suffix.ends_at_boundary |= states[i].ends_at_boundary;
        waiting[i] = kDone, --waiting[states[i].link];
      }
    }
  }

  template <class Visit>
  void each_edge(uint32_t state, Visit visit) const {
    for (uint32_t i = 0; i < states[state].edge_count; ++i)
      visit(edges[states[state].first_edge + i]);
  }

  std::vector<State> states;
  // A state's edges lie together, in a block whose size is a power of two. In linked lists, each
  // was a cache miss.
  std::vector<Edge> edges;
  size_t edge_count = 0;  // without the gaps

 private:
  Edge* find(uint32_t state, uint16_t symbol) {
    Edge *edge = edges.data() + states[state].first_edge, *end = edge + states[state].edge_count;
    while (edge != end && edge->symbol != symbol) ++edge;
    return edge == end ? nullptr : edge;
  }

  void add_edge(uint32_t state, uint16_t symbol, uint32_t target) {
    State& from = states[state];
    bool is_full = (from.edge_count & (from.edge_count - 1)) == 0;
    if (is_full) from.first_edge = copy_edges(from, from.edge_count + 1);
    edges[from.first_edge + from.edge_count++] = {target, symbol};
    ++edge_count;
  }

  // Gives the start of a new block with room for `count` edges, which holds those of `state`.
  uint32_t copy_edges(const State& state, size_t count) {
    size_t start = edges.size(), size = 1;
    while (size < count) size *= 2;
    edges.resize(start + size);
    std::copy_n(edges.begin() + state.first_edge, state.edge_count, edges.begin() + start);
    return uint32_t(start);
  }

  // The shorter substrings of `next` now end at one more place, so they get a state of their own.
  uint32_t split(uint32_t state, uint16_t symbol, uint32_t next) {
    uint32_t shorter = uint32_t(states.size());
    uint16_t count = states[next].edge_count;
    states.push_back({states[state].length + 1, std::exchange(states[next].link, shorter),
                      copy_edges(states[next], count), count});
    edge_count += count;
    for (; state != kNoState; state = states[state].link) {
      Edge* edge = find(state, symbol);
      if (edge->target != next) break;
      edge->target = shorter;
    }
    return shorter;
  }

  uint32_t whole_ = 0;  // the state of the whole text so far
};

SuffixAutomaton marked_automaton(std::string_view text, const CodePoints& joining) {
  SuffixAutomaton automaton(text.size());
  bool previous_joins = false;
  for (size_t start = 0; start < text.size();) {
    std::string_view character = text.substr(start, character_length(uint8_t(text[start])));
    work.spend(character.size());
    bool joins = is_among(joining, character), is_boundary = !(joins && previous_joins);
    if (is_boundary) automaton.end_at_boundary();
    for (char byte : character.substr(0, character.size() - 1)) automaton.append(uint8_t(byte));
    automaton.append(uint8_t(character.back()) | (is_boundary ? kMark : 0));
    previous_joins = joins;
    start += character.size();
  }
  automaton.end_at_boundary();
  automaton.sum_up_links();
  return automaton;
}

// A state inside a piece's first character, with so many of its bytes to come; 0 if not known yet.
struct Opening {
  uint32_t state;
  size_t bytes_left;
};

}  // namespace

// The DFA's state 0 is the start. Then come the suffix automaton's other states under their own
// numbers, and last the states inside a first character.
Dfa substrings(std::string_view text, const CodePoints& joining, bool unique) {
  constexpr size_t kLongest = size_t{1} << 28;  // so that edges can be numbered in 32 bits
  if (text.size() > kLongest) throw BadInput("the text is longer than 256 MiB");
  SuffixAutomaton automaton = marked_automaton(text, joining);
  size_t count = automaton.states.size();
  std::vector<Dfa::Move> moves;
  std::vector<uint32_t> ends, accepting;
  moves.reserve(automaton.edge_count), ends.reserve(count);

  std::vector<Opening> openings;
  auto add_opening = [&](Opening opening) {
    automaton.each_edge(opening.state, [&](const SuffixAutomaton::Edge& edge) {
      uint8_t byte = uint8_t(edge.symbol);
      if (opening.bytes_left == 0 && (byte & 0xC0) == 0x80) return;
      size_t left = (opening.bytes_left ? opening.bytes_left : character_length(byte)) - 1;
      if (left > 0) {
        moves.emplace_back(byte, uint32_t(count + openings.size()));
        openings.push_back({edge.target, left});
      } else if (edge.symbol & kMark) {
        moves.emplace_back(byte, edge.target);
      }
    });
    ends.push_back(uint32_t(moves.size()));
  };
  add_opening({0, 0});
  for (uint32_t i = 1; i < count; ++i) {
    // A state that is shorter than a character is reached only inside a first one, so not as this.
    ByteSet used;
    automaton.each_edge(i, [&](const SuffixAutomaton::Edge& edge) {
      if (!used.has(uint8_t(edge.symbol))) moves.emplace_back(uint8_t(edge.symbol), edge.target);
      used.add(uint8_t(edge.symbol));
    });
    ends.push_back(uint32_t(moves.size()));
    const SuffixAutomaton::State& state = automaton.states[i];
    if (state.ends_at_boundary && (!unique || state.occurrences == 1)) accepting.push_back(i);
  }
  for (size_t i = 0; i < openings.size(); ++i) add_opening(openings[i]);
  automaton.states = {}, automaton.edges = {};
  return Dfa(std::move(moves), ends, accepting);
}

}  // namespace grammarx
