"""Measuring a memory of records on the messages that it holds."""

from dataclasses import replace

from numpy.typing import ArrayLike

from cuemem.records.inputs import check_missing, check_rows
from cuemem.records.memory import RCNN
from cuemem.records.sizing.evaluator import Evaluator
from cuemem.records.sizing.report import SizingReport
from cuemem.reference.records import Decoded, Symbols


def measure(net: RCNN, messages: ArrayLike, missing: int | None = None) -> SizingReport:
    """Measure a memory on its own back end.

    Parameters
    ----------
    net : RCNN
        A memory without wildcards.
    messages : array-like of int, shape (records, clusters)
        The records that it holds.
    missing : int, optional
        Erased symbols in each cue, as in ``RCNN.fit``.

    Returns
    -------
    SizingReport
        The error, the floor and the false-unique rate.
    """
    shape = net.shape
    records = check_rows("messages", messages, shape.symbols)
    evaluator = Evaluator(records, shape.symbols, check_missing(missing, len(shape.symbols)))

    def recall_cues(cues: Symbols) -> Decoded:
        answer = net.recall(cues)
        return Decoded(answer.codes, answer.messages, answer.best)

    false_rate = 0.0 if shape.exact else evaluator.measure_false_rate(recall_cues, shape, net.passes)
    return replace(evaluator.measure_error(recall_cues, shape), false_rate=false_rate)
