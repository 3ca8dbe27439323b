#include "support/counters.h"

#include "support/check.h"

namespace grammarx {
namespace {

// Both are zeroed before any counter is constructed, and change only while the module loads.
std::array<const char*, Counter::kMost> names;
size_t names_used;

}  // namespace

Counter::Counter(const char* name) : index_(names_used++) {
  GRAMMARX_ASSERT(index_ < kMost);
  names[index_] = name;
}

size_t Counter::defined() { return names_used; }

const char* Counter::name(size_t index) { return names[index]; }

}  // namespace grammarx
