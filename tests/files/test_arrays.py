import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cuemem import CapacityError, InputError
from cuemem.files.arrays import read_array_file

RGBA = np.random.default_rng(0).integers(0, 256, (4, 6, 4), dtype=np.uint8)
GREY = RGBA[..., 0]


def write_png(path, width, height, depth, color_type, rows=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in chunks
        )
    )


def test_images_of_mixed_modes_take_the_channels_of_all(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    Image.fromarray(GREY).convert("P").save(tmp_path / "b.gif")
    assert np.array_equal(read_array_file([tmp_path]).array, [GREY, GREY])
    Image.fromarray(RGBA).save(tmp_path / "c.tiff")
    opaque = np.dstack([GREY] * 3 + [GREY * 0 + 255])
    assert np.array_equal(read_array_file([tmp_path]).array, [opaque, opaque, RGBA])


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_array_file([tmp_path]).array, [GREY])


def test_subdirectories_are_read_and_other_files_are_named(tmp_path, caplog):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    Image.fromarray(GREY).save(tmp_path / "sub/a.jfif", "JPEG")
    Image.fromarray(GREY).save(tmp_path / "b.png")
    for name in ("._b.png", "c.heic"):
        (tmp_path / name).write_text("not an image")
    assert [file.name.as_posix() for file in read_array_file([tmp_path]).images] == ["b.png", "sub/a.jfif"]
    assert "c.heic" in caplog.text and "._b" not in caplog.text


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: Image.fromarray(GREY.T).save(path), r"b\.png is 4 x 6"),
        (lambda path: Image.fromarray(GREY.astype(np.uint16)).save(path), "one depth"),
        (lambda path: write_png(path, 6, 4, 16, 2, bytes(37 * 4)), "16 bits"),
        (lambda path: path.write_bytes(b"P6 6 4 4095 " + bytes(144)), "16 bits|Too many colors"),
        (lambda path: write_png(path, 6, 4, 8, 0), "cannot be read as an image"),
        (lambda path: path.write_text("text"), "format is unknown"),
        (
            lambda path: Image.fromarray(GREY).save(
                path, save_all=True, append_images=[Image.fromarray(~GREY)]
            ),
            "several frames",
        ),
    ],
)
def test_image_that_cannot_be_read_whole_is_named(tmp_path, write, message):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    write(tmp_path / "b.png")
    with pytest.raises(InputError, match=message):
        read_array_file([tmp_path])


def test_too_many_photographs_are_refused_from_the_first_header(tmp_path):
    for index in range(60):
        write_png(tmp_path / f"{index}.png", 4000, 3000, 8, 2)  # without pixels, so decoding would fail
    with pytest.raises(CapacityError, match=r"60 images .* 2\.01 GiB.* limit .* 2 GiB"):
        read_array_file([tmp_path])


@pytest.mark.parametrize("array", [np.array([{}]), np.ones((0, 3)), np.ones(3, complex), np.float32(1)])
def test_npy_of_anything_but_real_rows_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy (is not|holds)"):
        read_array_file([tmp_path / "a.npy"])


@pytest.mark.parametrize(
    "text",
    ["1,-2.5\n3,4\n", "\ufeff1; -2.5;\r\n\r\n3;4;\r\n", " 1.0e+00  -2.5\n3 4", '"1"\t"-2.5"\n\t\n3\t4\n'],
)
def test_text_of_any_dialect_gives_the_same_rows(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read_array_file([tmp_path / "a.txt"]).array.tolist() == [[1, -2.5], [3, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "line 1, column 1: 'x'.*--skip-rows"),
        ("0,1,2,3\n5,6,7,8\n", "numbers the columns"),
        (",0,1\n0,5,6\n", "numbers the columns"),
        ("1,2\n3\n", "line 2: 1 values"),
        ("1,?\n3,4\n", "row 1, column 2 is empty"),
        ("\n", "no rows"),
    ],
)
def test_doubtful_text_is_refused_with_its_position(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_array_file([tmp_path / "a.csv"]).get_whole_array()
