#include "completion/costs.h"

#include "completion/endings.h"

namespace grammarx {

Costs::Costs(Machines& machines, Parser& parser, RuleId root)
    : estimates_(std::make_unique<Estimates>(machines, parser, root)),
      endings_(std::make_unique<Endings>(machines, parser, *estimates_)) {}

Costs::~Costs() = default;

Cost Costs::bound(const Config& config) {
  Way way = estimates_->of(config).way;
  if (!way.assumes()) return way.cost();
  const Ending* ending = endings_->of(config);
  return ending ? ending->length : kNever;
}

Cost Costs::bound(Span<Config> configs) {
  Cost least = kNever;
  for (const Config& config : configs) least = std::min(least, bound(config));
  return least;
}

Cost Costs::bound(Span<Exit> exits, Row* row) {
  Way way = estimates_->of(exits, row);
  bool is_unknown = way.assumes() || (!way.exists() && estimates_->has_sides());
  return is_unknown ? kHuge : way.cost();
}

bool Costs::is_last(Row* row) { return estimates_->is_last(row); }

Term* Costs::contested(const Config& config) { return endings_->contested(config); }

bool Costs::depends_on_text(const Config& config) {
  Estimate estimate = estimates_->of(config);
  return !estimate.way.exists() || endings_->text(estimate.route).find('\n') == std::string::npos;
}

size_t Costs::bytes_used() const { return estimates_->bytes_used() + endings_->bytes_used(); }

}  // namespace grammarx
