import runpy

from helpers.data import ROOT


def test_evidence_has_its_place_in_the_document(smollm2):
    example = runpy.run_path(str(ROOT / "examples" / "evidence.py"))
    facts = example["extract"](smollm2, example["LEASE"])
    assert list(facts) == ["monthly_rent", "deposit", "months_of_notice"]
    assert all(0 <= start < end <= start + 80 for _, start, end in facts.values())


def test_an_edit_changes_one_place(smollm2):
    example = runpy.run_path(str(ROOT / "examples" / "edit_tool.py"))
    text = "# \u2603\r\nport = 80\r\nbackup_port = 80\r\n"
    after = example["edited"](smollm2, text, "Replace port = 80 with port = 81.", 48)
    pieces = {text[i:j] for j in range(len(text) + 1) for i in range(j)}
    around = (text.partition(piece) for piece in pieces if text.count(piece) == 1)
    assert after != text
    assert any(after.startswith(head) and after.endswith(tail) for head, _, tail in around)
