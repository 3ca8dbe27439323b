// The loops over whole masks and rows of logits. They take no lock.
#pragma once

#include <functional>

#include "session.h"

namespace grammarx {

void write_mask(const Recipe& recipe, uint32_t* mask, size_t words);

// Copies `width` logits of `item_bytes` each, putting `blocked` where the mask has no bit. The
// source may be the target.
void mask_logits(const void* source, void* target, size_t width, size_t item_bytes,
                 uint64_t blocked, const uint32_t* mask, size_t words);

// The same for one row of float32, copied as part of a batch of `batch_bytes`.
void copy_logits(const float* source, float* target, size_t width, const uint32_t* mask,
                 size_t words, size_t batch_bytes);

// Whether some allowed logit is above minus infinity.
bool has_finite(const float* logits, size_t width, const uint32_t* mask, size_t words);

// Calls `job(row)` for each row, on several threads if there is enough to do.
void each_row(size_t rows, size_t bytes_per_row, const std::function<void(size_t)>& job);

}  // namespace grammarx
