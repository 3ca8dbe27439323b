// Terms as text, for debugging. Nothing reads it back.
#include <cstdio>

#include "lexemes/term.h"

namespace grammarx {
namespace {

class Printer {
 public:
  explicit Printer(size_t most_chars) : most_chars_(most_chars) {}

  std::string print(const Term* term) {
    write(term);
    if (is_full()) text_ += "...";
    return text_;
  }

 private:
  // Each level of nesting writes something, so this also bounds the recursion.
  bool is_full() const { return text_.size() >= most_chars_; }

  void write(const Term* term) {
    switch (term->op) {
      case Op::kDead:
        return add("dead");
      case Op::kEmpty:
        return add("\"\"");
      case Op::kBytes:
        return write_set(term->first);
      case Op::kLiteral:
        return write_literal({static_cast<const char*>(term->data), term->least});
      case Op::kDfa:
        return add("dfa@" + std::to_string(term->least));
      case Op::kConcat:
        return write_chain(term);
      case Op::kEither:
      case Op::kAny:
        return write_list("(", term->parts, " | ");
      case Op::kPrefer:
        return write_list("(", term->parts, " / ");
      case Op::kBoth:
      case Op::kAll:
        return write_list("(", term->parts, " & ");
      case Op::kMinus:
        return write_list("(", term->parts, " - ");
      case Op::kRepeat:
        return write_repeat(term);
      case Op::kFirst:
        return write_list("first(", term->parts);
      case Op::kClosed:
        return write_list("closed(", term->parts);
      case Op::kAhead:
        return write_list("(?=", term->parts);
      case Op::kBehind:
        return write_list("(?<=", {term->parts.data, 1});
      case Op::kAtEnd:
        return add("$");
      case Op::kMatchesEmpty:
        return write_list("matches_empty(", term->parts);
      case Op::kNot:
        return write_list("not(", term->parts);
      case Op::kRemember:
        return write_list("remember(", term->parts);
      case Op::kWatch:
        return write_list("watch(", term->parts);
      case Op::kRelease:
        return add("release");
      case Op::kDecoded:
      case Op::kDecodedCondition:
        return write_list("decoded(", term->parts);
    }
  }

  void add(std::string_view text) {
    if (!is_full()) text_ += text;
  }

  void write_byte(unsigned byte) {
    bool is_plain = byte >= ' ' && byte <= '~' && !std::strchr("\\\"[]-", int(byte));
    char spelled[8];
    std::snprintf(spelled, sizeof spelled, is_plain ? "%c" : "\\x%02x", byte);
    add(spelled);
  }

  void write_literal(std::string_view bytes) {
    add("\"");
    for (char byte : bytes.substr(0, most_chars_)) write_byte(static_cast<uint8_t>(byte));
    add("\"");
  }

  void write_set(const ByteSet& set) {
    add("[");
    for (unsigned low = 0; low < 256; ++low) {
      if (!set.has(low)) continue;
      unsigned high = low;
      while (high < 255 && set.has(high + 1)) ++high;
      write_byte(low);
      if (high > low + 1) add("-");
      if (high > low) write_byte(high);
      low = high;
    }
    add("]");
  }

  void write_list(const char* opening, Span<Term*> parts, const char* separator = ", ") {
    add(opening);
    for (size_t i = 0; i < parts.size && !is_full(); ++i) {
      if (i > 0) add(separator);
      write(parts[i]);
    }
    add(")");
  }

  void write_chain(const Term* chain) {
    add("(");
    for (; chain->op == Op::kConcat && !is_full(); chain = chain->parts[1]) {
      write(chain->parts[0]);
      add(" ");
    }
    if (!is_full()) write(chain);
    add(")");
  }

  void write_repeat(const Term* term) {
    write_list("(", term->parts);
    std::string most = term->most == kUnbounded ? "" : std::to_string(term->most);
    add("{" + std::to_string(term->least) + "," + most + "}");
    if (term->is(Term::kLazy)) add("?");
  }

  size_t most_chars_;
  std::string text_;
};

}  // namespace

std::string dump(const Term* term, size_t most_chars) { return Printer(most_chars).print(term); }

}  // namespace grammarx
