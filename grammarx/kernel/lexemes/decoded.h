// Text behind escapes. `decoded(term, decoder)` matches the texts that *decode* to a text of
// `term`, as the JSON string body `a\u0062` decodes to `ab`. So any lexeme can govern the value of
// a string, and so can a grammar, if each of its lexemes is wrapped.
//
// A `Decoder` is a finite-state transducer over bytes, which a front end gives as a table; the
// kernel knows no escape syntax. A wrapped term is a pair of the inner term and the decoder's
// state. A byte moves the decoder, and whatever the decoder writes moves the inner term.
//
// Guards are wrapped too. Where a wrapped guard meets a wrapped lexeme, both are unwrapped first,
// so that guards vanish and lookbehinds are remembered just as they are outside a string.
//
// Ownership: there is one decoder for each way of writing strings, and it is never freed.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "support/support.h"

namespace grammarx {

struct Term;

struct Decoder {
  // The byte that is read, the bytes that are written, and the next state.
  using Move = std::tuple<uint8_t, std::string, uint32_t>;

  struct Step {
    std::string output;
    uint32_t next = 0;
    ByteSet leads_to;  // the bytes that can be written first, by this step or a later one
  };
  struct State {
    ByteSet readable;
    ByteSet verbatim;  // the bytes that stand for themselves; only state 0 has any
    ByteSet others;    // the rest of `readable`
    std::vector<Step> steps{256};
  };

  // Texts start and end in state 0. Other moves lead to a later state, and the last move of an
  // escape writes something.
  explicit Decoder(const std::vector<std::vector<Move>>& moves);

  std::vector<State> states;
  uint64_t hash = 0;  // of the table, so that a term's id is the same in every process
};

// What a whole text of `lexeme` reads as, once any escapes are decoded.
std::string decoded_text(const Term* lexeme, std::string text);

}  // namespace grammarx
