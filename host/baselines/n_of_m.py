"""A sparse distributed memory of N-of-M codes (Furber, Bainbridge, Cumpstey and Temple, 2004)."""

from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cuemem.arrays.batching import iter_batches
from cuemem.arrays.bits import Bits, pack_bits, unpack_bits
from cuemem.backends.selection import select_backend
from cuemem.checks import check_integer
from cuemem.errors import CuememError, InputError
from cuemem.memory import Memory
from cuemem.patterns.encoding import encode_patterns
from cuemem.patterns.engines.holder import EngineHolder
from cuemem.patterns.reading import Reading
from cuemem.patterns.status import make_codes
from cuemem.reference.sdm import Cues, RadiusActivation
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer

MAX_BITS = 4096
MAX_WEIGHTS = 1 << 26

_ACTIVATED = 15  # locations that a code activates by default
_BATCH = 256


class NofM(Memory):
    """Stores codes of ``bits`` bits (M), ``ones`` of which are 1 (N).

    Each location has a random decoder of ``decoder_ones`` positions, and is activated by a code that has a 1
    at ``threshold`` or more of them. A write sets the activated locations' binary weights where the data has
    a 1, and nothing clears them. A read sums the activated weights and keeps the N greatest sums.

    Reads run on the dense memory's back ends: with the count of ones fixed, an overlap is a Hamming distance.

    Parameters
    ----------
    bits, ones : int
        M and N.
    locations : int
        The number of hard locations.
    threshold : int, optional
        The default is half of ``ones``.
    decoder_ones : int, optional
        By default, the fewest with which a code activates 15 locations on average.
    seed : int
        Of the decoders.
    backend : {"auto", "numpy", "opencl"}
        Where reads run.
    device : str, optional
        An OpenCL device.
    """

    kind = "n-of-m"

    def __init__(
        self,
        bits: int = 256,
        ones: int = 11,
        locations: int = 4096,
        threshold: int | None = None,
        decoder_ones: int | None = None,
        seed: int = 0,
        *,
        backend: str = "auto",
        device: str | None = None,
    ) -> None:
        self.bits = check_integer("bits", bits, 1, MAX_BITS)
        self.ones = check_integer("ones", ones, 1, bits)
        check_integer("locations", locations, 1, MAX_WEIGHTS // bits)
        self.threshold = check_integer(
            "threshold", max(ones // 2, 1) if threshold is None else threshold, 1, ones
        )
        if decoder_ones is None:
            sizes = range(self.threshold, bits)
            decoder_ones = next(
                (size for size in sizes if locations * self._compute_activation_rate(size) >= _ACTIVATED),
                bits,
            )
        check_integer("decoder_ones", decoder_ones, self.threshold, bits)
        if backend == "ray":
            raise InputError("back end ray does not apply to an N-of-M memory")
        self._selection = select_backend("patterns", backend, device=device)
        decoder = np.arange(bits) < decoder_ones
        generator = np.random.default_rng(check_integer("seed", seed, 0))
        decoders = generator.permuted(np.tile(decoder, (locations, 1)), axis=1).astype(np.uint8)
        self._open_engine(decoders, np.zeros_like(decoders))

    @property
    def backend(self) -> str:
        """``numpy`` or ``opencl``."""
        return self._holder.backend

    def write(self, addresses: ArrayLike, data: ArrayLike | None = None) -> None:
        """Write ``data``, by default the addresses. Both are one code or rows of codes."""
        address_codes = self._check_codes("addresses", addresses, self.ones)[0].astype(np.float32)
        values = (
            address_codes
            if data is None
            else self._check_codes("data", data, self.ones)[0].astype(np.float32)
        )
        if len(address_codes) != len(values):
            raise InputError(f"there are {len(address_codes):,} addresses but {len(values):,} rows of data")
        with self._holder.lock:
            weights, decoders = self._weights.copy(), self._decoders.astype(np.float32)
            for start in range(0, len(address_codes), _BATCH):
                active = decoders @ address_codes[start : start + _BATCH].T >= self.threshold
                weights |= active.astype(np.float32) @ values[start : start + _BATCH] > 0
            self._set_weights(weights)

    def read(self, cues: ArrayLike) -> Reading:
        """The code for each cue, which may lack some of its ones. Of equal sums, the first bits win."""
        codes, is_single = self._check_codes("cues", cues, 0)
        # Further bits, which no decoder has, make up for the ones that a cue lacks.
        lacking = np.arange(self.ones) >= codes.sum(axis=1, keepdims=True)
        padded = pack_bits(np.hstack([codes, lacking]))
        bits, is_unique = np.zeros_like(codes), np.zeros(len(codes), dtype=np.bool_)
        activated, written = np.zeros((2, len(codes)), dtype=np.int64)
        with self._holder.lock:
            for rows in iter_batches(len(codes), _BATCH, "reading"):
                sums, activated[rows], written[rows] = self._holder.get_engine().sum_counters(
                    Cues(padded[rows])
                )
                best = np.argsort(-sums, axis=1, kind="stable")[:, : self.ones]
                np.put_along_axis(bits[rows], best, written[rows, None] > 0, axis=1)
                # A stored code is set in every location that its address activates.
                is_unique[rows] = (sums == activated[rows, None]).sum(axis=1) == self.ones
        no_match = np.full((2, len(codes)), -1, dtype=np.int64)
        reading = Reading(
            bits, activated, written, no_match[0], no_match[1], lambda: make_codes(written > 0, is_unique)
        )
        return reading.get_first() if is_single else reading

    def summary(self) -> dict[str, str]:
        return {
            "model": f"{self.ones}-of-{self.bits} codes",
            "locations": f"{len(self._decoders):,}",
            "activation": f"{self.threshold} of a decoder's {self._decoders[0].sum()} positions",
            "weights set": f"{self._weights.mean():.1%}",
            "back end": self.backend,
        }

    def dump(self, writer: Writer) -> None:
        writer.fields.update(bits=self.bits, ones=self.ones, threshold=self.threshold)
        writer.write_array("decoders", np.packbits(self._decoders, axis=1))
        writer.write_array("weights", np.packbits(self._weights, axis=1))

    @classmethod
    def restore(cls, reader: Reader, **options: Any) -> "NofM":
        if unused := options.keys() - {"backend", "device"}:
            raise InputError(f"{min(unused)}= does not apply to an N-of-M memory")
        bits, ones, threshold = (reader.get_field(name, int) for name in ("bits", "ones", "threshold"))
        decoders = reader.read_array("decoders", np.uint8, [None, -(-bits // 8)])
        weights = reader.read_array("weights", np.uint8, decoders.shape)
        decoders, weights = (np.unpackbits(part, axis=1)[:, :bits] for part in (decoders, weights))
        sizes = np.unique(decoders.sum(axis=1)).tolist()
        try:
            (size,) = sizes
            cls(bits, ones, len(decoders), threshold, size, backend="numpy")
        except (CuememError, ValueError) as error:
            raise reader.make_corruption_error(f"its decoders do not fit its sizes ({error})") from error
        memory = cls(bits, ones, len(decoders), threshold, size, **options)
        memory._open_engine(decoders, weights)
        return memory

    def _get_backend_keywords(self) -> dict[str, Any]:
        return self._selection.get_keywords()

    def _compute_activation_rate(self, size: int) -> float:
        """Return the probability that a code activates a decoder of ``size`` positions."""
        overlaps = range(self.threshold, self.ones + 1)
        ways = sum(comb(size, overlap) * comb(self.bits - size, self.ones - overlap) for overlap in overlaps)
        return ways / comb(self.bits, self.ones)

    def _check_codes(self, name: str, codes: ArrayLike, min_ones: int) -> tuple[Bits, bool]:
        rows = unpack_bits(encode_patterns(name, codes, self.bits, "binary")[0], self.bits)
        counts = rows.sum(axis=1)
        if len(wrong := np.flatnonzero((counts < min_ones) | (counts > self.ones))):
            requirement = f"{self.ones}" if min_ones else f"at most {self.ones}"
            raise InputError(
                f"{name} must have {requirement} ones, but row {wrong[0]} has {counts[wrong[0]]}"
            )
        return rows, np.ndim(codes) == 1 and len(rows) == 1

    def _open_engine(self, decoders: Bits, weights: Bits) -> None:
        self._decoders = decoders
        radius = self.ones + int(decoders[0].sum()) - 2 * self.threshold
        addresses = pack_bits(np.pad(decoders, ((0, 0), (0, self.ones))))
        self._holder = EngineHolder(
            self._selection, RadiusActivation(self.bits + self.ones, addresses, radius), self.bits
        )
        self._set_weights(weights)

    def _set_weights(self, weights: Bits) -> None:
        self._holder.get_engine(for_writing=True).set_rows("counters", 0, weights.astype(np.int8))
        self._holder.get_engine(for_writing=True).set_rows("writes", 0, weights.max(axis=1).astype(np.uint32))
        self._weights = weights
