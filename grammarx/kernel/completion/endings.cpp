#include "completion/endings.h"

#include "lexemes/watched.h"

namespace grammarx {
namespace {

Counter legs_walked("ending_legs"), bytes_listed("ending_bytes");

// A memo costs as much as going through about this many bytes again.
constexpr Cost kBytesPerMemo = 16;

}  // namespace

Endings::Endings(Machines& machines, Parser& parser, Estimates& estimates)
    : machines_(machines),
      parser_(parser),
      terms_(machines.terms),
      estimates_(estimates),
      end_(machines.arena.make(Ending{nullptr, nullptr, 0, 0, 0, true, 0, 0})) {}

const Ending* Endings::of(const Config& config) {
  if (const Ending** known = inside_.find(config)) return *known;
  if (is_like_any_key(config))
    return of({config.term, nullptr, nullptr, row_after_any(parser_, config)});
  Estimate estimate = estimates_.of(config);
  if (!estimate.way.exists()) return nullptr;
  if (const Ending* found = own(config, estimate.way)) return found;
  Leg leg = leg_out_of(config, estimate);
  const Ending* found = leg.to.row ? prepend(leg, from(leg.to)) : nullptr;
  if (!found) found = with_another_key(std::move(leg));
  GRAMMARX_ASSERT(estimate.way.assumes() || (found && found->length <= estimate.way.cost()));
  inside_.insert(config, found);
  return found;
}

// The keys that the machine would use next, and those that an ending had to find in their place.
Term* Endings::contested(const Config& config) {
  TermList texts;
  for (const Item& item : config.row->items) {
    if (Term* own = item.local->machine->contested(item.local)) texts.push_back(own);
  }
  if (texts.empty()) return nullptr;
  Config any_text{config.term, nullptr, nullptr, row_after_any(parser_, config)};
  const Ending* ending = estimates_.of(any_text).way.assumes() ? of(any_text) : nullptr;
  for (; ending; ending = ending->next) {
    work.spend();
    std::string key;
    for (const Ending* at = ending; key.size() < ending->key_length; at = at->next) {
      key.push_back(char(at->byte));
    }
    if (!key.empty()) texts.push_back(terms_.literal(key));
  }
  return terms_.either(std::move(texts));
}

// A mask judges all the tokens that begin no taken or contested key by one ending, for any text.
// Such a token must have that same ending when it is accepted.
bool Endings::is_like_any_key(const Config& config) {
  if (!config.excluded || !config.excluded->dead()) return false;
  auto is_key = [](const Item& item) { return dynamic_cast<EntryWriter*>(item.local->machine); };
  if (!std::all_of(config.row->items.begin(), config.row->items.end(), is_key)) return false;
  Term* texts = contested(config);
  return texts && terms_.derive(texts, spell(config.text))->dead();
}

// The ending with no side, if the side lets it pass. One such ending serves all the side's states.
// That holds only for an `&` around the whole text, since an ending does not show where it stops.
const Ending* Endings::own(const Config& config, Way way) {
  if (machines_.releases_early || !is_watched(terms_, config.term)) return nullptr;
  const Ending* found =
      of({unwatched(terms_, config.term), config.excluded, config.text, config.row});
  if (!found || (!way.assumes() && found->length > way.cost())) return nullptr;
  return satisfies(watches_of(terms_, config.term), found) ? found : nullptr;
}

bool Endings::satisfies(Term* watches, const Ending* ending) {
  std::vector<WatchPlace> passed;
  const bool* known = nullptr;
  for (; ending->next && !watches->dead(); ending = ending->next) {
    if (ending->entries || ending->length % kBytesPerMemo == 0) {
      if ((known = verdicts_.find({watches, ending}))) break;
      work.spend(2);
      passed.push_back({watches, ending});
    }
    char byte = char(ending->byte);
    for (char each : ending->entries ? entry_text(ending) : std::string_view(&byte, 1)) {
      watches = terms_.advance(watches, uint8_t(each));
    }
  }
  bool verdict = known ? *known : watches->is(Term::kFinal);
  for (const WatchPlace& place : passed) verdicts_.insert(place, verdict);
  return verdict;
}

const Ending* Endings::from(Boundary at) {
  std::vector<std::pair<Boundary, Leg>> path;
  const Ending* rest = nullptr;
  while (true) {
    if (const Ending** known = between_.find(at)) {
      rest = *known;
      break;
    }
    work.spend(8);
    legs_walked.add();
    Boundary wider = at;
    Way way = way_on(wider);
    if (way.exists())
      rest = way.cost() == 0 ? end_ : own({at.guard, nullptr, nullptr, at.row}, way);
    Leg leg = rest || !way.exists() ? Leg() : next_leg(wider, way);
    if (!leg.to.row) {
      between_.insert(at, rest);
      break;
    }
    path.emplace_back(at, std::move(leg));
    at = path.back().second.to;
  }
  for (; !path.empty(); path.pop_back()) {
    rest = prepend(path.back().second, rest);
    between_.insert(path.back().first, rest);
  }
  return rest;
}

// An ending takes the first unused key, which may be the only one that the side allows later on. So
// it is written again with another key in one place. Trying all combinations would be exponential.
const Ending* Endings::with_another_key(Leg leg) {
  constexpr size_t kKeysChanged = 4, kOtherKeys = 2;
  std::vector<Leg> path;
  const Ending* found = nullptr;
  for (size_t changed = 0; leg.to.row && changed < kKeysChanged;) {
    changed += leg.recording.excluded != nullptr;
    Leg other = leg;
    for (size_t i = 0; i < kOtherKeys && other.recording.excluded && !found; ++i) {
      Config config = other.recording;
      config.excluded = terms_.either({config.excluded, terms_.literal(other.lead)});
      Estimate estimate = estimates_.of(config);
      other = estimate.way.exists() ? leg_out_of(config, estimate) : Leg();
      if (other.to.row) found = prepend(other, from(other.to));
    }
    if (found) break;
    work.spend(8);
    Boundary at = path.emplace_back(std::move(leg)).to;
    Way way = way_on(at);
    leg = way.exists() ? next_leg(at, way) : Leg();
  }
  for (; !path.empty(); path.pop_back()) found = prepend(path.back(), found);
  return found;
}

// It changes the table if a recorded text was not as that table assumed.
Way Endings::way_on(Boundary& at) {
  if (Way way = at.table->cheapest(at.row, at.guard); way.exists()) return way;
  Estimate estimate = estimates_.of({at.guard, nullptr, nullptr, at.row});
  at.table = estimate.table;
  return estimate.way;
}

Endings::Leg Endings::next_leg(const Boundary& at, Way way) {
  Leg best;
  auto will_do = [&] {
    return best.way.cost() <= way.cost() && (way.assumes() || !best.way.assumes());
  };
  // Dearer entries are not written out unless they must be: in a recursive rule, their values may
  // be the very text that is being written.
  offer_entries(at, way.cost(), best);
  if (!will_do() && way.hint()) offer_lexemes(at, way.hint(), way.cost(), best);
  if (!will_do()) offer_lexemes(at, std::nullopt, way.cost(), best);
  if (best.way.cost() > way.cost()) {
    offer_entries(at, kHuge, best);
    offer_lexemes(at, std::nullopt, kHuge, best);
  }
  return best;
}

// A collection's closed form counts on certain keys, so there the collection says what comes next.
void Endings::offer_entries(const Boundary& at, Cost most, Leg& best) {
  for (Item item : at.guard == terms_.empty ? at.row->items : Span<Item>()) {
    auto* collection = dynamic_cast<EntryWriter*>(item.local->machine);
    Local* after = collection ? collection->after_entries(item.local) : nullptr;
    if (!after || machines_.cost(item.local) == kNever) continue;
    Leg leg;
    std::vector<Item> items{{after, item.frame, item.entry}};
    leg.to = {terms_.empty, parser_.row(items), at.table};
    Way entries(machines_.cost(item.local) - machines_.cost(after));
    leg.way = entries.then(at.table->cheapest(leg.to.row, terms_.empty));
    if (leg.way.cost() > most) continue;
    leg.lead = collection->lead(item.local, *this);
    if (collection->lacks_many(item.local)) {
      leg.entries = item.local;
      leg.entry_bytes = entries.cost() - leg.lead.size();
    } else {
      for (const std::string& piece : collection->pieces(item.local, *this, kHuge))
        leg.lead += piece;
    }
    offer(std::move(leg), best);
  }
}

// Lexemes that match nothing, such as ignored text, are passed through on the way.
void Endings::offer_lexemes(const Boundary& start, std::optional<uint8_t> hint, Cost most,
                            Leg& best) {
  ByteSet wanted = hint ? ByteSet::range(*hint, *hint) : ByteSet::range(0, 255);
  const std::string nothing;
  std::vector<Boundary> queue{start};
  Set<Boundary> seen;
  Configs entered;
  for (size_t i = 0; i < queue.size(); ++i) {
    // Left recursion behind such lexemes has no end, so the search for ties must have one.
    constexpr size_t kMostForTies = 256;
    if (i >= kMostForTies && best.way.cost() <= most) break;
    Boundary at = queue[i];
    if (i > 0) offer_entries(at, most, best);
    entered.clear();  // all are entered first, because the options are the parser's scratch
    for (const Option& option : parser_.peek(at.row, wanted)) {
      work.spend();
      if (!first_bytes(option.lexeme).meets(wanted)) continue;
      Term* term = terms_.enter(at.guard, option.lexeme);
      if (!term->dead()) entered.push_back({term, option.excluded, nullptr, parser_.after(option)});
    }
    for (const Config& config : entered) {
      Term* lexeme = language(terms_, config);
      if (lexeme->nullable()) {
        Row* row = config.excluded ? parser_.record(config.row, &nothing) : config.row;
        Boundary next{estimates_.plainest(lexeme->ends), row, at.table};
        if (row && seen.insert(next)) queue.push_back(next);
      }
      Row* row = row_after_any(parser_, config);
      if (!row || lexeme->first.empty() || lexeme->shortest > best.way.cost()) continue;
      Estimate estimate = estimates_.by(*at.table, lexeme, row, true);
      if (estimate.way.exists() && estimate.way.cost() <= best.way.cost()) {
        offer(leg_out_of(config, estimate), best);
      }
    }
  }
}

// Its row is null if the machine refuses the text.
Endings::Leg Endings::leg_out_of(const Config& config, const Estimate& estimate) {
  Leg leg;
  Exit exit = estimate.route.exit;
  leg.to = {estimates_.plainest(exit.guard), config.row, estimate.table};
  leg.way = estimate.way;
  if (!config.excluded) {
    leg.route = route_to(terms_, estimate.route.term, exit, leg.lead);
    return leg;
  }
  leg.lead = text(estimate.route);
  if (serves_any_width(config, estimate.way)) {
    leg.to.row = row_after_any(parser_, config);
    return leg;
  }
  leg.recording = config;
  std::string recorded;
  for (const Text* at = config.text; at; at = at->before) recorded.push_back(char(at->byte));
  work.spend(recorded.size() / 16);
  if (recorded.empty()) leg.key_length = uint32_t(leg.lead.size());
  std::reverse(recorded.begin(), recorded.end());
  recorded += leg.lead;
  leg.to.row = parser_.record(config.row, &recorded);
  return leg;
}

// Most blocks can end after one line. The same ending then serves every width that a token may give
// the block, and each width would have lexemes of its own.
bool Endings::serves_any_width(const Config& config, Way way) {
  auto records_width = [](const Item& item) { return item.local->machine->text_decides; };
  Span<Item> items = config.row->items;
  return !way.needs_width() && std::all_of(items.begin(), items.end(), records_width);
}

// Ties are broken by content alone. Readings of one text go on together.
void Endings::offer(Leg leg, Leg& best) {
  auto rank = [](const Leg& each) {
    bool is_lexeme = each.route.term || each.key_length;
    return std::tuple(each.way.cost(), each.way.assumes(), is_lexeme, !each.entries);
  };
  if (!leg.to.row || !leg.way.exists() || rank(best) < rank(leg)) return;
  if (rank(best) == rank(leg)) {
    std::string ours = text(leg), theirs = text(best);
    if (ours != theirs ? is_preferred(theirs, ours) : comes_before(best.to.guard, leg.to.guard)) {
      return;
    }
    if (ours == theirs && leg.to.guard == best.to.guard) {
      leg.to.row = parser_.merge(leg.to.row, best.to.row);
    }
  }
  best = std::move(leg);
}

std::string Endings::text(const Leg& leg) {
  std::string whole = leg.lead + spell(terms_, leg.route);
  if (!leg.entries) return whole;
  auto& collection = dynamic_cast<EntryWriter&>(*leg.entries->machine);
  for (const std::string& piece : collection.pieces(leg.entries, *this, kHuge)) whole += piece;
  return whole;
}

std::string Endings::text(Route route) {
  std::string lead;
  route = route_to(terms_, route.term, route.exit, lead);
  return lead + spell(terms_, route);
}

std::string Endings::text(RuleId rule) {
  std::vector<Item> items{{machines_[rule].start(), nullptr, nullptr}};
  return text(of({terms_.empty, nullptr, nullptr, parser_.row(items)}));
}

std::string Endings::text(const Ending* ending) {
  std::string whole;
  for (; ending->next; ending = ending->next) {
    if (ending->entries) {
      whole += entry_text(ending);
    } else {
      whole.push_back(char(ending->byte));
    }
  }
  work.spend(whole.size() / 16);
  return whole;
}

std::string_view Endings::entry_text(const Ending* node) {
  Span<char> kept = entry_texts_.memo(node, [&] {
    Leg leg;
    leg.entries = node->entries;
    std::string whole = text(leg);
    return machines_.arena.copy(Span(whole.data(), whole.size()));
  });
  work.spend(kept.size / 16);
  return {kept.data, kept.size};
}

const Ending* Endings::prepend(const Leg& leg, const Ending* rest) {
  if (!rest) return nullptr;
  if (leg.entries) {
    Cost length = plus(leg.entry_bytes, rest->length);
    rest = machines_.arena.make(Ending{rest, leg.entries, length, 0, 0, false, 0, 0});
  }
  return prepend(leg.lead, prepend(leg.route, rest), leg.key_length);
}

// A long route is kept at each of its terms, since the next token will lead to one of them.
const Ending* Endings::prepend(Route route, const Ending* rest) {
  std::vector<std::pair<RoutePlace, std::string>> path;
  const Ending** known = nullptr;
  while (route.exit.cost > kBytesPerMemo) {
    RoutePlace place{route.term, route.exit.guard, rest};
    if ((known = along_.find(place))) break;
    work.spend(4);
    path.emplace_back(place, advance(terms_, route));
  }
  rest = known ? *known : prepend(spell(terms_, route), rest);
  for (; !path.empty(); path.pop_back()) {
    rest = prepend(path.back().second, rest);
    along_.insert(path.back().first, rest);
  }
  return rest;
}

const Ending* Endings::prepend(std::string_view text, const Ending* rest, uint32_t key_length) {
  work.spend(2 * text.size());
  bytes_listed.add(text.size());
  for (size_t i = text.size(); i-- > 0;) {
    Ending node{rest, nullptr, plus(rest->length, 1), uint8_t(text[i]), 0, false, 0, 0};
    if (i == 0) node.key_length = key_length;
    rest = machines_.arena.make(node);
  }
  return rest;
}

}  // namespace grammarx
