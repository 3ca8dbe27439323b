#include "plans.h"

#include "distance.h"

namespace grammarx {

// One byte along the completion, keeping only the configs that stay cheapest.
State* Plans::next(State* state) {
  if (state->next) return state->next;
  Terms& terms = session_.terms;
  Cost best = kNever;
  ByteSet candidates;
  auto offer = [&](uint8_t byte, Cost cost) {
    if (cost < best) best = cost, candidates = {};
    if (cost == best) candidates.add(byte);
  };
  session_.each_active(state->configs, -1, true, [&](const Config& config) {
    Cost cost = config.term->first.empty() ? kNever : session_.cost(config);
    if (cost == kNever || cost > best) return;
    Term* term = session_.language(config);
    if (term->is(Term::kOpen) && session_.is_last(config.row)) term = terms.closed(term);
    if (!term->is(Term::kOpen)) {
      if (!term->nullable()) offer(best_byte(terms, term), cost);
      return;
    }
    each_class(term, [&](uint8_t byte) {
      offer(byte, plus(1, session_.cost(session_.derive(config, byte))));
      return best != cost || !candidates.has(byte);
    });
  });
  if (best == kNever) throw NoCompletion{};
  const auto& order = preferred_bytes();
  char byte =
      *std::find_if(order.begin(), order.end(), [&](uint8_t b) { return candidates.has(b); });
  configs_.assign(state->configs.begin(), state->configs.end());
  session_.step(configs_, {&byte, 1}, true);
  best = kNever;
  for (const Config& config : configs_) best = std::min(best, session_.cost(config));
  auto is_dearer = [&](const Config& config) { return session_.cost(config) > best; };
  configs_.erase(std::remove_if(configs_.begin(), configs_.end(), is_dearer), configs_.end());
  state->byte = static_cast<uint8_t>(byte);
  return state->next = session_.state(configs_);
}

std::string Plans::completion(State* state) {
  std::string text;
  for (; state->bound > 0; state = state->next) {
    work.spend();
    next(state);
    text.push_back(static_cast<char>(state->byte));
  }
  return text;
}

State* Plans::after_token(State* state) {
  if (!session_.terms.tracks_spelling()) return state;
  configs_.assign(state->configs.begin(), state->configs.end());
  for (Config& config : configs_) config.term = session_.terms.between_tokens(config.term);
  return session_.state(configs_);
}

State* Plans::planned(const Config& config) {
  configs_.assign(1, config);
  State* start = session_.state(configs_);
  const Tokens& tokens = session_.tokens;
  for (stack_.assign(1, start); !stack_.empty();) {
    State* from = stack_.back();
    size_t depth = stack_.size();
    if (!from->planned) from->tokens = from->bound == 0 ? 0 : kNever;
    NodeId node = tokens.root;
    for (State* at = from; !from->planned && at->bound > 0; at = at->next) {
      work.spend();
      next(at);
      if ((node = tokens.child(node, at->byte)) == kNone) break;
      if (tokens.nodes[node].token == kNone) continue;
      State* rest = after_token(at->next);
      if (rest != at->next && session_.cost(*rest) >= session_.cost(*from)) continue;
      if (!rest->planned) {
        stack_.push_back(rest);
      } else if (rest->tokens < from->tokens) {  // on a tie, the longer token
        from->tokens = rest->tokens + 1;
        from->first_token = tokens.nodes[node].token;
      }
    }
    if (stack_.size() > depth) continue;
    from->planned = true;
    stack_.pop_back();
  }
  return start;
}

bool Plans::fits(const Config& config, Cost limit) {
  if (session_.bound(config) <= limit) return true;
  Cost bytes = session_.cost(config);
  if (bytes <= limit) return true;
  // Spares planning a huge completion. A cost that assumes the worst of a key is not the plan's.
  constexpr Cost kLoosest = 4096;
  bool too_far = !session_.machines.guesses_texts &&
                 bytes > plus(times(limit, session_.tokens.longest), kLoosest);
  return bytes != kNever && !too_far && planned(config)->tokens <= limit;
}

State* Plans::best(const State& state) {
  State* best = nullptr;
  for (const Config& config : state.configs) {
    State* plan = planned(config);
    auto rank = [&](State* s) { return std::tuple(s->tokens, session_.cost(*s), s->first_token); };
    if (!best || rank(plan) < rank(best)) best = plan;
  }
  return best;
}

}  // namespace grammarx
