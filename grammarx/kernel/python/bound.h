// Handles that Python owns. The kernel's objects hold no Python references, so they can be freed
// without the GIL.
#pragma once

#include "../grammar.h"
#include "bridge.h"

namespace grammarx {

struct PyExpr {
  Expr::Ref ref;
};

struct PyGrammar {
  std::shared_ptr<Grammar> ref = std::make_shared<Grammar>();
};

}  // namespace grammarx
