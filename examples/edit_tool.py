"""Edit a file with a tool whose old text is always found there, exactly once.

    python examples/edit_tool.py [FILE REQUEST] [--model NAME] [--write]

Edit tools usually fail because the model misquotes the file, or quotes something that occurs twice.
Under `Quote(unique=True)` it can do neither. The change is shown as a diff, and is saved only with
--write. Whether it is the right change is still up to the model. The small default
one can swap a few words that occur once; give it a larger one for more.
"""

import argparse
import difflib
from pathlib import Path
from typing import Annotated

import grammarx as gx
from grammarx.cli.output import write

SAMPLE = Path(__file__).with_name("robot.lark")


def edited(llm: gx.Model, text: str, request: str, max_new_tokens: int = 96) -> str:
    def replace(old: Annotated[str, gx.Quote(text, unique=True)], new: str) -> str:
        """Replace one piece of the file.

        Args:
            old: The text to remove.
            new: The text to put in its place.
        """
        return text.replace(old, new)

    tools = gx.Tools([replace], choice="required")
    (call,) = llm.generate(f"{text}\n\n{request}", tools, max_new_tokens).value
    return str(call.run())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", type=Path, default=SAMPLE)
    parser.add_argument("request", nargs="?", default='Replace "pick up" with "grab".')
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--write", action="store_true", help="save the change")
    options = parser.parse_args()
    # As bytes, so that the file keeps its line ends.
    before = options.file.read_bytes().decode()
    after = edited(gx.Model(options.model), before, options.request)
    name = str(options.file)
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    write("\n".join(diff) or "No change.")
    if options.write:
        options.file.write_bytes(after.encode())
