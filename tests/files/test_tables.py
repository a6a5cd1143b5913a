import csv
import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from cuemem import InputError, read_table

CLEAN = "name,size,town\nAnn Lee,1.5,Köln\nBo,20,東京\nCy,0.25,NA\n"
ROWS = [tuple(line.split(",")) for line in CLEAN.splitlines()]


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(path, **options)
        return [tuple(table.names), *table.rows()]

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "   ").replace("Ann Lee", '"Ann Lee"').replace("\n", " \n "),
        "\n".join(",".join(f'"{cell}"' for cell in row) for row in ROWS),
        "\n\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("town,", "town"),
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_format_variants_equal_clean_file(read, content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    ("content", "expected_message", "options"),
    [
        ("Report\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
        ("Report,,\n,,\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
        ("# Exported, 2020\n# by me\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
        ("Who,,Where\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
        (CLEAN + "Di,1,2,3\n", "line 5 has 4 cells.*--ragged skip", {"ragged": "skip"}),
        (CLEAN.encode("shift_jis", "xmlcharrefreplace"), "line 3.*--encoding", None),
        (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        (CLEAN + 'Di,"1,2\nEd,1,2\n', "line 5: a quote", None),
        ("", "is empty", None),
    ],
)
def test_read_table_error_suggests_option(read, content, expected_message, options):
    with pytest.raises(InputError, match=expected_message):
        read(content)
    assert options is None or read(content, **options) == ROWS


@pytest.mark.parametrize(
    "content", ["a,1\nb,2\n", "red,x\nred,y\n", "A01,x\nB02,y\nA03,z\n", "2020-01-02,x\n2021-03-04,y\n"]
)
def test_first_row_resembling_data_requires_header_option(read, content):
    with pytest.raises(InputError, match=r"--no-header.*--header"):
        read(content)
    assert read(content, header=False)[1:] == read(content, header=True)


def test_short_rows_can_be_padded(read):
    assert read("a,b,c\nx,1,2\ny\n", ragged="pad")[2] == ("y", "", "")


def test_commas_in_numbers_are_not_rewritten(read):
    assert read("k\tv\na\t1,234\nb\t12\n")[1] == ("a", "1,234")
    assert read("k;v\na;1,2\nb;3,4\n")[1] == ("a", "1,2")


def test_one_column_keeps_its_spaces(read):
    assert read("town\nNew York\nLos Angeles\n") == [("town",), ("New York",), ("Los Angeles",)]


def test_index_column_needs_no_name(read):
    assert read(",a\n0,x\n1,y\n")[0] == ("column_1", "a")


@given(
    st.lists(
        st.tuples(*[st.text().map(lambda text: text.replace("\0", ""))] * 3).filter(any),
        min_size=1,
    )
)
def test_quoted_text_round_trips(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("any") / "table.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("a", "b", "c"), *rows])
    assert list(read_table(path, header=True).rows()) == rows


def save_workbook(path, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook_values_are_read_as_text(tmp_path):
    rows = [
        [],
        [None, "k", "v"],
        [None, "007", 1.5],
        [],
        [None, True, datetime.date(2020, 1, 2)],
        [None, 3.0],
    ]
    table = read_table(save_workbook(tmp_path / "a.XLSX", notes=[["Read me"]], data=rows))
    assert (table.names, list(table.rows())) == (
        ["k", "v"],
        [("007", "1.5"), ("TRUE", "2020-01-02"), ("3", "")],
    )


def test_workbook_with_two_tables_requires_sheet_option(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", old=[["k"], [1]], new=[["k"], [2]])
    with pytest.raises(InputError, match=r"'old', 'new'.*--sheet"):
        read_table(path)
    assert list(read_table(path, sheet="new").rows()) == [("2",)]


def test_unevaluated_formula_and_damaged_workbook_are_rejected(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", data=[["k"], ["=1+1"]])
    with pytest.raises(InputError, match="cell A2"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "has_header", "shape"),
    [
        ("yeast.data", False, (1484, 10)),
        ("abalone.csv", False, (4177, 9)),
        ("cifar10-100.csv", False, (100, 3073)),
        ("penguins.csv", None, (344, 8)),
        ("winequality-red.csv", None, (1599, 12)),
        ("mushrooms.csv", None, (8124, 23)),
    ],
)
def test_public_files_load(data, name, has_header, shape):
    table = read_table(data / name, header=has_header)
    assert (len(table), len(table.names)) == shape
