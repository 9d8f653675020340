"""Findings in the JSON form, the table and the CSV. The tests of the pages are in viewer/."""

import csv
import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from tamperlens import Analyzer, Finding, Region, Verdict
from tamperlens.batch.spreadsheet import spreadsheet
from tamperlens.cli.scan_table import describe, summary, tallied_as
from tamperlens.decision import region_finding
from tamperlens.results import Location, Result, with_every_key

boxes = st.none() | st.tuples(*[st.integers(0, 9999)] * 4)
words = st.text(st.characters(exclude_categories=()), max_size=20)
findings = st.builds(Finding, words, words, boxes, st.none() | st.builds(Location, st.none() | words, box=boxes))


def row(*found):
    return Result(path="a.jpg", status="ok", verdict=Verdict.NO_EVIDENCE, score=0.1, findings=found).to_dict()


def test_each_region_is_a_finding_and_an_untouched_photo_has_none(toy_model):
    pixels = data.camera()[..., None].repeat(3, 2)
    assert Analyzer(toy_model).analyze(pixels).findings == ()
    pixels[40:120, 60:160] = pixels[300:400, 300:380] = (250, 0, 0)
    analysis = Analyzer(toy_model).analyze(pixels)
    assert len(analysis.regions) == 2
    assert [(one.kind, one.box, one.other) for one in analysis.findings] == [
        ("edit", region.box, None) for region in analysis.regions
    ]


def test_a_copy_names_its_source_in_the_json_form():
    (copy,) = row(region_finding(Region((1, 2, 3, 4), 0.9, ("clone",), (5, 6, 7, 8))))["findings"]
    other = {"path": None, "page": None, "part": None, "box": [5, 6, 7, 8]}
    assert copy == {"kind": "copy", "summary": copy["summary"], "box": [1, 2, 3, 4], "other": other}


def test_a_row_stored_without_a_key_is_read_with_an_empty_one():
    stored = {key: value for key, value in row().items() if key not in ("findings", "false_alarm_rate")}
    assert with_every_key(stored) == stored | {"findings": [], "false_alarm_rate": None}


@given(st.lists(findings, min_size=1, max_size=4))
def test_a_row_with_any_finding_survives_json_and_never_reads_as_clean(found):
    record = row(*found)
    assert json.loads(json.dumps(record)) == record
    lines = describe(record).plain.split("\n")
    assert "to check" in lines[0] and len(lines) == 1 + len(found)
    assert "1 with findings to check" in summary(Counter(tallied_as(record)), 1, 0, [], 1)


def test_many_findings_of_one_kind_hide_no_other(tmp_path):
    record = row(*[Finding("edit", "Odd.", (1, 2, 3, 4))] * 5, Finding("new_claim", "It says so."))
    assert [line.strip() for line in describe(record).plain.split("\n")[3:]] == [
        "edit, 3×4 at (1, 2): Odd.",
        "new_claim: It says so.",
        "and 2 more edit findings",
    ]
    with spreadsheet(tmp_path / "table.csv") as add:
        add(record)
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["findings"].endswith("edit: Odd. new_claim: It says so.")
