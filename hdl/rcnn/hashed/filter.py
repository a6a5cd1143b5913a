"""The candidate filter, which tests a stride of completions per cycle, and forwards the few that pass.

A completion passes if the cue's hidden layer holds its neuron in every hidden cluster. The hash is linear,
so lane ``k`` finds its neuron by adding a constant to the hash of the stride's first completion. Each
lane reads its own copy of the layer, in LUT RAM::

    completion -> hash -> + k * multiplier -> copy of the layer -> AND of clusters -> FIFO -> serializer
"""

from collections.abc import Sequence

from myhdl import always, always_comb, block, modbv

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.encoder import (
    BitIteration,
    count_encoder_stages,
    set_bit_iterator,
)
from cuemem.hdl.lib.fifo import fifo
from cuemem.hdl.lib.ram import WritePort, ram
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, join_fields, split_fields
from cuemem.hdl.rcnn.hashed.banks import LayerWords
from cuemem.hdl.rcnn.hashed.completions import CompletionPort
from cuemem.hdl.rcnn.hashed.geometry import (
    BIT_INDEX_BITS,
    count_filter_lanes,
    count_neuron_bits,
    count_row_words,
)
from cuemem.hdl.rcnn.hashed.sums import count_hash_stages, message_hasher, modular_adder
from cuemem.reference.hashed import compute_multipliers
from cuemem.wire.codes import WORD_BITS
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

_TEST_STAGES = 3  # the sum, the RAM and the choice of a bit


class CandidateStream(Stream):
    """The completions that pass the filter, as messages. It is always ready.

    The counter must pause while ``queued`` is high, so the FIFO never holds more than the filter's stages.
    ``busy`` stays high as long as candidates remain.
    """

    def __init__(self, spec: CoreSpec) -> None:
        super().__init__(Vector(spec.message_bits))
        self.queued, self.busy = Bit(), Bit()


def count_filter_stages(spec: CoreSpec) -> int:
    """Return the cycles from a step of the counter to its first candidate, if none is queued."""
    return count_hash_stages(spec) + _TEST_STAGES + 3 + count_encoder_stages(count_filter_lanes(spec.shape))


@block
def _filter_lane(
    clock: Wire,
    layer: LayerWords,
    base: Wire,
    parallel_cluster: Wire,
    active: Wire,
    offsets: tuple[int, ...],
    size: int,
) -> Logic:
    """Whether neuron ``base + offsets[parallel_cluster]`` is ``active``."""
    offset, neuron, index = Vector(len(base)), Vector(len(base)), Vector(len(layer.index))
    word, bit_index = Vector(WORD_BITS), Vector(BIT_INDEX_BITS)

    @always(clock.posedge)
    def test_neuron() -> None:
        offset.next = offsets[parallel_cluster]
        bit_index.next = neuron[BIT_INDEX_BITS:]
        active.next = word[bit_index]

    return (
        modular_adder(clock, base, offset, neuron, size),
        extract_field(neuron, index, BIT_INDEX_BITS),
        ram(
            clock,
            index,
            word,
            WritePort(layer.valid, layer.index, layer.word),
            "distributed",
            depth=count_row_words(size),
        ),
        test_neuron,
    )


@block
def _cluster_filter(
    clock: Wire, spec: CoreSpec, counter: CompletionPort, layer: LayerWords, passed: Wire, cluster: int
) -> Logic:
    """A bit for each completion of the stride: whether its neuron in one hidden cluster is active."""
    size, weights = spec.columns[cluster], [*compute_multipliers(spec.shape)[:, cluster].tolist(), 0]
    base, active = Vector(count_neuron_bits(size)), [Bit() for _ in range(len(passed))]
    return (
        message_hasher(clock, spec, counter.message, base, cluster),
        [
            _filter_lane(
                clock,
                layer,
                base,
                counter.parallel_cluster,
                flag,
                tuple(k * weight % size for weight in weights),
                size,
            )
            for k, flag in enumerate(active)
        ],
        join_fields(active, passed),
    )


@block
def _symbol_inserter(parallel_cluster: Wire, first: Wire, offset: Wire, symbol: Wire, cluster: int) -> Logic:
    @always_comb
    def insert_offset() -> None:
        if parallel_cluster == cluster:
            symbol.next = first | offset
        else:
            symbol.next = first

    return insert_offset


@block
def _candidate_serializer(
    clock: Wire,
    spec: CoreSpec,
    parallel_cluster: Wire,
    passed: Wire,
    first: Wire,
    candidates: CandidateStream,
) -> Logic:
    """Emit, lowest first, the completions that ``passed`` in the stride that starts at ``first``."""
    new_strides, strides = (Stream(Vector(len(passed) + len(first))) for _ in range(2))
    firsts, symbols = create_lanes(spec), create_lanes(spec)
    offsets = BitIteration(len(symbols[0]), len(first))

    @always_comb
    def drive_status() -> None:
        new_strides.valid.next = passed != 0
        candidates.valid.next = offsets.valid
        candidates.queued.next = strides.valid
        candidates.busy.next = strides.valid or offsets.has_more

    return (
        join_fields([passed, first], new_strides.payload),
        fifo(clock, new_strides, strides),
        set_bit_iterator(clock, strides, len(passed), offsets),
        drive_status,
        split_fields(offsets.tag, firsts),
        [
            _symbol_inserter(parallel_cluster, firsts[i], offsets.payload, symbols[i], i)
            for i in range(len(symbols))
        ],
        join_fields(symbols, candidates.payload),
    )


@block
def candidate_filter(
    clock: Wire,
    spec: CoreSpec,
    counter: CompletionPort,
    layers: Sequence[LayerWords],
    candidates: CandidateStream,
) -> Logic:
    """Test each step of ``counter`` against the hidden layer that ``layers`` last delivered."""
    count, stages = count_filter_lanes(spec.shape), count_hash_stages(spec) + _TEST_STAGES
    passes, passed, first = [Vector(count) for _ in layers], Vector(count), Vector(len(counter.message))
    # The highest value in each cluster's last stride. A cue with nothing erased has one completion.
    last_offsets = (*((size - 1) % count for size in spec.rows), 0)
    stepped, last_stride, last_offset, last_stride_mask = (
        Bit(),
        Bit(),
        Vector(count_index_bits(count)),
        Vector(count),
    )

    @always(clock.posedge)
    def intersect_clusters() -> None:
        active = modbv(-1)[count:]
        last_offset.next = last_offsets[counter.parallel_cluster]
        last_stride_mask.next = ~(active << last_offset << 1)
        if last_stride:
            active[:] = last_stride_mask
        for i in range(len(passes)):
            active[:] = active & passes[i]
        if stepped:
            passed.next = active
        else:
            passed.next = 0

    return (
        [_cluster_filter(clock, spec, counter, layer, passes[i], i) for i, layer in enumerate(layers)],
        delay_line(clock, counter.step, stepped, stages),
        delay_line(clock, counter.last_stride, last_stride, stages),
        delay_line(clock, counter.message, first, stages + 1),
        intersect_clusters,
        _candidate_serializer(clock, spec, counter.parallel_cluster, passed, first, candidates),
    )
