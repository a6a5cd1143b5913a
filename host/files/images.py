"""Images, and directories of them, as arrays that keep every channel and level.

An image has the shape (height, width) if it is grey, and otherwise a last axis of 2 (grey and alpha), 3 (RGB)
or 4 (RGBA) channels.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import iter_batches
from cuemem.errors import CapacityError, InputError

if TYPE_CHECKING:
    from PIL.Image import Image

log = logging.getLogger("cuemem")

IMAGE_SUFFIXES = (
    *(".png", ".bmp", ".gif", ".pbm", ".pgm", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
    *(".avif", ".jfif", ".jpeg", ".jpg"),  # lossy
)
MAX_DECODED_BYTES = 1 << 31  # of the images of one command

_MAX_LISTED = 10
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
_DECODING_ERRORS = EOFError, IndexError, OSError, RuntimeError, SyntaxError, TypeError, ValueError
_DEEP_RAW_MODE = re.compile(r";16[BLN]")

Pixels = NDArray[Any]


class ImageFile(NamedTuple):
    """An image's ``path``, and its ``name`` relative to the directory that the user named."""

    path: Path
    name: Path


def list_images(paths: Sequence[Path], reports_skipped: bool = True) -> list[ImageFile]:
    """Return the files among ``paths``, and the images at any depth of the directories, sorted by name."""
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(ImageFile(path, Path(path.name)))
            continue
        images: list[ImageFile] = []
        skipped: list[ImageFile] = []
        for entry in _walk_directory(path, set()):
            (images if entry.suffix.lower() in IMAGE_SUFFIXES else skipped).append(
                ImageFile(entry, entry.relative_to(path))
            )
        names = format_names([str(file.name) for file in skipped])
        if not images:
            raise InputError(f"{path} holds no images" + f", only {names}" * bool(skipped))
        if skipped and reports_skipped:
            log.warning("%s: skipped what is not a supported image: %s", path, names)
        files += images
    return files


def format_names(names: Sequence[str]) -> str:
    """Return the first few ``names``, and the count of the others."""
    excess = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + f" and {excess:,} more" * (excess > 0)


def iter_images(files: Sequence[ImageFile], max_pixels: int | None = None) -> Iterator[Pixels]:
    """Decode images of one size. A limit is checked from an image's header, before it is decoded."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    first_shape = None
    for batch in iter_batches(len(files), 1, "reading", " images"):
        path = files[batch.start].path
        with path.open("rb") as file:
            try:
                image = Image.open(file)
                _check_header(image, path, len(files), max_pixels)
                pixels = _convert_to_pixels(ImageOps.exif_transpose(image))
                if image.mode == "I" and image.format in ("PNG", "PPM"):  # Pillow widens their 16 bits
                    pixels = pixels.astype(np.uint16)
            except (CapacityError, InputError):
                raise
            except (*_DECODING_ERRORS, Image.DecompressionBombError) as error:
                cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
                raise InputError(f"{path} cannot be read as an image ({cause})") from error
        first_shape = first_shape or pixels.shape[:2]
        if pixels.shape[:2] != first_shape:
            sizes = [f"{width} x {height}" for height, width in (pixels.shape[:2], first_shape)]
            raise InputError(
                f"{path} is {sizes[0]} pixels, and {files[0].path} is {sizes[1]}: give images of one size"
            )
        yield pixels


def read_images(files: Sequence[ImageFile]) -> Pixels:
    """Return images of one size and depth as one array, with the channels that any of them has."""
    images = list(iter_images(files))
    for file, image in zip(files, images, strict=True):
        if image.dtype != images[0].dtype:
            raise InputError(
                f"{file.path} has {image.dtype} pixels, and {files[0].path} has {images[0].dtype}: "
                "give images of one depth"
            )
    counts = {count_channels(image.shape) for image in images}
    channel_count = (3 if max(counts) > 2 else 1) + bool(counts & {2, 4})
    stack = np.empty((len(images), *convert_channels(images[0], channel_count).shape), images[0].dtype)
    for index in reversed(range(len(images))):
        stack[index] = convert_channels(images.pop(), channel_count)  # frees each image once it is copied
    return stack


def count_channels(shape: tuple[int, ...]) -> int:
    """Return the number of channels of an image of ``shape``, or 0 if no image has that shape."""
    return 1 if len(shape) == 2 else shape[2] if len(shape) == 3 and shape[2] in _MODES else 0


def convert_channels(pixels: Pixels, channel_count: int) -> Pixels:
    """Convert an 8-bit image. Without alpha it lies over white, and without colour it is its luminance."""
    if count_channels(pixels.shape) == channel_count:
        return pixels
    from PIL import Image

    image = Image.fromarray(pixels)
    if image.mode.endswith("A") and channel_count % 2:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert(_MODES[channel_count]))


def list_image_suffixes(shape: tuple[int, ...], dtype: "np.dtype[Any]") -> tuple[str, ...]:
    """Return the formats that can hold an image of ``shape`` and ``dtype``, a lossless one first."""
    channel_count = count_channels(shape)
    if channel_count == 1 and dtype.name in ("uint16", "int32", "float32"):
        return (".png", ".tif", ".tiff") if dtype == np.uint16 else (".tif", ".tiff")
    if not channel_count or dtype.name not in ("bool", "uint8") or (dtype == np.bool_ and channel_count > 1):
        return ()
    return IMAGE_SUFFIXES if channel_count % 2 else (".png", ".tif", ".tiff", ".webp")


def write_image(pixels: Pixels, file: BinaryIO, suffix: str) -> None:
    """Write an image in one of its ``list_image_suffixes``. True is white."""
    from PIL import Image

    if suffix not in Image.registered_extensions():
        raise InputError(f"this version of Pillow cannot write {suffix}: upgrade it, or use .png")
    image = Image.fromarray(pixels.reshape(pixels.shape[:2]) if count_channels(pixels.shape) == 1 else pixels)
    image.save(file, Image.registered_extensions()[suffix], lossless=True, exact=True)  # WebP's options


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(directory.resolve())  # a symbolic link may lead back
    for entry in sorted(directory.iterdir()):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in visited:
            yield from _walk_directory(entry, visited)


def _check_header(image: "Image", path: Path, image_count: int, max_pixels: int | None) -> None:
    description = f"{image.width:,} x {image.height:,} pixels"
    if max_pixels is not None and image.width * image.height > max_pixels:
        raise CapacityError(
            f"{path} has {description}, and the limit of a bit pattern is {max_pixels:,}: "
            "resize the images, or store them with --kind vectors"
        )
    pixel_bytes = 2 if image.mode.startswith("I;16") else 4 if _is_deep(image) else len(_select_mode(image))
    if (total_bytes := image_count * image.width * image.height * pixel_bytes) > MAX_DECODED_BYTES:
        raise CapacityError(
            f"{image_count:,} images like {path} ({description}) take {total_bytes / 2**30:,.2f} GiB, "
            f"and the limit of one command is {MAX_DECODED_BYTES / 2**30:g} GiB: resize them, "
            "or give fewer at a time"
        )
    if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # a camera's MPO is a JPEG with a preview
        raise InputError(f"{path} has several frames: save each as an image")
    for decoder, _, _, arguments in getattr(image, "tile", ()):
        has_16_bits = _DEEP_RAW_MODE.search(str(arguments)) or (decoder == "ppm" and arguments[-1] > 255)
        if has_16_bits and not _is_deep(image):
            raise InputError(
                f"{path} has several channels of 16 bits, of which Pillow would read only 8: save the images "
                "as one .npy array, or with 8 bits"
            )


def _is_deep(image: "Image") -> bool:
    return image.mode[0] in "IF"


def _select_mode(image: "Image") -> str:
    """Return the 8-bit mode that holds all of ``image``."""
    has_alpha = image.mode in ("LA", "La", "PA", "RGBA", "RGBa") or "transparency" in image.info
    return ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * has_alpha


def _convert_to_pixels(image: "Image") -> Pixels:
    if _is_deep(image):
        pixels = np.asarray(image)
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    mode = _select_mode(image)
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    if image.mode in ("P", "PA") and (pixels[..., :3] == pixels[..., :1]).all():  # a palette of greys
        return pixels[..., 0] if mode == "RGB" else pixels[..., 2:]
    return pixels
