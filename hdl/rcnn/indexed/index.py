"""The index: a LUT RAM for each digit, with a word for each value and a bit for each row of records.

A look-up is the forward pass (Equation 4). The AND of one word from each RAM marks the candidate rows::

    message -> digits -> address -> RAM -> word (all ones if erased) -> AND -> replace one bit -> candidates
                                     ^-----------------------------------------------------------'

An update takes the same path, one digit per cycle: it reads one word with the others neutral, replaces the
bit of one row, and writes the word back. So the RAMs need one port, and no write logic for each bit.
"""

from collections.abc import Sequence

from myhdl import always, block, modbv

from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, join_fields
from cuemem.hdl.rcnn.indexed.digits import DIGIT_STAGES, digit_encoders
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

WRITE_STAGES = 3  # the address, the word and the candidates
LOOKUP_STAGES = DIGIT_STAGES + WRITE_STAGES


class IndexPort:
    """The controller drives all but ``groups``.

    ==============  =========================================================================================
    ``message``     Looked up in every cycle
    ``groups``      The candidate rows, a signal for each group, LOOKUP_STAGES after ``message``
    ``hold``        Keep the digits that the encoders gave in the cycle before, as the subject of an update
    ``retain``      With ``message``, during ``hold``: do not update the held digits that this record shares
    ``updating``    Write ``connected`` for ``row`` and digit number ``step``. Hold for WRITE_STAGES more
    ``clearing``    Clear the words at address ``step``. Sweep WRITE_STAGES beyond the last address
    ==============  =========================================================================================
    """

    def __init__(self, spec: CoreSpec, row: Wire, step: Wire) -> None:
        geometry = spec.geometry
        self.message, self.row, self.step = Vector(spec.message_bits), row, step
        self.hold, self.retain, self.updating, self.connected, self.clearing = (Bit() for _ in range(5))
        offsets = range(0, geometry.row_count, geometry.group_size)
        self.groups = [Vector(min(geometry.group_size, geometry.row_count - low)) for low in offsets]


@block
def _digit_bank(
    clock: Wire,
    index: IndexPort,
    code: Wire,
    retain: Wire,
    word: Wire,
    write_data: Wire,
    number: int,
    initial: Sequence[int],
    wildcards: bool,
) -> Logic:
    """The connections of digit ``number``. Those of its wildcard, the last of ``initial``, are flip-flops."""
    width, row_count = len(code) - 1, len(word)
    address, is_wildcard, neutral, retained = Vector(width), Bit(), Bit(), Bit()
    selected, write_request, write_word, read_data = Bit(), Bit(), Bit(), Vector(row_count)
    wildcard_word, has_wildcards = Vector(row_count, initial[-1]), Bit(wildcards)
    use_word, use_wildcard, write_wildcard, clearing = Bit(True), Bit(), Bit(), Bit()

    @always(clock.posedge)
    def register_address() -> None:
        if index.clearing:
            address.next = index.step[width:]
        elif not index.hold:
            address.next = code[width:]
            is_wildcard.next = code[width]
        if not index.hold:
            retained.next = False
            neutral.next = code[width]
        else:
            neutral.next = index.step != number
            if retain and code[width:] == address and code[width] == is_wildcard:
                retained.next = True
        selected.next = index.clearing or (index.updating and index.step == number and not retained)
        write_request.next = selected
        write_word.next = write_request and (clearing or not (has_wildcards and is_wildcard))

    @always(clock.posedge)
    def read_word() -> None:
        zeros = modbv(0)[row_count:]
        if neutral:
            word.next = ~zeros
        else:
            word.next = read_data

    @always(clock.posedge)
    def read_word_or_wildcard() -> None:
        merged = modbv(0)[row_count:]
        use_word.next = not (index.hold and is_wildcard)
        use_wildcard.next = not index.hold or is_wildcard
        if use_word:
            merged[:] = read_data
        if use_wildcard:
            merged[:] = merged | wildcard_word
        word.next = merged
        if neutral:
            merged[:] = 0
            word.next = ~merged
        write_wildcard.next = write_request and (clearing or is_wildcard)
        if write_wildcard:
            wildcard_word.next = write_data

    write = WritePort(write_word, address, write_data)
    return (
        register_address,
        read_word_or_wildcard if wildcards else read_word,
        delay_line(clock, index.clearing, clearing, WRITE_STAGES - 1),
        ram(clock, address, read_data, write, "distributed", initial=initial[:-1], latency=0),
    )


@block
def _group_intersection(
    clock: Wire,
    words: list[Wire],
    clearing: Wire,
    group_select: Wire,
    row_select: Wire,
    connected: Wire,
    candidates: Wire,
    group: int,
) -> Logic:
    """The AND of ``words`` in one group of rows, with the selected row's bit replaced by ``connected``."""
    width, low = len(candidates), group * len(row_select)
    high = low + width

    @always(clock.posedge)
    def intersect_words() -> None:
        rows = modbv(-1)[width:]
        for i in range(len(words)):
            rows[:] = rows & words[i][high:low]
        if group_select[group]:
            if connected:
                rows[:] = rows | row_select[width:]
            else:
                rows[:] = rows & ~row_select[width:]
        if clearing:
            candidates.next = 0
        else:
            candidates.next = rows

    return intersect_words


@block
def row_index(clock: Wire, spec: CoreSpec, index: IndexPort, initial: Sequence[Sequence[int]]) -> Logic:
    """Serve ``index``. ``initial`` has, for each digit, the word of each value and then of the wildcard."""
    geometry = spec.geometry
    group_count, group_size = geometry.group_count, geometry.group_size
    offset_bits, row_bits = count_index_bits(group_size), len(index.row)
    codes = [Vector(digit.width + 1) for digit in geometry.digits]
    words, candidates = [Vector(geometry.row_count) for _ in codes], Vector(geometry.row_count)
    group_select, row_select = Vector(group_count), Vector(group_size)
    updating, clearing, retain, connected = Bit(), Bit(), Bit(), Bit()

    @always(clock.posedge)
    def decode_row() -> None:
        first_group = modbv(1)[group_count:]
        first_row = modbv(1)[group_size:]
        updating.next = index.updating
        connected.next = index.connected
        row_select.next = first_row << index.row[offset_bits:]
        group_select.next = 0
        if updating:
            group_select.next = first_group << index.row[row_bits:offset_bits]

    return (
        digit_encoders(clock, spec, index.message, codes),
        delay_line(clock, index.retain, retain, DIGIT_STAGES),
        [
            _digit_bank(clock, index, code, retain, words[i], candidates, i, initial[i], geometry.wildcards)
            for i, code in enumerate(codes)
        ],
        decode_row,
        delay_line(clock, index.clearing, clearing, WRITE_STAGES - 1),
        [
            _group_intersection(clock, words, clearing, group_select, row_select, connected, rows, group)
            for group, rows in enumerate(index.groups)
        ],
        join_fields(index.groups, candidates),
    )
