"""The saved form of a label memory: its labels, its sets and its model. All cells follow from them."""

from dataclasses import asdict, fields
from itertools import count
from reprlib import repr as abbreviate

import numpy as np

from cuemem.arrays.ragged import RaggedArray
from cuemem.labels.inputs import MAX_TOTAL_LABELS
from cuemem.labels.matrices import Label
from cuemem.labels.snapshot import Snapshot
from cuemem.labels.vocabulary import MAX_LABELS, Vocabulary
from cuemem.reference.labels import MAX_SET_SIZE
from cuemem.reference.sensing import SensingConfig
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer

MODELS = ("pairs", "sensing")
SENSING_BOUNDS = {
    "measurements": (32, 512),
    "locations": (1, 1 << 24),
    "mask_length": (1, 32),
    "seed": (0, 2**63 - 1),
}


def dump_model(config: SensingConfig | None, writer: Writer) -> None:
    writer.fields["model"] = "pairs" if config is None else "sensing"
    if config is not None:
        writer.fields.update(asdict(config))
        writer.require_version(2)


def restore_model(reader: Reader) -> SensingConfig | None:
    """Return the configuration of a sensing memory, or None for model ``pairs``."""
    if (model := reader.get_field("model", str)) not in MODELS:
        raise reader.make_corruption_error(f"{abbreviate(model)} is not a model of label memory")
    if model == "pairs":
        return None
    names = [field.name for field in fields(SensingConfig)]
    if reader.version == 1:  # its masks tested the signs of measurements; the sets now place new ones
        reader.read_array("masks", np.uint16, [None, None])  # only to detect damage
        names = ["measurements"]
    return SensingConfig(**{name: reader.get_bounded_integer(name, *SENSING_BOUNDS[name]) for name in names})


def dump_sets(snapshot: Snapshot, writer: Writer) -> None:
    """Write a compact snapshot."""
    labels, sets = snapshot.labels, snapshot.sets
    writer.write_texts("labels", list(map(str, labels)))
    writer.write_array("integers", np.array([isinstance(label, int) for label in labels], dtype=np.uint8))
    writer.write_array("sizes", sets.lengths.astype(np.uint16))
    writer.write_array("sets", sets.indices)


def restore_sets(reader: Reader) -> Snapshot:
    """Read what ``dump_sets`` wrote, and check all that the reads rely on."""
    texts = reader.read_texts("labels")
    integer_flags = reader.read_array("integers", np.uint8, [len(texts)]).tolist()
    try:
        labels: list[Label] = [
            int(text) if flag else text for text, flag in zip(texts, integer_flags, strict=True)
        ]
    except ValueError as error:
        raise reader.make_corruption_error("a label that is marked as an integer is not one") from error
    indices = dict(zip(labels, count()))
    if len(labels) > MAX_LABELS or len(indices) < len(labels):
        raise reader.make_corruption_error(f"its labels repeat, or their number exceeds {MAX_LABELS:,}")

    sizes = reader.read_array("sizes", np.uint16, [None]).astype(np.int32)
    total = int(sizes.sum(dtype=np.int64))
    if ((sizes < 1) | (sizes > MAX_SET_SIZE)).any() or total > MAX_TOTAL_LABELS:
        raise reader.make_corruption_error("a set is empty, or the sets are too large")
    sets = RaggedArray.from_lengths(sizes, reader.read_array("sets", np.int32, [total]))
    if ((sets.indices < 0) | (sets.indices >= len(labels))).any() or (np.diff(sets.keys) <= 0).any():
        raise reader.make_corruption_error("a set is out of order, or has a label that is not listed")
    if not np.bincount(sets.indices, minlength=len(labels)).all():
        raise reader.make_corruption_error("a listed label is in no set")
    return Snapshot.from_compact_sets(sets, Vocabulary(indices))
