"""Fills the tables of docs/wire.md from the declaration. To rewrite the page: python -m tests.wire.manual"""

import re
from pathlib import Path

from cuemem.wire.codes import Command, Control, Fault, FieldDescriptor, Register
from tests.hdl.reference_model import SMALL_CORES

PAGE = Path(__file__).parents[2] / "docs/wire.md"


def format_fields(command):
    return ", ".join(f"`{name}`" for name in command.fields) or "none"


def list_cores(command):
    kinds = [kind for kind, spec in SMALL_CORES.items() if command in spec.commands]
    return "all" if len(kinds) == len(SMALL_CORES) else ", ".join(kinds)


TABLES = {
    "registers": [
        ("Offset", "Name", "Access", "Meaning"),
        *(
            (f"`{r:#04x}`", r.name, "read, write" if r.is_writable else "read", r.description)
            for r in Register
        ),
    ],
    "control": [("Bit", "Name", "Effect"), *((c.bit_length() - 1, c.name, c.description) for c in Control)],
    "commands": [
        ("Code", "Name", "Item", "Answered", "Cores", "Effect"),
        *(
            (
                f"`{c:#04x}`",
                c.name,
                format_fields(c),
                "yes" if c.is_answered else "no",
                list_cores(c),
                c.description,
            )
            for c in Command
        ),
    ],
    "descriptor": [
        ("Mask", "Name", "Meaning"),
        *((f"`{d:#05x}`", d.name, d.description) for d in FieldDescriptor),
    ],
    "faults": [("Code", "Name", "Meaning"), *((f.value, f.name, f.description) for f in Fault)],
}


def update_tables(text):
    """``text`` with the table after each ``<!-- name -->`` regenerated."""
    for name, (head, *rows) in TABLES.items():
        table = "".join(f"| {' | '.join(map(str, row))} |\n" for row in (head, ["---"] * len(head), *rows))
        text, count = re.subn(rf"(<!-- {name} -->\n\n)(\|.*\n)*", rf"\g<1>{table}", text)
        assert count == 1, name
    return text


if __name__ == "__main__":
    PAGE.write_text(update_tables(PAGE.read_text("utf-8")), "utf-8")
