// Handles that Python owns. The kernel's objects hold no Python references, so they can be freed
// without the GIL.
#pragma once

#include "binding/bridge.h"
#include "parsing/grammar.h"

namespace grammarx {

struct PyExpr {
  Expr::Ref ref;
};

struct PyGrammar {
  std::shared_ptr<Grammar> ref = std::make_shared<Grammar>();
};

void bind_lr_parser(nb::class_<PyGrammar>& grammar);

}  // namespace grammarx
