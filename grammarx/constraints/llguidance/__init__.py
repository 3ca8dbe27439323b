"""llguidance's dialect of Lark, for `Lark(text, dialect="llguidance")`.

`syntax` reads the text. `productions` expands it into plain rules over terminals, whose
`patterns` know how a match could go on. `lexer` then gives each use of a terminal the lexeme that
llguidance's lexer would take there, with the help of `contexts`.
"""
