"""The other ways to build a dense memory, each behind ``write(patterns)`` and ``read(cues)``.

A constructor raises ImportError if its package is absent. Those that can, take cuemem's own locations.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cuemem.arrays.batching import split_by_size, split_evenly
from cuemem.arrays.bits import pack_bits


def _pack_bytes(patterns):
    """Rows of bytes, padded to 64 bits as faiss's fast paths need."""
    return pack_bits(patterns).view(np.uint8)


class NumpyCounters:
    """int16 counters that neither saturate nor weigh, under any ``activate``."""

    def __init__(self, activation):
        self.activation = activation
        self.counters = np.zeros((len(activation), activation.bits), dtype=np.int16)

    def write(self, patterns):
        for active, step in zip(self.activate(patterns), 2 * patterns.astype(np.int16) - 1, strict=True):
            self.counters[active] += step

    def read(self, cues):
        return np.array([self.counters[active].sum(0, dtype=np.int32) > 0 for active in self.activate(cues)])


class Faiss(NumpyCounters):
    """``IndexBinaryFlat``: a range search for Kanerva's memory, and nearest neighbours for a fitted one.

    faiss selects its widest instructions at run time, AVX-512 included.
    """

    def __init__(self, activation, threads):
        import faiss

        super().__init__(activation)
        self.use_threads = lambda: faiss.omp_set_num_threads(threads)
        self.index = faiss.IndexBinaryFlat(64 * activation.addresses.shape[1])
        self.index.add(activation.addresses.view(np.uint8))

    def activate(self, cues):
        self.use_threads()
        if hasattr(self.activation, "nearest_count"):
            return self.index.search(_pack_bytes(cues), self.activation.nearest_count)[1]
        ends, _, found = self.index.range_search(_pack_bytes(cues), self.activation.radius + 1)
        return [found[ends[cue] : ends[cue + 1]] for cue in range(len(cues))]


class NumKong(NumpyCounters):
    """``hammings_packed`` over blocks that fit the cache, with the locations split over threads."""

    def __init__(self, activation, threads):
        import numkong

        super().__init__(activation)
        self.compute_distances, self.pool = numkong.hammings_packed, ThreadPoolExecutor(threads)
        self.threads, rows = threads, activation.addresses.view(np.uint8)
        self.ranges = split_by_size(len(rows), max(1024, (1 << 20) // rows.shape[1]))
        self.blocks = [numkong.hammings_pack(rows[block]) for block in self.ranges]

    def activate(self, cues):
        packed, parts = _pack_bytes(cues), split_evenly(len(self.blocks), self.threads)
        search = lambda part: [self.search(packed, index) for index in range(part.start, part.stop)]  # noqa: E731
        results = map(search, parts) if len(parts) == 1 else self.pool.map(search, parts)
        keys = np.sort(np.concatenate([keys for result in results for keys in result]))
        return np.split(keys & 0xFFFFFFFF, keys.searchsorted(np.arange(1, len(cues)) << 32))

    def search(self, packed, index):
        """Return cue << 32 | location for the hits in one block."""
        keys = []
        for batch in split_by_size(len(packed), 32):
            distances = np.asarray(self.compute_distances(packed[batch], self.blocks[index]))
            cues, locations = divmod(np.flatnonzero(distances <= self.activation.radius), distances.shape[1])
            keys.append((cues + batch.start) << 32 | locations + self.ranges[index].start)
        return np.concatenate(keys)


class BitSliced(NumpyCounters):
    """Jaeckel's masks on cues that are sliced 64 to a word, or 8 to a byte when they are few."""

    def __init__(self, activation):
        super().__init__(activation)
        self.terms = np.ascontiguousarray(activation.addresses.T, dtype=np.intp)

    def activate(self, cues):
        for start in range(0, len(cues), 64):
            block = cues[start : start + 64].T
            satisfied = _pack_bytes(np.stack([1 - block, block], axis=1).reshape(2 * len(block), -1))
            satisfied = satisfied.view("<u8")[:, 0] if block.shape[1] > 8 else satisfied[:, 0].copy()
            matches = satisfied.take(self.terms[0])
            for term in self.terms[1:]:
                matches &= satisfied.take(term)
            hit = np.flatnonzero(matches != 0)
            by_cue = np.unpackbits(matches[hit, None].view(np.uint8).T, axis=0, bitorder="little")
            yield from (hit[row] for row in by_cue[: block.shape[1]].view(np.bool_))


class TorchProducts:
    """Any of the memories as two matrix products, in 16-bit floats on a GPU if PyTorch sees one."""

    def __init__(self, activation):
        import torch

        self.torch, gpu = torch, torch.cuda.is_available()
        self.tensor_options = {
            "device": "cuda" if gpu else "cpu",
            "dtype": torch.float16 if gpu else torch.float32,
        }
        self.nearest = getattr(activation, "nearest_count", None)
        self.width, self.padding = (
            activation.bits,
            -activation.bits % 8,
        )  # the tensor cores need multiples of 8
        if activation.addresses.dtype == np.uint32:  # Jaeckel's terms
            signs = np.zeros((len(activation), activation.bits), dtype=np.int8)
            np.put_along_axis(
                signs, activation.addresses >> 1, 2 * (activation.addresses & 1).astype(np.int8) - 1, axis=1
            )
            addresses, self.threshold = (
                torch.from_numpy(signs).to(**self.tensor_options),
                activation.addresses.shape[1],
            )
            addresses = torch.nn.functional.pad(addresses, (0, self.padding))
        else:
            bits = np.unpackbits(
                activation.addresses.view(np.uint8), axis=1, count=activation.bits, bitorder="little"
            )
            addresses, self.threshold = (
                self.convert_to_signs(bits),
                activation.bits - 2 * getattr(activation, "radius", 0),
            )
        self.addresses = torch.nn.functional.pad(addresses, (0, 0, 0, -len(activation) % 8))
        self.counters = torch.zeros_like(self.addresses)

    def convert_to_signs(self, bits):
        signs = (
            self.torch.from_numpy(bits)
            .to(self.tensor_options["device"])
            .to(**self.tensor_options)
            .mul_(2)
            .sub_(1)
        )
        return self.torch.nn.functional.pad(signs, (0, self.padding)) if self.padding else signs

    def activate(self, signs):
        scores = signs @ self.addresses.T
        return scores.ge_(scores.topk(self.nearest).values[:, -1:] if self.nearest else self.threshold)

    def write(self, patterns):
        signs = self.convert_to_signs(patterns)
        self.counters.addmm_(self.activate(signs).T, signs)[0, 0].item()  # waits for a GPU

    def read(self, cues):
        return (self.activate(self.convert_to_signs(cues)) @ self.counters > 0).cpu().numpy()[:, : self.width]


class TorchHD:
    """``torchhd.memory.SparseDistributed``."""

    def __init__(self, activation):
        import torch
        from torchhd.memory import SparseDistributed

        self.convert_to_signs = lambda bits: torch.from_numpy(bits).float() * 2 - 1
        self.memory = SparseDistributed(len(activation), activation.bits, activation.bits)
        self.memory.threshold = activation.bits - 2 * activation.radius

    def write(self, patterns):
        self.memory.write(signs := self.convert_to_signs(patterns), signs)

    def read(self, cues):
        return (self.memory.read(self.convert_to_signs(cues)) > 0).numpy()


class Sdmlib:
    """``sdmlib.Memory``, which takes one pattern at a time."""

    def __init__(self, activation):
        import sdmlib

        self.memory = sdmlib.Memory(
            activation.bits, len(activation), activation.bits, activation.radius + 1, seed=0
        )

    def write(self, patterns):
        for pattern in patterns.view(np.int8):
            self.memory.write(pattern, pattern)

    def read(self, cues):
        return [self.memory.read(cue) for cue in cues]


class SdmFramework:
    """The package ``sdm`` with its threaded scanner, which takes one pattern at a time."""

    def __init__(self, activation):
        import sdm

        size = activation.bits, len(activation)
        parts = sdm.AddressSpace.init_random(*size), sdm.Counter.init_zero(*size)
        self.memory = sdm.SDM(*parts, activation.radius, sdm.SDM_SCANNER_THREAD, os.cpu_count())
        self.bitstring = lambda row: sdm.Bitstring.init_hex(activation.bits, row.tobytes().hex().encode())

    def write(self, patterns):
        for bitstring in map(self.bitstring, _pack_bytes(patterns)):
            self.memory.write(bitstring, bitstring)

    def read(self, cues):
        return [self.memory.read(bitstring) for bitstring in map(self.bitstring, _pack_bytes(cues))]


class FaissSearch:
    """A plain search of the stored patterns, which returns the nearest one's bits."""

    def __init__(self, patterns, threads):
        import faiss

        self.use_threads = lambda: faiss.omp_set_num_threads(threads)
        self.patterns, packed = patterns, _pack_bytes(patterns)
        self.index = faiss.IndexBinaryFlat(8 * packed.shape[1])
        self.index.add(packed)

    def read(self, cues):
        self.use_threads()
        return self.patterns[self.index.search(_pack_bytes(cues), 1)[1][:, 0]]


class NumKongSearch:
    """The same by ``hammings_packed`` and ``argmin``."""

    def __init__(self, patterns, threads):
        import numkong

        self.compute_distances, self.pool = numkong.hammings_packed, ThreadPoolExecutor(threads)
        self.patterns, self.packed = patterns, numkong.hammings_pack(_pack_bytes(patterns))

    def read(self, cues):
        packed, batches = _pack_bytes(cues), split_by_size(len(cues), 32)
        search = lambda batch: np.asarray(self.compute_distances(packed[batch], self.packed)).argmin(axis=1)  # noqa: E731
        return self.patterns[
            np.concatenate(list((self.pool.map if len(batches) > 1 else map)(search, batches)))
        ]


class TorchSearch:
    """The same as one product of 16-bit floats and an ``argmax``, on a GPU."""

    def __init__(self, patterns):
        import torch

        self.torch, self.padding = torch, -patterns.shape[1] % 8
        self.patterns, self.signs = patterns, self.convert_to_signs(patterns)

    def convert_to_signs(self, bits):
        signs = self.torch.from_numpy(bits).cuda().half().mul_(2).sub_(1)
        return self.torch.nn.functional.pad(signs, (0, self.padding)) if self.padding else signs

    def read(self, cues):
        return self.patterns[(self.convert_to_signs(cues) @ self.signs.T).argmax(dim=1).cpu().numpy()]
