"""Bad input, saved files, summaries, and a device that fails."""

import sys

import numpy as np
import pytest

from cuemem import ERASED, RCNN, BackendError, CapacityError, FormatError, InputError, load
from cuemem.storage.writer import open_writer


@pytest.mark.parametrize(
    "rows, expected_message",
    [
        ([[1, 2]], "rows of 3 symbols"),
        ([[1, 2, 3], [1, 2]], "equal length|rows of 3"),
        (np.zeros((1, 1, 3)), "rows of 3 symbols"),
        (7, "rows of 3 symbols"),
        ([1, 2, 4], "cluster 2 holds 4"),
        ([1, -2, 3], "holds -2"),
        ([1, np.nan, 3], "holds nan"),
        ([1, np.inf, 3], "holds inf"),
        ([1, 0.5, 3], "holds 0.5"),
        ([1, 2**32, 3], "holds 4294967296"),
        ([1, 10**400, 3], "cluster 1"),
        (np.array([1, 2**64 - 1, 3], dtype=np.uint64), "holds 18446744073709551615"),
        ([1, None, 3], "integers"),
        (["1", "2", "3"], "integers"),
        (np.ma.masked_equal([1, 2, 3], 2), "masked"),
    ],
)
def test_store_and_recall_reject_invalid_symbols(rows, expected_message):
    net = RCNN([4, 4, 4])
    for call in (net.store, net.recall):
        with pytest.raises(InputError, match=expected_message):
            call(rows)
    assert net.stored == 0


def test_store_rejects_erased_without_wildcards():
    with pytest.raises(InputError, match="holds -1"):
        RCNN.fit([[0, ERASED]])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint64, np.float32, bool, object])
def test_integers_of_any_dtype_are_accepted(dtype):
    table = np.asfortranarray(np.eye(3).astype(int).astype(dtype))
    net = RCNN([2, 300, 2**30])
    net.store(table)
    assert net.recall(table).messages.tolist() == np.eye(3).tolist()


def test_memory_shares_no_array_with_caller():
    table, cues = np.array([[1, 2]], dtype=np.int32), np.array([[0, ERASED], [1, ERASED]], dtype=np.int32)
    net = RCNN.fit(table)
    table[:] = net.contents().records[:] = net.recall(cues, correct=True).messages[:] = 0
    assert net.recall(cues).messages.tolist() == [[0, ERASED], [1, 2]]


@pytest.mark.parametrize(
    "arguments, error",
    [
        ({"symbols": []}, InputError),
        ({"symbols": 64}, InputError),
        ({"symbols": np.array(64)}, InputError),
        ({"symbols": [4, 0]}, InputError),
        ({"symbols": [4, 2.5]}, InputError),
        ({"symbols": [2**62 + 1]}, CapacityError),
        ({"symbols": range(1, 10**12)}, CapacityError),
        ({"hidden": [10**8, 10**8 + 1]}, CapacityError),
        ({"hidden": [3, 5], "placement": "exact"}, InputError),
        ({"placement": "hashed"}, InputError),
        ({"hidden": [3, 5], "placement": "random"}, InputError),
        ({"passes": 0}, InputError),
        ({"backend": "fpga"}, InputError),
        ({"backend": "opencl"}, BackendError),
        ({"bitstream": "cuemem.bit"}, InputError),
    ],
)
def test_constructor_rejects_invalid_shape(arguments, error):
    with pytest.raises(error):
        RCNN(**{"symbols": [4, 4]} | arguments)


@pytest.mark.parametrize("hidden, symbols", [(None, [3, 9]), (None, [9]), ([3, 5], [9, 9])])
def test_widen_rejects_smaller_alphabets_and_lossy_memory(hidden, symbols):
    with pytest.raises(InputError):
        RCNN([4, 4], hidden).widen(symbols)


def test_missing_simulator_error_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuemem.overlay.simulated", None)
    with pytest.raises(BackendError, match=r"cuemem\[hdl\]"):
        RCNN([4, 4], backend="sim")


def test_failed_device_store_is_rolled_back(monkeypatch):
    net = RCNN([8, 5, 16, 11], [13, 16, 15], backend="sim")
    store = net.device.store

    def store_then_fail(*batch):
        store(*batch)
        raise BackendError("timed out")

    with monkeypatch.context() as patch, pytest.raises(BackendError):
        patch.setattr(net.device, "store", store_then_fail)
        net.store([1, 2, 3, 4])
    assert (net.stored, net.recall([1, 2, 3, 4]).status[0]) == (0, "none")


@pytest.mark.parametrize(
    "change, records",
    [
        ({"stored": 3}, [[1, 2], [0, 0]]),
        ({}, [[1, 2], [1, 2]]),
        ({}, [[1, 2], [4, 0]]),
        ({"hidden": [1]}, [[1, 2], [0, 0]]),
        ({"hidden": [10**6] * 2, "placement": "counter"}, [[1, 2], [0, 0]]),
        ({"symbols": [4, "4"]}, [[1, 2], [0, 0]]),
        ({"passes": 0}, [[1, 2], [0, 0]]),
        ({"wildcards": True}, [[1, 2], [0, 0]]),
        ({"indexed_columns": [2]}, [[1, 2], [0, 0]]),
        ({"sizing": {"error": 2}}, [[1, 2], [0, 0]]),
    ],
)
def test_load_rejects_inconsistent_fields(change, records, tmp_path):
    with open_writer(tmp_path / "net.cuemem", "records") as writer:
        writer.fields.update({"symbols": [4, 4], "placement": "exact", "stored": 2, "passes": 1} | change)
        writer.write_array("records", np.array(records, dtype=np.uint8))
    with pytest.raises(FormatError, match="damaged"):
        load(tmp_path / "net.cuemem")


def test_passes_are_saved_and_can_be_overridden(tmp_path):
    RCNN([4, 4], [3, 5], passes=7).save(tmp_path / "net.cuemem")
    assert [load(tmp_path / "net.cuemem", passes=passes).passes for passes in (None, 2)] == [7, 2]


def test_repr_reports_status_counts_and_shape():
    net = RCNN.fit([[0, 0, 1], [0, 1, 0]])
    answer = net.recall([[0, ERASED, ERASED], [0, 1, 1], *[[0, 0, 1]] * 10], correct=True)
    assert "12 cues: 10 unique, 2 ambiguous, 1 corrected" in repr(answer)
    assert "0 ? ?" in repr(answer) and "2 more" in answer._repr_html_()
    assert "exact" in repr(net) and net.backend == "numpy" and net.bits == 10 and net.placement == "exact"
