"""What the grammar formats of other engines share: GBNF, llguidance's Lark and structural tags.

Each is read into a `RuleSet`, which knows no vocabulary. The other modules hold its *parts*: the
symbols whose meaning depends on one.
"""
