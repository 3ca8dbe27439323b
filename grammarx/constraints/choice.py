"""`Choice`: one of a list of strings."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from functools import partial

from grammarx.constraints.base import Constraint
from grammarx.constraints.spelling import any_of, check_size, checked_text
from grammarx.constraints.stored import StoredForm
from grammarx.constraints.words.alphabet import PLAIN
from grammarx.engine import ir
from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError


class Choice(Constraint):
    """Exactly one of the strings.

    With `ignore_case`, the text may have any letter case, and its value is the option as given.
    """

    _is_regular = True
    _stored = StoredForm(
        "choice", {"options": [str], "ignore_case": bool}, added={"ignore_case": False}
    )

    def __init__(self, options: Iterable[str], ignore_case: bool = False) -> None:
        if isinstance(options, str | bytes) or not isinstance(options, Iterable):
            raise InvalidConstraintError(
                f"Choice takes a list of strings, such as ['yes', 'no'], not {brief(options)}"
            )
        if isinstance(options, set | frozenset):
            options = sorted(options, key=str)
        texts = (checked_text(option, "an option of Choice", empty=True) for option in options)
        self._options = tuple(dict.fromkeys(texts))
        if not isinstance(ignore_case, bool):
            raise InvalidConstraintError(
                f"ignore_case must be True or False, not {brief(ignore_case)}"
            )
        self._ignore_case = self._is_typed = ignore_case

    @property
    def options(self) -> tuple[str, ...]:
        return self._options

    @property
    def ignore_case(self) -> bool:
        return self._ignore_case

    def _key(self) -> Hashable:
        return self._options, self._ignore_case

    def _lower(self, target: ir.Target) -> ir.Expr:
        check_size(self._options, target.limits)
        return any_of(self._options, partial(PLAIN.text, ignore_case=self._ignore_case))

    def _value(self, text: str) -> str:
        if not self._ignore_case or text in self._options:
            return text
        alike = (option for option in self._options if len(option) == len(text))
        return next(o for o in alike if re.fullmatch(re.escape(o), text, re.IGNORECASE))

    def __repr__(self) -> str:
        return f"Choice({list(self._options)!r}{', ignore_case=True' * self._ignore_case})"
