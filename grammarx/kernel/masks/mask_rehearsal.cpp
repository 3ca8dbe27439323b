#include "masks/mask_rehearsal.h"

#include "lexemes/distance.h"

namespace grammarx {
namespace {

Counter masks_rehearsed("rehearsed_masks");

// A place in a lexeme, in its rule and in that rule's caller. It leaves out counts, recorded texts
// and the rest of the stack, each of which can make states without end.
struct Position {
  uint64_t lexeme;
  Local *next, *caller;
};

Position position_of(Term* term, const Row& row) {
  const Item& item = row.items[0];
  return {term->skeleton ? term->skeleton : term->id, item.local,
          item.frame ? item.frame->waiters[0].local : nullptr};
}

// Free text seldom has a token end in an escape or inside a character.
bool is_likely(Term* term, uint8_t byte) {
  constexpr unsigned kFreeText = 64;  // first bytes
  bool is_plain = byte >= ' ' && byte < 0x7F && byte != '\\';
  return is_plain || byte == '\n' || term->first.size() < kFreeText;
}

}  // namespace

void rehearse_first_mask(Engine& engine, uint64_t units) try {
  Work::Limit limit(units);
  engine.masks.prepare(*engine.session.start, true);
} catch (const LimitPassed&) {
  // What was finished stays in the memos.
}

// Breadth first, byte by byte, since a token may end anywhere.
void rehearse_masks(Engine& engine, uint64_t units) try {
  Work::Limit limit(units);
  Session& session = engine.session;
  std::vector<State*> states{session.start};
  Set<Position> reached;
  for (size_t i = 0; i < states.size(); ++i) {
    State& state = *states[i];
    masks_rehearsed.add();
    engine.masks.prepare(state, true);
    ByteSet bytes;
    session.each_active(state.configs, -1, true, [&](const Config& config) {
      each_class(config.term, [&](uint8_t byte) {
        if (!is_likely(config.term, byte)) return true;
        Term* rest = session.terms.derive(config.term, byte);
        if (!rest->dead() && reached.insert(position_of(rest, *config.row))) bytes.add(byte);
        return true;
      });
    });
    bytes.each([&](uint8_t byte) {
      Configs& configs = engine.scratch;
      configs.assign(state.configs.begin(), state.configs.end());
      session.step(configs, std::string(1, char(byte)), true);
      session.keep_live(configs);
      if (!configs.empty()) states.push_back(session.state(configs));
    });
  }
} catch (const LimitPassed&) {
  // What was finished stays in the memos.
}

}  // namespace grammarx
