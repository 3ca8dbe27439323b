#include "completion/first_detour.h"

#include "lexemes/watched.h"

namespace grammarx {

Way FirstDetour::cheapest(Row* row, Term* guard) {
  // Lexemes that can match nothing, such as ignored text, may come before the detour.
  constexpr unsigned kMostSkipped = 2;
  Way direct = direct_.cheapest(row, guard);
  // What the side of an `&` lacks can be anywhere ahead, so that is left to the next table.
  if (direct.exists() || direct_.cheapest(row, unwatched(terms_, guard)).exists()) return direct;
  return known_.memo({row, guard}, [&] { return by_any_lexeme({row, guard}, kMostSkipped); });
}

Way FirstDetour::by_any_lexeme(Start start, unsigned skips_left) {
  Way best = kNoWay;
  Term* guard = direct_.plainest(start.guard);
  for (const Option& option : parser_.expanded(start.row).options) {
    work.spend();
    if (option.excluded) continue;  // only the tables know what a recorded text assumes
    for (Exit exit : exits_of(terms_.enter(guard, option.lexeme))) {
      Way step = Way(exit.cost).beginning_with(option.lexeme);
      if (!(step < best)) break;
      Row* next = parser_.after(option);
      Way rest = direct_.cheapest(next, exit.guard);
      if (!rest.exists() && skips_left > 0 && option.lexeme->nullable()) {
        rest = by_any_lexeme({next, exit.guard}, skips_left - 1);
      }
      best = std::min(best, step.then(rest));
    }
  }
  return best;
}

}  // namespace grammarx
