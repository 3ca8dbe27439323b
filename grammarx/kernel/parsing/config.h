// A configuration: one reading of the text so far, as a place in the lexer and in the parser.
//
// The lexer is not separate from the parser, so a text can have several readings. After "if" it may
// be inside a keyword or inside a name, and each reading leads to another Earley set.
#pragma once

#include "parsing/parser.h"

namespace grammarx {

// The bytes of a recorded lexeme so far, last byte first. Interned by the session; null is empty.
struct Text {
  const Text* before;
  uint64_t byte;
};

inline std::string spell(const Text* text) {
  std::string bytes;
  for (; text; text = text->before) bytes.push_back(static_cast<char>(text->byte));
  work.spend(bytes.size() / 16);
  return {bytes.rbegin(), bytes.rend()};
}

struct Config {
  Term* term;      // what may still follow in the current lexeme
  Term* excluded;  // the rests that the lexeme may not have; null unless it is recorded
  const Text* text;
  Row* row;  // the parser's state once the lexeme has ended

  auto lexeme() const { return std::tie(term, excluded, text); }
  bool operator==(const Config& other) const {
    return lexeme() == other.lexeme() && row == other.row;
  }
  bool operator<(const Config& other) const {
    return lexeme() != other.lexeme() ? lexeme() < other.lexeme() : row < other.row;
  }
};
using Configs = std::vector<Config>;

// The texts that can finish the config's lexeme.
inline Term* language(Terms& terms, const Config& config) {
  return config.excluded ? terms.minus(config.term, config.excluded) : config.term;
}

// The row after the config's lexeme, if its text is not known yet. Null if no text will do.
inline Row* row_after_any(Parser& parser, const Config& config) {
  return config.excluded ? parser.record(config.row, nullptr) : config.row;
}

}  // namespace grammarx
