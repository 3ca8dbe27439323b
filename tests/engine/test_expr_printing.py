"""The printed form of an expression."""

from grammarx.engine import ir


def test_operators_are_bracketed_only_where_needed():
    digit = ir.byte_set(b"0123456789-")
    number = ir.concat([ir.literal(b'0x"\n'), ir.repeat(ir.either([digit, ir.EMPTY]), 1, 4)])
    expr = ir.either([number, ir.concat([ir.repeat(digit, 1), ir.negate(ir.ahead(digit))])])
    assert repr(expr) == r'"0x\"\n" ([\-0-9] | ""){1,4} | [\-0-9]+ not(ahead([\-0-9]))'


def test_shared_parts_are_cut_short_and_control_bytes_are_escaped():
    expr = ir.literal(b"\x1b\xff")
    for _ in range(100):
        expr = ir.concat([expr, expr])
    text = repr(expr)
    assert text.startswith(r'"\x1b\xff" ')
    assert text.endswith("...")
    assert len(text) < 500
