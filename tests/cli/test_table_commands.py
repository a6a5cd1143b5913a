import csv
import random
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

from cuemem import RCNN, load
from cuemem.display import samples
from tests.tools import require_module, require_tool

FRUIT = "name,colour,price\napple,red,0.50\nplum,blue,1.25\ncherry,red,007\n"


def search_rows(rows, cue):
    matches = {row for row in rows if all(known in ("?", cell) for known, cell in zip(cue, row, strict=True))}
    if not matches:
        return ["" if cell == "?" else cell for cell in cue] + ["none"]
    agreed = [cells[0] if len(set(cells)) == 1 else "" for cells in zip(*matches, strict=True)]
    return [*agreed, "unique" if len(matches) == 1 else "ambiguous"]


def sample_cues(rows, count):
    """Return cues with random erasures. A few are spliced from two rows, so that some match nothing."""
    generator = random.Random(0)
    cues = []
    for _ in range(count):
        row, other, erasure_rate = generator.choice(rows), generator.choice(rows), generator.random()
        row = row[:3] + other[3:] if generator.random() < 0.2 else row
        cues.append(["?" if generator.random() < erasure_rate else cell for cell in row])
    return cues


def test_penguins_match_search_on_numpy_and_core(cuemem):
    header, *rows = map(tuple, csv.reader(samples.penguins().read_text().splitlines()))
    cues = sample_cues(rows, 300)
    Path("cues.csv").write_text("\n".join(map(",".join, [header, *cues])))
    cuemem("store", samples.penguins(), "-o", "memory")
    answers = cuemem("recall", "memory", "cues.csv", "--unknown", "?", "--backend", "numpy")
    assert answers.rows == [[*header, "recall_status"], *(search_rows(rows, cue) for cue in cues)]
    assert {row[-1] for row in answers.rows[1:]} == {"unique", "ambiguous", "none"}
    require_tool("g++")
    assert cuemem("recall", "memory", "cues.csv", "--unknown", "?", "--backend", "sim").out == answers.out


def test_yeast_matches_search_on_numpy_and_core(cuemem, data):
    rows = [tuple(line.split()) for line in (data / "yeast.data").read_text().splitlines()]
    cues = sample_cues(rows, 200)
    Path("cues").write_text("\n".join(map("  ".join, cues)))
    error = cuemem("store", data / "yeast.data", "-o", "memory", fails=True).err
    assert "--no-header" in error and "--header" in error
    cuemem("store", data / "yeast.data", "-o", "memory", "--no-header")
    assert cuemem("recall", "memory", "cues").rows[1:] == [search_rows(rows, cue) for cue in cues]
    require_tool("g++")
    guesses = [
        cuemem("recall", "memory", "cues", "--guess", "--backend", name).out for name in ("numpy", "sim")
    ]
    assert guesses[0] == guesses[1]


@pytest.mark.parametrize(
    ("table", "cues", "expected"),
    [
        (FRUIT, "price, NAME\n.5,?\n7,\n", ["apple,red,0.50,unique", "cherry,red,007,unique"]),
        (FRUIT, "name\n PLUM \n", ["plum,blue,1.25,unique"]),
        (FRUIT, "colour\nteal\nred\n", [",teal,,none", ",red,,ambiguous"]),
        (FRUIT, "name,colour\n,\n?,NA\n", [",,,ambiguous"] * 2),
        (FRUIT, "name,colour\n", []),
        ("k,v\n1E3,a\n0E8,b\n2B7,c\n", "k\n0E5\n10E2\n", ["0E5,,none", "10E2,,none"]),
        ("gene\texons\nA\t1,2\nC\t10,11\n", "gene\nC\n", ["C,10,11,unique"]),
        ("full name\nAnna Smith\nBob Jones\n", "full name\nbob jones\n", ["Bob Jones,unique"]),
        ('k,v\na,=1+1\nb,"x\ry"\n', "k\na\nb\n", ["a,=1+1,unique", "b,x\ry,unique"]),
        ("k,v\nred,1\nRed,2\n", "k\nRed\nred \nRED\n", ["Red,2,unique", "red,1,unique", "RED,,none"]),
        ("k,v\n\u00e9,1\ne\u0301,2\n", "k\n\u00e9\n", ["\u00e9,,ambiguous"]),
        ("k,v\n0.5,a\n0.50,b\n", "k\n0.50\n0.5\n", ["0.50,b,unique", "0.5,a,unique"]),
        (
            "id,v\n1234567890123456789,a\n1234567890123456788,NA\n",
            "id\n1234567890123456788\n",
            ["1234567890123456788,NA,unique"],
        ),
        ("k,gap,same\na,,7\nb,,7\nc,,7\n", "k\nb\n", ["b,,7,unique"]),
        ("a,b,c\n0,0,1\n0,1,0\n1,0,0\n0,0,1\n", "a,b,c\n0,0,?\n0,0,0\n", ["0,0,1,unique", "0,0,0,none"]),
        (
            "k,v\ncaf\u00e9,1\n\u6771\u4eac,2\n",
            "k\nCAFE\u0301\n\u6771\u4eac\n",
            ["caf\u00e9,1,unique", "\u6771\u4eac,2,unique"],
        ),
        (
            "full name,age\nAnn Lee,3\nBo Li,4\n",
            "full name\nAnn Lee\nBo Li\n",
            ["Ann Lee,3,unique", "Bo Li,4,unique"],
        ),
    ],
)
def test_cues_find_the_stored_text(complete, table, cues, expected):
    assert complete(table, cues) == expected


def test_na_cue_requires_unknown_option_if_na_is_stored(cuemem, complete):
    table, cues = "country,code\nNamibia,NA\nNorway,NO\n", "code\nNO\nNA\n"
    assert complete(table, cues, recall=["--unknown", "?"])[1] == "Namibia,NA,unique"
    assert complete(table, cues, recall=["--unknown", "NA"])[1] == ",,ambiguous"
    error = cuemem("recall", "memory", "cues.csv", fails=True)
    assert "cues.csv, line 3" in error.err and "--unknown" in error.err and not error.out


def test_guess_takes_the_earliest_match(complete):
    assert complete(FRUIT, "colour\nred\n", recall=["--guess"]) == ["apple,red,0.50,ambiguous"]


def test_correct_repairs_one_wrong_or_unseen_cell(complete):
    cues = "name,colour,price\nplum,red,1.25\nplum,teal,1.25\nfig,teal,1.25\nplum,blue,?\n"
    assert complete(FRUIT, cues, recall=["--correct"]) == [
        "plum,blue,1.25,unique,True",
        "plum,blue,1.25,unique,True",
        "fig,teal,1.25,none,False",
        "plum,blue,1.25,unique,False",
    ]


def test_cues_may_keep_the_columns_that_were_not_stored(complete):
    options = ["--no-header", "--columns", "3,1", "--delimiter", "space"]
    assert complete("a x 1\nb y 2\n", "? y 1\n", options) == ["1,a,unique"]
    assert complete("a x 1\nb y 2\n", "2 ?\n", options) == ["2,b,unique"]
    assert complete("a x 1\nb y 2\n", " x 1\nb  \n", options) == ["1,a,unique", "2,b,unique"]
    assert complete(FRUIT, "name,colour,price\nplum,green,?\n", ["--columns", "name,price"]) == [
        "plum,1.25,unique"
    ]


def test_answers_can_be_cues_again(cuemem, complete):
    complete("a 1\nb 2\n", "a ?\n", ["--no-header", "--delimiter", "space"])
    cuemem("recall", "memory", "cues.csv", "-o", "answers.csv")
    assert cuemem("recall", "memory", "answers.csv").out == Path("answers.csv").read_text()


def test_misspelled_column_is_rejected(cuemem, complete):
    complete(FRUIT, "name\nplum\n")
    Path("cues.csv").write_text("name,color\nplum,red\n")
    assert "Did you mean 'colour'" in cuemem("recall", "memory", "cues.csv", fails=True).err


def test_levels_are_reported_and_a_cue_keeps_its_own_number(cuemem):
    Path("table.csv").write_text("id,size\n" + "".join(f"r{size},{size}\n" for size in range(100)))
    assert "'size' into 4 levels from 0 to 99" in cuemem("store", "table.csv", "-o", "m", "--levels", 4).err
    Path("cues.csv").write_text("id,size\nr3,\nr3,20.5\nr3,30\n,100\n")
    assert cuemem("recall", "m", "cues.csv").rows[1:] == [
        ["r3", "12", "unique"],
        ["r3", "20.5", "unique"],
        ["r3", "30", "none"],
        ["", "100", "none"],
    ]


def test_append_takes_new_values_and_any_column_order(cuemem, complete):
    complete(FRUIT, "colour\ngreen\n")
    Path("more.csv").write_text("price,name,colour\n3,lime,green\n")
    cuemem("store", "more.csv", "-o", "memory", "--append")
    assert cuemem("recall", "memory", "cues.csv").rows[1] == ["lime", "green", "3", "unique"]
    assert load("memory").net.stored == 4


@pytest.mark.parametrize(
    ("more", "options", "expected_message"),
    [
        (FRUIT, [], "--force"),
        ("name,colour\nfig,brown\n", ["--append"], "'price'"),
        ("name,colour,price,size\nfig,brown,1,2\n", ["--append"], "'size'"),
        (FRUIT, ["--append", "--levels", "4"], "--levels"),
        (FRUIT, ["--append", "--kind", "labels"], "kind table"),
        (FRUIT, ["--force", "--locations", "4"], "--locations"),
        (FRUIT, ["--force", "--key", "name"], "--key needs --append"),
        (FRUIT, ["--append", "--wildcard", "*"], "--wildcard cannot change"),
        ("name,price\n", ["--force"], "no rows"),
    ],
)
def test_rejected_store_changes_nothing(cuemem, complete, more, options, expected_message):
    complete(FRUIT, "name\nplum\n")
    Path("more.csv").write_text(more)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert expected_message in cuemem("store", "more.csv", "-o", "memory", *options, fails=True).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_lossy_memory_reports_error_and_rejects_append(cuemem, data):
    wine = data / "winequality-red.csv"
    report = cuemem("store", wine, "-o", "memory", "--levels", 64, "--bits", 250_000, "--missing", 2).err
    assert "floor" in report and load("memory").net.bits <= 250_000
    assert Path("memory").stat().st_size < 250_000 / 8 + 16_000
    assert "rebuild" in cuemem("store", wine, "-o", "memory", "--append", fails=True).err


def test_concurrent_appends_lose_nothing(complete):
    complete(FRUIT, "name\nplum\n")
    for index in range(6):
        Path(f"{index}.csv").write_text(
            "name,colour,price\n" + "".join(f"{index},{row},1\n" for row in range(3000))
        )
    command = [sys.executable, "-m", "cuemem", "store", "-o", "memory", "--append"]
    processes = [subprocess.Popen([*command, f"{index}.csv"]) for index in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert load("memory").net.stored == 3 + 6 * 3000


def test_cells_written_to_a_workbook_stay_text(cuemem, complete):
    complete("k,formula,code,error\na,=1+1,007,#N/A\n", "k\na\n")
    cuemem("recall", "memory", "cues.csv", "-o", "answers.xlsx")
    cells = list(load_workbook("answers.xlsx").active)[1]
    assert [cell.value for cell in cells] == ["a", "=1+1", "007", "#N/A", "unique"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_bare_network_recalls_and_removes_integers(cuemem):
    net = RCNN([4, 2**48, 4])
    net.store([[0, 1, 2], [3, 2**47 + 1, 1]])
    net.save("net")
    Path("cues").write_text("3,?,?\n4,?,?\n")
    assert cuemem("recall", "net", "cues").rows[1:] == [
        ["3", str(2**47 + 1), "1", "unique"],
        ["4", "", "", "none"],
    ]
    cuemem("remove", "net", "cues")
    assert load("net").contents().records.tolist() == [[0, 1, 2]]


def test_small_recall_imports_no_slow_package(complete):
    complete(FRUIT, "name\nplum\n")
    slow_imports = "{'myhdl', 'narwhals', 'openpyxl', 'pandas', 'pynq', 'pyopencl', 'scipy'}"
    code = "import sys, cuemem.cli.main as cli; cli.main(['recall', 'memory', 'cues.csv'])"
    code += f"; print({slow_imports} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("unique\nset()\n")


def test_comma_before_three_digits_requires_decimal_option(cuemem, complete):
    table, cues = "item,qty\nbolt,1500\nnut,1.5\n", 'qty\n"1,500"\n'
    assert complete(table, cues, recall=["--decimal", "point"]) == ["bolt,1500,unique"]
    assert complete(table, cues, store=["--decimal", "point"]) == ["bolt,1500,unique"]
    assert complete(table, cues, recall=["--decimal", "comma"]) == ["nut,1.5,unique"]
    error = cuemem("recall", "memory", "cues.csv", fails=True).err
    assert "cues.csv, column 'qty': '1,500'" in error and "--decimal" in error


def test_appended_decimal_commas_match_stored_ones(cuemem, complete):
    assert complete("n;p\na;1,5\n", "n;p\n?;1,5\n") == ["a,1,5,unique"]
    Path("more.csv").write_text("n;p\nc;1,5\nd;1.200,5\n")
    cuemem("store", "more.csv", "-o", "memory", "--append")
    assert cuemem("recall", "memory", "cues.csv").rows[1] == ["", "1,5", "ambiguous"]


def test_max_errors_tolerates_two_wrong_cells(complete):
    cues = "name,colour,price\nfig,teal,1.25\n"
    assert complete(FRUIT, cues, recall=["--max-errors", 2]) == ["plum,blue,1.25,unique,True"]


def test_all_lists_matching_rows(cuemem, complete):
    expected = ["1,apple,red,0.50", "1,cherry,red,007", "2,plum,blue,1.25"]
    assert complete(FRUIT, "colour\nteal\nred\nblue\n", recall=["--all"]) == expected
    outcome = cuemem("recall", "memory", "cues.csv", "--all", "--limit", 1)
    assert outcome.out.split() == ["cue_index,name,colour,price", *expected[::2]]
    assert "2 rows for 2 of 3 cues" in outcome.err
    assert "--all" in cuemem("recall", "memory", "cues.csv", "--limit", 1, fails=True).err


def test_append_with_key_and_remove_leave_no_text_in_file(cuemem, complete):
    complete(FRUIT, "name,colour\napple,?\n,\n")
    Path("more.csv").write_text("name,colour,price\nplum,purple,2\nlime,green,3\n")
    cuemem("store", "more.csv", "-o", "memory", "--append", "--key", "name")
    assert "removed 1 item" in cuemem("remove", "memory", "cues.csv").err
    expected = ["1,cherry,red,007", "1,plum,purple,2", "1,lime,green,3"]
    assert cuemem("recall", "memory", "cues.csv", "--all").out.split()[1:] == expected
    assert not any(text in Path("memory").read_bytes() for text in (b"apple", b"0.50", b"blue", b"1.25"))


def test_wildcard_rules_answer_unseen_values(complete):
    rules, cues = "host,port,action\na,22,deny\n*,22,log\n*,*,allow\n", "host,port\na,22\nb,22\nb,80\n"
    expected = ["a,22,deny,ambiguous", "b,22,log,ambiguous", "b,80,allow,unique"]
    assert complete(rules, cues, store=["--wildcard", "*"]) == expected


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".xlsx", ".parquet"])
def test_answers_in_each_format_are_readable_again(cuemem, complete, suffix):
    if suffix == ".parquet":
        require_module("pyarrow")
    complete('k,v\na,"""Open\tx"\nb,"7"" a;b|c\r"\nc,_x000D_\nd,007\n', "k\na\nb\nc\nd\n")
    expected = cuemem("recall", "memory", "cues.csv").out
    cuemem("recall", "memory", "cues.csv", "-o", f"answers{suffix}")
    cuemem("store", f"answers{suffix}", "-o", "again", "--columns", "k,v")
    assert cuemem("recall", "again", "cues.csv").out == expected
    assert "cannot be written" in cuemem("recall", "memory", "cues.csv", "-o", "a.json", fails=True).err


def test_parquet_keeps_types(cuemem):
    require_module("pyarrow")
    frame = pd.DataFrame(
        {"k": [5, 6, 7], "v": [0.5, None, 2], "t": pd.date_range("2024", periods=3, tz="UTC")}
    )
    frame.iloc[[0, 2, 1]].to_parquet("table.parquet")
    cuemem("store", "table.parquet", "-o", "memory")
    Path("cues.csv").write_text("k\n5\n6\n7\n")
    cuemem("recall", "memory", "cues.csv", "-o", "answers.parquet")
    assert pd.read_parquet("answers.parquet").drop(columns="recall_status").equals(frame)
    Path("broken.parquet").write_text("k\n5\n")
    assert "not a Parquet file" in cuemem("recall", "memory", "broken.parquet", fails=True).err


def test_workbook_with_merged_and_escaped_cells_matches_cues(cuemem):
    book = Workbook()
    for row in (["region", "town"], ["North", "Brill_x000D_"], [None, "Oakley"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save("table.xlsx")
    cuemem("store", "table.xlsx", "-o", "memory")
    Path("cues.csv").write_text("region,town\nNorth,?\n?,Brill\n?,Oakley\n")
    assert cuemem("recall", "memory", "cues.csv").rows[1:] == [
        ["North", "", "ambiguous"],
        ["North", "Brill\r", "unique"],
        ["North", "Oakley", "unique"],
    ]


def test_file_without_header_ignores_trailing_delimiter_and_rejects_padded_title(cuemem, complete):
    assert complete("a,1,x,\nb,2,y,\n", "b,,\n", ["--no-header"]) == ["b,2,y,unique"]
    Path("table.csv").write_text("Report,,\na,1,x\nb,2,y\n")
    assert "--skip-rows" in cuemem("store", "table.csv", "-o", "m", "--no-header", fails=True).err
    cuemem("store", "table.csv", "-o", "m", "--no-header", "--ragged", "pad")
    assert load("m").net.stored == 3
