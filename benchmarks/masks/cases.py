"""What is measured. The everyday regexes and grammars, and their texts, are model-written."""

import itertools
import json
import lzma
import sysconfig
from dataclasses import dataclass, field, replace
from pathlib import Path

_ROOT = Path(__file__).parents[2]


@dataclass
class Case:
    name: str
    kind: str
    source: object
    accept: list
    reject: list = field(default_factory=list)
    options: dict = field(default_factory=dict)
    path: Path | None = None
    earlier: list = field(default_factory=list)
    """Texts that the engine sees first, untimed, as a server would have."""

    max_tokens: int | None = None
    """A budget, for the engines that have one."""

    @property
    def source_from_start(self):
        """A Lark grammar for engines that always begin at the rule `start`."""
        start = self.options.get("start", "start")
        return self.source if start == "start" else f"start: {start}\n{self.source}"


_PROSE = (
    "The committee met on a rainy Tuesday and agreed to repaint the old library before winter, "
    "although nobody could remember who had chosen its colour"
)

_REGEXES = {
    "date": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", ["1969-07-20", "2024-02-29"]),
    "time": (r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?", ["20:17:40", "08:05"]),
    "phone": (r"\+?[0-9]{1,3}[ -]\(?[0-9]{3}\)?[ -][0-9]{3}-[0-9]{4}", ["+1 (555) 010-0199"]),
    "email": (
        r"[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}",
        ["first.last+news@mail.example.org", "support@example.com"],
    ),
    "url": (
        r"https?://[a-z0-9.-]+(:[0-9]+)?(/[A-Za-z0-9._~%-]*)*(\?[A-Za-z0-9=&_-]*)?",
        ["https://docs.example.com/guide/getting-started/index.html?lang=en&page=2"],
    ),
    "ipv4": (
        r"((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])",
        ["192.0.2.146", "203.0.113.7"],
    ),
    "uuid": (
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        ["3f2b8c1e-9d4a-4e7b-a6c5-0b1d2e3f4a5b"],
    ),
    "number": (r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?", ["-6.02214076e+23", "1024"]),
    "label": (r"(positive|negative|neutral|mixed)", ["negative", "mixed"]),
    "identifier": (r"[A-Za-z_][A-Za-z0-9_]{0,63}", ["max_retry_count_per_connection", "getUser"]),
    "words": (r"\w+( \w+){0,39}", [_PROSE.replace(",", "")]),
    "sentence": (r"[A-Z][A-Za-z ,]{10,200}\.", [_PROSE + "."]),
    "line": (r".{1,280}", [_PROSE + " (très étrange)."]),
    "quoted": (r'"([^"\\]|\\.)*"', [json.dumps(_PROSE + ' "again"')]),
    "bullets": (r"(- [^\n]+\n){3}", [f"- Buy milk\n- {_PROSE}\n- Call the plumber\n"]),
    "answer": (r"Thought: [^\n]+\nAnswer: (yes|no)", [f"Thought: {_PROSE}.\nAnswer: no"]),
}

_RECORD = {
    "title": _PROSE,
    "tags": ["library", "paint"],
    "budget": {"amount": 1250.5, "approved": True, "notes": None},
    "votes": [[3, 1], [4, 0]],
}

_GRAMMARS = {
    "arithmetic": (
        r"""
start: sum
sum: product | sum ("+" | "-") product
product: atom | product ("*" | "/") atom
atom: NUMBER | NAME | "-" atom | "(" sum ")" | NAME "(" sum ("," sum)* ")"
NUMBER: /[0-9]+(\.[0-9]+)?/
NAME: /[a-z_]+/
%ignore " "
""",
        ["(price - discount) * 1.2 + max(shipping, 4.99) / (count + 1)", "-(a*(b+c))-sqrt(2)*12"],
    ),
    "json": (
        r"""
start: value
value: object | array | STRING | NUMBER | "true" | "false" | "null"
object: "{" [pair ("," pair)*] "}"
pair: STRING ":" value
array: "[" [value ("," value)*] "]"
STRING: /"([^"\\]|\\.)*"/
NUMBER: /-?[0-9]+(\.[0-9]+)?/
%ignore /[ \n]+/
""",
        [json.dumps(_RECORD), json.dumps(_RECORD, indent=2)],
    ),
    "select": (
        r"""
start: "SELECT" columns "FROM" NAME where? order? limit? ";"
columns: "*" | column ("," column)*
column: NAME | NAME "(" (NAME | "*") ")"
where: "WHERE" condition
condition: test | condition ("AND" | "OR") test
test: NAME ("=" | "<" | ">" | "!=" | "LIKE") (NUMBER | STRING | NAME) | "(" condition ")"
order: "ORDER" "BY" NAME ("ASC" | "DESC")?
limit: "LIMIT" NUMBER
NAME: /[a-z_][a-z0-9_]*/
NUMBER: /[0-9]+/
STRING: /'[^']*'/
%ignore " "
""",
        [
            "SELECT name, count(*) FROM customers WHERE (age > 30 OR city = 'New York') "
            "AND email LIKE '%example.org' ORDER BY created_at DESC LIMIT 10;",
            "SELECT * FROM orders WHERE total > 100;",
        ],
    ),
    "robot": (
        r"""
start: command ("\n" command)*
command: "move " ("north" | "south" | "east" | "west") " " /[1-9][0-9]?/
       | "turn " ("left" | "right") | "say \"" /[^"\n]+/ "\""
""",
        ['move north 12\nturn left\nmove west 3\nsay "I am nearly home"\nturn right\nmove south 1'],
    ),
    "lisp": (
        r"""
start: expression+
expression: SYMBOL | NUMBER | "(" expression* ")" | "'" expression
SYMBOL: /[a-z+*<=-][a-z0-9?-]*/
NUMBER: /[0-9]+/
%ignore /[ \n]+/
""",
        ["(define (factorial n)\n  (if (<= n 1) 1 (* n (factorial (- n 1)))))\n(map car '((a 1)))"],
    ),
    "calls": (
        r"""
start: "[" call (", " call)* "]"
call: NAME "(" [argument (", " argument)*] ")"
argument: NAME "=" value
value: STRING | /[0-9]+/ | "True" | "False" | "[" [value (", " value)*] "]"
NAME: /[a-z_]+/
STRING: /"[^"]*"/
""",
        ['[get_weather(city="San Francisco", days=3), notify(to=["ops", "sales"], urgent=True)]'],
    ),
}


def with_budget(cases, max_tokens):
    return [replace(case, max_tokens=max_tokens) for case in cases]


def regexes():
    return [Case(name, "regex", *rest) for name, rest in _REGEXES.items()]


def everyday_grammars():
    return [Case(name, "lark", *rest) for name, rest in _GRAMMARS.items()]


def real_schemas(data, count):
    """The first `count` schemas that have a valid text. The file is shuffled."""
    with lzma.open(data / "maskbench.jsonl.xz", "rt", encoding="utf-8") as lines:
        rows = (row for row in map(json.loads, lines) if row["accept"])
        return [
            Case(row["id"], "json_schema", row["source"], row["accept"], row["reject"])
            for row in itertools.islice(rows, count)
        ]


def peer_grammars(data, kind, every=1):
    """Grammars in llguidance's dialect or structural tags, less those with no text to time."""
    name = {"llguidance": "llguidance-lark", "structural_tag": "structural-tags"}[kind]
    with lzma.open(data / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if any(row.get("accept", ()))]
    return [
        Case(row["id"], kind, row.get("grammar") or row["tag"], row["accept"], row["reject"])
        for row in rows[::every]
    ]


def real_grammars(data):
    from lark.indenter import PythonIndenter

    cases = []
    for line in (data / "lark" / "cases.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        path = data / "lark" / row["file"]
        source, options = path.read_text(encoding="utf-8"), row["options"]
        if row["indenter"]:
            options["postlex"] = PythonIndenter()
        if "HEREDOC_TEMPLATE" in source:  # these hold backreferences
            options["exclude"] = ("HEREDOC_TEMPLATE", "HEREDOC_TEMPLATE_TRIM")
            row["accept"] = [text for text in row["accept"] if "<<" not in text]
        cases.append(Case(row["id"], "lark", source, row["accept"], row["reject"], options, path))
    return cases


def _python(name, modules, earlier=()):
    import lark
    from lark.indenter import PythonIndenter

    def read(names):
        folder = Path(sysconfig.get_path("stdlib"))
        return [(folder / f"{module}.py").read_text(encoding="utf-8") for module in names]

    path = Path(lark.__file__).parent / "grammars" / "python.lark"
    options = {"parser": "lalr", "start": "file_input", "postlex": PythonIndenter()}
    source = path.read_text(encoding="utf-8")
    return Case(name, "lark", source, read(modules), [], options, path, read(earlier))


def long_texts():
    """Lark's Python grammar on the standard library, and our SQL grammar on model-written queries.

    The earlier Python files have about 20,000 of Llama 3's tokens, and so has the one long file.
    """
    earlier = ["textwrap", "shlex", "heapq", "glob", "queue", "fnmatch", "sched"]
    queries = (_ROOT / "tests" / "data" / "queries.sql").read_text(encoding="utf-8").split("\n\n")
    path = _ROOT / "grammars" / "sql.lark"
    sql = path.read_text(encoding="utf-8")
    return [
        _python("Python after others", ["cmd", "csv", "gzip", "string"], earlier),
        _python("one long Python file", ["argparse"]),
        Case(
            "SQL after others",
            "lark",
            sql,
            queries[1::2],
            [],
            {"parser": "lalr"},
            path,
            queries[::2],
        ),
    ]
