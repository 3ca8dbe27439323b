"""`jsonschema` as the judge, given exact decimals and an ECMA-262 regex engine."""

import json
from decimal import Decimal
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from unittest import mock

import jsonschema
import referencing
import regress


@cache
def _regex(pattern):
    try:
        return regress.Regex(pattern, flags="u")
    except regress.RegressError:
        return regress.Regex(pattern)


_ECMA = SimpleNamespace(search=lambda pattern, text: _regex(pattern).find(text))


def _without_repeats(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


def _refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


class _Exact(Fraction):
    """A number written with a point or an exponent, which is whole if its value is."""


def _parse(text, **options):
    return json.loads(text, parse_float=lambda written: _Exact(Decimal(written)), **options)


def _is_integer(checker, value):
    return type(value) is int or (type(value) is _Exact and value.denominator == 1)


@cache
def _with_exact_integers(validator):
    if validator is jsonschema.Draft4Validator:
        return validator
    checker = validator.TYPE_CHECKER.redefine("integer", _is_integer)
    return jsonschema.validators.extend(validator, type_checker=checker)


def is_valid(schema, text):
    """Whether the text is JSON with no repeated key, and valid under the schema."""
    try:
        instance = _parse(text, object_pairs_hook=_without_repeats, parse_constant=_refuse_constant)
    except ValueError:
        return False
    schema = _parse(json.dumps(schema))
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    formats = jsonschema.Draft202012Validator.FORMAT_CHECKER
    validator = _with_exact_integers(draft)(
        schema, format_checker=formats, registry=referencing.Registry()
    )
    with (
        mock.patch("jsonschema._keywords.re", _ECMA),
        mock.patch("jsonschema._legacy_keywords.re", _ECMA),
        mock.patch("jsonschema._utils.re", _ECMA),
        # Otherwise a `$schema` inside the document would bring back the stock validator.
        mock.patch("jsonschema.validators.validator_for", lambda schema, default: default),
    ):
        return validator.is_valid(instance)
