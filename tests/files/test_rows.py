import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.xml.constants import SHARED_STRINGS

from cuemem import InputError
from cuemem.files.rows import read_rows, write_rows


@pytest.fixture
def read(tmp_path):
    def run(name, content, **options):
        (tmp_path / name).write_bytes(content.encode())
        return [cells for _, cells in read_rows(tmp_path / name, **options)]

    return run


def read_cells(path):
    return [cells for _, cells in read_rows(path)]


def save_workbook(path, rows, merged_ranges=(), **cells):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for merged_range in merged_ranges:
        book.active.merge_cells(merged_range)
    for coordinate, value in cells.items():
        book.active[coordinate] = value
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "full name\nAnna Smith\nBob Jones\n", [["full name"], ["Anna Smith"], ["Bob Jones"]]),
        ("a.txt", "town\nNew York\nLos Angeles\n", [["town"], ["New York"], ["Los Angeles"]]),
        ("a.data", "a  0.5 x\nb  1.5   y\n", [["a", "0.5", "x"], ["b", "1.5", "y"]]),
        ("a.csv", "n;p\na;1,5\nb;2,5\n", [["n", "p"], ["a", "1,5"], ["b", "2,5"]]),
        ("a.csv", "id,tags\n1,a;b\n2,c|d\n", [["id", "tags"], ["1", "a;b"], ["2", "c|d"]]),
        ("a.csv", "1,a;b\n2,c;d;e\n", [["1", "a;b"], ["2", "c;d;e"]]),
        ("a.csv", '"a,b";c\n"d,e";f\n', [["a,b", "c"], ["d,e", "f"]]),
        ("a.tsv", "A\t1,2\nC\t10,11\n", [["A", "1,2"], ["C", "10,11"]]),
        ("a.tsv", "name\nc,d\n", [["name"], ["c,d"]]),
        ("a.tsv", '1\t"Open\n2\tx\n3\tsingle 7"\n', [["1", '"Open'], ["2", "x"], ["3", 'single 7"']]),
        ("a.txt", 'k\tv\n1\t"Open\n2\tsingle 7"\n', [["k", "v"], ["1", '"Open'], ["2", 'single 7"']]),
        ("a.tsv", '1\t"Heroes" single\n2\t"Low"\n', [["1", '"Heroes" single'], ["2", '"Low"']]),
        ("a.tsv", '"k"\t"v"\n1\t"a ""b"""\n', [["k", "v"], ["1", 'a "b"']]),
        ("a.tsv", 'k\tv\n1\t"two\nlines"\n', [["k", "v"], ["1", "two\nlines"]]),
    ],
)
def test_delimiter_and_quoting_preserve_cell_text(read, name, content, expected):
    assert read(name, content) == expected


@pytest.mark.parametrize(
    ("content", "is_ragged"),
    [
        ("1,Toy Story,Adventure;Comedy\n2,Jumanji,Adventure;Fantasy\n", False),
        ("a;1,5\nb;2,5\n", False),
        ("milk, whole;bread\ntea, green;cup\n", True),
        ("milk, whole;bread\ntea, green\n", True),
    ],
)
def test_ambiguous_delimiter_error_names_option(read, content, is_ragged):
    with pytest.raises(InputError, match="--delimiter"):
        read("a.csv", content, is_ragged=is_ragged)
    assert read("a.csv", content, delimiter=";")[0] == content.split("\n")[0].split(";")


def test_tsv_with_only_commas_requires_delimiter_option(read):
    with pytest.raises(InputError, match="--delimiter"):
        read("a.tsv", "a,b\nc,d\n")


def test_line_numbers_count_skipped_blank_and_continued_lines(tmp_path):
    (tmp_path / "a.csv").write_text("title\n" + "a,b\n" * 600 + '\n"c\nd",e\nf,g\n')
    assert [line for line, _ in read_rows(tmp_path / "a.csv", skip_rows=1)][-3:] == [601, 603, 605]


CELLS = st.text('ab,;|\t"\n\r=é', min_size=1, max_size=4) | st.just("_x000D_")


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".xlsx"])
@given(rows=st.lists(st.lists(CELLS, min_size=1, max_size=3), min_size=1, max_size=4))
def test_ragged_rows_round_trip(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.mktemp("rows") / f"a{suffix}"
    with path.open("wb") as file:
        write_rows(rows, file, suffix, ";", is_ragged=True)
    assert [list(filter(None, cells)) for _, cells in read_rows(path, is_ragged=True)] == rows


def test_merged_cells_repeat_their_value(tmp_path):
    rows = [["Title"], ["region", "a", "b"], ["North", 1, 2], [None, 3, None], ["South", 4, 5]]
    path = save_workbook(tmp_path / "a.xlsx", rows, ["A1:C1", "A3:A4", "B4:C4"])
    expected = [["Title", "", ""], rows[1], ["North", "1", "2"], ["North", "3", "3"], ["South", "4", "5"]]
    assert read_cells(path) == expected


def test_workbook_escapes_are_decoded_once(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", [["Brill_x000D_", "_x005F_x000D_", "_xD83D__xDE00_"]])
    assert read_cells(path) == [["Brill\r", "_x000D_", "\N{GRINNING FACE}"]]


def test_shared_strings_join_runs_and_omit_phonetic_text(tmp_path):
    with zipfile.ZipFile(save_workbook(tmp_path / "a.xlsx", [["x"]])) as source:
        members = {name: source.read(name).decode() for name in source.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet] = re.sub("<c .*</c>", '<c r="A1" t="s"><v>0</v></c>', members[sheet])
    override = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    members["[Content_Types].xml"] = members["[Content_Types].xml"].replace("</Types>", override)
    members["xl/sharedStrings.xml"] = (
        '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        "<si><r><t>a</t></r><r><t>_x005F_x000D_</t></r><rPh><t>ruby</t></rPh></si></sst>"
    )
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as target:
        for name, text in members.items():
            target.writestr(name, text)
    assert read_cells(tmp_path / "b.xlsx") == [["a_x000D_"]]


def test_stray_cell_error_names_cell(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", [[index, "x"] for index in range(2000)], XFD5="note")
    with pytest.raises(InputError, match="cell XFD5"):
        read_cells(path)
