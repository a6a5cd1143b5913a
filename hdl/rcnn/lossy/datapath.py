"""The datapath of the placements ``counter`` and ``fitted``: the paper's network, held in RAM.

A cue circulates through the forward and backward passes once for each requested pass. Many cues are in
flight at once, and since all make the same number of passes they stay in order.
"""

from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import DatapathPort
from cuemem.hdl.lib.fifo import fifo
from cuemem.hdl.lib.ram import pack_rows
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line
from cuemem.hdl.rcnn.answers import count_decoder_stages, layer_decoder
from cuemem.hdl.rcnn.flow import Mode, flow_controller, get_initial_connections
from cuemem.hdl.rcnn.forward import MATCH_STAGES, Lookup, forward_pass
from cuemem.hdl.rcnn.lossy.backward import BackwardPort, backward_pass
from cuemem.hdl.rcnn.words import word_reader
from cuemem.reference.rcnn import get_cluster_slices
from cuemem.reference.records import Contents
from cuemem.wire.spec import CoreSpec


@block
def lossy_datapath(clock: Wire, spec: CoreSpec, port: DatapathPort, contents: Contents | None) -> Logic:
    connections = get_initial_connections(spec, contents)
    mode, lookup = Mode(), Lookup(spec)
    layers = BackwardPort(spec, lookup.match, lookup.match_valid)
    recirculating, finished, done, pop = layers.save, Bit(), Bit(), Bit()
    cue, oldest_cue = Vector(len(port.message)), Vector(len(port.message))
    passes, oldest_passes, remaining_passes = Vector(8), Vector(8), Vector(8)
    decoded, read_data, answer = Vector(spec.answer_bits), Vector(spec.answer_bits), Vector(spec.answer_bits)

    @always_comb
    def issue_lookup() -> None:
        lookup.valid.next = recirculating or (port.items.valid and port.items.ready and mode.recalling)
        pop.next = layers.ending and mode.recalling
        if recirculating:
            lookup.message.next = cue
            passes.next = remaining_passes
        else:
            lookup.message.next = port.message
            passes.next = port.passes

    @always(clock.posedge)
    def recirculate_cue() -> None:
        cue.next = oldest_cue
        remaining_passes.next = oldest_passes - 1
        recirculating.next = pop and oldest_passes != 1
        finished.next = layers.ending and not (pop and oldest_passes != 1)

    @always_comb
    def select_answer() -> None:
        if mode.recalling:
            answer.next = decoded
        else:
            answer.next = read_data

    return (
        flow_controller(clock, port, mode, recirculating, Stream(answer, done)),
        issue_lookup,
        fifo(clock, Stream(lookup.message, lookup.valid), Stream(oldest_cue, ready=pop, always_valid=True)),
        fifo(clock, Stream(passes, lookup.valid), Stream(oldest_passes, ready=pop, always_valid=True)),
        forward_pass(
            clock,
            spec,
            port,
            mode,
            lookup,
            [pack_rows(connections[cluster]) for cluster in get_cluster_slices(spec.rows)],
        ),
        delay_line(clock, recirculating, layers.filtered, MATCH_STAGES),
        backward_pass(
            clock,
            spec,
            port,
            mode,
            layers,
            [pack_rows(connections.T[cluster]) for cluster in get_cluster_slices(spec.columns)],
        ),
        recirculate_cue,
        layer_decoder(clock, spec, cue, layers.inputs, decoded),
        delay_line(clock, finished, done, count_decoder_stages(spec)),
        word_reader(clock, spec, port.hidden, lookup.match, read_data),
        select_answer,
    )
