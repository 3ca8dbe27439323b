#include "completion/estimates.h"

#include "lexemes/watched.h"

namespace grammarx {

Estimates::Estimates(Machines& machines, Parser& parser, RuleId root)
    : machines_(machines),
      parser_(parser),
      terms_(machines.terms),
      follow_sets_(terms_, machines.arena),
      direct_(machines, follow_sets_, Completions::kDirect),
      likely_(machines, follow_sets_, Completions::kLikely),
      all_(machines, follow_sets_, Completions::kAll),
      first_detour_(terms_, parser, direct_) {
  if (!machines[root].plain) tables_ = {&direct_, &first_detour_};  // or else closed forms serve
  tables_.push_back(&likely_);
  if (has_sides()) tables_.push_back(&all_);
}

Estimate Estimates::of(const Config& config) {
  Row* row = row_after_any(parser_, config);
  if (!row || config.term->dead()) return {};
  Term* lexeme = language(terms_, config);
  // The last lexeme needs one way out, not one for each guard that it can leave.
  if (lexeme->is(Term::kOpen) && is_last(row)) lexeme = terms_.closed(lexeme);
  for (WayFinder* table : tables_) {
    // What the grammar alone cannot finish is not worth listing every exit for.
    if (table == &all_ && is_watched(terms_, lexeme)) {
      if (!of({unwatched(terms_, lexeme), nullptr, nullptr, row}).way.exists()) break;
    }
    if (Estimate found = by(*table, lexeme, row); found.way.exists()) return found;
  }
  return {};
}

Way Estimates::of(Span<Exit> exits, Row* row) {
  for (WayFinder* table : tables_) {
    if (table == &all_) break;  // it needs more exits than these
    if (Way way = best_exit(*table, table->among(exits), row).way; way.exists()) return way;
  }
  return kNoWay;
}

Estimate Estimates::by(WayFinder& table, Term* lexeme, Row* row, bool needs_bytes) {
  Exit only{terms_.empty, lexeme->shortest};
  Span<Exit> exits = lexeme->is(Term::kSimple) ? Span<Exit>(&only, 1) : table.exits_of(lexeme);
  Estimate found = best_exit(table, exits, row, needs_bytes);
  found.route.term = lexeme;
  return found;
}

bool Estimates::is_last(Row* row) {
  if (machines_.ends_released) return false;  // which saves costing the row with no guard
  bool may_end = tables_[0]->cheapest(row, terms_.empty).cost() == 0;
  return may_end && parser_.expanded(row).options.empty();
}

Estimate Estimates::best_exit(WayFinder& table, Span<Exit> exits, Row* row, bool needs_bytes) {
  Estimate best{kNoWay, {}, &table};
  for (Exit exit : exits) {
    if (!(Way(exit.cost) < best.way)) break;
    if (needs_bytes && exit.cost == 0) continue;
    Way way = Way(exit.cost).then(rest(table, row, exit.guard));
    if (!(way < best.way)) continue;
    best.way = way;
    best.route.exit = exit;
  }
  return best;
}

// The wider tables are slow with a side in the guard, and most rows that reach them are dead with
// no side at all.
Way Estimates::rest(WayFinder& table, Row* row, Term* guard) {
  bool is_wide = &table == &likely_ || &table == &all_;
  if (is_wide && is_watched(terms_, guard)) {
    if (!of({unwatched(terms_, guard), nullptr, nullptr, row}).way.exists()) return kNoWay;
  }
  return table.cheapest(row, guard);
}

}  // namespace grammarx
