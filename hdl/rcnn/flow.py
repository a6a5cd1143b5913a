"""Flow control of the datapaths that hold connections for every record.

Their pipelines never stall, so no enable has to reach thousands of flip-flops in one cycle. Instead a cue is
accepted only with a credit for every FIFO on its path. An item of any other command passes alone, and stays
on the port until it is complete.
"""

import numpy as np
from myhdl import always, always_comb, block

from cuemem.hdl.axi.interfaces import DatapathPort
from cuemem.hdl.axi.items import command_decoder
from cuemem.hdl.lib.fifo import credit_counter, fifo
from cuemem.hdl.lib.signals import Bit, Logic, Stream, Vector, Wire
from cuemem.reference.records import Connections, Contents
from cuemem.wire.codes import Command
from cuemem.wire.spec import CoreSpec


def get_initial_connections(spec: CoreSpec, contents: Contents | None) -> Connections:
    """Return the connections with which a core powers up."""
    if contents is None or contents.connections is None:
        return np.zeros((sum(spec.rows), sum(spec.columns)), dtype=np.bool_)
    return contents.connections


class Mode:
    """The port's command, decoded. It is stable before the first item of a packet is offered."""

    def __init__(self) -> None:
        self.recalling, self.reading, self.writing, self.clearing, self.loading = (Bit() for _ in range(5))


@block
def flow_controller(clock: Wire, port: DatapathPort, mode: Mode, busy: Wire, results: Stream) -> Logic:
    """Drive ``mode`` and the datapath's side of ``port``.

    ``busy`` means that an earlier cue needs the pipeline's first stage in this cycle. ``results`` has a
    transfer as each item completes. The payload for a READ must stay there until the next item.
    """
    has_credit, finished, answer_due, answer_taken = Bit(), Bit(), Bit(), Bit()
    new_answers = Stream(results.payload)
    decoded = (
        (mode.recalling, [Command.RECALL]),
        (mode.reading, [Command.READ]),
        (mode.clearing, [Command.CLEAR]),
        (mode.loading, [Command.LOAD]),
        (mode.writing, [Command.STORE, Command.PLACE, Command.CLEAR, Command.LOAD]),
    )

    @always(clock.posedge)
    def register_completion() -> None:
        finished.next = not mode.recalling and (results.valid or finished) and not port.items.ready

    @always_comb
    def drive_ready() -> None:
        port.items.ready.next = has_credit and (finished or (mode.recalling and not busy))
        new_answers.valid.next = (mode.recalling and results.valid) or (
            mode.reading and finished and has_credit
        )

    @always_comb
    def detect_transfers() -> None:
        answer_due.next = port.items.valid and port.items.ready and (mode.recalling or mode.reading)
        answer_taken.next = port.answers.valid and port.answers.ready

    return (
        [command_decoder(clock, port.command, members, flag) for flag, members in decoded],
        register_completion,
        drive_ready,
        detect_transfers,
        credit_counter(clock, answer_due, answer_taken, has_credit, port.idle),
        fifo(clock, new_answers, port.answers),
    )


class SerialJob:
    """One item's progress through a datapath that handles one at a time.

    ``start`` is high for one cycle, with the item on the port; any but a cue then stays there. The next item
    waits while ``busy``. ``done`` is high for one cycle, with a cue's answer in ``answer``. The answer to a
    READ must stay in ``read_data`` from then on.
    """

    def __init__(self, spec: CoreSpec) -> None:
        self.start, self.busy, self.done = Bit(), Bit(), Bit()
        self.answer, self.read_data = Vector(spec.answer_bits), Vector(spec.answer_bits)


@block
def serial_controller(clock: Wire, port: DatapathPort, mode: Mode, job: SerialJob) -> Logic:
    """Drive ``mode`` and the datapath's side of ``port``, and start each ``job``."""
    started, results = Bit(), Stream(Vector(len(job.answer)), job.done)

    @always(clock.posedge)
    def register_start() -> None:
        started.next = port.items.valid and not port.items.ready

    @always_comb
    def select_result() -> None:
        if mode.recalling:
            job.start.next = port.items.valid and port.items.ready
            results.payload.next = job.answer
        else:
            job.start.next = port.items.valid and not started
            results.payload.next = job.read_data

    return register_start, select_result, flow_controller(clock, port, mode, job.busy, results)
