// What Lark's Indenter knows: the widths of the open blocks, and the tokens that it still owes the
// parser. A newline's lexeme is split by the width of its last line, so the parser sees the effect.
//
// A new block can have any width, so that text is recorded. A search has no text and *assumes* the
// least width. To keep its costs upper bounds, each line that it writes in such a block pays the
// block's `slack`: the most that the true width can add.
//
// Invariant: blocks and layouts are interned, so equal ones are equal pointers, and locals that
// hold them compare as bytes.
//
// Ownership: an LR machine owns one `Indentation`. What it makes lives in the session's arena.
#pragma once

#include <optional>

#include "lexemes/term.h"

namespace grammarx {

struct Block {
  const Block* outer;  // null for the left margin
  uint64_t width;
  uint64_t slack;    // 0 if the width is known; includes that of outer blocks
  uint64_t assumed;  // how many of this and the outer blocks have slack
};

struct Layout {
  const Block* block;
  int32_t owed;     // 1 for an INDENT, -n for n DEDENTs
  uint32_t ending;  // the text has ended, and the open blocks are being closed

  bool expects_text() const { return owed == 0 && !ending; }
};

class Indentation {
 public:
  // One way for a newline to end.
  struct Line {
    Term* lexeme;
    const Layout* layout;
    uint64_t slack;  // if not 0, the line opens a block whose width is still to be recorded
    Cost surcharge;
  };

  Indentation(Terms& terms, Arena& arena, uint64_t tab_width, uint64_t max_assumed);

  const Layout* start() { return layout({block({}), 0, false}); }
  std::vector<Line> lines(Term* newline, const Layout* before);
  // After a `Line` with slack. With no text the result is null once a search has opened enough.
  const Layout* open(Term* newline, const Layout* before, uint64_t slack, const std::string* text);
  // After the Indenter gives that token; null if it would not.
  const Layout* indent(const Layout* before);
  const Layout* dedent(const Layout* before);

 private:
  const Block* block(const Block& fields) { return intern(blocks_, fields); }
  const Layout* layout(const Layout& fields) { return intern(layouts_, fields); }
  template <class T>
  const T* intern(Map<T, const T*>& known, const T& fields) {
    return known.memo(fields, [&] { return arena_.make(fields); });
  }
  // Texts whose last line has exactly this width, or more than it.
  Term* exactly(uint64_t width) { return last_line(exact_tails_, width, terms_.dead); }
  Term* over(uint64_t width) { return last_line(wider_tails_, width, any_tail_); }
  Term* last_line(TermList& tails, uint64_t width, Term* past_it);
  bool can_be(Term* newline, Term* texts);

  Terms& terms_;
  Arena& arena_;
  const uint64_t tab_width_, max_assumed_;
  Term *any_tail_, *no_blanks_;
  TermList exact_tails_, wider_tails_;  // by width
  Map<Block, const Block*> blocks_;
  Map<Layout, const Layout*> layouts_;
};

}  // namespace grammarx
