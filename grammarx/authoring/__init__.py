"""Tools for people who write grammars: diagnostics, mismatches and sample texts."""
