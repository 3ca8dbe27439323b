// Masks made ahead of time, for a grammar that is mostly fixed text, as a tool call is.
//
// Such a text visits most of its grammar's states, each about once, and a new state costs several
// times what a known one does. As in summaries/rehearsal.h, the compilation pays for them instead.
//
// Invariant: a rehearsal only fills memos, so it changes no mask.
#pragma once

#include "masks/engine.h"

namespace grammarx {

// Stops after about `units` of work, or when it has been everywhere. The caller holds the lock.
void rehearse_masks(Engine& engine, uint64_t units);
// Only the start, whose mask every sequence needs. In a large grammar it builds most of the
// completion table, which would otherwise hold up a step of the whole batch.
void rehearse_first_mask(Engine& engine, uint64_t units);

}  // namespace grammarx
