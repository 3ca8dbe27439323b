"""The IR, vocabularies and compilation: everything between a constraint and its masks."""
