#include "summaries/rehearsal.h"

#include <queue>
#include <tuple>

#include "lexemes/distance.h"
#include "summaries/summaries.h"

namespace grammarx {
namespace {

Counter states_rehearsed("rehearsed");

// A best-first search. It takes the lexeme that it has taken least, above all at that place.
class Rehearsal {
 public:
  explicit Rehearsal(Session& session) : session_(session) {}

  void run(uint64_t units) {
    // A state that takes this much work takes about 20 us, which is not worth saving. The mean is
    // over the last few dozen.
    constexpr double kCheap = 200, kWeightOfLast = 1.0 / 32;
    double mean = 0;
    // The first mask needs this state in any case, so it has a wider limit.
    uint64_t start = work.total();
    visit(session_.start, nullptr);
    Work::Limit limit(units - std::min(units, work.total() - start));
    // Cheap states may come first, as a class's heading comes before its statements.
    while (!queue_.empty() && (mean > kCheap || limit.spent() < units / 4)) {
      Lead lead = queue_.top();
      queue_.pop();
      if (size_t rank = rank_of(lead); rank > lead.rank) {
        lead.rank = rank;
        queue_.push(lead);
        continue;
      }
      uint64_t before = work.total();
      if (follow(lead)) mean += (double(work.total() - before) - mean) * kWeightOfLast;
    }
  }

 private:
  // One way to go on from a state: a byte that leaves `rest` of a lexeme, and then `next`.
  struct Lead {
    size_t rank, serial;
    State* from;
    Term* before;  // the `rest` of the lead that came to `from`
    uint8_t byte;
    Term* rest;
    Local* next;
    bool operator<(const Lead& other) const {
      return std::tie(rank, serial) > std::tie(other.rank, other.serial);
    }
  };
  struct Taken {
    Term* rest;
    const void* context;  // a term before it, a local after it, or null for anywhere
  };

  size_t& times_taken(Term* rest, const void* context) {
    taken_.insert({rest, context}, 0);
    return *taken_.find({rest, context});
  }
  // The weights were tried on real grammars, where others did about as well.
  size_t rank_of(const Lead& lead) {
    work.spend();
    size_t rank = times_taken(lead.rest, nullptr);
    rank += 4 * times_taken(lead.rest, lead.before);
    return rank + 16 * times_taken(lead.rest, lead.next);
  }

  // Gives true if it came to a new state.
  bool follow(const Lead& lead) {
    ++times_taken(lead.rest, nullptr);
    ++times_taken(lead.rest, lead.before);
    ++times_taken(lead.rest, lead.next);
    Span<Exit> ways_out = exits(session_.terms, lead.rest);
    if (ways_out.empty()) return false;
    // Tokens often end inside a lexeme that takes this many bytes, as a string does, and seldom
    // inside a keyword.
    constexpr unsigned kWide = 20;
    std::string text(1, char(lead.byte));
    if (lead.rest->first.size() < kWide) text += spell(session_.terms, {lead.rest, ways_out[0]});
    Configs configs(lead.from->configs.begin(), lead.from->configs.end());
    session_.step(configs, text, true);
    session_.keep_live(configs);
    return !configs.empty() && visit(session_.state(configs), lead.rest);
  }

  bool visit(State* state, Term* before) {
    if (!visited_.insert(state)) return false;
    states_rehearsed.add();
    session_.summaries->rehearse(state->configs);
    session_.each_active(state->configs, -1, true, [&](const Config& config) {
      auto add = [&](uint8_t byte, Term* rest) {
        Lead lead{0, serial_++, state, before, byte, rest, config.row->items[0].local};
        lead.rank = rank_of(lead);
        queue_.push(lead);
      };
      // One byte goes on with the lexeme, and one ends it if any does.
      bool has_lead = false;
      each_class(config.term, [&](uint8_t byte) {
        Term* rest = session_.terms.derive(config.term, byte);
        if (rest->dead() || rest == config.term) return true;
        bool ends = rest->nullable();
        if (!std::exchange(has_lead, true) || ends) add(byte, rest);
        return !ends && byte < 0x80;
      });
    });
    return true;
  }

  Session& session_;
  std::priority_queue<Lead> queue_;
  size_t serial_ = 0;
  Set<State*> visited_;
  Map<Taken, size_t> taken_;
};

}  // namespace

void rehearse(Session& session, uint64_t units) try {
  Work::Limit limit(4 * units);  // for the start alone
  Rehearsal(session).run(units);
} catch (const LimitPassed&) {
  // What was finished stays in the memos.
}

}  // namespace grammarx
