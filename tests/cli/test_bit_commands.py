from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cuemem import SDM, load
from cuemem.display import samples

PATTERNS = np.random.default_rng(1).integers(0, 2, (20, 128), dtype=np.int8)


@pytest.mark.parametrize("model", ["fitted", "kanerva", "jaeckel"])
def test_arrays_of_bits_are_denoised_and_keep_their_shape(cuemem, model):
    generator = np.random.default_rng(0)
    patterns = generator.integers(0, 2, (20, 15, 17)).astype(bool)
    np.save("patterns.npy", patterns)
    np.save("cues.npy", patterns ^ (generator.random(patterns.shape) < 0.03))
    cuemem("store", "patterns.npy", "-o", "memory", "--model", model, "--locations", 5000)
    cuemem("recall", "memory", "cues.npy", "-o", "clean.npy")
    assert np.array_equal(np.load("clean.npy"), patterns)
    assert cuemem("recall", "memory", "cues.npy").out.split()[0] == "".join(map(str, patterns[0].ravel() * 1))
    np.save("cues.npy", patterns[:, 1:])
    assert "238 bits" in cuemem("recall", "memory", "cues.npy", fails=True).err


def test_n_of_m_codes_are_completed(cuemem):
    codes = np.random.default_rng(0).permuted(np.tile(np.arange(256) < 11, (20, 1)), axis=1)
    np.save("codes.npy", codes)
    np.save("cues.npy", codes & (codes.cumsum(axis=1) > 1))
    cuemem("store", "codes.npy", "-o", "memory", "--model", "n-of-m")
    cuemem("recall", "memory", "cues.npy", "-o", "whole.npy")
    assert np.array_equal(np.load("whole.npy"), codes)


def test_directory_of_images_is_denoised_into_a_new_one(cuemem):
    images = samples.digits()[::500].reshape(-1, 28, 28)
    noisy = images ^ (np.random.default_rng(0).random(images.shape) < 0.08)
    for directory, stack in (("stored", images), ("cues", noisy)):
        Path(directory).mkdir()
        for index, image in enumerate(stack):
            Image.fromarray(image * 255).save(f"{directory}/{index}.png")
    cuemem("store", "stored", "-o", "memory")
    cuemem("recall", "memory", "cues", "-o", "clean")
    assert np.array_equal([np.asarray(Image.open(f"clean/{index}.png")) for index in range(10)], images)
    assert "exists" in cuemem("recall", "memory", "cues", "-o", "stored", fails=True).err


def test_default_memory_is_exact_under_append_and_remove(cuemem):
    digits = samples.digits()
    np.save("first.npy", digits[:300])
    np.save("more.npy", digits[300:3300])
    cuemem("store", "first.npy", "-o", "memory")
    cuemem("store", "more.npy", "-o", "memory", "--append")
    assert "300 unique" in cuemem("recall", "memory", "first.npy", "-o", "answers.npy").err
    assert np.array_equal(np.load("answers.npy"), digits[:300])
    assert "removed 3,000" in cuemem("remove", "memory", "more.npy").err
    assert load("memory").stored == 300


def test_remove_refuses_a_bounded_memory(cuemem):
    np.save("patterns.npy", PATTERNS)
    cuemem("store", "patterns.npy", "-o", "memory", "--locations", 100)
    assert "bounded" in cuemem("remove", "memory", "patterns.npy", fails=True).err


@pytest.mark.parametrize("suffix", [".npy", ".csv", ".tsv", ".txt"])
@pytest.mark.parametrize("low", [0, -1])
def test_answers_keep_the_encoding_of_the_cues_and_can_be_stored_again(cuemem, low, suffix):
    patterns = np.where(PATTERNS, 1, low)
    np.save("patterns.npy", patterns)
    cuemem("store", "patterns.npy", "-o", "memory")
    cuemem("recall", "memory", "patterns.npy", "-o", answers := f"answers{suffix}")
    cuemem("store", answers, "-o", "copy")
    assert np.array_equal(load("copy").read(patterns).bits, patterns)
    assert "20 unique" in cuemem("recall", "memory", answers).err


def test_rows_of_bits_are_a_table_with_a_header_or_a_table_option(cuemem):
    np.savetxt("bare.csv", PATTERNS, "%d", ",")
    np.savetxt(
        "headed.csv", PATTERNS, "%d", ",", header=",".join(f"c{index}" for index in range(128)), comments=""
    )
    for tokens in (["bare.csv", "--no-header"], ["headed.csv"]):
        cuemem("store", *tokens, "-o", "memory", "--force")
        assert load("memory").kind == "table"


def test_packed_memory_takes_bytes_or_bits(cuemem):
    packed = np.packbits(PATTERNS, axis=1)
    memory = SDM.fit(packed, encoding="packed")
    memory.write(packed)
    memory.save("memory")
    for cues in (packed, PATTERNS):
        np.save("cues.npy", cues)
        cuemem("recall", "memory", "cues.npy", "-o", "answers.npy")
        assert np.array_equal(np.load("answers.npy"), cues)


@pytest.mark.parametrize("model", ["fitted", "kanerva", "jaeckel"])
def test_mask_hides_any_value(cuemem, model):
    known = np.arange(128) % 4 > 0
    np.save("patterns.npy", 2 * PATTERNS - 1)
    np.save("cues.npy", (2 * PATTERNS - 1) * known)
    np.save("mask.npy", known)
    cuemem("store", "patterns.npy", "-o", "memory", "--model", model)
    assert "--mask" in cuemem("recall", "memory", "cues.npy", fails=True).err
    cuemem("recall", "memory", "cues.npy", "--mask", "mask.npy", "-o", "answers.npy")
    assert np.array_equal(np.load("answers.npy"), 2 * PATTERNS - 1)


def test_cue_with_status_none_is_returned_unchanged_and_named(cuemem):
    np.save("patterns.npy", PATTERNS[1:])
    np.save("cues.npy", PATTERNS[:2])
    cuemem("store", "patterns.npy", "-o", "memory")
    outcome = cuemem("recall", "memory", "cues.npy")
    assert outcome.out.split() == ["".join(map(str, row)) for row in PATTERNS[:2]]
    assert "none (nothing stored matches): row 0" in outcome.err
