"""The public memory for dense bit patterns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuemem.arrays.bits import count_words, unpack_bits
from cuemem.arrays.inputs import convert_like, convert_to_array, is_tensor
from cuemem.backends.selection import select_backend
from cuemem.checks import check_choice, check_integer
from cuemem.errors import InputError
from cuemem.memory import Memory
from cuemem.patterns import locations as drawing
from cuemem.patterns import saved
from cuemem.patterns.bounded import BoundedMemory
from cuemem.patterns.encoding import ENCODINGS, decode_patterns, encode_cues, encode_patterns
from cuemem.patterns.engines.opening import check_capacity
from cuemem.patterns.exact import ExactMemory
from cuemem.patterns.limits import MAX_BITS, MAX_ITERATIONS, MAX_K, MAX_LOCATIONS, MAX_MASK_LENGTH
from cuemem.patterns.overlap import Candidates, MaskLengths, Radii
from cuemem.patterns.reading import Reading
from cuemem.patterns.tuning import choose_for_load
from cuemem.reference.sdm import MAX_NEAREST, MaskActivation
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer


class SDM(Memory):
    """A sparse distributed memory: it restores bit patterns from noisy or partial cues.

    Make one with :meth:`fit`, :meth:`kanerva` or :meth:`jaeckel`. Threads may share it.

    Attributes
    ----------
    bits, data_bits : int
        The widths of an address and of its data.
    encoding : str
        The form of the patterns that go in and come out.
    radius, mask_length, nearest : int or None
        The parameter of the activation; those of the other models are None.
    """

    kind = "patterns"

    def __init__(self, model: ExactMemory | BoundedMemory, encoding: str) -> None:
        self._model = model
        self.bits = model.bits
        self.data_bits = model.data_bits
        self.encoding = encoding
        activation = model.activation if isinstance(model, BoundedMemory) else None
        self.radius: int | None = getattr(activation, "radius", None)
        self.nearest: int | None = 1 if activation is None else getattr(activation, "nearest_count", None)
        self.mask_length = activation.addresses.shape[1] if isinstance(activation, MaskActivation) else None

    @classmethod
    def fit(
        cls,
        sample: ArrayLike,
        locations: int | None = None,
        nearest: int | None = None,
        seed: int = 0,
        *,
        data_bits: int | None = None,
        encoding: str = "binary",
        backend: str = "auto",
        device: str | None = None,
        shards: int | None = None,
        address: str | None = None,
    ) -> "SDM":
        """Make an empty memory for patterns like ``sample``.

        With no size it is exact: it grows by a location for each distinct address, and loses nothing.

        Parameters
        ----------
        sample : array_like
            One pattern or rows of them. They are not stored.
        locations : int, optional
            Makes a bounded, lossy memory, whose locations are the sample's rows and variations of them.
        nearest : int, optional
            The number of locations that a cue activates in a bounded memory. The default is one for every
            1,000, from 4 to 12. Without ``locations``, it makes a bounded memory of a default size.
        seed : int
            Of the locations.
        data_bits : int, optional
            The width of the data. The default is that of an address.
        encoding : {"binary", "bipolar", "packed"}
            Patterns are 0 and 1; or -1 and 1; or bytes, as ``numpy.packbits(rows, axis=-1)`` gives them.
        backend : {"auto", "numpy", "opencl", "ray"}
            Where the memory runs. All give the same bits.
        device : str, optional
            An OpenCL device: an index such as ``"0:0"``, ``"gpu"``, ``"cpu"``, or part of a name.
        shards : int, optional
            The number of shards, for back end ``ray``.
        address : str, optional
            The address of a running cluster, for back end ``ray``.

        Returns
        -------
        SDM
        """
        selection = select_backend("patterns", backend, device=device, shards=shards, address=address)
        words, bits = encode_patterns("sample", sample, None, check_choice("encoding", encoding, ENCODINGS))
        if not words.size:
            raise InputError(f"sample must hold at least one pattern, but its shape is {np.shape(sample)}")
        bits, data_bits, seed = _check_sizes(bits, data_bits, encoding, seed)
        if locations is None and nearest is None:
            return cls(ExactMemory(bits, data_bits, selection), encoding)
        locations = drawing.choose_location_count(len(words), bits) if locations is None else locations
        locations = check_integer("locations", locations, 1, MAX_LOCATIONS)
        nearest = drawing.choose_nearest_count(locations) if nearest is None else nearest
        nearest = _check_at_most("nearest", nearest, 1, "locations", locations, MAX_NEAREST)
        check_capacity(selection, locations, 8 * count_words(bits), data_bits)
        activation = drawing.draw_fitted_addresses(words, bits, locations, nearest, seed)
        return cls(BoundedMemory(activation, data_bits, selection), encoding)

    @classmethod
    def kanerva(
        cls,
        bits: int,
        locations: int,
        radius: int | None = None,
        seed: int = 0,
        *,
        load: int | None = None,
        noise: float | None = None,
        sample: ArrayLike | None = None,
        data_bits: int | None = None,
        encoding: str = "binary",
        backend: str = "auto",
        device: str | None = None,
        shards: int | None = None,
        address: str | None = None,
    ) -> "SDM":
        """Make Kanerva's memory, in which a cue activates the random addresses within a radius of it.

        Parameters
        ----------
        bits : int
            The width of an address.
        locations : int
            The number of hard locations.
        radius : int, optional
            In bits. By default it is chosen from the next three.
        load : int, optional
            The number of patterns that will be written. The default is one for every 100 locations.
        noise : float, optional
            The fraction of a cue's bits that will be flipped. The default is 0.1.
        sample : array_like, optional
            Rows like the patterns. The default is random bits.
        seed, data_bits, encoding, backend, device, shards, address
            As for :meth:`fit`.

        Returns
        -------
        SDM

        Raises
        ------
        CapacityError
            If ``load`` patterns could not be recalled. The message gives the locations that they need.
        """
        selection = select_backend("patterns", backend, device=device, shards=shards, address=address)
        bits, data_bits, seed = _check_sizes(bits, data_bits, encoding, seed)
        locations = check_integer("locations", locations, 1, MAX_LOCATIONS)
        check_capacity(selection, locations, 8 * count_words(bits), data_bits)
        radius = _resolve_parameter("radius", radius, Radii, bits, locations, encoding, load, noise, sample)
        radius = _check_at_most("radius", radius, 0, "bits", bits)
        activation = drawing.draw_addresses(bits, locations, radius, seed)
        return cls(BoundedMemory(activation, data_bits, selection), encoding)

    @classmethod
    def jaeckel(
        cls,
        bits: int,
        locations: int,
        mask_length: int | None = None,
        seed: int = 0,
        *,
        load: int | None = None,
        noise: float | None = None,
        sample: ArrayLike | None = None,
        data_bits: int | None = None,
        encoding: str = "binary",
        backend: str = "auto",
        device: str | None = None,
        shards: int | None = None,
        address: str | None = None,
    ) -> "SDM":
        """Make Jaeckel's memory, in which a cue activates the locations whose few random bits it has.

        Parameters
        ----------
        mask_length : int, optional
            The number of bits that a location tests (K). By default it is chosen as a radius is.
        bits, locations, seed, load, noise, sample, data_bits, encoding, backend, device, shards, address
            As for :meth:`kanerva`.

        Returns
        -------
        SDM
        """
        selection = select_backend("patterns", backend, device=device, shards=shards, address=address)
        bits, data_bits, seed = _check_sizes(bits, data_bits, encoding, seed)
        locations = check_integer("locations", locations, 1, MAX_LOCATIONS)
        length = _resolve_parameter(
            "mask_length", mask_length, MaskLengths, bits, locations, encoding, load, noise, sample
        )
        length = _check_at_most("mask_length", length, 1, "bits", bits, MAX_MASK_LENGTH)
        check_capacity(selection, locations, 4 * length, data_bits)
        return cls(
            BoundedMemory(drawing.draw_masks(bits, locations, length, seed), data_bits, selection), encoding
        )

    @property
    def exact(self) -> bool:
        """Whether the memory grows and loses nothing."""
        return isinstance(self._model, ExactMemory)

    @property
    def locations(self) -> int:
        """The number of hard locations."""
        return self._model.location_count

    @property
    def stored(self) -> int:
        """The number of patterns written; in an exact memory, of distinct addresses held."""
        return self._model.stored_count

    @property
    def backend(self) -> str:
        """Where reads run: ``numpy``, ``opencl`` or ``ray``."""
        return self._model.backend

    def write(self, addresses: ArrayLike, data: ArrayLike | None = None) -> None:
        """Write patterns, in order.

        After Ctrl-C an exact memory has all the rows or none. A bounded one has the first rows, each of them
        whole, and ``stored`` counts them.

        Parameters
        ----------
        addresses : array_like
            One pattern or rows of them.
        data : array_like, optional
            A row for each address. The default is the address itself. In an exact memory it replaces the
            address's earlier data.
        """
        address_words, _ = encode_patterns("addresses", addresses, self.bits, self.encoding)
        if data is None and self.data_bits != self.bits:
            raise InputError(f"data must be given, since it has {self.data_bits:,} bits, not {self.bits:,}")
        words = (
            address_words if data is None else encode_patterns("data", data, self.data_bits, self.encoding)[0]
        )
        if len(words) != len(address_words):
            raise InputError(f"there are {len(address_words):,} addresses but {len(words):,} rows of data")
        self._model.write(address_words, words)

    def read(self, cues: ArrayLike, iterations: int = 1, *, mask: ArrayLike | None = None) -> Reading:
        """Recall the data of one cue or many.

        Parameters
        ----------
        cues : array_like
            One pattern or rows of them. The masked values of a numpy masked array are unknown. A PyTorch
            tensor gives ``bits`` as a tensor of its type.
        iterations : int
            Each further iteration takes the last answer as its cue, until an answer repeats.
        mask : array_like of bool, optional
            True where a bit is known: one row, or one for each cue.

        Returns
        -------
        Reading
        """
        packed_cues, is_single = encode_cues(cues, mask, self.bits, self.encoding)
        iterations = check_integer("iterations", iterations, 1, MAX_ITERATIONS)
        if iterations > 1 and self.data_bits != self.bits:
            raise InputError(f"an answer of {self.data_bits:,} bits cannot be the cue of another iteration")
        reading = self._model.read(packed_cues, iterations)
        reading.bits = decode_patterns(reading.bits, self.data_bits, self.encoding)
        if self.encoding == "bipolar":
            reading.bits[reading.written == 0] = 0
        if is_tensor(cues):
            reading.bits = convert_like(reading.bits, cues).to(getattr(cues, "dtype"))  # noqa: B009
        return reading.get_first() if is_single else reading

    def find_nearest(
        self, cues: ArrayLike, k: int = 5, *, mask: ArrayLike | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Search an exact memory for the addresses nearest to each cue, however far they are.

        Parameters
        ----------
        cues, mask
            As for :meth:`read`.
        k : int
            The number of addresses, at most 1,024.

        Returns
        -------
        indices, distances : ndarray of int
            A row for each cue, nearest first and of equals the earliest. An index is a position among all the
            rows written. Both are -1 where the memory holds fewer than ``k``.
        """
        model = self._get_exact_model("find_nearest")
        packed_cues, is_single = encode_cues(cues, mask, self.bits, self.encoding)
        indices, distances = model.find_nearest(packed_cues, check_integer("k", k, 1, MAX_K))
        return (indices[0], distances[0]) if is_single else (indices, distances)

    def remove_patterns(self, addresses: ArrayLike) -> int:
        """Remove addresses and their data from an exact memory. The other patterns keep their indices.

        Parameters
        ----------
        addresses : array_like
            One pattern or rows of them. Those that are not stored are ignored.

        Returns
        -------
        int
            The number removed.
        """
        model = self._get_exact_model("remove_patterns")
        return model.remove(encode_patterns("addresses", addresses, self.bits, self.encoding)[0])

    def counters(self, start: int = 0, stop: int | None = None) -> NDArray[np.int8]:
        """Copy the counters of a range of locations. Those of an exact memory are its data as -1 and 1.

        Parameters
        ----------
        start, stop : int
            The range. The default is every location.

        Returns
        -------
        ndarray of int8
            A row for each location.
        """
        if not self.locations:
            return np.zeros((0, self.data_bits), dtype=np.int8)
        stop = _check_at_most(
            "stop", self.locations if stop is None else stop, 1, "locations", self.locations
        )
        return self._model.get_counters(_check_at_most("start", start, 0, "stop - 1", stop - 1), stop)

    def wipe(self, locations: ArrayLike) -> None:
        """Clear locations, as a fault would.

        Parameters
        ----------
        locations : array_like of int
            Their indices.
        """
        indices = convert_to_array("locations", locations)[0].reshape(-1)
        if indices.size and indices.dtype.kind not in "iu":
            raise InputError(f"locations must be integers, not {indices.dtype}")
        if (outside := indices[(indices < 0) | (indices >= self.locations)]).size:
            raise InputError(
                f"the memory has {self.locations:,} locations, so there is no location {outside[0]:,}"
            )
        self._model.wipe(np.unique(indices).astype(np.int64))

    def close(self) -> None:
        """Free the locations, and on back end ``ray`` the workers. A ``with`` block does so at its end."""
        self._model.close()

    def __enter__(self) -> "SDM":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def summary(self) -> dict[str, str]:
        if self.exact:
            model, activation = "exact", "the nearest"
        elif self.radius is not None:
            model, activation = "Kanerva", f"within {self.radius:,} bits"
        elif self.nearest is not None:
            model, activation = "fitted", f"the nearest {self.nearest}"
        else:
            model, activation = "Jaeckel", f"masks of {self.mask_length} bits"
        facts = {
            "model": f"sparse distributed memory ({model})",
            "bits": f"{self.bits:,}" + (f" to {self.data_bits:,}" if self.data_bits != self.bits else ""),
            "encoding": self.encoding,
            "locations": f"{self.locations:,}",
            "activation": activation,
            "stored": f"{self.stored:,}",
        }
        if not self.exact:
            facts["load"] = f"{self.stored / self.locations:.3g} patterns per location"
            facts["counters"] = f"{self.locations * self.data_bits / 1e6:,.1f} MB"
        return {**facts, "back end": self.backend, "device": self._model.describe_device()}

    def dump(self, writer: Writer) -> None:
        saved.dump_model(writer, self._model, self.encoding)

    @classmethod
    def restore(cls, reader: Reader, **options: Any) -> "SDM":
        return cls(*saved.restore_model(reader, select_backend("patterns", **options)))

    def _get_backend_keywords(self) -> dict[str, Any]:
        return self._model.selection.get_keywords()

    def _get_exact_model(self, method: str) -> ExactMemory:
        if not isinstance(self._model, ExactMemory):
            raise InputError(
                f"{method} needs an exact memory, from SDM.fit with no locations: this one keeps only sums"
            )
        return self._model


def _check_sizes(bits: int, data_bits: int | None, encoding: str, seed: int) -> tuple[int, int, int]:
    check_choice("encoding", encoding, ENCODINGS)
    bits = check_integer("bits", bits, 1, MAX_BITS)
    data_bits = check_integer("data_bits", bits if data_bits is None else data_bits, 1, MAX_BITS)
    return bits, data_bits, check_integer("seed", seed, 0)


def _check_at_most(
    name: str, value: object, minimum: int, bound_name: str, maximum: int, limit: int | None = None
) -> int:
    if check_integer(name, value, minimum) > maximum:
        raise InputError(f"{name} must be at most {bound_name} ({maximum:,}), not {value!r}")
    return check_integer(name, value, minimum, limit)


def _resolve_parameter(
    name: str,
    value: int | None,
    make_candidates: Callable[[int, int], Candidates],
    bits: int,
    location_count: int,
    encoding: str,
    load: int | None,
    noise: float | None,
    sample: ArrayLike | None,
) -> int:
    """Return ``value``, or else the radius or mask length chosen for ``load``, ``noise`` and ``sample``."""
    if value is None:
        rows = (
            None
            if sample is None
            else unpack_bits(encode_patterns("sample", sample, bits, encoding)[0], bits)
        )
        return choose_for_load(make_candidates, bits, location_count, load, noise, rows, checks_load=True)
    if not (load is None and noise is None and sample is None):
        raise InputError(f"load, noise and sample serve to choose {name}, so give either them or {name}")
    return value
