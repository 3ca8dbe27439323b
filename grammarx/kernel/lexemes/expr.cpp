#include "lexemes/expr.h"

#include <atomic>
#include <numeric>

#include "support/work.h"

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

// In a loop, since a thread's stack may be shallower than an expression is deep.
Expr::~Expr() {
  while (!parts.empty()) {
    Ref part = std::move(parts.back());
    parts.pop_back();
    if (part.use_count() == 1) parts.insert(parts.end(), part->parts.begin(), part->parts.end());
  }
}

Dfa::Dfa(std::vector<Move> moves, const std::vector<uint32_t>& ends,
         const std::vector<uint32_t>& accepting)
    : states(ends.size()), moves_(std::move(moves)) {
  auto check = [&](uint32_t state) {
    if (state >= states.size()) throw BadInput("the automaton has no such state");
  };
  check(0);
  std::for_each(accepting.begin(), accepting.end(), check);
  for (uint32_t state = 0, begin = 0; state < states.size(); begin = ends[state++]) {
    std::sort(moves_.begin() + begin, moves_.begin() + ends[state]);
    states[state].moves = {moves_.data() + begin, moves_.data() + ends[state]};
    ByteSet used;
    for (auto [byte, next] : states[state].moves) {
      if (used.has(byte)) throw BadInput("the automaton has two moves on one byte");
      used.add(byte);
      check(next);
    }
    alphabet |= used;
  }
  measure(accepting);
}

// Breadth-first from the accepting states, against the direction of the moves.
void Dfa::measure(const std::vector<uint32_t>& accepting) {
  // The sources of the moves into state i lie from starts[i] to starts[i + 1].
  std::vector<uint32_t> starts(states.size() + 1), sources(moves_.size());
  for (const Move& move : moves_) ++starts[move.second];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (uint32_t state = 0; state < states.size(); ++state) {
    for (const Move& move : states[state].moves) sources[--starts[move.second]] = state;
  }
  std::vector<uint32_t> queue = accepting;
  for (uint32_t state : queue) states[state].distance = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    uint32_t state = queue[i];
    for (uint32_t at = starts[state]; at < starts[state + 1]; ++at) {
      if (states[sources[at]].distance != kNever) continue;
      states[sources[at]].distance = states[state].distance + 1;
      queue.push_back(sources[at]);
    }
  }
}

namespace {

// How tightly an operator binds. A part that binds less tightly than its place asks is bracketed.
enum class Binding { kUnion, kIntersection, kSequence, kRepeat, kAtom };

// The printed form is for reading, and nothing parses it.
class Printer {
 public:
  explicit Printer(size_t max_length) : max_length_(max_length) {}

  std::string run(const Expr& expr) {
    print(expr, Binding::kUnion);
    return is_full() ? text_.substr(0, max_length_) + "..." : text_;
  }

 private:
  bool is_full() const { return text_.size() > max_length_; }

  void print(const Expr& expr, Binding place) {
    work.check_stack();
    switch (expr.op) {
      case Op::kEmpty:
      case Op::kLiteral:
        return literal(expr.bytes);
      case Op::kBytes:
        return byte_set(expr.bytes);
      case Op::kDfa:
        return call("dfa", expr, std::to_string(expr.dfa->states.size()) + " states");
      case Op::kConcat:
        return expr.parts.empty() ? literal("") : infix(expr, " ", Binding::kSequence, place);
      case Op::kEither:
        return expr.parts.empty() ? byte_set("") : infix(expr, " | ", Binding::kUnion, place);
      case Op::kPrefer:
        return expr.parts.empty() ? byte_set("") : infix(expr, " / ", Binding::kUnion, place);
      case Op::kBoth:
        return infix(expr, " & ", Binding::kIntersection, place);
      case Op::kMinus:
        return infix(expr, " - ", Binding::kIntersection, place);
      case Op::kRepeat:
        return repeat(expr, place);
      case Op::kFirst:
        return call("first_match", expr);
      case Op::kClosed:
        return call("closed", expr);
      case Op::kDecoded:
        return call("decoded", expr);
      case Op::kAhead:
        return call("ahead", expr);
      case Op::kBehind:
        return call("behind", expr);
      case Op::kAtEnd:
        return call("at_end", expr);
      case Op::kNot:
        return call("not", expr);
      case Op::kRemember:
        return call("remember", expr);
      case Op::kWatch:
        return call("watch", expr, std::to_string(expr.least) + ", ");
      case Op::kRelease:
        return call("release", expr, std::to_string(expr.least));
      default:
        return call("term", expr);  // the other operators occur only in terms
    }
  }

  void join(const Expr& expr, const char* separator, Binding place) {
    for (size_t i = 0; i < expr.parts.size() && !is_full(); ++i) {
      if (i > 0) text_ += separator;
      print(*expr.parts[i], place);
    }
  }

  void infix(const Expr& expr, const char* sign, Binding own, Binding place) {
    if (own < place) text_ += '(';
    // A sequence inside a sequence reads the same without brackets.
    join(expr, sign, own == Binding::kSequence ? own : Binding(int(own) + 1));
    if (own < place) text_ += ')';
  }

  void call(const char* name, const Expr& expr, const std::string& first_argument = "") {
    text_ += name + ('(' + first_argument);
    join(expr, ", ", Binding::kUnion);
    text_ += ')';
  }

  void repeat(const Expr& expr, Binding place) {
    if (Binding::kRepeat < place) text_ += '(';
    print(*expr.parts[0], Binding::kAtom);
    if (expr.most == kUnbounded && expr.least <= 1) {
      text_ += expr.least == 0 ? '*' : '+';
    } else if (expr.least == 0 && expr.most == 1) {
      text_ += '?';
    } else {
      text_ += '{' + std::to_string(expr.least);
      if (expr.most != expr.least) text_ += ',';
      if (expr.most != expr.least && expr.most != kUnbounded) text_ += std::to_string(expr.most);
      text_ += '}';
    }
    if (expr.lazy) text_ += '?';
    if (Binding::kRepeat < place) text_ += ')';
  }

  void literal(const std::string& bytes) {
    text_ += '"';
    for (size_t i = 0; i < bytes.size() && !is_full(); ++i) byte(uint8_t(bytes[i]), "\\\"");
    text_ += '"';
  }

  void byte_set(const std::string& members) {
    constexpr const char* kSpecial = "\\]-^";
    ByteSet set;
    for (char member : members) set.add(uint8_t(member));
    text_ += '[';
    for (unsigned low = 0; low < 256; ++low) {
      if (!set.has(low)) continue;
      unsigned high = low;
      while (high < 255 && set.has(high + 1)) ++high;
      byte(uint8_t(low), kSpecial);
      if (high > low + 1) text_ += '-';
      if (high > low) byte(uint8_t(high), kSpecial);
      low = high;
    }
    text_ += ']';
  }

  // Only printable ASCII is written as it is, so the result is safe on a terminal.
  void byte(uint8_t value, std::string_view special) {
    constexpr std::string_view kControls = "\n\r\t", kLetters = "nrt", kHex = "0123456789abcdef";
    if (size_t index = kControls.find(char(value)); index != kControls.npos) {
      text_ += {'\\', kLetters[index]};
    } else if (value < ' ' || value > '~') {
      text_ += {'\\', 'x', kHex[value >> 4], kHex[value & 15]};
    } else {
      if (special.find(char(value)) != special.npos) text_ += '\\';
      text_ += char(value);
    }
  }

  const size_t max_length_;
  std::string text_;
};

}  // namespace

std::string printed(const Expr& expr, size_t max_length) { return Printer(max_length).run(expr); }

}  // namespace grammarx
