"""The lossy shapes on a CPU: a connection matrix, and a placement that chooses the hidden messages."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.batching import iter_batches, split_by_size
from cuemem.arrays.bits import count_words, pack_bits, popcount, unpack_bits
from cuemem.records.decoding import concatenate_results
from cuemem.records.placements.bitset_decoder import BitsetDecoder
from cuemem.records.placements.verifying_decoder import VerifyingDecoder
from cuemem.reference import hashed, rcnn
from cuemem.reference.records import Connections, Contents, Decoded, Shape, Symbols

_CONNECTIONS_PER_BATCH = 1 << 20


class ConnectionMatrix:
    """The connections, as a row of packed bits for each input neuron, and the record count."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.symbols, self.stored = shape, shape.symbols, 0
        self._hidden_count = sum(shape.hidden)
        self._rows = np.zeros((sum(shape.symbols), count_words(self._hidden_count)), dtype=np.uint64)
        self._decoder: BitsetDecoder | None = None

    @classmethod
    def from_records(cls, shape: Shape, records: Symbols) -> "ConnectionMatrix":
        matrix = cls(shape)
        matrix.store_records(records, matrix.assign_hidden_messages(records))
        return matrix

    @classmethod
    def from_bytes(cls, shape: Shape, packed: NDArray[np.uint8], stored: int) -> "ConnectionMatrix":
        """Invert ``iter_bytes``."""
        matrix = cls(shape)
        matrix.stored, width = stored, matrix._hidden_count
        for rows in matrix._split_rows():
            bit_count = (rows.stop - rows.start) * width
            bits = np.unpackbits(packed[rows.start * width // 8 :], count=bit_count, bitorder="little")
            matrix._rows[rows] = pack_bits(bits.reshape(-1, width))
        return matrix

    def iter_bytes(self) -> Iterator[NDArray[np.uint8]]:
        """Yield the matrix row after row with no padding, eight bits to a byte, the lowest first."""
        for rows in self._split_rows():
            yield np.packbits(unpack_bits(self._rows[rows], self._hidden_count), bitorder="little")

    @property
    def density(self) -> float:
        """The fraction of the connections that are set."""
        return int(popcount(self._rows).sum(dtype=np.int64)) / self.shape.bits

    def get_contents(self) -> Contents:
        return Contents(self.shape, self.stored, connections=self._unpack_connections())

    def assign_hidden_messages(self, records: Symbols) -> Symbols:
        """Return the hidden message that each of ``records`` gets if they are stored next."""
        if self.shape.placement == "counter":
            return rcnn.counter_messages(self.shape.hidden, self.stored, len(records))
        if self.shape.placement == "hashed":
            return hashed.compute_hidden_messages(self.shape, records)
        from cuemem.records.placements.fitted import fit_hidden_messages

        return fit_hidden_messages(self.shape, self._unpack_connections() if self.stored else None, records)

    def store_records(self, records: Symbols, hidden_messages: Symbols) -> None:
        """Connect each record to its hidden message. An interrupt leaves the first records stored."""
        self._decoder, octets = None, self._rows.view(np.uint8)
        input_offsets, hidden_offsets = map(rcnn.get_cluster_offsets, (self.symbols, self.shape.hidden))
        batch_size = _CONNECTIONS_PER_BATCH // (len(input_offsets) * len(hidden_offsets))
        for batch in iter_batches(len(records), batch_size, "storing", "record"):
            row_starts = (records[batch] + input_offsets).astype(np.intp) * octets.shape[1]
            hidden = hidden_messages[batch] + hidden_offsets
            for bit in range(8):  # one at a time, because an indexed |= applies a repeated index once
                rows, clusters = (hidden & 7 == bit).nonzero()
                indices = row_starts.take(rows, axis=0) + (hidden[rows, clusters] >> 3)[:, None]
                octets.ravel()[indices] |= np.uint8(1 << bit)
            self.stored += batch.stop - batch.start

    def recall(self, cues: Symbols, passes: int) -> Decoded:
        decoder_class = VerifyingDecoder if self.shape.placement == "hashed" else BitsetDecoder
        self._decoder = decoder = self._decoder or decoder_class(self.shape, self._rows)
        if len(cues) <= decoder.batch_size:
            return decoder.recall(cues, passes)
        batches = iter_batches(len(cues), decoder.batch_size, "recalling")
        return concatenate_results(decoder.recall(cues[batch], passes) for batch in batches)

    def _unpack_connections(self) -> Connections:
        return unpack_bits(self._rows, self._hidden_count).view(np.bool_)

    def _split_rows(self) -> list[slice]:
        """Return ranges of rows that each start at a whole byte of the unpadded matrix."""
        return split_by_size(len(self._rows), 8 * (1 + _CONNECTIONS_PER_BATCH // self._hidden_count))
