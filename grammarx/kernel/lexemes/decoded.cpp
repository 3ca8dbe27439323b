// The terms kDecoded and kDecodedCondition. In both, `data` is the decoder, `most` its hash and
// `least` its state.
#include "lexemes/decoded.h"

#include "lexemes/term_lists.h"

namespace grammarx {
namespace {

const Decoder* decoder_of(const Term* term) { return static_cast<const Decoder*>(term->data); }

// Whether the term is wrapped, and no escape is under way.
bool is_between_characters(const Term* term) {
  return (term->op == Op::kDecoded || term->op == Op::kDecodedCondition) && term->least == 0;
}

}  // namespace

Decoder::Decoder(const std::vector<std::vector<Move>>& moves) : states(moves.size()) {
  if (states.empty()) throw BadInput("a decoder needs a state");
  std::vector<ByteSet> first_outputs(states.size());
  for (size_t index = states.size(); index-- > 0;) {
    State& state = states[index];
    for (const auto& [byte, output, next] : moves[index]) {
      bool is_valid = next == 0 ? !output.empty() : next > index && next < states.size();
      if (!is_valid || state.readable.has(byte)) throw BadInput("the decoder has a bad move");
      Step& step = state.steps[byte] = {output, next, {}};
      if (output.empty()) step.leads_to = first_outputs[next];
      if (!output.empty()) step.leads_to.add(uint8_t(output[0]));
      first_outputs[index] |= step.leads_to;
      hash = hash_bytes(output.data(), output.size(), mix(mix(hash, byte), next));
      state.readable.add(byte);
      bool is_verbatim = index == 0 && next == 0 && output == std::string(1, char(byte));
      (is_verbatim ? state.verbatim : state.others).add(byte);
    }
  }
}

Term* Terms::decoded(Term* inner, const Decoder* decoder, uint64_t state) {
  if (inner->is(Term::kZeroWidth)) {
    return state == 0 ? decoded_condition(inner, decoder, 0) : dead;
  }
  return make({Op::kDecoded, {&inner, 1}, state, decoder->hash, decoder});
}

Term* Terms::decoded_condition(Term* inner, const Decoder* decoder, uint64_t state) {
  if (inner == dead || inner == empty) return inner;
  return make({Op::kDecodedCondition, {&inner, 1}, state, decoder->hash, decoder});
}

Term* Terms::rewrapped(Term* wrapper, Term* inner) {
  return wrapper->op == Op::kDecoded
             ? decoded(inner, decoder_of(wrapper), wrapper->least)
             : decoded_condition(inner, decoder_of(wrapper), wrapper->least);
}

void Terms::describe_decoded(Term& term) {
  Term* inner = term.parts[0];
  const Decoder::State& state = decoder_of(&term)->states[term.least];
  // The inner term's lookbehinds see decoded bytes only, so nothing outside may tell them of
  // others.
  term.flags &= ~Term::kLooksBack;
  if (state.verbatim.empty()) term.class_starts = {};
  term.class_starts |= state.readable.edges();
  term.class_starts |= state.others.edges();
  term.class_starts |= state.others;
  term.guess = inner->guess;
  if (term.op == Op::kDecodedCondition) {
    term.flags |= Term::kZeroWidth;
    if (term.least == 0 && inner->is(Term::kFinal)) term.flags |= Term::kFinal;
    return;
  }
  term.first = inner->first & state.verbatim;
  state.others.each([&](uint8_t byte) {
    if (state.steps[byte].leads_to.meets(inner->first)) term.first.add(byte);
  });
  term.first = term.first & alphabet_;
  term.largest_bound = inner->largest_bound;
  term.shortest = inner->shortest;
  if (term.least > 0) {
    // No escape is shorter than its character, but its last byte may write the whole character.
    constexpr Cost kLongestCharacter = 4;
    term.shortest = std::max(term.shortest, kLongestCharacter) - (kLongestCharacter - 1);
    term.guess = std::max<Cost>(term.guess, 1);
  }
}

Term* Terms::move_decoded(Term* term, uint8_t byte) {
  Term* inner = term->parts[0];
  const Decoder::State& state = decoder_of(term)->states[term->least];
  const Decoder::Step& step = state.steps[byte];
  if (term->op == Op::kDecoded) {
    return decoded(derive(inner, step.output), decoder_of(term), step.next);
  }
  // A byte that the decoder cannot read, such as the closing quote, ends the decoded text.
  if (!state.readable.has(byte)) return term->is(Term::kFinal) ? empty : dead;
  for (char written : step.output) inner = advance(inner, uint8_t(written));
  return decoded_condition(inner, decoder_of(term), step.next);
}

Term* Terms::enter_decoded(Term* guard, Term* lexeme) {
  bool releases = lexeme->op == Op::kRelease;
  if (!releases && !is_between_characters(lexeme)) return nullptr;
  Span<Term*> conditions = operands(Op::kAll, guard);
  auto found = std::find_if(conditions.begin(), conditions.end(), is_between_characters);
  if (found == conditions.end()) return nullptr;
  Term* wrapped = *found;
  if (!releases && wrapped->data != lexeme->data) return nullptr;
  TermList others(conditions.begin(), conditions.end());
  remove(others, wrapped);
  Term* outside = junction(Op::kAll, std::move(others));
  Term* inside = enter(wrapped->parts[0], releases ? lexeme : lexeme->parts[0]);
  return concat(releases ? enter(outside, lexeme) : outside,
                decoded(inside, decoder_of(wrapped), 0));
}

Term* Terms::both_decoded(Term* lexeme, Term* texts) {
  work.check_stack();
  if (lexeme->op != Op::kDecoded) return both({lexeme, texts});
  return rewrapped(lexeme, both_decoded(lexeme->parts[0], texts));
}

std::string decoded_text(const Term* lexeme, std::string text) {
  for (; lexeme->op == Op::kDecoded; lexeme = lexeme->parts[0]) {
    std::string output;
    uint32_t state = 0;
    for (char byte : text) {
      const Decoder::Step& step = decoder_of(lexeme)->states[state].steps[uint8_t(byte)];
      output += step.output;
      state = step.next;
    }
    text = std::move(output);
  }
  return text;
}

}  // namespace grammarx
