// The loops over whole masks and rows of logits. A mask has a bit per token, in 32-bit words: token
// t is bit t % 32 of word t / 32.
//
// They read only what they are given, so they take no lock. The caller owns every buffer.
#pragma once

#include <functional>

#include "masks/session.h"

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
