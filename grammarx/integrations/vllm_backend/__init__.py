"""vLLM's structured-output backend, which `GRAMMARX_VLLM=1` puts in charge.

A request is compiled twice: in the front end (`admission`), where an error is an HTTP 400, and in
the engine core (`grammar`), which may be another process on another node. `hooks` wires both in.
"""
