"""Tool calls: how tools are defined, how each model family writes a call, and how to read one."""
