"""The connections of a hashed core: a RAM of words for each pair of an input and a hidden cluster.

The RAMs of one hidden cluster all read the same word of their symbol's row, and the words are ANDed::

    message -> hash -> neuron -> address -> RAM -> AND of rows -> bit of the neuron -> AND of clusters

That one path verifies a completion, stores a record, reads or loads a word, and gathers the hidden layer
of Equation 4 a word at a time.
"""

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import DatapathPort
from cuemem.hdl.lib.ram import WritePort, pack_rows, ram
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, join_fields, reduce_and, split_fields
from cuemem.hdl.rcnn.flow import Mode
from cuemem.hdl.rcnn.hashed.geometry import (
    BIT_INDEX_BITS,
    count_neuron_bits,
    count_row_words,
)
from cuemem.hdl.rcnn.hashed.sums import count_hash_stages, message_hasher
from cuemem.reference.rcnn import get_cluster_slices
from cuemem.reference.records import Connections
from cuemem.wire.codes import WORD_BITS
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

_WORD_STAGES = 4  # the neuron, the address, the RAM and the AND


def count_verify_stages(spec: CoreSpec) -> int:
    return count_hash_stages(spec) + _WORD_STAGES + 2


class LayerWords:
    """One hidden cluster of the gathered layer: while ``valid``, its word at ``index`` is ``word``."""

    def __init__(self, size: int) -> None:
        self.valid, self.index, self.word = (
            Bit(),
            Vector(count_index_bits(count_row_words(size))),
            Vector(WORD_BITS),
        )


class BankPort:
    """The inputs and outputs of the banks.

    ``verified`` follows ``message`` and ``verifying`` by ``count_verify_stages`` cycles. All other uses need
    ``message`` to have been stable that long, and ignore the clusters in ``erasures``. Then ``write_enable``
    adds the port's connections, or in a CLEAR zeroes cell ``step`` of every RAM; ``word`` answers a READ;
    and ``gathering`` sends word ``step`` of each hidden cluster to ``layers``.
    """

    def __init__(self, spec: CoreSpec, erasures: Wire, step: Wire) -> None:
        self.message, self.erasures, self.step = Vector(spec.message_bits), erasures, step
        self.verifying, self.gathering, self.write_enable = Bit(), Bit(), Bit()
        self.verified, self.word = Bit(), Vector(WORD_BITS)
        self.layers = [LayerWords(size) for size in spec.columns]


class _ClusterSignals:
    """What the RAMs of one hidden cluster share."""

    def __init__(self, size: int) -> None:
        self.index, self.write_mask, self.selected = (
            Vector(count_index_bits(count_row_words(size))),
            Vector(WORD_BITS),
            Bit(),
        )


@block
def _connection_bank(
    clock: Wire,
    mode: Mode,
    access: BankPort,
    shared: _ClusterSignals,
    symbol: Wire,
    erased: Wire,
    word: Wire,
    connections: Connections,
) -> Logic:
    """One RAM. Cell ``index * rows + symbol`` holds word ``index`` of the symbol's row."""
    rows, size = connections.shape
    cells = [
        cell for low in range(0, size, WORD_BITS) for cell in pack_rows(connections[:, low : low + WORD_BITS])
    ]
    depth, width = len(cells), count_index_bits(len(cells))
    index, row, pitch = Vector(width), Vector(width), rows % (1 << width)
    address, write_enable, write_data = Vector(width), Bit(), Vector(WORD_BITS)

    @always(clock.posedge)
    def compute_address() -> None:
        if not mode.clearing:
            address.next = index * pitch + row
        elif access.step < depth:
            address.next = access.step[width:]
        write_enable.next = access.write_enable and (mode.clearing or (shared.selected and not erased))

    @always_comb
    def merge_write_data() -> None:
        if mode.clearing:
            write_data.next = 0
        else:
            write_data.next = word | shared.write_mask

    return (
        join_fields([shared.index], index),
        join_fields([symbol], row),
        compute_address,
        merge_write_data,
        ram(
            clock,
            address,
            word,
            WritePort(write_enable, address, write_data),
            "block",
            initial=cells,
            depth=depth,
        ),
    )


@block
def _hidden_cluster(
    clock: Wire,
    spec: CoreSpec,
    port: DatapathPort,
    mode: Mode,
    access: BankPort,
    message: Wire,
    neutral: Wire,
    connected: Wire,
    read_word: Wire,
    cluster: int,
    connections: Connections,
) -> Logic:
    """One hidden cluster's RAMs. ``message`` is aligned with the neuron, and ``neutral`` with the words."""
    size, layer, count = spec.columns[cluster], access.layers[cluster], len(spec.rows)
    width, shared, lane = count_neuron_bits(size), _ClusterSignals(size), Vector(spec.lanes["hidden"][0])
    hashed, neuron, bit_index, delayed_bit_index = (
        Vector(width),
        Vector(width),
        Vector(BIT_INDEX_BITS),
        Vector(BIT_INDEX_BITS),
    )
    symbols, erased = (
        [Vector(count_index_bits(alphabet)) for alphabet in spec.rows],
        [Bit() for _ in spec.rows],
    )
    rows, length = [Vector(WORD_BITS) for _ in spec.rows], count_row_words(size)

    @always(clock.posedge)
    def select_neuron() -> None:
        first = modbv(1)[WORD_BITS:]
        shared.selected.next = lane < size
        neuron.next = 0
        if access.gathering:
            if access.step < length:
                neuron.next[width:BIT_INDEX_BITS] = access.step[width - BIT_INDEX_BITS :]
        elif mode.loading or mode.reading:
            if lane < size:
                neuron.next = lane[width:]
        else:
            neuron.next = hashed
        if mode.loading:
            shared.write_mask.next = port.word
        else:
            shared.write_mask.next = first << bit_index

    @always(clock.posedge)
    def intersect_rows() -> None:
        intersection = modbv(-1)[WORD_BITS:]
        for i in range(count):
            if not neutral[i]:
                intersection[:] = intersection & rows[i]
        layer.word.next = intersection
        connected.next = layer.word[delayed_bit_index]

    @always_comb
    def gate_word() -> None:
        if shared.selected:
            read_word.next = layer.word
        else:
            read_word.next = 0

    return (
        message_hasher(clock, spec, access.message, hashed, cluster),
        extract_field(port.hidden, lane, cluster * len(lane)),
        select_neuron,
        split_fields(neuron, [bit_index, shared.index]),
        [extract_field(message, symbol, i * spec.lanes["message"][0]) for i, symbol in enumerate(symbols)],
        split_fields(access.erasures, erased),
        [
            _connection_bank(
                clock, mode, access, shared, symbols[i], erased[i], rows[i], connections[neurons]
            )
            for i, neurons in enumerate(get_cluster_slices(spec.rows))
        ],
        intersect_rows,
        gate_word,
        delay_line(clock, bit_index, delayed_bit_index, _WORD_STAGES - 1),
        delay_line(clock, shared.index, layer.index, _WORD_STAGES - 1),
        delay_line(clock, access.gathering, layer.valid, _WORD_STAGES),
    )


@block
def connection_banks(
    clock: Wire, spec: CoreSpec, port: DatapathPort, mode: Mode, access: BankPort, connections: Connections
) -> Logic:
    """Serve ``access``, starting from ``connections``."""
    count, hashing = len(spec.columns), count_hash_stages(spec)
    message, neutral, complete, verify_valid = (
        Vector(len(access.message)),
        Vector(len(spec.rows)),
        Bit(),
        Bit(),
    )
    connected, all_connected, read_word = (
        [Bit() for _ in spec.columns],
        Bit(),
        [Vector(WORD_BITS) for _ in spec.columns],
    )

    @always(clock.posedge)
    def register_results() -> None:
        word = modbv(0)[WORD_BITS:]
        for i in range(count):
            word[:] = word | read_word[i]
        access.word.next = word
        access.verified.next = verify_valid and all_connected
        if complete:
            neutral.next = 0
        else:
            neutral.next = access.erasures

    return (
        delay_line(clock, access.message, message, hashing + 1),
        delay_line(clock, access.verifying, complete, hashing + _WORD_STAGES - 2),
        delay_line(clock, complete, verify_valid, 3),
        [
            _hidden_cluster(
                clock,
                spec,
                port,
                mode,
                access,
                message,
                neutral,
                connected[i],
                read_word[i],
                i,
                connections[:, neurons],
            )
            for i, neurons in enumerate(get_cluster_slices(spec.columns))
        ],
        reduce_and(connected, all_connected),
        register_results,
    )
