import re

import pytest

import grammarx as gx

FILES = {
    "lark": '// digits\nstart: "1"\n    | "2"\n',
    "gbnf": '# digits\nroot ::= "1" |\n    "2"\n',
    "json": '{\n  "enum": [1, 2]\n}\n',
    "regex": "[12]\n",
}


@pytest.mark.parametrize("extension", FILES)
def test_a_file_as_people_save_it_loads_the_same(extension, tmp_path):
    clean = tmp_path / f"clean.{extension}"
    clean.write_text(FILES[extension])
    saved = tmp_path / f"my [ü] file.v2.{extension.upper()}"
    saved.write_text(f" \n{FILES[extension]}\t\n\n", encoding="utf-8-sig", newline="\r\n")
    for constraint in (gx.load(clean), gx.load(str(saved))):
        assert list(filter(constraint.matches, ["1", "2", "3", ""])) == ["1", "2"]


@pytest.mark.parametrize("extension", FILES)
def test_errors_name_the_file(extension, tmp_path):
    path = tmp_path / f"bad.{extension}"
    with pytest.raises(gx.InvalidConstraintError, match=r"cannot read .*bad\."):
        gx.load(path)
    path.write_text(FILES[extension], encoding="utf-16")
    with pytest.raises(gx.InvalidConstraintError, match=r"bad\..*UTF-8"):
        gx.load(path)
    path.write_text("\n")
    with pytest.raises(gx.InvalidConstraintError, match=r"bad\."):
        gx.load(path)
    path.write_text(")")
    with pytest.raises(gx.InvalidConstraintError, match=r"bad\.") as caught:
        gx.load(path)
    assert (caught.value.line, caught.value.column) == (1, 1)


def test_options_reach_the_constraint(tmp_path):
    path = tmp_path / "word.regex"
    path.write_text("ab \n")
    assert gx.load(path, flags=re.IGNORECASE).matches("AB ")
    assert gx.load("SQL", start="expression").matches("a + 1")
    assert gx.load("json", parser="earley").parser == "earley"
    with pytest.raises(gx.InvalidInputError, match="'parser'"):
        gx.load(path, parser="lalr")


def test_a_bundled_name_does_not_depend_on_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "csv.lark").write_text('start: "mine"')
    assert gx.load("csv").matches("a,b")
    assert not gx.load("csv.lark").matches("a,b")


@pytest.mark.parametrize("name", ["sqlite", "grammar.txt", "", "a\0.lark"])
def test_an_unknown_name_lists_what_can_be_loaded(name):
    with pytest.raises(gx.InvalidConstraintError, match=r"\.gbnf.*sql"):
        gx.load(name)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_is_refused_rather_than_misread(encoding, tmp_path):
    path = tmp_path / "words.regex"
    path.write_text("miracle\n", encoding=encoding)
    for read in (gx.load, gx.Avoid):
        with pytest.raises(gx.InvalidConstraintError, match=r"words\.regex.*UTF-8"):
            read(path)


def test_an_escape_cannot_dodge_a_ban_in_the_bundled_json_grammar():
    constraint = gx.load("json") & gx.Avoid("best") & gx.Phrase("whey")
    for each in (constraint, gx.from_json(constraint.to_json())):
        assert each.matches(r'["good\nwhey"]')
        assert not each.matches(r'["\u0062est whey"]')
