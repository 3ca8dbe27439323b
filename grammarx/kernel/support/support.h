// What every layer of the kernel uses. None of it knows about grammars or tokens.
#pragma once

#include <utility>

#include "support/arena.h"
#include "support/byte_set.h"
#include "support/check.h"
#include "support/cost.h"
#include "support/counters.h"
#include "support/map.h"
#include "support/published.h"
#include "support/shared_map.h"
#include "support/span.h"
