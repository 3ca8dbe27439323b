"""Running a transformers model under a constraint."""
