"""The entry points that vLLM and SGLang call when they start.

They stand outside the package for two reasons. An engine that is not asked to use grammarx then
never imports it. And vLLM skips a plugin that fails to import, which would leave another backend in
charge without a word, whereas an error inside these functions stops it.
"""

import os
import sys
from importlib import import_module


def vllm() -> None:
    setting = os.environ.get("GRAMMARX_VLLM", "")
    if setting not in ("", "0", "1"):
        raise ValueError(f"GRAMMARX_VLLM must be 0 or 1, not {setting!r}")
    if setting == "1":
        import_module("grammarx.integrations.vllm_backend.hooks").install()
    # vLLM imports a logits processor too late for it to see the first request for beam search.
    if any("grammarx.integrations.vllm:" in argument for argument in sys.argv):
        import_module("grammarx.integrations.vllm")


def sglang() -> None:
    def create_backend(*arguments: object) -> object:
        return import_module("grammarx.integrations.sglang").create_backend(*arguments)

    import_module("sglang.srt.server_args").add_grammar_backend_choices(["grammarx"])
    backends = import_module("sglang.srt.constrained.base_grammar_backend")
    backends.register_grammar_backend("grammarx", create_backend)
