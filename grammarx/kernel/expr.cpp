#include "expr.h"

#include <atomic>

#include "work.h"

namespace grammarx {

Expr::Expr(Op kind, std::vector<Ref> children) : op(kind), parts(std::move(children)) {
  constexpr uint32_t kMaxDepth = 1000;
  static std::atomic<uint64_t> serials{0};
  serial = ++serials;
  zero_width = op < Op::kBytes || op > Op::kDfa;
  for (const Ref& part : parts) {
    if (!part) throw BadInput("an expression's part is None");
    depth = std::max(depth, part->depth + 1);
    zero_width &= part->zero_width || op >= Op::kAhead;
  }
  if (depth > kMaxDepth) {
    throw LimitPassed("max_depth",
                      "an expression nests more than 1000 deep, which no Limits.max_depth admits");
  }
}

Dfa::Dfa(const std::vector<std::vector<std::pair<uint8_t, uint32_t>>>& moves,
         const std::vector<uint32_t>& accepting)
    : states(moves.size()) {
  auto checked = [&](uint32_t state) {
    if (state >= states.size()) throw BadInput("the automaton has no such state");
    return state;
  };
  checked(0);
  std::vector<std::vector<uint32_t>> sources(states.size());
  for (uint32_t state = 0; state < states.size(); ++state) {
    ByteSet used;
    for (auto [byte, next] : moves[state]) {
      if (used.has(byte)) throw BadInput("the automaton has two moves on one byte");
      used.add(byte);
      sources[checked(next)].push_back(state);
    }
    alphabet |= used;
    states[state].moves = moves[state];
    std::sort(states[state].moves.begin(), states[state].moves.end());
  }
  std::vector<uint32_t> queue = accepting;
  for (uint32_t state : queue) states[checked(state)].distance = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    for (uint32_t source : sources[queue[i]]) {
      if (states[source].distance != kNever) continue;
      states[source].distance = states[queue[i]].distance + 1;
      queue.push_back(source);
    }
  }
}

}  // namespace grammarx
