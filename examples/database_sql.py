"""Ask a SQLite database a question, in SQL that can name only its own tables and columns.

    python examples/database_sql.py "How many customers live in Paris?" [DATABASE]

The bundled `sql` grammar allows any name. This one is built from the database's schema and ties
each column to its table, so every query runs. Joins follow the foreign keys.
"""

import argparse
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import grammarx as gx

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id REFERENCES customers, total REAL);
INSERT INTO customers VALUES (1, 'Ada', 'London'), (2, 'Blaise', 'Paris'), (3, 'Marie', 'Paris');
INSERT INTO orders VALUES (1, 1, 20.5), (2, 3, 7.0), (3, 3, 12.25);
"""

SHARED_RULES = r"""
distinct ::= "DISTINCT "?
function ::= "COUNT" | "SUM" | "AVG" | "MIN" | "MAX"
compare ::= " " ("=" | "!=" | "<" | "<=" | ">" | ">=" | "LIKE") " "
value ::= "-"? [0-9]{1,9} ("." [0-9]{1,4})? | "'" [^'\x00-\x1f]{0,60} "'"
direction ::= (" ASC" | " DESC")?
limit ::= (" LIMIT " [0-9]{1,4})?
"""

# One copy for each table or join, with its number in place of `@`.
QUERY_RULES = """
query@ ::= "SELECT " distinct results@ " FROM " source@ where@ arrange@ limit ";"
results@ ::= "*" | result@ (", " result@){0,7}
result@ ::= column@ | "COUNT(*)" | function "(" distinct column@ ")"
where@ ::= (" WHERE " test@ ((" AND " | " OR ") test@){0,3})?
test@ ::= column@ (compare value | " IS " "NOT "? "NULL")
arrange@ ::= (" ORDER BY " column@ direction)? |
    " GROUP BY " column@ (" ORDER BY " result@ direction)?
"""


def identifier(name):
    """The name, quoted if SQL would not take it bare."""
    if name.isidentifier() and gx.load("sql").matches(f"SELECT 1 AS {name}"):
        return name
    return '"' + name.replace('"', '""') + '"'


def tables(database):
    """Each table's name and its CREATE statement."""
    listing = (
        "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    return dict(database.execute(listing))


def columns(database, table, only_key=False):
    listing = "SELECT name FROM pragma_table_info(?) WHERE pk >= ? ORDER BY pk"
    return [identifier(name) for (name,) in database.execute(listing, (table, only_key))]


def sources(database):
    """What may follow FROM, each with the columns that it offers."""
    listing = """SELECT "table", "from", "to" FROM pragma_foreign_key_list(?)
                 GROUP BY id HAVING count(*) = 1"""
    for table in tables(database):
        yield identifier(table), columns(database, table)
        for parent, own, referenced in database.execute(listing, (table,)).fetchall():
            keys = [identifier(referenced)] if referenced else columns(database, parent, True)
            if parent == table or parent not in tables(database) or not keys:
                continue
            left, right = identifier(table), identifier(parent)
            on = f"ON {left}.{identifier(own)} = {right}.{keys[0]}"
            names = [f"{identifier(t)}.{c}" for t in (table, parent) for c in columns(database, t)]
            yield f"{left} JOIN {right} {on}", names


def queries_of(database):
    def any_of(texts):
        return " | ".join(json.dumps(text, ensure_ascii=False) for text in texts)

    rules, queries = [SHARED_RULES], []
    for number, (source, names) in enumerate(sources(database)):
        queries.append(f"query{number}")
        rules.append(QUERY_RULES.replace("@", str(number)))
        rules += [f"source{number} ::= {any_of([source])}", f"column{number} ::= {any_of(names)}"]
    if not queries:
        raise ValueError("the database has no tables")
    return gx.Gbnf("\n".join([f"root ::= {' | '.join(queries)}", *rules]))


def write_query(llm, database, question):
    schema = "\n".join(tables(database).values())
    prompt = f"{schema}\n\nWrite one SQLite query to answer: {question}"
    return llm.generate(prompt, queries_of(database), max_new_tokens=80).text


def open_database(path=None):
    if path:
        return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    database = sqlite3.connect(":memory:")
    database.executescript(SHOP)
    return database


def main():
    parser = argparse.ArgumentParser(description="Ask a SQLite database a question.")
    parser.add_argument("question", nargs="?", default="How many customers live in Paris?")
    parser.add_argument("database", nargs="?", type=Path, help="by default, a small shop")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    with closing(open_database(arguments.database)) as database:
        query = write_query(gx.Model(arguments.model), database, arguments.question)
        print(query)
        for row in database.execute(query):
            print(row)


if __name__ == "__main__":
    main()
