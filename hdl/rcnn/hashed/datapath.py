"""The hashed datapath's state machine, and its answer.

It takes one item at a time. A cue's known symbols give a hidden layer (Equation 4), which is gathered into
the filter. The filter tests every completion against that layer, and the banks verify those that pass.
"""

from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import DatapathPort, create_lanes
from cuemem.hdl.lib.signals import Bit, Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field, join_fields, split_fields
from cuemem.hdl.rcnn.answers import answer_encoder
from cuemem.hdl.rcnn.flow import Mode, SerialJob, get_initial_connections, serial_controller
from cuemem.hdl.rcnn.hashed.banks import BankPort, connection_banks, count_verify_stages
from cuemem.hdl.rcnn.hashed.completions import CompletionPort, completion_counter
from cuemem.hdl.rcnn.hashed.filter import CandidateStream, candidate_filter, count_filter_stages
from cuemem.hdl.rcnn.hashed.geometry import (
    count_row_words,
)
from cuemem.hdl.rcnn.hashed.sums import Term, weighted_sum
from cuemem.reference.hashed import SEARCH_BITS
from cuemem.reference.records import Contents
from cuemem.wire.index import count_index_bits
from cuemem.wire.spec import CoreSpec

_IDLE, _HASHING, _CLEARING, _GATHERING, _SEARCHING, _DRAINING, _ENDING = range(7)


class _Search:
    """One cue's search. ``exceeds_limit`` means too many erased bits, and ``decided`` a final answer."""

    def __init__(self, spec: CoreSpec) -> None:
        self.cue, self.erasures = Vector(spec.message_bits), Vector(len(spec.rows))
        self.starting, self.exceeds_limit, self.decided = Bit(), Bit(), Bit()


@block
def _erasure_counter(clock: Wire, spec: CoreSpec, search: _Search) -> Logic:
    """Find the cue's erasures, and whether they exceed SEARCH_BITS."""
    terms = [
        Term((i + 1) * spec.lanes["message"][0] - 1, 1, (size - 1).bit_length())
        for i, size in enumerate(spec.rows)
    ]
    maximum = max(sum(term.weight for term in terms), SEARCH_BITS + 1)
    erased, unknown_bits = [Bit() for _ in terms], Vector(count_index_bits(maximum + 1))

    @always(clock.posedge)
    def compare_with_limit() -> None:
        search.exceeds_limit.next = unknown_bits > SEARCH_BITS

    return (
        [extract_field(search.cue, flag, term.low) for flag, term in zip(erased, terms, strict=True)],
        join_fields(erased, search.erasures),
        weighted_sum(clock, search.cue, terms, unknown_bits, maximum + 1),
        compare_with_limit,
    )


@block
def _guess_register(
    clock: Wire,
    search: _Search,
    verified: Wire,
    found: Wire,
    cue_lane: Wire,
    symbol: Wire,
    guess: Wire,
    differs: Wire,
) -> Logic:
    """One cluster's first verified symbol, and whether another followed. An unsearched cue is ambiguous."""

    @always(clock.posedge)
    def register_result() -> None:
        if search.starting:
            guess.next = cue_lane
            differs.next = search.exceeds_limit
        elif verified and not found:
            guess.next = symbol
        elif verified and symbol != guess:
            differs.next = True

    return register_result


@block
def _answer_accumulator(
    clock: Wire, spec: CoreSpec, search: _Search, access: BankPort, answer: Wire
) -> Logic:
    """The answer that the completions verified so far give, two cycles after the last."""
    message, cue_lane, symbols, guesses = (
        Vector(len(access.message)),
        create_lanes(spec),
        create_lanes(spec),
        create_lanes(spec),
    )
    differs, ambiguous_mask, found, no_match = [Bit() for _ in cue_lane], Vector(len(cue_lane)), Bit(), Bit()

    @always(clock.posedge)
    def register_result() -> None:
        found.next = not search.starting and (found or access.verified)
        search.decided.next = found and ambiguous_mask == search.erasures

    @always_comb
    def detect_no_match() -> None:
        no_match.next = not found and not search.exceeds_limit

    return (
        delay_line(clock, access.message, message, count_verify_stages(spec)),
        split_fields(message, symbols),
        split_fields(search.cue, cue_lane),
        [
            _guess_register(
                clock, search, access.verified, found, cue_lane[i], symbols[i], guesses[i], differs[i]
            )
            for i in range(len(cue_lane))
        ],
        join_fields(differs, ambiguous_mask),
        register_result,
        detect_no_match,
        answer_encoder(clock, spec, search.cue, guesses, differs, no_match, answer),
    )


@block
def hashed_datapath(clock: Wire, spec: CoreSpec, port: DatapathPort, contents: Contents | None) -> Logic:
    hash_steps = count_verify_stages(spec) + 1
    gather_steps = (
        count_row_words(max(spec.columns)) + 1
    )  # the filter's first read must follow the last write
    drain_steps = count_filter_stages(spec) + count_verify_stages(spec)
    clear_steps = max(spec.rows) * count_row_words(max(spec.columns))
    mode, search, counter, candidates = Mode(), _Search(spec), CompletionPort(spec), CandidateStream(spec)
    state, step = (
        Vector(3),
        Vector(count_index_bits(max(hash_steps, gather_steps, drain_steps, clear_steps) + 1)),
    )
    job, access, ending = SerialJob(spec), BankPort(spec, search.erasures, step), Bit()

    @always(clock.posedge)
    def advance_state() -> None:
        step.next = step + 1
        if state == _IDLE:
            step.next = 0
            if job.start:
                search.cue.next = port.message
                state.next = _HASHING
        elif state == _HASHING:
            if step == hash_steps:
                step.next = 0
                if mode.clearing:
                    state.next = _CLEARING
                elif mode.recalling and not search.exceeds_limit:
                    state.next = _GATHERING
                else:
                    state.next = _ENDING
        elif state == _CLEARING:
            if step == clear_steps:
                state.next = _ENDING
        elif state == _GATHERING:
            if step == gather_steps:
                state.next = _SEARCHING
        elif state == _SEARCHING:
            step.next = 0
            if (counter.step and counter.last) or search.decided:
                state.next = _DRAINING
        elif state == _DRAINING:
            if candidates.busy:
                step.next = 0
            elif step == drain_steps:
                state.next = _ENDING
        else:
            state.next = _IDLE

    @always(clock.posedge)
    def select_message() -> None:
        access.verifying.next = candidates.valid
        if counter.rewind:
            access.message.next = counter.message
        elif candidates.valid:
            access.message.next = candidates.payload

    @always_comb
    def decode_state() -> None:
        job.busy.next = state != _IDLE
        ending.next = state == _ENDING
        search.starting.next = state == _HASHING
        counter.rewind.next = state != _SEARCHING and state != _DRAINING
        counter.step.next = state == _SEARCHING and not candidates.queued
        access.gathering.next = state == _GATHERING
        access.write_enable.next = state == _CLEARING or (state == _ENDING and mode.writing)

    return (
        serial_controller(clock, port, mode, job),
        advance_state,
        select_message,
        decode_state,
        _erasure_counter(clock, spec, search),
        completion_counter(clock, spec, search.cue, search.erasures, counter),
        candidate_filter(clock, spec, counter, access.layers, candidates),
        connection_banks(clock, spec, port, mode, access, get_initial_connections(spec, contents)),
        _answer_accumulator(clock, spec, search, access, job.answer),
        join_fields([access.word], job.read_data),
        delay_line(clock, ending, job.done),
    )
