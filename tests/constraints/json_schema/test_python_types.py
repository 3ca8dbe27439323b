"""What pydantic checks beyond its own schemas: it must accept every text that we allow."""

import datetime as dt
import enum
import ipaddress
import random
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import pydantic
import pytest
from helpers.random_types import NO_VERDICT, disagreement
from oracle import BYTES, random_walk
from pydantic import Field
from pydantic_extra_types.coordinate import Latitude

import grammarx as gx

NOON = dt.datetime(2024, 2, 29, 12)
DELHI = dt.timezone(dt.timedelta(hours=5, minutes=30))
DAYS = Annotated[dt.date, Field(gt=dt.date(2019, 12, 30), le=dt.date(2020, 3, 1))]
OPEN_INTERVAL = Annotated[float, Field(gt=0.5, lt=1)]
STRIPPED = pydantic.constr(strip_whitespace=True, min_length=2, max_length=3)


class Digest(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(val_json_bytes="hex")
    value: bytes


class AnyInteger:
    """As an annotation, it describes any type so."""

    def __get_pydantic_json_schema__(self, schema, handler):
        return {"type": "integer"}


TYPES_AND_TEXTS = [
    (Latitude, '"47.37"'),
    (Annotated[int, Field(ge=0, le=9), AnyInteger()], "7"),
    (dt.timedelta, '"P3DT4H"'),
    (Annotated[dt.timedelta, Field(gt=dt.timedelta(0), le=dt.timedelta(days=2))], "1.5"),
    (DAYS, '"2020-02-29"'),
    (Annotated[dt.time, Field(ge=dt.time(9), le=dt.time(10))], '"10:00:00Z"'),
    (Annotated[dt.time, Field(lt=dt.time(9, tzinfo=DELHI))], '"08:59:59+05:30"'),
    (Annotated[dt.datetime, Field(gt=NOON, lt=NOON.replace(hour=13))], '"2024-02-29T12:00:01Z"'),
    (
        Annotated[
            dt.datetime, Field(ge=NOON.replace(tzinfo=DELHI), le=NOON.replace(tzinfo=dt.UTC))
        ],
        '"2024-02-29T06:30:00Z"',
    ),
    (pydantic.NaiveDatetime, '"2024-02-29T12:00:00"'),
    (pydantic.PastDate, '"1969-07-20"'),
    (pydantic.FutureDatetime, '"2969-07-20T20:17:40Z"'),
    (pydantic.IPvAnyAddress, '"::1"'),
    (pydantic.IPvAnyInterface, '"192.0.2.7/24"'),
    (pydantic.IPvAnyNetwork, '"2001:db8::/32"'),
    (ipaddress.IPv4Network, '"172.16.0.0/12"'),
    (pydantic.AnyUrl, '"mailto:ada@example.org"'),
    (pydantic.HttpUrl, '"http://192.0.2.7:49152/a"'),
    (pydantic.FileUrl, '"file:///notes.txt"'),
    (pydantic.PostgresDsn, '"postgresql://ada:secret@example.org:5432/shop"'),
    (pydantic.Base64Bytes, '"/+8="'),
    (pydantic.conbytes(min_length=2, max_length=3), '"abc"'),
    (Digest, '{"value": "c0ffee"}'),
    (STRIPPED, '"a b"'),
    (pydantic.constr(pattern=r"^\D\s\S$"), '"é 猫"'),
    (pydantic.constr(pattern=r"^\w[^\w]$"), '"a€"'),
    (OPEN_INTERVAL, "0.999"),
    (Annotated[float, Field(multiple_of=0.1)], "25000000"),
    (Annotated[float, Field(multiple_of=0.01)], "19.99"),
    (Decimal, "19.99"),
    (dict[Decimal, bool], '{"1.5": true}'),
    (Fraction, '"3/4"'),
    (complex, '"1-2.5j"'),
    (dt.time, '"09:30"'),
    (dt.datetime, '"2024-02-29 09:30"'),
    (dt.datetime, '"2024-02-29"'),
    (Annotated[dt.datetime, pydantic.Strict()], '"2024-02-29T09:30Z"'),
    (pydantic.AwareDatetime, '"2024-02-29T09:30+01:00"'),
    (pydantic.HttpUrl, "\"https://zürich.example./Zürich?a[]='1'\""),
    (Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(max_length=24)], '"s3://1/a"'),
    (pydantic.RedisDsn, '"redis://:secret@localhost:6379/0"'),
    (pydantic.KafkaDsn, '"kafka://broker:9092"'),
    (pydantic.EmailStr, '"Ann.O\'Lee+news@mail.example.co.uk"'),
    (Annotated[pydantic.EmailStr, Field(max_length=20)], '"zoë@müller-söhne.de"'),
    (pydantic.NameEmail, '"Zoë Lee <zoe@example.org>"'),
    (pydantic.NameEmail, '"zoe@example.org"'),
    (enum.Flag("Access", ["READ", "WRITE"]), "3"),
    (ZoneInfo, '"UTC"'),
    (dict[int | bool, int], '{"False": 1}'),
    (Annotated[set[Any], Field(min_length=3)], "[true, 0, 2]"),
]


@pytest.mark.parametrize(("annotation", "usual"), TYPES_AND_TEXTS, ids=lambda x: str(x)[:30])
def test_pydantic_accepts_a_usual_text_and_random_walks(annotation, usual):
    constraint = gx.JsonSchema(annotation)
    assert constraint.matches(usual)
    automaton, rng = gx.compile(constraint, BYTES), random.Random(0)
    adapter = pydantic.TypeAdapter(annotation)
    for text in [usual, *(random_walk(automaton, rng) for _ in range(40))]:
        adapter.validate_json(text)


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (Annotated[int, Field(ge=0, json_schema_extra={"minimum": -5})], "-1"),
        (Annotated[str, Field(pattern="b$", json_schema_extra={"pattern": "^a"})], '"a"'),
        (Annotated[int, Field(ge=0), pydantic.WithJsonSchema({"type": "number"})], "-1"),
        (Annotated[int | float, Field(le=9), pydantic.WithJsonSchema({"type": "number"})], "72"),
        (Annotated[set[int | bool], Field(min_length=2)], "[1, true]"),
        (Annotated[dict[int | bool, None], Field(min_length=2)], '{"1": null, "True": null}'),
        (Annotated[pydantic.AnyUrl, pydantic.UrlConstraints(max_length=12)], '"http://a/éé"'),
        (OPEN_INTERVAL, "0." + "9" * 20),
        (OPEN_INTERVAL, "0.5" + "0" * 20 + "1"),
        (pydantic.FiniteFloat, "99e308"),
        (Decimal, "99e308"),
        (Fraction, "99e308"),
        (STRIPPED, '" a"'),
        (Latitude, '"2742"'),
        (Annotated[int, Field(ge=0), AnyInteger()], "-1"),
        *((pydantic.EmailStr, f'"a@{host}"') for host in ["b", "b.7", "b.Test", "[192.0.2.7]"]),
        (pydantic.EmailStr, '"a@ab--c.org"'),
        (pydantic.EmailStr, f'"{"a" * 64}@{"b" * 50}.{"c" * 50}.{"d" * 50}.{"e" * 50}.org"'),
        (pydantic.NameEmail, '"Ann Lee"'),
        (pydantic.NameEmail, '"Ann <ann@printer.local>"'),
        (Annotated[dt.timedelta, Field(ge=dt.timedelta(0))], '"-PT0S"'),
        (pydantic.constr(pattern=r"^\s$"), r'"\ufeff"'),
        (pydantic.constr(pattern=r"^\D$"), '"५"'),
        (pydantic.constr(pattern=r"^\W$"), '"é"'),
        (pydantic.AnyUrl, '"http://"'),
        (pydantic.AnyUrl, '"http://example.org:99999"'),
        (ipaddress.IPv4Network, '"172.17.0.0/12"'),
    ],
)
def test_rare_texts_that_pydantic_refuses_are_left_out(annotation, text):
    with pytest.raises(pydantic.ValidationError):
        pydantic.TypeAdapter(annotation).validate_json(text)
    assert not gx.JsonSchema(annotation).matches(text)


def test_random_types_agree_with_pydantic_both_ways():
    outcomes = {seed: disagreement(seed) for seed in range(500)}
    faults = {seed: fault for seed, (fault, _) in outcomes.items() if fault}
    assert {seed: fault for seed, fault in faults.items() if fault not in NO_VERDICT} == {}
    assert sum(tried for _, tried in outcomes.values()) > 3000


def test_a_crash_inside_pydantic_gets_a_typed_error():
    early = Annotated[dt.time, pydantic.AfterValidator(lambda time: time), Field(lt=dt.time(9))]
    with pytest.raises(gx.NoValidOutputError, match="pydantic fails"):
        gx.JsonSchema(early | int)._value("1")
    even = Annotated[Decimal, pydantic.BeforeValidator(lambda given: given), Field(multiple_of=2)]
    with pytest.raises(gx.NoValidOutputError, match="pydantic fails"):
        gx.JsonSchema(even | float)._value("1e300")


def test_date_bounds_are_exact():
    constraint = gx.JsonSchema(DAYS)
    days = [dt.date(2019, 12, 20) + dt.timedelta(offset) for offset in range(90)]
    assert [day for day in days if constraint.matches(f'"{day}"')] == days[11:73]


def test_a_type_whose_package_is_missing_gets_a_typed_error():
    class NeedsPackage:
        @classmethod
        def __get_pydantic_core_schema__(cls, source, handler):
            raise ImportError("install the validator")

    with pytest.raises(gx.InvalidConstraintError, match="install the validator"):
        gx.JsonSchema(NeedsPackage)
