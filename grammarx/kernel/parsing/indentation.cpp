#include "parsing/indentation.h"

#include "lexemes/decoded.h"
#include "lexemes/distance.h"

namespace grammarx {
namespace {

// A block is seldom further in than this from the one around it. Others get a slack that no
// budget can pay, which costs nothing unless they need a second line.
constexpr uint64_t kUsualStep = 8;
// The greatest usual width is rounded up to a multiple of this, so that blocks share the automaton
// for lines beyond it. It has some ten states for each column.
constexpr uint64_t kWidthsAlike = 16;
constexpr uint64_t kAnyStep = uint64_t{1} << 24;

Term* all_but(Terms& terms, std::string_view excluded) {
  ByteSet set;
  for (unsigned byte = 0; byte < 256; ++byte) {
    if (excluded.find(char(byte)) == excluded.npos) set.add(byte);
  }
  return terms.repeat(terms.bytes(set), 0, kUnbounded);
}

}  // namespace

Indentation::Indentation(Terms& terms, Arena& arena, uint64_t tab_width, uint64_t max_assumed)
    : terms_(terms),
      arena_(arena),
      tab_width_(tab_width),
      max_assumed_(max_assumed),
      any_tail_(all_but(terms, "\n")),
      no_blanks_(all_but(terms, "\n\t ")) {}

// Lark counts every blank of the last line, even in a comment.
Term* Indentation::last_line(TermList& tails, uint64_t width, Term* past_it) {
  while (tails.size() <= width) {
    auto after = [&](const char* blank, uint64_t step) {
      Term* rest = step > tails.size() ? past_it : tails[tails.size() - step];
      return terms_.concat(terms_.literal(blank), rest);
    };
    Term* end = tails.empty() && past_it->dead() ? terms_.empty : terms_.dead;
    Term* next = terms_.either({end, after(" ", 1), after("\t", tab_width_)});
    tails.push_back(terms_.concat(no_blanks_, next));
  }
  return terms_.concat(terms_.everything, terms_.concat(terms_.literal("\n"), tails[width]));
}

bool Indentation::can_be(Term* newline, Term* texts) {
  return !exits(terms_, terms_.both_decoded(newline, texts)).empty();
}

std::vector<Indentation::Line> Indentation::lines(Term* newline, const Layout* before) {
  std::vector<Line> found;
  auto add = [&](Term* texts, const Layout* after, uint64_t slack) {
    found.push_back({terms_.both_decoded(newline, texts), after, slack, after->block->slack});
  };
  int32_t owed = 0;
  for (const Block* open = before->block; open; open = open->outer) {
    add(exactly(open->width), layout({open, owed--, false}), 0);
  }
  const Block& top = *before->block;
  uint64_t usual = top.width + kUsualStep + kWidthsAlike - 1;
  usual -= usual % kWidthsAlike;
  Term* far = over(usual);
  if (can_be(newline, far)) {
    add(terms_.minus(over(top.width), far), before, usual - top.width);
    add(far, before, kAnyStep);
    return found;
  }
  // With so few widths left, the choice decides how many more blocks fit inside.
  for (uint64_t width = top.width + 1; width <= usual; ++width) {
    if (!can_be(newline, exactly(width))) continue;
    add(exactly(width), layout({block({&top, width, top.slack, top.assumed}), 1, false}), 0);
  }
  return found;
}

const Layout* Indentation::open(Term* newline, const Layout* before, uint64_t slack,
                                const std::string* text) {
  const Block* outer = before->block;
  Block inner{outer, 0, outer->slack, outer->assumed};
  if (text) {
    std::string lines = decoded_text(newline, *text);
    for (char byte : std::string_view(lines).substr(lines.rfind('\n') + 1)) {
      inner.width += byte == '\t' ? tab_width_ : byte == ' ';
    }
  } else {
    if (++inner.assumed > max_assumed_) return nullptr;
    inner.slack += slack;
    inner.width = outer->width + 1;
    while (!can_be(newline, exactly(inner.width))) ++inner.width;
  }
  return layout({block(inner), 1, false});
}

const Layout* Indentation::indent(const Layout* before) {
  return before->owed == 1 ? layout({before->block, 0, false}) : nullptr;
}

const Layout* Indentation::dedent(const Layout* before) {
  if (before->owed < 0) return layout({before->block, before->owed + 1, false});
  if (before->owed > 0 || !before->block->outer) return nullptr;
  return layout({before->block->outer, 0, true});
}

}  // namespace grammarx
