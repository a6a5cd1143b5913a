"""The constants of the protocol. The RTL, the driver, the C header and the manual all derive from them."""

from enum import Enum, IntEnum
from typing import TypeVar

IDENTITY = int.from_bytes(b"CUEM", "big")
VERSION = 1
TOP = "cuemem_core"  # the default name of the top module
RENAMED_CELL = "cuemem_named_core"  # in a block design, the cell of a core whose module has another name
ADDRESS_BITS = 12
WORD_BITS = 32
OKAY, SLAVE_ERROR = 0, 2

_CodeType = TypeVar("_CodeType", bound="Code")


class Code(IntEnum):
    """An integer constant with its ``description``."""

    description: str

    def __new__(cls: type[_CodeType], value: int, description: str = "", *_: object) -> _CodeType:
        member = int.__new__(cls, value)
        member._value_ = value
        member.description = description
        return member

    def __str__(self) -> str:
        """Return the number on every version of Python, since conversion to VHDL prints constants with it."""
        return str(self.value)

    def __format__(self, format_spec: str) -> str:
        return format(self.value, format_spec)


class Access(Enum):
    """A STROBE register holds a written value for one cycle, and reads as 0."""

    READ_ONLY, READ_WRITE, STROBE = range(3)


class Register(Code):
    """The AXI4-Lite registers: byte offset, description, implemented bits, access and value after reset."""

    def __init__(
        self, _: int, description: str, width: int = 32, access: Access = Access.READ_ONLY, reset: int = 0
    ) -> None:
        self.width, self.access, self.reset = width, access, reset
        self.is_writable = access is not Access.READ_ONLY

    IDENTITY = 0x00, f"Always {IDENTITY:#010x}, the letters CUEM"
    VERSION = 0x04, f"The protocol version, {VERSION}"
    SIGNATURE = 0x08, "A CRC-32 of the core's shape, architecture and stream width"
    ARCHITECTURE = 0x0C, "0 for `ram`, 1 for `flipflop`, 2 for `cnn`, 3 for `indexed`"
    STREAM_BITS = 0x10, "The width of TDATA"
    CAPACITY = 0x14, "The maximum number of records"
    CONTROL = 0x18, "The control bits. Reads as 0", 2, Access.STROBE
    PASSES = 0x1C, "Passes per cue, sampled at a header. 1 after reset; 0 acts as 1", 8, Access.READ_WRITE, 1
    BUSY = 0x20, "1 during a packet or a flush", 1
    FAULT = 0x24, "The fault of the latest packet", 8
    STORED = 0x28, "The number of records"
    CYCLES = 0x2C, "Cycles from header to trailer of RECALL packets, stalls included, modulo 2^32"
    CUES = 0x30, "Cues answered, modulo 2^32"
    BEATS = 0x34, "Input beats accepted since reset, modulo 2^32"
    OWNER = 0x38, "A token by which a host recognizes its own contents. 0 after reset", 32, Access.READ_WRITE


class Control(Code):
    """The bits of the CONTROL register."""

    FLUSH = 1, "Abort the current packet and its reply"
    RESET_COUNTERS = 2, "Set CYCLES and CUES to 0"


FIELD_TABLE = 0xC00  # the offset of an indexed core's read-only descriptors, one word per field


class FieldDescriptor(Code):
    """The masks of a word at FIELD_TABLE."""

    WIDTH = 0xFF, "The field's width in bits"
    INDEXED = 0x100, "The field is indexed"
    WILDCARDS = 0x200, "A stored field may be a wildcard"
    LAST = 0x400, "No field follows"


_MESSAGE, _ADDRESSED, _WITH_WORD = ("message",), ("message", "hidden"), ("message", "hidden", "word")


class Command(Code):
    """The first byte of a packet. No valid one-byte lane has these values.

    The ``fields`` of an item are a prefix of (message, hidden, word).
    """

    def __init__(self, _: int, description: str, fields: tuple[str, ...], is_answered: bool = False) -> None:
        self.fields, self.is_answered = fields, is_answered

    RECALL = 0xC0, "Answer each cue", _MESSAGE, True
    STORE = 0xC1, "Store each message where the core chooses", _MESSAGE
    PLACE = 0xC2, "Store each message under `hidden`; indexed: in the row of that slot", _ADDRESSED
    CLEAR = 0xC3, "Remove all contents", ()
    LOAD = 0xC4, "Add the 32 connections in `word`", _WITH_WORD
    READ = 0xC5, "Return the word that LOAD addresses; exact: the record in slot `hidden`", _ADDRESSED, True
    RESUME = 0xC6, "Set STORED to `word`, and the next hidden message to `hidden`", _WITH_WORD
    REMOVE = 0xC7, "Remove every record that the cue matches", _MESSAGE
    DELETE = 0xC8, "Remove the record that equals the message, wildcards included", _MESSAGE
    READ_SEQUENCE = 0xC9, "Return the sequence number of slot `hidden` as a word", _ADDRESSED, True


class Fault(Code):
    """The second byte of a trailer. A packet's items take effect up to its first fault, and no further."""

    NONE = 0, "The whole packet took effect"
    COMMAND = 1, "The core has no such command"
    LENGTH = 2, "The packet ended inside an item, a beat had a TKEEP bit low, or beats followed a CLEAR"
    SYMBOL = 3, "A lane was outside its alphabet, or was erased in a store"
    FULL = 4, "The core already holds as many records as it can"
