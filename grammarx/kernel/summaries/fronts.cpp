#include "summaries/fronts.h"

namespace grammarx {
namespace {

// Joined cuts need new tables, and cuts that stay apart need a lookup for each lexeme. So those
// with this few tokens below them are joined, and all are once a guard has this many.
constexpr size_t kLightCut = 64, kMostApart = 16;

void sort_members(std::vector<Crossing>& members) {
  auto tied = [](const Crossing& each) { return std::tie(each.guard, each.cut); };
  std::sort(members.begin(), members.end(), [&](auto& a, auto& b) { return tied(a) < tied(b); });
  auto same = [&](const Crossing& a, const Crossing& b) { return tied(a) == tied(b); };
  members.erase(std::unique(members.begin(), members.end(), same), members.end());
}

}  // namespace

Fronts::Fronts(Tables& tables, Arena& arena) : tables_(tables), arena_(arena) {
  members_ = {{tables.terms.empty, tables.root}};
  root = of(members_);
  // Any byte will do: it only has to meet the `first_bytes` of a lexeme that can match nothing.
  members_ = {{tables.terms.empty, arena.make(Cut{{}, ByteSet::range(0xFF, 0xFF), 0})}};
  end_of_text = of(members_);
}

const Front* Fronts::of(std::vector<Crossing>& members) {
  if (members.empty()) return nullptr;
  if (members.size() > 1) join_cuts(members);
  Span<Crossing> list(members);
  auto equal = [&](const Front& known) { return known.members == list; };
  return fronts_.intern(list.hash(), equal, [&] {
    work.spend(2 + list.size);
    ByteSet next;
    for (Crossing member : list) next |= passing(member);
    return arena_.make(Front{arena_.copy(list), next});
  });
}

const Front* Fronts::unite(std::vector<const Front*>& fronts) {
  sort_unique(fronts);
  if (fronts.size() == 1) return fronts[0];
  Span<const Front*> parts(fronts);
  auto equal = [&](const Union& known) { return known.parts == parts; };
  auto make = [&] {
    members_.clear();
    for (const Front* part : parts) {
      members_.insert(members_.end(), part->members.begin(), part->members.end());
    }
    return arena_.make(Union{arena_.copy(parts), of(members_)});
  };
  return unions_.intern(parts.hash(), equal, make)->front;
}

ByteSet Fronts::passing(Crossing member) {
  Terms& terms = tables_.terms;
  if (member.guard == terms.empty || member.cut->nodes.empty()) return member.cut->next;
  return *passing_.memo(member, [&] {
    work.spend(2);
    ByteSet bytes;
    member.cut->next.each([&](uint8_t byte) {
      if (!terms.advance(member.guard, byte)->dead()) bytes.add(byte);
    });
    return arena_.make(bytes);
  });
}

// Leaves the members sorted. The root is never joined, since its tables are the dearest.
void Fronts::join_cuts(std::vector<Crossing>& members) {
  work.spend(members.size());
  sort_members(members);
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < members.size(); first = end) {
    Term* guard = members[first].guard;
    while (end < members.size() && members[end].guard == guard) ++end;
    auto is_joined = [&](Crossing each) {
      return each.cut != tables_.root &&
             (each.cut->weight <= kLightCut || end - first > kMostApart);
    };
    bool joins = std::count_if(&members[first], members.data() + end, is_joined) > 1;
    nodes_.clear();
    for (size_t i = first; i < end; ++i) {
      if (joins && is_joined(members[i])) {
        nodes_.insert(nodes_.end(), members[i].cut->nodes.begin(), members[i].cut->nodes.end());
      } else {
        members[kept++] = members[i];
      }
    }
    nodes_joined += nodes_.size();
    work.spend(nodes_.size() / 8);
    if (joins) members[kept++] = {guard, tables_.cut_of_any(nodes_)};
  }
  if (kept == members.size()) return;
  members.resize(kept);
  sort_members(members);
}

}  // namespace grammarx
