"""Fitting the network of ``suggest`` to the stored sets: some are held out, and their labels hidden."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.hashing import hash_splitmix64
from cuemem.arrays.ragged import Booleans, Integers, RaggedArray
from cuemem.labels.features import MAX_PAIRED_SET_SIZE, build_feature_tables
from cuemem.labels.ranking import iter_candidates
from cuemem.reference.suggestion import (
    CANDIDATE_COUNT,
    FEATURE_COUNT,
    HIDDEN_COUNT,
    LOG_OFFSET,
    NO_LABEL,
    STATISTIC_COUNT,
    Network,
    log2_fixed,
)

Floats = NDArray[np.float32]

_FOLD_COUNT = 8
_MAX_CUES = 20_000  # in one fold
_MAX_CELLS = 1_000_000  # that the cues of one fold activate
_MAX_TOTAL_LABELS = 200_000  # over the sets of all folds; no further fold starts beyond it
_TARGET_EXAMPLES = 15_000
_MIN_EXAMPLES = 200  # with fewer, the network keeps its initial weights
_MAX_STEPS = 800
_BATCH_SIZE = 256
_LEARNING_RATE = 0.03
_WEIGHT_DECAY = 4.0  # divided by the number of examples, so that a few cannot move the weights far
_MAX_WEIGHT = 1 << 12  # so that a hidden unit fits 32 bits

# Held-out sets cannot teach that users also ask for sets which they stored. So a label that makes the cue a
# stored set gains this much in log odds for each label of the cue, as a match by chance grows less likely.
# Where few held-out cues have such a match, the network learns nothing sound about one, and it is seldom
# chance. The bonus then grows with the inverse square of that rate, until a match always ranks first.
_BONUS, _MAX_BONUS = 0.3, 10.0
_RARE_MATCH_RATE = 0.15


def train_ranker(sets: RaggedArray, label_count: int) -> Network:
    """Return the network for sorted ``sets``. Hashes replace a generator, whose stream numpy may change."""
    # Initially one unit is always on, and adds the strengths of the three kinds of cell.
    noise = hash_splitmix64(np.arange(FEATURE_COUNT * HIDDEN_COUNT)) / 2.0**64 - 0.5
    weights = (noise * (12 / FEATURE_COUNT) ** 0.5).astype(np.float32).reshape(FEATURE_COUNT, HIDDEN_COUNT)
    biases, output_weights = np.zeros((2, HIDDEN_COUNT), dtype=np.float32)
    weights[:, 0], biases[0], output_weights[0] = 0, 30, 1
    weights[[0, STATISTIC_COUNT, 3 * STATISTIC_COUNT], 0] = 0.5
    mean, deviation = np.zeros(FEATURE_COUNT, dtype=np.float32), np.full(FEATURE_COUNT, 128, dtype=np.float32)

    bonus, examples = _BONUS, list(_iter_examples(sets, label_count))
    if sum(len(example[0]) for example in examples) >= _MIN_EXAMPLES:
        features, is_candidate, is_target = map(np.concatenate, zip(*examples, strict=True))
        match_rate = float((features[:, :, 0] > log2_fixed(LOG_OFFSET)).any(axis=1).mean())
        bonus = min(_BONUS * max(1, _RARE_MATCH_RATE / max(match_rate, 1e-3)) ** 2, _MAX_BONUS)
        observed = features[is_candidate]
        mean[:], deviation[:] = observed.mean(axis=0), observed.std(axis=0) + 16
        _run_adam([weights, biases, output_weights], (features - mean) / deviation, is_candidate, is_target)

    weights /= deviation[:, None]
    hidden_scale, output_scale = (
        _MAX_WEIGHT / np.abs(weights).max(),
        _MAX_WEIGHT / np.abs(output_weights).max(),
    )
    scaled = weights * hidden_scale, (biases - mean @ weights) * hidden_scale, output_weights * output_scale
    first, second, third = (np.rint(array).clip(-(1 << 30), 1 << 30).astype(np.int32) for array in scaled)
    return Network(first, second, third, bonus=min(int(bonus * hidden_scale * output_scale), 1 << 40))


def _iter_examples(sets: RaggedArray, label_count: int) -> Iterator[tuple[Integers, Booleans, Booleans]]:
    """For cues with the hidden label among their candidates, yield features, candidate and target masks."""
    if len(_hide_labels(sets, _MIN_EXAMPLES)[1]) < _MIN_EXAMPLES:
        return
    folds = (hash_splitmix64(np.arange(len(sets))) % np.uint64(_FOLD_COUNT)).astype(np.int32)
    example_count = 0
    for fold in range(_FOLD_COUNT):
        written = sets.take_rows(np.flatnonzero(folds != fold))
        cues, hidden_labels = _hide_labels(sets.take_rows(np.flatnonzero(folds == fold)), _MAX_CUES)
        cues = cues.filter_elements(np.bincount(written.indices, minlength=label_count)[cues.indices] > 0)
        tables = build_feature_tables(written, label_count)
        for rows, labels, features in iter_candidates(tables, cues, CANDIDATE_COUNT):
            is_target = labels == hidden_labels[rows, None]
            has_target = is_target.any(axis=1)
            example_count += int(has_target.sum())
            yield features[has_target].astype(np.int16), labels[has_target] != NO_LABEL, is_target[has_target]
        if example_count > _TARGET_EXAMPLES or (fold + 1) * len(sets.indices) > _MAX_TOTAL_LABELS:
            return


def _hide_labels(sets: RaggedArray, max_cues: int) -> tuple[RaggedArray, Integers]:
    """Return at most ``max_cues`` cues that are each a set less one label, and those labels."""
    rows = sets.row_indices
    offsets = np.flatnonzero(((sets.lengths > 1) & (sets.lengths <= MAX_PAIRED_SET_SIZE))[rows])
    offsets = offsets[np.argsort(hash_splitmix64(offsets))[:max_cues]]
    offsets = offsets[np.cumsum(sets.lengths[rows[offsets]] ** 2 // 2) <= _MAX_CELLS]
    whole, hidden_labels = sets.take_rows(rows[offsets]), sets.indices[offsets]
    return whole.filter_elements(whole.indices != hidden_labels.repeat(whole.lengths)), hidden_labels


def _run_adam(
    parameters: list[Floats], features: Floats, is_candidate: Booleans, is_target: Booleans
) -> None:
    """Update ``parameters`` to raise the target's softmax probability among each cue's candidates."""
    weights, biases, output_weights = parameters
    priors, means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(3))
    priors[1][0], priors[2][0] = biases[0], output_weights[0]
    step_count = min(_MAX_STEPS, 100 + len(features) // 4)
    batches = (hash_splitmix64(np.arange(step_count * _BATCH_SIZE)) % np.uint64(len(features))).astype(
        np.intp
    )
    for step, batch in enumerate(batches.reshape(step_count, _BATCH_SIZE)):
        # A stack of small products stays on one thread: BLAS threads would only stall a busy machine.
        inputs = features[batch].reshape(-1, _BATCH_SIZE, FEATURE_COUNT)
        hidden = np.maximum(inputs @ weights + biases, 0)
        scores = (hidden @ output_weights).reshape(-1, CANDIDATE_COUNT)
        scores = np.where(is_candidate[batch], scores, np.float32(-np.inf))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors = (odds / odds.sum(axis=1, keepdims=True) - is_target[batch]) / _BATCH_SIZE
        errors = errors.reshape(-1, 1, _BATCH_SIZE)
        is_on = (hidden > 0).astype(np.float32)
        gradients = (
            (inputs.swapaxes(1, 2) @ (is_on * errors.swapaxes(1, 2))).sum(axis=0) * output_weights,
            (errors @ is_on).sum(axis=(0, 1)) * output_weights,
            (errors @ hidden).sum(axis=(0, 1)),
        )
        rate = _LEARNING_RATE * (1 - step / step_count)
        for array, prior, gradient, mean, square in zip(
            parameters, priors, gradients, means, squares, strict=True
        ):
            gradient += _WEIGHT_DECAY / len(features) * (array - prior)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            array -= rate * mean / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-6)
