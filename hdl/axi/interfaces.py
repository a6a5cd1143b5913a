"""The shell's signal bundles. A top-level port is named after its bundle: ``s_axis_tdata``."""

from cuemem.hdl.lib.signals import Bit, Stream, Vector, Wire
from cuemem.wire.codes import ADDRESS_BITS, WORD_BITS
from cuemem.wire.spec import CoreSpec


class AxiStream:
    def __init__(self, width: int) -> None:
        self.tdata, self.tkeep, self.tlast = Vector(width), Vector(width // 8), Bit()
        self.tvalid, self.tready = Bit(), Bit()


class AxiLite:
    def __init__(self) -> None:
        self.awaddr, self.awvalid, self.awready = Vector(ADDRESS_BITS), Bit(), Bit()
        self.wdata, self.wstrb = Vector(WORD_BITS), Vector(WORD_BITS // 8)
        self.wvalid, self.wready = Bit(), Bit()
        self.bresp, self.bvalid, self.bready = Vector(2), Bit(), Bit()
        self.araddr, self.arvalid, self.arready = Vector(ADDRESS_BITS), Bit(), Bit()
        self.rdata, self.rresp, self.rvalid, self.rready = Vector(WORD_BITS), Vector(2), Bit(), Bit()


class DatapathPort:
    """The interface between the shell and a datapath, which has no reset: it completes every item.

    ============  ========  ==========================================================================
    Port          Driver    Meaning
    ============  ========  ==========================================================================
    ``command``   shell     A wire Command. It changes only while ``idle``, two cycles before an item
    ``passes``    shell     1 to 255, with the same timing
    ``items``     shell     A stream of validated items; CLEAR is one item. A slow command works on the
                            offered item, and raises ``ready`` when it has finished
    ``message``   shell     ``items.payload``: a lane for each input cluster. Its top bit means erased
    ``hidden``    shell     With the item: a lane for each of ``spec.columns``. In a STORE it is the counter
                            of Equation 7. In LOAD and READ, bits 5 and up select a word of the cluster
    ``word``      shell     With the item: the connections of a LOAD, lowest neuron first
    ``stored``    shell     The number of records before this item
    ``answers``   datapath  A stream of one answer for each answered item, in order, in wire format
    ``idle``      datapath  No accepted item is in progress, and no answer waits
    ``inserted``  indexed   One cycle for each record added, before ``ready``. Otherwise the shell drives it
    ``removed``   indexed   One cycle for each record removed, before ``ready``
    ``full``      indexed   The shell must refuse stores, although ``stored`` is below the capacity
    ============  ========  ==========================================================================
    """

    def __init__(self, spec: CoreSpec, stored: int = 0) -> None:
        self.command, self.passes, self.stored = Vector(8), Vector(8, 1), Vector(WORD_BITS, stored)
        self.message, self.hidden, self.word = (Vector(sum(lanes)) for lanes in spec.lanes.values())
        self.items, self.answers = Stream(self.message, ready=Bit()), Stream(Vector(spec.answer_bits))
        self.idle, self.inserted, self.removed, self.full = Bit(True), Bit(), Bit(), Bit()


def create_lanes(spec: CoreSpec, field: str = "message") -> list[Wire]:
    """Return a new signal for each lane of an item's ``field``."""
    return [Vector(width) for width in spec.lanes[field]]
