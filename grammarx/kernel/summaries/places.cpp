#include "summaries/places.h"

namespace grammarx {
namespace {

Counter places_expanded("places");

}  // namespace

Place* Places::intern(Local* local, Local* entry, Local* context) {
  if (local && (!context || context->prediction->waits.empty())) entry = context = nullptr;
  return places_.memo({local, entry, context}, [&] {
    work.spend(4);
    return machines_.arena.make(Place{local, entry, context, false, {}, {}, {}});
  });
}

Place* Places::moved(Place* from, Local* local) {
  if (!local) return nullptr;
  return local == from->local ? from : intern(local, from->entry, from->context);
}

Place* Places::after(const Place& from, const Edge& edge) {
  if (!edge.next) const_cast<Edge&>(edge).next = intern(edge.move->next, edge.entry, from.context);
  return edge.next;
}

Place* Places::resume(Place* waiter, Value value) {
  return moved(waiter, waiter->local->machine->resume(waiter->local, value));
}

Place* Places::record(Place* next, const std::string* text) {
  return moved(next, next->local->machine->record(next->local, text));
}

// The prediction has done the closure, left recursion included.
Place* Places::first_scans(Local* callee) {
  Place* place = intern(nullptr, nullptr, callee);
  if (place->is_expanded) return place;
  Span<Prediction::Scan> scans = parser_.predict(callee).scans;
  work.spend(2 * scans.size);
  Edge* edges = machines_.arena.allocate<Edge>(scans.size);
  for (size_t i = 0; i < scans.size; ++i) {
    edges[i] = {scans[i].first, scans[i].move, scans[i].entry, nullptr, nullptr, false};
    place->first |= scans[i].first;
  }
  place->edges = {edges, scans.size};
  place->is_expanded = true;
  return place;
}

// As `Parser::close`, but it stops where the frame returns. Direct moves are followed first, so
// that what they reach is never marked as a detour.
const Place& Places::expand(Place& place) {
  places_expanded.add();
  visited_.clear(), direct_.clear(), detours_.clear(), edges_.clear(), returns_.clear();
  reach({place.local, place.entry}, false);
  for (size_t i = 0; i < direct_.size(); ++i) {
    if (visited_.insert(direct_[i])) follow(place, direct_[i], false);
  }
  for (size_t i = 0; i < detours_.size(); ++i) {
    if (visited_.insert(detours_[i])) follow(place, detours_[i], true);
  }
  Edge* edges = machines_.arena.allocate<Edge>(edges_.size());
  auto is_direct = [](const Edge& edge) { return !edge.is_detour; };
  size_t direct = std::count_if(edges_.begin(), edges_.end(), is_direct);
  std::partition_copy(edges_.begin(), edges_.end(), edges, edges + direct, is_direct);
  for (const Edge& edge : edges_) place.first |= edge.first;
  place.edges = {edges, edges_.size()};
  place.returns = machines_.arena.copy(returns_);
  place.is_expanded = true;
  return place;
}

void Places::reach(Position at, bool is_detour) {
  if (at.local) (is_detour ? detours_ : direct_).push_back(at);
}

void Places::follow(const Place& place, Position at, bool by_detour) {
  Span<Move> moves = machines_.moves(at.local);
  work.spend(1 + 2 * moves.size);
  for (const Move& move : moves) {
    bool is_detour = by_detour || machines_.is_detour(at.local, move);
    switch (move.kind) {
      case Move::kScan:
        edges_.push_back({first_bytes(move.lexeme), &move, at.entry, nullptr, nullptr, is_detour});
        break;
      case Move::kJump:
        reach({move.next, at.entry}, is_detour);
        break;
      case Move::kCall:
        if (Place* callee = first_scans(move.callee); !callee->edges.empty()) {
          edges_.push_back({callee->first, &move, at.entry, callee, nullptr, is_detour});
        }
        for (Value value : move.callee->prediction->returns) {
          reach({move.next->machine->resume(move.next, value), at.entry}, is_detour);
        }
        break;
      case Move::kReturn:
        if (at.entry == place.context) returns_.push_back({move.value, is_detour});
        if (!place.context) break;
        for (const Prediction::Wait& wait : place.context->prediction->waits_for(at.entry)) {
          reach({wait.waiter->machine->resume(wait.waiter, move.value), wait.entry}, is_detour);
        }
    }
  }
}

}  // namespace grammarx
