"""The last stages of a datapath: from candidates to answers in wire format."""

from collections.abc import Sequence

from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import create_lanes
from cuemem.hdl.lib.encoder import Encoding, count_encoder_stages, priority_encoder
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, join_fields, reduce_and, reduce_or, split_fields
from cuemem.reference.records import AMBIGUOUS, NONE, UNIQUE
from cuemem.wire.spec import CoreSpec


@block
def _lane_encoder(
    clock: Wire,
    cue: Wire,
    guess: Wire,
    differs: Wire,
    no_match: Wire,
    lane: Wire,
    ambiguous: Wire,
    rules: bool,
) -> Logic:
    """Among ``rules``, candidates can differ where the cue is known, and a guess can be a wildcard."""
    sign, has_wildcards = len(cue) - 1, Bit(rules)

    @always(clock.posedge)
    def encode_lane() -> None:
        ambiguous.next = differs and (cue[sign] or has_wildcards)
        if no_match:
            lane.next = cue
        elif has_wildcards and guess[sign]:
            lane.next = guess
        elif not cue[sign]:
            lane.next = cue
        elif differs:
            lane.next = ~guess - 1  # the wire's UNDECIDED - guess
        else:
            lane.next = guess

    return encode_lane


@block
def answer_encoder(
    clock: Wire,
    spec: CoreSpec,
    cue: Wire,
    guesses: Sequence[Wire],
    differs: Sequence[Wire],
    no_match: Wire,
    answer: Wire,
) -> Logic:
    """After one cycle, the answer from each cluster's guess and whether another candidate ``differs``."""
    cue_lanes, lanes, ambiguous_flags = create_lanes(spec), create_lanes(spec), [Bit() for _ in guesses]
    is_ambiguous, is_unmatched, status = Bit(), Bit(), Vector(2)

    @always_comb
    def encode_status() -> None:
        if is_unmatched:
            status.next = NONE
        elif is_ambiguous:
            status.next = AMBIGUOUS
        else:
            status.next = UNIQUE

    return (
        split_fields(cue, cue_lanes),
        [
            _lane_encoder(
                clock, cue_lanes[i], guesses[i], differs[i], no_match, lanes[i], flag, spec.shape.wildcards
            )
            for i, flag in enumerate(ambiguous_flags)
        ],
        reduce_or(ambiguous_flags, is_ambiguous),
        delay_line(clock, no_match, is_unmatched),
        encode_status,
        join_fields([*lanes, status], answer),
    )


def count_decoder_stages(spec: CoreSpec) -> int:
    return count_encoder_stages(max(spec.shape.symbols)) + 1


@block
def layer_decoder(clock: Wire, spec: CoreSpec, cue: Wire, input_layer: Wire, answer: Wire) -> Logic:
    """After ``count_decoder_stages`` cycles, the answer that an ``input_layer`` gives.

    A known symbol is kept as long as any neuron of its cluster is active.
    """
    stages = count_decoder_stages(spec) - 1
    clusters = [Vector(size) for size in spec.shape.symbols]
    encodings = [Encoding(width) for width in spec.lanes["message"]]
    guesses, differs = [each.index for each in encodings], [each.multiple for each in encodings]
    all_active, no_match, delayed_cue = Bit(), Bit(), Vector(len(cue))

    @always_comb
    def detect_no_match() -> None:
        no_match.next = not all_active

    return (
        split_fields(input_layer, clusters),
        [priority_encoder(clock, *pair, stages) for pair in zip(clusters, encodings, strict=True)],
        reduce_and([encoding.found for encoding in encodings], all_active),
        detect_no_match,
        delay_line(clock, cue, delayed_cue, stages),
        answer_encoder(clock, spec, delayed_cue, guesses, differs, no_match, answer),
    )
