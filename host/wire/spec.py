"""The parameters of a core, and the sizes of its stream items that follow from them."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from cuemem.checks import check_choice
from cuemem.errors import BackendError, CapacityError, InputError
from cuemem.reference.records import Shape
from cuemem.wire.codes import FIELD_TABLE, IDENTITY, VERSION, WORD_BITS, Command, FieldDescriptor, Register
from cuemem.wire.index import DIGIT_BITS, IndexGeometry, count_index_bits

ARCHITECTURES = ("ram", "flipflop", "cnn", "indexed")  # in the order of the ARCHITECTURE register
STREAM_WIDTHS = (32, 64, 128, 256, 512, 1024)
MAX_CLUSTERS = 256
MAX_NEURONS = 1 << 16
MAX_CONNECTIONS = 1 << 27
MAX_FIELD_BITS = 62
MAX_INDEXED_RECORDS = 1 << 19
MAX_STORED = (1 << WORD_BITS) - 1

_COMMON_COMMANDS = (Command.RECALL, Command.STORE, Command.CLEAR, Command.READ)
_FURTHER_COMMANDS = {
    "exact": (),
    "indexed": (Command.PLACE, Command.REMOVE, Command.DELETE, Command.READ_SEQUENCE),
    **dict.fromkeys(["hashed", "cnn"], (Command.LOAD, Command.RESUME)),
    **dict.fromkeys(["lossy", "flipflop"], (Command.PLACE, Command.LOAD, Command.RESUME)),
}


def split_digits(size: int) -> tuple[int, ...]:
    """Return the widths, lowest first, of the near-equal bit fields that make up a symbol below ``size``."""
    width = count_index_bits(size)
    count = -(-width // DIGIT_BITS)
    return tuple((width + i) // count for i in range(count))


def _get_lane_bits(size: int) -> int:
    """Return the width of the narrowest signed lane for an alphabet of ``size``."""
    return next(width for width in (8, 16, 32, 64) if size < 1 << width - 1)


def _check_limit(description: str, size: int, limit: int) -> None:
    if size > limit:
        raise CapacityError(f"this core would have {size:,} {description}, and the limit is {limit:,}")


@dataclass(frozen=True)
class CoreSpec:
    """All that determines a core's hardware. Equal specifications give the same HDL.

    Parameters
    ----------
    shape : Shape
        An exact shape's one hidden size is the core's capacity. Architecture ``indexed`` rounds each alphabet
        up to a power of two, and ``cnn`` ignores ``shape.hidden``.
    architecture : {"ram", "indexed", "flipflop", "cnn"}
    stream_bits : int
        The width of both streams. 0 selects the narrowest that carries an answer in one beat.
    ultra_ram : bool
        Hold an indexed core's records in UltraRAM instead of block RAM.

    Raises
    ------
    InputError
        If the architecture does not run this shape.
    CapacityError
        If a size exceeds its limit.
    """

    shape: Shape
    architecture: str = "ram"
    stream_bits: int = 0
    ultra_ram: bool = False

    def __post_init__(self) -> None:
        self._check_architecture()
        shape = self.shape
        if shape.exact:
            shape = replace(shape, hidden=(max(shape.hidden[0], 1),))
        if self.is_indexed:
            symbols = tuple(1 << count_index_bits(size) for size in shape.symbols)
            columns = tuple(range(len(symbols))) if shape.indexed_columns is None else shape.indexed_columns
            shape = replace(shape, symbols=symbols, indexed_columns=columns)
        object.__setattr__(self, "shape", shape)
        self._check_limits()
        if self.stream_bits == 0:
            sufficient = [width for width in STREAM_WIDTHS if width >= self.answer_bits]
            object.__setattr__(self, "stream_bits", min(sufficient, default=STREAM_WIDTHS[-1]))
        if self.stream_bits not in STREAM_WIDTHS:
            raise InputError(f"stream_bits must be one of {STREAM_WIDTHS}, not {self.stream_bits!r}")

    def _check_architecture(self) -> None:
        check_choice("architecture", self.architecture, ARCHITECTURES)
        placement = self.shape.placement
        if self.shape.wildcards and not self.is_indexed:
            raise InputError(f"wildcards need architecture 'indexed', not {self.architecture!r}")
        if self.is_indexed and not self.shape.exact:
            raise InputError(f"architecture 'indexed' needs an exact memory, not placement {placement!r}")
        if self.architecture in ("flipflop", "cnn") and placement in ("exact", "hashed"):
            raise InputError(f"placement {placement!r} needs architecture 'ram', not {self.architecture!r}")
        if self.ultra_ram and not self.is_indexed:
            raise InputError(f"ultra_ram needs architecture 'indexed', not {self.architecture!r}")

    def _check_limits(self) -> None:
        _check_limit("bits in a field", count_index_bits(max(self.shape.symbols)), MAX_FIELD_BITS)
        if self.is_indexed:
            _check_limit("fields", len(self.shape.symbols), MAX_CLUSTERS)
            _check_limit("records", self.capacity, MAX_INDEXED_RECORDS)
        else:
            _check_limit("clusters in a layer", max(len(self.rows), len(self.columns)), MAX_CLUSTERS)
            _check_limit("neurons in a layer", max(sum(self.rows), sum(self.columns)), MAX_NEURONS)
            _check_limit("connections", sum(self.rows) * sum(self.columns), MAX_CONNECTIONS)

    @property
    def is_indexed(self) -> bool:
        return self.architecture == "indexed"

    @property
    def kind(self) -> str:
        """The datapath: ``lossy``, ``exact``, ``hashed``, ``indexed``, ``flipflop`` or ``cnn``."""
        if self.architecture != "ram":
            return self.architecture
        return self.shape.placement if self.shape.placement in ("exact", "hashed") else "lossy"

    @cached_property
    def geometry(self) -> IndexGeometry:
        """The rows and digits of an indexed core."""
        field_bits = tuple(map(count_index_bits, self.shape.symbols))
        return IndexGeometry(
            field_bits, self.capacity, self.shape.indexed_columns or (), self.shape.wildcards
        )

    @property
    def rows(self) -> tuple[int, ...]:
        """The sizes of the input clusters in hardware. An exact core has one for each digit of a symbol."""
        if self.shape.exact:
            return tuple(1 << width for size in self.shape.symbols for width in split_digits(size))
        return self.shape.symbols

    @property
    def columns(self) -> tuple[int, ...]:
        """The sizes of the clusters that ``hidden`` addresses. An indexed core has one, of all its slots."""
        if self.is_indexed:
            return (self.geometry.row_count * self.geometry.slot_count,)
        return self.shape.symbols if self.architecture == "cnn" else self.shape.hidden

    @property
    def capacity(self) -> int:
        return self.shape.hidden[0] if self.shape.exact else MAX_STORED

    @property
    def commands(self) -> tuple[Command, ...]:
        """The commands that this core implements."""
        return tuple(sorted(_COMMON_COMMANDS + _FURTHER_COMMANDS[self.kind]))

    @property
    def signature(self) -> int:
        sizes = [[int(size) for size in layer] for layer in (self.shape.symbols, self.columns)]
        return zlib.crc32(f"{VERSION} {self.kind} {sizes} {self.stream_bits}".encode())

    @cached_property
    def lanes(self) -> dict[str, tuple[int, ...]]:
        """The width in bits of each lane of each field of an item.

        An indexed core's fields can differ widely, so each has the narrowest lane. Elsewhere all are equal.
        """
        message = tuple(map(_get_lane_bits, self.shape.symbols))
        return {
            "message": message if self.is_indexed else (max(message),) * len(message),
            "hidden": (_get_lane_bits(max(self.columns)),) * len(self.columns),
            "word": (WORD_BITS,),
        }

    @property
    def message_bits(self) -> int:
        return sum(self.lanes["message"])

    @property
    def answer_bits(self) -> int:
        """The lanes and the status byte of an answer, or a word if that is longer."""
        return max(self.message_bits + 8, WORD_BITS)

    @property
    def beat_bytes(self) -> int:
        return self.stream_bits // 8

    @property
    def answer_beats(self) -> int:
        return -(-self.answer_bits // self.stream_bits)

    def count_item_beats(self, command: Command) -> int:
        return -(-sum(sum(self.lanes[field]) for field in command.fields) // self.stream_bits)

    @property
    def field_descriptors(self) -> tuple[int, ...]:
        """The words at FIELD_TABLE, which only an indexed core has."""
        widths = self.geometry.field_bits if self.is_indexed else ()
        return tuple(
            width
            | FieldDescriptor.INDEXED * (column in self.geometry.indexed_columns)
            | FieldDescriptor.WILDCARDS * self.shape.wildcards
            | FieldDescriptor.LAST * (column == len(widths) - 1)
            for column, width in enumerate(widths)
        )

    @property
    def constants(self) -> dict[int, int]:
        """The value at each address that never changes."""
        return {
            Register.IDENTITY: IDENTITY,
            Register.VERSION: VERSION,
            Register.SIGNATURE: self.signature,
            Register.ARCHITECTURE: ARCHITECTURES.index(self.architecture),
            Register.STREAM_BITS: self.stream_bits,
            Register.CAPACITY: self.capacity,
            **{FIELD_TABLE + 4 * i: word for i, word in enumerate(self.field_descriptors)},
        }

    def accepts_symbols(self, symbols: tuple[int, ...]) -> bool:
        """Return whether every symbol of the alphabets ``symbols`` is valid in this exact core."""
        own = self.shape.symbols
        return len(symbols) == len(own) and all(
            size <= limit for size, limit in zip(symbols, own, strict=True)
        )


def add_spare_codes(shape: Shape) -> Shape:
    """Return an exact ``shape`` with the largest alphabets that need no further bit and no wider lane."""
    if not shape.exact:
        return shape
    lane_limit = (1 << _get_lane_bits(max(shape.symbols)) - 1) - 1
    return replace(
        shape, symbols=tuple(min(1 << count_index_bits(size), lane_limit) for size in shape.symbols)
    )


def identify(read: Callable[[int], int], shape: Shape) -> CoreSpec:
    """Return the specification of the core whose registers ``read`` returns.

    Raises a BackendError unless it is a cuemem core that can hold a memory of ``shape``.
    """
    if (identity := read(Register.IDENTITY)) != IDENTITY:
        raise BackendError(f"the device is not a cuemem core: its identity is {identity:#010x}")
    hint = "Build the bitstream again from this memory, with cuemem overlay"
    if (version := read(Register.VERSION)) != VERSION:
        raise BackendError(f"the core implements protocol {version}, and this release {VERSION}. {hint}")
    signature = read(Register.SIGNATURE)
    spec = next((spec for spec in _iter_compatible_specs(read, shape) if spec.signature == signature), None)
    if spec is None:
        raise BackendError(
            f"the core was built for another memory than this {shape.placement} one, with symbols "
            f"{list(shape.symbols)}, hidden {list(shape.hidden)} and wildcards={shape.wildcards}. {hint}"
        )
    if shape.exact and spec.capacity < shape.hidden[0]:
        raise BackendError(f"the core holds {spec.capacity:,} records, not {shape.hidden[0]:,}. {hint}")
    return spec


def _iter_compatible_specs(read: Callable[[int], int], shape: Shape) -> Iterator[CoreSpec]:
    """Yield the cores that agree with the registers, and whose alphabets suit ``shape``."""
    with suppress(IndexError, InputError, CapacityError):
        architecture, stream_bits = ARCHITECTURES[read(Register.ARCHITECTURE)], read(Register.STREAM_BITS)
        if shape.exact:
            shape = replace(shape, hidden=(read(Register.CAPACITY),))
        if architecture == "indexed":
            spec = CoreSpec(_read_fields(read, shape), architecture, stream_bits)
            if spec.accepts_symbols(shape.symbols) and spec.shape.wildcards == shape.wildcards:
                yield spec
        else:
            yield CoreSpec(shape, architecture, stream_bits)
            yield CoreSpec(add_spare_codes(shape), architecture, stream_bits)


def _read_fields(read: Callable[[int], int], shape: Shape) -> Shape:
    words = [read(FIELD_TABLE)]
    while not words[-1] & FieldDescriptor.LAST and len(words) < MAX_CLUSTERS:
        words.append(read(FIELD_TABLE + 4 * len(words)))
    return replace(
        shape,
        symbols=tuple(1 << (word & FieldDescriptor.WIDTH) for word in words),
        indexed_columns=tuple(i for i, word in enumerate(words) if word & FieldDescriptor.INDEXED),
        wildcards=bool(words[0] & FieldDescriptor.WILDCARDS),
    )
