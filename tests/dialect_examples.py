"""Small model-written inputs in other engines' formats, each with texts to accept and to refuse."""

RUST_PATTERNS = [
    r"(?i)[a-z&&[^aeiou]]+\d{1,3}",
    r"\A\p{Greek}+(?: \pL*)?\z",
    r"(?x) [[:alpha:]--[a-c]] \x{e9}? \b{end} # note",
    r"(?mR)^\w+$(?-u:\s)*(?P<n>a|b){2,}",
]

_TEXT = r"TEXT: /(.|\n)*/"

LLGUIDANCE = {
    "longest match": ("start: /[0-9]|[1-9][0-9]/", ["4", "42"], ["", "420"]),
    "no going back": ('start: /[a-z]+/ ("s" | "!")', ["cats!"], ["cats"]),
    "one byte ahead": ('start: "a" "bd" | "abc"', ["abc"], ["abd"]),
    "keywords": (
        'start: "let" NAME "=" NAME | NAME "!"\nNAME: /[a-z]+/\n%ignore " "',
        ["let a = b", "leta!", "let!"],
        ["leta = b", " let!", "let! "],
    ),
    "counts": ('start: ("x" | "y"){2,4} "z"{,1} "w"~1..2', ["xyxw", "xxzww"], ["xw", "xxxxxw"]),
    "large counts": ('start: item{17,20}\nitem: "a" | "(" item ")"', ["a" * 17], ["a" * 21]),
    "comments": (
        '%import common (WS, SH_COMMENT)\n%ignore WS | SH_COMMENT\nstart: "a" "b"+ // c',
        ["a # x\nb", "ab "],
        ["a # x b"],
    ),
    "ignore once": (
        '%llguidance {"ignore_once": true, "allow_initial_skip": true}\n'
        '%ignore / {1,2}/\nstart: "a" "b"',
        [" a  b"],
        ["a   b"],
    ),
    "strings": (r'start: "\x41\u00e9" "ok"i "0".."3"', ["AéOk2"], ["Aéok4", "aéok2"]),
    "and, not": (
        'start: LINES "\\n!"\nLINES: /[a-z\\n]*/ & ~/(?s:.*)\\n\\n(?s:.*)/',
        ["a\nb\n\n!"],
        ["a\n\nb\n\n!", "a\n!"],
    ),
    "substrings": (
        'start: "<" S ">"\nS: %regex {"substring_words": "to be or not to bet"}',
        ["<>", "<be or>", "<to bet>", "<not to>"],
        ["<e or>", "<not to be>"],
    ),
    "words with vowel signs": (
        'start: %regex {"substring_words": "किताब है", "substring_chars": null}',
        ["किताब", " है"],
        ["क", "ताब"],
    ),
    "a lower-case import": ("%import common.INT -> n\nstart: n", ["12"], ["a"]),
    "lazy": (
        f'start: call* TEXT\ncall: head /[0-9]+/ ">"\nhead[lazy]: TEXT "<f="\n{_TEXT}',
        ["hi", "a<f=1>b<f=22>"],
        ["a<f=x", "<f=1><f="],
    ),
    "suffix": (f'start: body "!"\nbody[suffix=/;+/]: TEXT\n{_TEXT}', ["a;!"], ["a;;!", "a!"]),
    "stop": (f'start: body "END" "!"\nbody[stop="END"]: TEXT\n{_TEXT}', ["aEND!"], ["aENDEND!"]),
    "json": (
        'start: "x=" value\nvalue: %json {"type": "array", "items": {"maximum": 3}}',
        ["x=[1,      2]", "x=[]"],
        ["x=[4]", "x= []"],
    ),
    "json options": (
        'start: %json {"x-guidance": {"whitespace_flexible": false, "key_separator": ": "}}',
        ['{"a b": [1,2]}'],
        ['{"a":1}', '{"a": [1, 2]}'],
    ),
    "no whitespace pattern": (
        'start: %json {"x-guidance": {"whitespace_pattern": "", "item_separator": " ,"}}',
        ["[1 ,2]"],
        ["[1 , 2]", "[1,2]"],
    ),
    "nested": (
        'start: a %lark {\n start: a a\n a: "b"\n %ignore " "\n} a\na: "a"',
        ["ab ba"],
        ["a bba", "aaaa"],
    ),
    "parametric": (
        'start: rest::0\nrest::_: "" %if is_ones([0:2])\n'
        '  | "a" rest::set_bit(0) %if bit_clear(0)\n'
        '  | "b" rest::set_bit(1) %if not(bit_set(1))\n'
        '  | "-" rest::incr([4:8]) %if and(lt([4:8], 2), bit_count_ge([0:2], 1))',
        ["ab", "b-a-"],
        ["a", "aab", "-ab", "a---b"],
    ),
    "captures": (
        'start: pair ("," pair)*\npair[capture]: key NUMBER\n'
        'key[capture="name", suffix="=", stop_capture="sign"]: /[a-z]+/\n'
        'NUMBER: /[0-9]+/\n%ignore " "',
        ["a= 1 , bc=23"],
        ["a1"],
    ),
}

EBNF = {
    "lines and escapes": (
        'root ::= a.b\n  "\\x1F600\\e" [^]\na.b ::= "a"{1, -1}',
        ["a😀\x1b\n"],
        ["a"],
    ),
    "lookahead": ('root ::= a "b"\na ::= "a" (= "b")', ["ab"], ["a", "abb"]),
    "lazy": ("root ::= a [a-z]\na[lazy] ::= [a-z]+", ["ab"], ["abc"]),
    "max_chars": ('root ::= a "."\na[max_chars=2] ::= [a-zé]*', ["éé.", "."], ["abc."]),
    "regex": ('root ::= Regex("a.\\\\d+", flags="i") "!"', ["A-12!"], ["a\n1!"]),
    "json regex": ('root ::= Regex("\\\\S+", json_string=true)', ["ab"], ['a"']),
    "substring": ('root ::= Substring("ab", "a", "bc")', ["", "aba", "abc"], ["b", "bab"]),
    "dispatch": (
        'root ::= TagDispatch(\n ("<a>", n),\n loop_after_dispatch=false, excludes=("no",)\n)\n'
        "n[capture] ::= [0-9]",
        ["hi <a", "hi <a>1"],
        ["no", "<a>x", "<a>1 "],
    ),
}

_CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer", "maximum": 9}},
    "required": ["city"],
}


def text(value):
    return {"type": "const_string", "value": value}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def lark(grammar):
    return {"type": "grammar", "grammar": grammar, "syntax": "lark"}


def schema(style="json", **options):
    return {"type": "json_schema", "json_schema": _CITY, "style": style, **options}


def _styled(style, city, days):
    arguments = city + days.replace("#", "3")
    return schema(style), [city, arguments], ["", city + days.replace("#", "10"), city + city]


_DIGIT = {"type": "regex", "pattern": r"\d"}
_CALLS = [tag("<f=a>", _DIGIT, "</f>"), tag("<f=b>", {"type": "any_text"}, ["</f>", ";"])]
_DSML = "\uff5cDSML\uff5c"
_M3 = "]<]minimax[>["

TAGS = {
    "sequence": (
        {"type": "sequence", "elements": [text("a"), {"type": "optional", "content": _DIGIT}]},
        ["a", "a1"],
        ["a12"],
    ),
    "repeats": (
        {
            "type": "or",
            "elements": [
                {"type": "repeat", "min": 2, "max": 3, "content": text("a")},
                {"type": "plus", "content": text("b")},
                tag("(", {"type": "star", "content": {"type": "any_text", "max_chars": 1}}, ")"),
            ],
        },
        ["aa", "bbb", "(xy)"],
        ["", "aaaa", "(x)y)"],
    ),
    "any text": (
        tag("<think>", {"type": "any_text", "excludes": ["no"], "max_chars": 4}, "</think>"),
        ["<think>éééé</think>"],
        ["<think>no</think>", "<think>12345</think>"],
    ),
    "triggered": (
        {"type": "triggered_tags", "triggers": ["<f="], "tags": _CALLS, "excludes": ["</f>"]},
        ["", "x<f=a>1</f>y<f=b>z;<f"],
        ["<f=c>", "<f=a>12</f>", "</f>", "<f=b>z"],
    ),
    "triggered once": (
        {
            "type": "triggered_tags",
            "triggers": ["<f="],
            "tags": _CALLS,
            "at_least_one": True,
            "stop_after_first": True,
        },
        ["<f=a>1</f>"],
        ["", "x<f=a>1</f>", "<f=a>1</f>x"],
    ),
    "separated": (
        {"type": "tags_with_separator", "tags": _CALLS, "separator": ","},
        ["", "<f=a>1</f>,<f=b>;"],
        ["<f=a>1</f>,", "<f=a>1</f><f=b>;"],
    ),
    "dispatch": (
        {"type": "dispatch", "rules": [["aa", _DIGIT], ["b", text("!")]]},
        ["xaa1ab!"],
        ["aaa1", "b"],
    ),
    "an excluded text that runs into a trigger": (
        {"type": "dispatch", "rules": [["ab", _DIGIT], ["xy", _DIGIT]], "excludes": ["aa", "y"]},
        ["ab1", "cab1x"],
        ["aab1", "xy1"],
    ),
    "lark with no lexer": (
        lark(
            '%grammar_options {"allow_initial_skip": true}\n%ignore " "\n'
            'start: Word "s"\nWord: /[a-z]+/'
        ),
        ["cats", " cat s "],
        ["cat"],
    ),
    "lark's triggers": (
        lark(f'start: call* TEXT\ncall: head /[0-9]/\nhead[lazy]: TEXT "<f>"\n{_TEXT}'),
        ["hi", "a<f>1b"],
        ["a<f>b"],
    ),
    "lark's caps": (
        lark(
            'start: few ends "."\nfew[max_chars=2]: anItem*\nanItem: "a"\n'
            'ends[max_chars=2, suffix=";"]: /b*/'
        ),
        ["aab;.", "bb."],
        ["aaa;.", "b.", "bbb;."],
    ),
    "loose numbers and types": (
        {
            "type": "repeat",
            "min": 1,
            "max": 2**40,
            "content": {"excludes": ["a"], "max_chars": 1.0},
        },
        ["bbb"],
        ["a"],
    ),
    "grammars": (
        {
            "type": "sequence",
            "elements": [
                {"type": "grammar", "grammar": 'root ::= "(" root? ")"'},
                lark('start[capture]: "x"{2}'),
            ],
        },
        ["(())xx"],
        ["(()xx", "()x"],
    ),
    "json": (
        schema(max_whitespace_cnt=2, excludes=["Rome"]),
        ['{"city":  "Oslo"}'],
        ['{"city":   "Oslo"}', '{"city": "Rome"}', '{"city": "", "other": 1}'],
    ),
    "old qwen": (
        {"type": "qwen_xml_parameter", "json_schema": _CITY},
        ["<parameter=city>\na\n</parameter>\n"],
        ["<parameter=days>1</parameter>"],
    ),
    "qwen_xml": _styled(
        "qwen_xml", "<parameter=city>a<b</parameter>", "<parameter=days> #</parameter>"
    ),
    "minimax_xml": _styled(
        "minimax_xml",
        '<parameter name="city">"</parameter>',
        '<parameter name="days">#</parameter>',
    ),
    "glm_xml": _styled(
        "glm_xml",
        "<arg_key>city</arg_key><arg_value>a</arg_value>",
        "<arg_key>days</arg_key>\n<arg_value>#</arg_value>",
    ),
    **{
        style: _styled(
            style,
            f'<{name} name="city" string="true">1</{name}>',
            f'<{name} name="days" string="false">#</{name}>',
        )
        for style, name in [
            ("deepseek_xml", f"{_DSML}parameter"),
            ("deepseek_v4_1_xml", f"{_DSML} parameter"),
        ]
    },
    "kimi_k3_xml": _styled(
        "kimi_k3_xml",
        '<|open|>argument key="city" type="string"<|sep|>a<|close|>argument<|sep|>',
        '<|open|>argument key="days" type="number"<|sep|>#<|close|>argument<|sep|>',
    ),
    "cohere_xml": _styled(
        "cohere_xml",
        '<cofl:value name="city" type="raw">a</cofl:value>',
        '<cofl:value name="days" type="json">#</cofl:value>',
    ),
    "minimax_m3_xml": _styled(
        "minimax_m3_xml", f"{_M3}<city>a{_M3}</city>", f"{_M3}<days>#{_M3}</days>"
    ),
    "gemma": (schema("gemma"), ['{city:<|"|>a"b<|"|>,days:3}'], ['{city:"a"}', "{days:3}"]),
}
