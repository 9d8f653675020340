import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamperlens import TamperlensError
from tamperlens.textfiles import read_table, read_toml, written_path

CELLS = st.text('ab é,;"\\', min_size=1).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(CELLS, CELLS), max_size=4),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    hint=st.booleans(),
)
def test_a_table_survives_any_spreadsheet(tmp_path, rows, separator, encoding, ending, hint):
    text = io.StringIO()
    text.write(f"sep={separator}{ending}" if hint else "")
    lines = [("", ""), ("Image", " MASK ", ""), (), *rows, ("", "", "")]
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(lines)
    (tmp_path / "index.csv").write_bytes(text.getvalue().encode(encoding))
    assert read_table(tmp_path / "index.csv") == [{"image": image, "mask": mask} for image, mask in rows]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"image,mask;label\n", "mixes commas and semicolons"),
        (b"image,Image\n", "two columns"),
        (b"image,mask\na,b,c\n", "line 2: more cells"),
        (b'image,mask\n"a,b\n', "quotes"),
        (b"image\ncaf\xe9.jpg\n", "line 2: the encoding"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, data, cause):
    (tmp_path / "index.csv").write_bytes(data)
    with pytest.raises(TamperlensError, match=cause):
        read_table(tmp_path / "index.csv")


def test_a_recipe_survives_windows(tmp_path):
    lines = ["[Data]", r'A = "data\train\new" # "x\y"', r'b = "c:\\d"', r"c = 'e\f'", 'd = "g\\"', r'e = "say \"x\""']
    (tmp_path / "recipe.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    expected = {"a": r"data\train\new", "b": r"c:\d", "c": r"e\f", "d": "g\\", "e": 'say "x"'}
    assert read_toml(tmp_path / "recipe.toml") == {"data": expected}


@pytest.mark.parametrize(("text", "cause"), [("a = 1\nA = 2", "twice"), ("a = ", "not valid TOML")])
def test_a_bad_recipe_names_the_cause(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(TamperlensError, match=cause):
        read_toml(tmp_path / "recipe.toml")


def test_written_paths(tmp_path):
    (tmp_path / "Masks").mkdir()
    (mask := tmp_path / "Masks/a.PNG").touch()
    assert written_path(r".\masks\A.png", tmp_path).samefile(mask)
    assert written_path(str(mask), tmp_path / "elsewhere") == mask
    assert not written_path(r"masks\b.png", tmp_path).exists()
    with pytest.raises(TamperlensError, match="Windows drive"):
        written_path(r"C:\masks\a.png", tmp_path)


def test_names_that_differ_only_in_case_are_ambiguous(tmp_path):
    (tmp_path / "a.PNG").touch()
    if (tmp_path / "A.png").exists():
        pytest.skip("this file system ignores letter case")
    (tmp_path / "A.png").touch()
    assert written_path("A.png", tmp_path).name == "A.png"
    with pytest.raises(TamperlensError, match="ambiguous"):
        written_path("a.png", tmp_path)
