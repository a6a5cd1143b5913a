import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cuemem import load
from cuemem.display.samples import load_grey_digits

DIGITS = load_grey_digits()[::500]
ZEROS = np.zeros_like(DIGITS)
COLLECTIONS = {
    "dark photographs": np.stack([DIGITS // 4, DIGITS // 5, DIGITS // 8 + 3], axis=-1),
    "12 bits in 16": DIGITS.astype(np.uint16) * 16,
    "white icons on transparency": np.stack([ZEROS + 255] * 3 + [(DIGITS > 127) * np.uint8(255)], axis=-1),
    "red on black": np.stack([(DIGITS > 127) * np.uint8(255), ZEROS, ZEROS], axis=-1),
    "grey and alpha": np.stack([DIGITS, ~DIGITS], axis=-1),
}


def save_images(directory, images, suffix=".png"):
    Path(directory).mkdir(parents=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"{directory}/{index}{suffix}")


def open_images(directory, suffix=".png"):
    return np.array([np.asarray(Image.open(f"{directory}/{index}{suffix}")) for index in range(len(DIGITS))])


@pytest.mark.parametrize("name", COLLECTIONS)
def test_images_are_recalled_whole(cuemem, name):
    save_images("stored/class", COLLECTIONS[name])
    cuemem("store", "stored", "-o", "memory")
    assert "10 unique" in cuemem("recall", "memory", "stored", "-o", "answers").err
    assert np.array_equal(open_images("answers/class"), COLLECTIONS[name])


@pytest.mark.parametrize("name", ["dark photographs", "12 bits in 16", "white icons on transparency"])
def test_kind_bits_refuses_images_that_would_collapse(cuemem, name):
    save_images("stored", COLLECTIONS[name])
    assert "--kind vectors" in cuemem("store", "stored", "-o", "memory", "--kind", "bits", fails=True).err
    assert not Path("memory").exists()


@pytest.mark.parametrize("kind", [(), ("--kind", "bits")])
def test_jpeg_recalls_its_png(cuemem, kind):
    images = COLLECTIONS["red on black"]
    save_images("stored", images)
    save_images("cues", images, ".jpg")
    cuemem("store", "stored", "-o", "memory", *kind)
    assert "10 unique" in cuemem("recall", "memory", "cues", "-o", "answers").err
    assert np.array_equal(open_images("answers", ".jpg.png"), images[..., 0] > 0 if kind else images)


def test_option_of_one_kind_selects_that_kind(cuemem):
    save_images("grey", DIGITS)
    np.save("binary.npy", DIGITS > 127)
    cuemem("store", "grey", "-o", "bounded", "--locations", 100)
    cuemem("store", "binary.npy", "-o", "cosine", "--metric", "cosine")
    assert (load("bounded").kind, load("cosine").kind) == ("patterns", "vectors")


def test_cues_take_the_channels_of_the_memory_but_appends_lose_nothing(cuemem):
    save_images("grey", DIGITS)
    save_images("rgb", np.stack([DIGITS] * 3, axis=-1))
    save_images("red", COLLECTIONS["red on black"])
    save_images("deep", COLLECTIONS["12 bits in 16"])
    cuemem("store", "grey", "-o", "memory")
    cuemem("recall", "memory", "rgb/3.png", "-o", "answer.bmp")
    assert np.array_equal(Image.open("answer.bmp"), DIGITS[3])
    cuemem("store", "rgb", "-o", "memory", "--append")
    assert "colour" in cuemem("store", "red", "-o", "memory", "--append", fails=True).err
    assert "depth" in cuemem("recall", "memory", "deep", fails=True).err
    assert load("memory").stored == 10


@pytest.mark.parametrize("mask_name", ["mask.png", "mask.npy", "masks.npy"])
def test_mask_of_pixels_applies_to_every_channel(cuemem, mask_name):
    images, known = COLLECTIONS["dark photographs"], np.arange(28 * 28).reshape(28, 28) < 400
    save_images("stored", images)
    save_images("cues", np.where(known[..., None], images, np.uint8(255)))
    Image.fromarray(known).save("mask.png")
    np.save("mask.npy", known)
    np.save("masks.npy", np.broadcast_to(known[..., None], images.shape) * 255)
    np.save("small.npy", known[1:])
    cuemem("store", "stored", "-o", "memory")
    assert "10 unique" in cuemem("recall", "memory", "cues", "--mask", mask_name, "-o", "answers.npy").err
    assert np.array_equal(np.load("answers.npy"), images)
    assert "(27, 28)" in cuemem("recall", "memory", "cues", "--mask", "small.npy", fails=True).err
    assert "input" in cuemem("recall", "memory", "cues", "--mask", mask_name, "-o", mask_name, fails=True).err


@pytest.mark.parametrize("suffix", [".npy", ".csv", ".tsv", ".txt"])
def test_answers_can_be_stored_recalled_and_removed(cuemem, suffix):
    vectors = np.random.default_rng(0).normal(size=(20, 16)).astype(np.float32)
    np.save("vectors.npy", vectors)
    np.save("cues.npy", 3 * vectors[:5] + 0.1)
    cuemem("store", "vectors.npy", "-o", "memory", "--metric", "cosine")
    cuemem("recall", "memory", "cues.npy", "-o", answers := f"answers{suffix}")
    cuemem("store", answers, "-o", "copy", "--kind", "vectors")
    assert np.array_equal(load("copy").recall(vectors[:5]).values, vectors[:5])
    assert "5 unique" in cuemem("recall", "memory", answers).err
    assert "removed 5" in cuemem("remove", "memory", answers).err
    cuemem("store", answers, "-o", "memory", "--append")
    assert load("memory").recall(vectors[:6]).index.tolist() == [20, 21, 22, 23, 24, 5]


def test_statuses_are_logged_and_reported(cuemem):
    np.save("vectors.npy", [[1, 2, 3], [1, 2, 5], [9, 8, 7]])
    Path("cues.csv").write_text("9,?,7\n1,2,?\n?,?,?\n")
    cuemem("store", "vectors.npy", "-o", "memory")
    outcome = cuemem("recall", "memory", "cues.csv", "--report", "report.csv")
    assert outcome.out == "9 8 7\n1 2 3\n0 0 0\n" and "1 unique, 1 ambiguous, 1 none" in outcome.err
    assert list(csv.reader(Path("report.csv").read_text().splitlines())) == [
        ["cue", "status", "index", "distance"],
        ["0", "unique", "2", "0.0"],
        ["1", "ambiguous", "0", "0.0"],
        ["2", "none", "-1", "-1.0"],
    ]


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (("-o", "answers.xlsx"), "cannot be written as .xlsx"),
        (("-o", "answers.png"), "cannot be written as .png"),
        (("-o", "answers"), "not images"),
        (("--report", "vectors.npy"), "input"),
        (("--report", "memory"), "input"),
        (("--report", "a.csv", "-o", "a.csv"), "both"),
        (("--iterations", "2"), "does not apply"),
    ],
)
def test_unusable_output_or_option_is_refused_before_anything_is_written(cuemem, tokens, message):
    np.save("vectors.npy", np.eye(3) * 2)
    cuemem("store", "vectors.npy", "-o", "memory")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cuemem("recall", "memory", "vectors.npy", *tokens, fails=True).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
