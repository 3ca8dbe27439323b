// Summaries made ahead of time, for the states that a grammar's texts are likely to reach.
//
// A large grammar's first few hundred masks build most of the terms, tables, proofs and summaries
// that all later ones use. A slow step stalls a whole batch, and a compilation stalls only its own
// request. So a compilation may *rehearse*: it walks the grammar, lexeme by lexeme, and makes the
// summaries of each state that it meets.
//
// Invariant: a rehearsal only fills memos, so it changes no mask.
#pragma once

#include "masks/session.h"

namespace grammarx {

// Stops after about `units` of work, or sooner once new states are cheap. The session must have
// summaries. The caller holds the engine's lock.
void rehearse(Session& session, uint64_t units);

}  // namespace grammarx
