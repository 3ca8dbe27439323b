#include "parsing/parser.h"

#include "support/check.h"
#include "support/counters.h"

namespace grammarx {
namespace {

Counter rows_made("rows");

}  // namespace

Row* Parser::row(std::vector<Item>& items) {
  sort_unique(items);
  return intern(items, true);
}

Row* Parser::intern(Span<Item> items, bool copy) {
  GRAMMARX_ASSERT(!items.empty() && std::is_sorted(items.begin(), items.end()));
  auto equal = [&](const Row& known) { return known.items == items; };
  return rows_.intern(items.hash(), equal, [&] {
    work.spend(5 + items.size);
    rows_made.add();
    Row* fresh = arena_.make(Row{});
    fresh->items = copy ? arena_.copy(items) : items;
    return fresh;
  });
}

Row* Parser::merge(Row* left, Row* right) {
  if (left == right) return left;
  std::vector<Item> items(left->items.begin(), left->items.end());
  items.insert(items.end(), right->items.begin(), right->items.end());
  work.spend(items.size() / 4);
  return row(items);
}

Row* Parser::record(Row* before, const std::string* text) {
  items_.clear();
  for (Item item : before->items) {
    item.local = item.local->machine->record(item.local, text);
    if (item.local) items_.push_back(item);
  }
  if (items_.empty()) return nullptr;
  return Span<Item>(items_) == before->items ? before : row(items_);
}

Span<Option> Parser::peek(Row* row, const ByteSet& bytes) {
  // A row is expanded once peeking has cost about as much as expanding a small one does.
  constexpr size_t kItemsBeforeExpanding = 8;
  if (row->expanded || row->peeked >= kItemsBeforeExpanding) {
    return expanded(row).first.meets(bytes) ? row->options : Span<Option>();
  }
  close(*row);
  row->peeked += uint8_t(std::min(items_.size(), kItemsBeforeExpanding));
  return find_options(&bytes);
}

Row& Parser::expand(Row& row) {
  close(row);
  row.options = arena_.copy(find_options(nullptr));
  for (const Option& option : row.options) row.first |= first_bytes(option.lexeme);
  row.expanded = true;
  return row;
}

// The closure: gathers the scans and calls that the row's items lead to without reading.
void Parser::close(Row& row) {
  visited_.clear(), items_.clear(), scans_.clear(), calls_.clear(), options_.clear();
  auto reach = [&](const Item& item) {
    work.spend();
    if (visited_.insert(item)) items_.push_back(item);
  };
  for (const Item& item : row.items) reach(item);
  for (size_t i = 0; i < items_.size(); ++i) {
    Item item = items_[i];
    for (Move move : machines_.moves(item.local)) {
      // Jumping into left recursion would add an item per level, as in `e: e "^" e | "-" e`.
      if (move.kind == Move::kJump && move.callee && predict(move.next).left_recursive) {
        move = Move::call(move.next, move.callee);
      }
      Item next{move.next, item.frame, item.entry};
      switch (move.kind) {
        case Move::kScan:
          scans_.push_back({move.lexeme, move.excluded, next});
          break;
        case Move::kJump:
          reach(next);
          break;
        case Move::kCall:
          calls_.push_back({move.callee, next});
          for (Value value : predict(move.callee).returns) {
            Local* resumed = move.next->machine->resume(move.next, value);
            if (resumed) reach({resumed, item.frame, item.entry});
          }
          break;
        case Move::kReturn:
          if (item.frame) resume(item.frame, item.entry, move.value, reach);
          row.accepts |= !item.frame;
      }
    }
  }
}

// After `close`. With `bytes`, only the options that can begin with one.
Span<Option> Parser::find_options(const ByteSet* bytes) {
  auto is_unwanted = [&](const Scan& scan) { return !first_bytes(scan.lexeme).meets(*bytes); };
  if (bytes) scans_.erase(std::remove_if(scans_.begin(), scans_.end(), is_unwanted), scans_.end());
  open_frames(bytes);
  // Ordered by content, not by address, so that ties break the same way in every run.
  auto kind = [](const Scan& scan) {
    return std::pair(scan.lexeme->id, scan.excluded ? scan.excluded->id + 1 : 0);
  };
  std::sort(scans_.begin(), scans_.end(), [&](auto& a, auto& b) { return kind(a) < kind(b); });
  for (size_t i = 0; i < scans_.size();) {
    Scan lead = scans_[i];
    items_.clear();
    for (; i < scans_.size() && kind(scans_[i]) == kind(lead); ++i) {
      items_.push_back(scans_[i].next);
    }
    if (lead.lexeme->dead()) continue;
    sort_unique(items_);
    // A peek's options are not kept, so their items need a row to live in.
    Row* next = bytes ? intern(items_, true) : nullptr;
    Span<Item> items = next ? next->items : arena_.copy(items_);
    options_.push_back({lead.lexeme, lead.excluded, items, next});
  }
  return options_;
}

// One frame per callee, shared by all that call it here.
void Parser::open_frames(const ByteSet* bytes) {
  std::sort(calls_.begin(), calls_.end(), [](auto& a, auto& b) { return a.callee < b.callee; });
  for (size_t i = 0; i < calls_.size();) {
    Local* callee = calls_[i].callee;
    items_.clear();
    for (; i < calls_.size() && calls_[i].callee == callee; ++i) items_.push_back(calls_[i].waiter);
    GRAMMARX_ASSERT(callee->prediction);
    Span<Prediction::Scan> scans = callee->prediction->scans;
    auto is_wanted = [&](auto& scan) { return !bytes || scan.first.meets(*bytes); };
    const Prediction::Scan* scan = std::find_if(scans.begin(), scans.end(), is_wanted);
    work.spend(scans.size / 16);
    if (scan == scans.end()) continue;
    sort_unique(items_);
    Span<Item> waiters(items_);
    auto equal = [&](const Frame& known) {
      return known.callee == callee && known.waiters == waiters;
    };
    Frame* frame = frames_.intern(waiters.hash(hash_bytes(&callee, sizeof callee)), equal, [&] {
      return arena_.make(Frame{callee, arena_.copy(waiters), frame_count_++});
    });
    work.spend(waiters.size);
    for (; scan != scans.end(); scan = std::find_if(scan + 1, scans.end(), is_wanted)) {
      work.spend();
      const Move& move = *scan->move;
      scans_.push_back({move.lexeme, move.excluded, {move.next, frame, scan->entry}});
    }
  }
}

// Follows `callee`, and all that it calls, up to their first scans.
const Prediction& Parser::predict(Local* callee) {
  if (callee->prediction) return *callee->prediction;
  struct Place {
    Local* local;
    Local* entry;
  };
  struct Entry {
    std::vector<Place> waiters;
    std::vector<Value> returns;
  };
  std::vector<Place> places;
  Set<Place> visited;
  std::vector<Entry> entries;
  Map<Local*, size_t> index;
  auto reach = [&](Place place) {
    work.spend(2);
    if (place.local && visited.insert(place)) places.push_back(place);
  };
  auto entry_of = [&](Local* entry) -> Entry& {
    if (index.insert(entry, entries.size())) {
      entries.emplace_back();
      reach({entry, entry});
    }
    return entries[*index.find(entry)];
  };
  auto wake = [&](Place waiter, Value value) {
    reach({waiter.local->machine->resume(waiter.local, value), waiter.entry});
  };
  std::vector<Prediction::Scan> scans;
  std::vector<Prediction::Wait> waits;
  entry_of(callee);
  for (size_t i = 0; i < places.size(); ++i) {
    Place place = places[i];
    for (const Move& move : machines_.moves(place.local)) {
      Place next{move.next, place.entry};
      if (move.kind == Move::kScan) {
        scans.push_back({&move, place.entry, first_bytes(move.lexeme)});
      } else if (move.kind == Move::kJump) {
        reach(next);
      } else if (move.kind == Move::kCall) {
        waits.push_back({move.callee, move.next, place.entry});
        Entry& called = entry_of(move.callee);
        called.waiters.push_back(next);
        for (Value value : called.returns) wake(next, value);
      } else {
        Entry& own = entry_of(place.entry);
        if (std::count(own.returns.begin(), own.returns.end(), move.value)) continue;
        own.returns.push_back(move.value);
        for (Place waiter : own.waiters) wake(waiter, move.value);
      }
    }
  }
  std::sort(waits.begin(), waits.end(), [](auto& a, auto& b) { return a.callee < b.callee; });
  const Entry& own = entries[0];
  bool calls_itself = !own.waiters.empty();
  callee->prediction = arena_.make(
      Prediction{arena_.copy(scans), arena_.copy(waits), arena_.copy(own.returns), calls_itself});
  return *callee->prediction;
}

}  // namespace grammarx
