"""The files that ``cuemem hdl`` writes for a user's own design, under Icarus, GHDL and a C compiler."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from cuemem import RCNN, TableMemory, read_table
from cuemem.cli.main import main
from cuemem.hdl.convert import sources
from cuemem.hdl.lib.ram import MAX_ARRAY_BITS
from cuemem.hdl.tools.vivado import MAX_LOOP_ITERATIONS
from cuemem.reference.records import Decoded, Shape
from cuemem.wire.codes import Command
from cuemem.wire.packets import pack, pack_reply
from cuemem.wire.spec import CoreSpec
from tests.hdl.reference_model import SMALL_CORES, make_preloaded_model
from tests.hdl.testbench import start_testbench
from tests.tools import require_tool

MAC_OPTIONS = "--fields mac:48,port:16 --capacity 50 --indexed-columns mac --name mac_table"
RULE_OPTIONS = "--fields source:9,protocol:2,action:3 --capacity 20 --wildcards --stream-bits 32 --name rules"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_core(options, language="verilog"):
    assert main(["hdl", *options.split(), "--language", language, "-o", "."]) == 0


def run_testbench(name, language):
    """Compile all cores in the directory together, and run one testbench."""
    if language == "verilog":
        command = f"{require_tool('iverilog')} -s {name}_tb -o tb *.v && vvp tb"
    else:
        command = f"{require_tool('ghdl')} -c --std=08 *.vhd -r {name}_tb --ieee-asserts=disable"
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize("language", ["verilog", "vhdl"])
def test_two_cores_compile_together_and_their_testbenches_check_them(language):
    write_core(MAC_OPTIONS, language)
    write_core(RULE_OPTIONS, language)
    for name in ("mac_table", "rules"):
        status, output = run_testbench(name, language)
        assert (status, "PASS" in output) == (0, True), output

    (path,) = {*Path().glob("rules.v"), *Path().glob("rules.vhd")}
    text, count = re.subn(r"(encoder0_status <?= (to_unsigned\()?)1\b", r"\g<1>0", path.read_text())
    assert count == 1
    path.write_text(text)
    status, output = run_testbench("rules", language)
    assert status != 0
    assert "FAIL: reply beat" in output


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({"hidden": [7, 35]}, ""),
        ({}, "--capacity 5"),
        pytest.param({"hidden": [35, 8], "placement": "hashed"}, "", marks=pytest.mark.slow),
        pytest.param({"hidden": [7, 35]}, "--architecture flipflop", marks=pytest.mark.slow),
        pytest.param({"hidden": [7, 35]}, "--architecture cnn", marks=pytest.mark.slow),
    ],
)
def test_testbench_passes_for_other_kinds(arguments, options):
    RCNN([5, 9, 4], **arguments).save("net.cuemem")
    write_core(f"net.cuemem --name table0 {options}")
    status, output = run_testbench("table0", "verilog")
    assert (status, "PASS" in output) == (0, True), output


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "g++ -x c++"])
def test_c_headers_agree_with_the_wire_description(compiler):
    write_core(MAC_OPTIONS)
    spec = CoreSpec(Shape((1 << 48, 1 << 16), (50,), "exact", indexed_columns=(0,)), "indexed")
    best = np.array([[0xA011_2233_4455, 9]])
    reply = pack_reply(spec, Command.RECALL, Decoded(np.ones(1), np.where([True, False], best, -1), best))
    Path("main.c").write_text(f"""
        #include <stdio.h>
        #include "mac_table.h"
        int main(void) {{
            uint8_t packet[MAC_TABLE_BEAT_BYTES + MAC_TABLE_RECALL_ITEM_BYTES] = {{0}}; const uint8_t answer[]
            = {{{", ".join(map(str, reply))}}}; mac_table_write_header(packet, MAC_TABLE_CMD_RECALL, 0x1234);
            mac_table_set_mac(packet + MAC_TABLE_BEAT_BYTES, mac_table_get_mac(answer));
            mac_table_set_port(packet + MAC_TABLE_BEAT_BYTES, MAC_TABLE_ERASED); for (unsigned i = 0; i <
            sizeof packet; i++) {{ printf("%02x", packet[i]); }} printf(" %d %d %u",
            (int)MAC_TABLE_GUESS(mac_table_get_port(answer)), answer[MAC_TABLE_STATUS_OFFSET],
                   MAC_TABLE_SIGNATURE);
        }}""")
    require_tool("g++")
    output = subprocess.check_output(
        f"{compiler} -Wall -Wextra -pedantic -Werror main.c && ./a.out", shell=True, text=True
    )
    request = pack(spec, Command.RECALL, np.where([True, False], best, -1), tag=0x1234)
    assert output == f"{request.tobytes().hex()} 9 1 {spec.signature}"


def test_header_comment_has_geometry_and_no_unsafe_column_name():
    Path("table.csv").write_text('Name,"*/ endmodule\nmodule x",name2\na,b,c\n')
    TableMemory.fit(read_table("table.csv", header=True)).save("table.cuemem")
    write_core("table.cuemem --capacity 100 --indexed-columns Name --name t")
    for name in ("t.v", "t.h"):
        text = Path(name).read_text()
        assert "100 records in 25 rows of 4" in text
        assert re.search(r"\] name: \d+ bits, indexed by .*\n.*\] field1: .*\n.*\] name2: ", text)
        assert "module x" not in text


@pytest.mark.parametrize("language", ["verilog", "vhdl"])
def test_clock_and_reset_have_interface_attributes(language):
    *_, text = sources(SMALL_CORES["lossy"], language).values()
    assert text.count("xilinx.com:signal:") == 2
    assert "ASSOCIATED_BUSIF s_axi:s_axis:m_axis" in text


def slow_case(*arguments):
    return pytest.param(CoreSpec(*arguments), marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "spec",
    [
        CoreSpec(Shape((2, 2), (65_536,), "exact")),
        slow_case(Shape((1000, 8, 8), (2304,), "hashed")),
        slow_case(Shape((3000, 2), (1500,))),
        slow_case(Shape((1 << 62, 1 << 62), (262_144,), "exact"), "indexed"),
        slow_case(Shape((64,) * 6, (59, 61, 67, 71, 73, 53)), "flipflop"),
        slow_case(Shape((64,) * 6, (1,)), "cnn"),
    ],
    ids=lambda spec: spec.kind,
)
def test_large_cores_stay_within_vivado_limits(spec):
    (text,) = sources(spec).values()
    variables = re.findall(r"(?:reg|wire) \[(\d+)(?:-1)?:0\] \w+(?: \[0:(\d+)-1\])?", text)
    assert (
        MAX_ARRAY_BITS / 1000
        < max((int(high) + 1) * int(depth or 1) for high, depth in variables)
        <= 1_000_000
    )
    loops = re.findall(r"for ?\(\w+=([^;]+); \w+[<>]=?([^;]+);", text)
    assert len(loops) == len(re.findall(r"\bfor ?\(", text))
    iterations = [abs(eval(stop.replace("/", "//")) - eval(start)) for start, stop in loops]
    assert max(iterations) <= MAX_LOOP_ITERATIONS == 65_536


def test_ram_that_is_split_by_width_keeps_its_contents(monkeypatch):
    monkeypatch.setattr("cuemem.hdl.lib.ram.MAX_ARRAY_BITS", 300)
    model = make_preloaded_model(spec := SMALL_CORES["lossy"])
    with start_testbench("myhdl", spec, model.contents()) as bench:
        bench.send_command(Command.STORE, model.store(model.draw_messages(2)))
        bench.assert_answers(model.contents(), model.cues(10))
