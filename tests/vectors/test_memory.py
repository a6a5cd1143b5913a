import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from cuemem import BackendError, CapacityError, FormatError, InputError, VectorMemory, load
from cuemem.storage.writer import open_writer
from tests.vectors import oracle

METRICS = ["euclidean", "cosine"]
IMAGES = np.random.default_rng(0).integers(1, 256, (30, 5, 4, 3), dtype=np.uint8)


def serialize(memory):
    memory.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["u1", "i2", ">i4", "u8", "f2", "f4", ">f8"])
def test_recall_returns_whole_vectors_in_their_type(dtype, metric):
    stored = IMAGES.astype(dtype)
    memory = load(io.BytesIO(serialize(VectorMemory.fit(stored, metric=metric))))
    cues = IMAGES + np.random.default_rng(1).normal(0, 10, IMAGES.shape)
    reading = memory.recall(cues)
    assert reading.values.dtype == stored.dtype.newbyteorder("=") and np.array_equal(reading.values, stored)
    assert reading.index.tolist() == list(range(30)) and set(reading.status) == {"unique"}
    assert np.allclose(reading.distance, oracle.compute_distances(stored, cues, metric).diagonal(), rtol=1e-4)


def test_bare_cue_gives_plain_values_and_no_cues_give_empty_arrays():
    memory = VectorMemory.fit(IMAGES)
    reading = memory.recall(IMAGES[3].tolist())
    assert (reading.status, reading.index, reading.distance, reading.values.shape) == (
        "unique",
        3,
        0,
        (5, 4, 3),
    )
    assert memory.find_nearest(IMAGES[3], k=2)[0].shape == (2,)
    assert memory.recall(IMAGES[:0]).values.shape == (0, 5, 4, 3)
    assert memory.find_nearest([], k=2)[0].shape == (0, 2)


@given(st.data(), st.sampled_from(METRICS), st.integers(1, 40), st.integers(1, 9), st.integers(1, 12))
def test_find_nearest_matches_oracle(data, metric, count, width, k):
    stored = data.draw(arrays.arrays(np.int8, (count, width), elements=st.integers(-3, 3)))
    stored = np.unique(np.vstack([stored[stored.any(axis=1)], np.ones((1, width), np.int8)]), axis=0)
    cues = data.draw(arrays.arrays(np.float32, (4, width), elements=st.integers(-4, 4)))
    known = data.draw(arrays.arrays(np.bool_, data.draw(st.sampled_from([(width,), (4, width)]))))
    indices, distances = VectorMemory.fit(stored, metric=metric).find_nearest(cues, k, mask=known)
    expected, found = oracle.compute_distances(stored, cues, metric, known), min(k, len(stored))
    assert np.allclose(distances[:, :found], np.sort(expected)[:, :found], atol=1e-5)
    assert np.allclose(np.take_along_axis(expected, indices[:, :found], 1), distances[:, :found], atol=1e-5)
    assert (indices[:, found:] == -1).all() and (distances[:, found:] == -1).all()
    if metric == "euclidean":  # the earliest of equals
        assert np.array_equal(indices[:, :found], expected.argsort(kind="stable")[:, :found])


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 12), max_size=6)), max_size=12))
def test_store_and_remove_match_a_dictionary(steps):
    memory, expected, store_count = VectorMemory(2, np.int16), {}, 0
    for is_removal, keys in steps:
        vectors = [[key, -key] for key in keys]
        if is_removal:
            assert memory.remove_vectors(vectors) == sum(expected.pop(key, None) is not None for key in keys)
        else:
            memory.store(vectors)
            expected = {**{key: store_count + keys.index(key) for key in keys}, **expected}
            store_count += len(keys)
        reading = memory.recall([[key, -key] for key in range(13)])
        assert {key: reading.index[key] for key in np.flatnonzero(reading.distance == 0)} == expected
        assert memory.stored == len(expected)
        if len(keys) % 2:
            memory = memory.to_backend("numpy")


def test_memory_shares_no_array_with_its_user():
    stored = IMAGES.copy()
    memory = VectorMemory.fit(stored)
    stored[:] = 0
    memory.recall(IMAGES).values[:] = 0
    cues = IMAGES.astype(np.float32)
    assert np.array_equal(memory.recall(cues).values, IMAGES) and np.array_equal(cues, IMAGES)


@pytest.mark.parametrize("metric", METRICS)
def test_unknown_elements_are_ignored_in_any_form(metric):
    memory = VectorMemory.fit(IMAGES, metric=metric)
    known = np.random.default_rng(2).random(IMAGES.shape) < 0.5
    cues = np.where(known, IMAGES, np.nan)
    for reading in (
        memory.recall(cues, mask=known),
        memory.recall(cues, mask=known.astype(int).tolist()),
        memory.recall(np.ma.masked_invalid(cues)),
        memory.recall(np.where(known[0], IMAGES, 255), mask=known[0]),
    ):
        assert np.array_equal(reading.values, IMAGES) and set(reading.status) == {"unique"}
        assert not reading.distance.any()


def test_cue_that_fits_two_vectors_is_ambiguous_and_one_with_no_information_is_none():
    memory = VectorMemory.fit([[1, 2, 3], [1, 2, 4], [9, 9, 9]])
    reading = memory.recall(
        [[1, 2, 0], [1, 2, 3.5], [0, 0, 0], [1e4, -1e4, 0]], mask=[[1, 1, 0], [1] * 3, [0] * 3, [1] * 3]
    )
    assert reading.status.tolist() == ["ambiguous", "ambiguous", "none", "none"]
    assert reading.index.tolist() == [0, 0, -1, -1] and not reading.values[2:].any()
    assert VectorMemory(3).recall([1, 2, 3]).status == "none"
    assert VectorMemory.fit([[1, 2, 3]], metric="cosine").recall([0, 0, 0]).status == "none"


@pytest.mark.parametrize(
    ("stored", "metric"),
    [
        ([[1.0, 2.0], [2.0, 4.0], [3.0, 6.0], [0.1, 0.2]], "cosine"),
        (2**62 + np.arange(12).reshape(6, 2), "euclidean"),
        (np.array([[2**64 - 1], [2**64 - 2]], np.uint64), "euclidean"),
        ([[1e-200], [2e-200], [0.0]], "euclidean"),
        (np.float32([[3e38, 1], [-3e38, 1], [3e38, 2], [1e-40, 0], [2e-40, 0]]), "euclidean"),
        (np.float32([[3e38, 1e38], [1e-30, 2e-30], [1e-30, 3e-30]]), "cosine"),
        (1e9 + np.eye(40) * 1e-3, "euclidean"),
        (np.eye(5, dtype=bool), "euclidean"),
        (np.eye(3, 70_000, 1, dtype=np.uint8) + 200, "euclidean"),
        ([[0, 0]], "euclidean"),
    ],
)
def test_stored_vector_is_its_own_match_at_any_scale(stored, metric):
    reading = VectorMemory.fit(stored, metric=metric).recall(stored)
    assert np.array_equal(reading.values, stored) and set(reading.status) == {"unique"}


@pytest.mark.parametrize("metric", METRICS)
def test_long_vectors_are_classified_from_a_sample_of_their_elements(metric):
    generator = np.random.default_rng(3)
    stored = generator.random((6, 300_000), np.float32)
    cues = stored + generator.normal(0, 1, stored.shape)
    reading = VectorMemory.fit(stored[:5], metric=metric).recall(cues, mask=np.arange(300_000) < 200_000)
    assert reading.index[:5].tolist() == [0, 1, 2, 3, 4] and (reading.status == "unique").tolist() == [
        True
    ] * 5 + [False]


def test_remove_vectors_compares_floats_at_the_stored_precision_and_integers_exactly():
    assert VectorMemory.fit(np.float32([[0.1, 0.0]])).remove_vectors([0.1, -0.0]) == 1
    assert VectorMemory.fit(np.uint8([[1, 0]])).remove_vectors([[1.5, 0], [257, 0]]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda memory: memory.store(np.ones((2, 4))), r"\(3,\) or \(count, 3\), not \(2, 4\)"),
        (lambda memory: memory.store([[1, 1, 1], [1, np.nan, 1]]), r"row 1 has nan at \[1\]"),
        (
            lambda memory: memory.store([[1, 1, 1], [1, 0.1, 1]]),
            "row 1 .* float64 values .* float32 would change",
        ),
        (lambda memory: memory.store([[2**24 + 1, 1, 1]]), "would change"),
        (lambda memory: memory.store([[1, 1, 1], [0, 0, 0]]), "row 1 of vectors is zero"),
        (lambda memory: memory.store([[1, 1, 1], [1, 1]]), "equal length"),
        (lambda memory: memory.store([["a", "b", "c"]]), "must be numbers"),
        (lambda memory: memory.store(np.ones((1, 3), complex)), "complex"),
        (lambda memory: memory.store(np.ma.masked_equal([[1, 2, 3]], 2)), "only cues"),
        (lambda memory: memory.remove_vectors([[1, 0, 0], [np.inf, 0, 0]]), "finite"),
        (lambda memory: memory.recall([1, -np.inf, 0]), "finite.*mask"),
        (lambda memory: memory.recall([1, 1e200, 0]), "within"),
        (lambda memory: memory.recall(5), "shape"),
        (lambda memory: memory.recall([1, 0, 0], mask=[1, 0]), "mask must have the shape"),
        (lambda memory: memory.recall([1, 0, 0], mask=np.ones((2, 3))), "mask must have the shape"),
        (lambda memory: memory.recall([1, 0, 0], mask=[1, 0.5, 0]), "booleans"),
        (lambda memory: memory.find_nearest([1, 0, 0], k=0), "k must be"),
    ],
)
def test_bad_input_is_rejected_and_changes_nothing(call, message):
    memory = VectorMemory.fit(np.eye(3, dtype=np.float32), metric="cosine")
    before = serialize(memory)
    with pytest.raises(InputError, match=message):
        call(memory)
    assert serialize(memory) == before


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: VectorMemory.fit([]), InputError),
        (lambda: VectorMemory.fit(3.0), InputError),
        (lambda: VectorMemory.fit(np.ones((2, 0))), InputError),
        (lambda: VectorMemory.fit(IMAGES, metric="manhattan"), InputError),
        (lambda: VectorMemory.fit(IMAGES, backend="ray"), BackendError),
        (lambda: VectorMemory.fit(IMAGES, device="no such device"), (BackendError, InputError)),
        (lambda: VectorMemory(3, "U1"), InputError),
        (lambda: VectorMemory((10_000, 10_000)), CapacityError),
    ],
)
def test_bad_construction_is_rejected(call, error):
    with pytest.raises(error):
        call()


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [2, 2]},
        {"shape": ["2"]},
        {"dtype": "object"},
        {"metric": "other"},
        {"store_count": 1},
        {"fitted_count": 1},
        {"indices": np.array([1, 0])},
        {"values": np.array([[np.nan, 1], [0, 1]])},
    ],
)
def test_load_rejects_inconsistent_fields(change):
    def write(contents):
        with open_writer(file := io.BytesIO(), "vectors") as writer:
            for name, value in contents.items():
                if isinstance(value, np.ndarray):
                    writer.write_array(name, value.astype(np.int64) if name == "indices" else value)
                else:
                    writer.fields[name] = value
        return io.BytesIO(file.getvalue())

    fields = {"shape": [2], "dtype": "float64", "metric": "euclidean", "store_count": 2}
    valid = {**fields, "values": np.eye(2), "indices": np.arange(2)}
    assert load(write(valid)).stored == 2
    with pytest.raises(FormatError, match="damaged"):
        load(write({**valid, **change}))


def test_tensor_cues_give_tensor_values(monkeypatch):
    class Tensor:
        device, dtype = SimpleNamespace(type="cpu"), "torch.uint8"

        def __init__(self, array):
            self.array = array

        def detach(self):
            return self

        def numpy(self):
            return self.array

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, as_tensor=Tensor))
    memory = VectorMemory.fit(Tensor(IMAGES))
    assert np.array_equal(memory.recall(Tensor(IMAGES), mask=Tensor(IMAGES > 50)).values.array, IMAGES)
