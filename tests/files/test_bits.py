import numpy as np
import pytest
from PIL import Image

from cuemem import InputError
from cuemem.files.bits import convert_to_bits, detect_array_kind, read_bit_file

PATTERN = np.array([[0, 1, 1], [1, 0, 0]], dtype=np.uint8)
WHITE, BLACK = PATTERN * 0 + 255, PATTERN * 0


@pytest.mark.parametrize(
    ("pixels", "expected_kind"),
    [
        (PATTERN.astype(bool), "bits"),
        (PATTERN, "bits"),
        (PATTERN * 255, "bits"),
        (PATTERN * 200 + 20, "bits"),
        (PATTERN.astype(np.uint16) * 65_535, "bits"),
        (np.dstack([PATTERN * 255] * 3), "bits"),
        (np.dstack([PATTERN * 255] * 3 + [WHITE]), "bits"),
        (PATTERN * 60, "vectors"),
        (PATTERN * 200 + np.arange(3, dtype=np.uint8), "vectors"),
        (PATTERN.astype(np.uint16) * 60_000 + np.arange(300, 303, dtype=np.uint16), "vectors"),
        (np.dstack([PATTERN * 255, BLACK, BLACK]), "vectors"),
        (np.dstack([BLACK] * 3 + [255 - PATTERN * 255]), "vectors"),
    ],
)
def test_images_of_any_depth_give_the_same_bits_but_are_bits_by_default_only_without_loss(
    tmp_path, pixels, expected_kind
):
    Image.fromarray(pixels).save(tmp_path / "a.PNG")
    assert read_bit_file([tmp_path], is_stored=True).array.tolist() == [PATTERN.tolist()]
    assert detect_array_kind([tmp_path]) == detect_array_kind([tmp_path / "a.PNG"]) == expected_kind


def test_levels_are_counted_over_all_images(tmp_path):
    for level in (200, 255):
        Image.fromarray(PATTERN * level).save(tmp_path / f"{level}.png")
    assert detect_array_kind([tmp_path]) == "vectors"
    with pytest.raises(InputError, match=r"200\.png and .*255\.png differ.*--kind vectors"):
        read_bit_file([tmp_path], is_stored=True)


@pytest.mark.parametrize(
    ("array", "expected_kind"),
    [
        (PATTERN.astype(float), "bits"),
        (np.asfortranarray(2 * PATTERN.astype(np.int8) - 1), "bits"),
        (np.array([[-1, 0, 1]]), "vectors"),
        (PATTERN * 255, "vectors"),
    ],
)
def test_binary_and_bipolar_arrays_are_bits(tmp_path, array, expected_kind):
    np.save(tmp_path / "a.npy", array)
    assert detect_array_kind([tmp_path / "a.npy"]) == expected_kind


@pytest.mark.parametrize(
    ("array", "message"),
    [(PATTERN * 7, r"\[0, 1\]: 7"), (PATTERN * np.nan, "nan"), (np.array([-1, 0, 1]), "0 is not -1 or 1")],
)
def test_convert_to_bits_names_the_first_other_value(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        convert_to_bits(tmp_path, array)
