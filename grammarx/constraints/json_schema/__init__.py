"""JSON Schema, from a document to rules.

`document` checks a schema and resolves references. `reader` turns its keywords into `shapes`, on
which `logic` computes. `lowering` writes the result as rules, through `scalars`, `arrays` and
`objects`. `constraint` holds the public class.
"""

from grammarx.constraints.json_schema.constraint import JsonSchema

__all__ = ["JsonSchema"]
