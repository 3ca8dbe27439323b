"""Defaults that `Model` and the command line share, readable without loading torch."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_MAX_NEW_TOKENS = 256
