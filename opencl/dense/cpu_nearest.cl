// Selecting the nearest locations in the CPU variant. A key is distance << LOCATION_BITS | location.
//
// A cue's keys are a heap with the highest first. Strips come in order, so only a location that is strictly nearer
// than that one is inserted, and soon most strips have none.

INLINE uint count_plane_bits(Plane plane)
{
    ulong16 counts = widen_plane(popcount(plane));
    ulong8 eight = counts.lo + counts.hi;
    ulong4 four = eight.lo + eight.hi;
    return four.x + four.y + four.z + four.w;
}

// The `k` lowest scores among the candidates, and those that tie with the last: a radix selection.
INLINE Plane select_lowest(const Plane *sums, Plane inversion, Plane candidates, uint k)
{
    Plane selected = 0;
    for (int digit = SCORE_BITS - 1; digit >= 0; digit--) {
        Plane zeros = ~(sums[digit] ^ inversion);
        uint zero_count = count_plane_bits(candidates & zeros);
        Plane all_selected = broadcast_mask(zero_count < k);
        k -= zero_count < k ? zero_count : 0;
        selected |= candidates & zeros & all_selected;
        candidates &= zeros ^ all_selected;
    }
    return selected | candidates;
}

INLINE void replace_heap_top(__global long *heap, uint size, long key)
{
    uint index = 0;
    for (uint child = 1; child < size; index = child, child = 2 * child + 1) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (heap[child] < key)
            break;
        heap[index] = heap[child];
    }
    heap[index] = key;
}

// Insert the `nearer` locations of the strip that starts at `first_location`.
INLINE void update_heap(__global long *heap, uint k, const Plane *sums, uint is_inverted, int base, Plane nearer,
                        uint first_location)
{
    if (count_plane_bits(nearer) > 2 * k)
        nearer = select_lowest(sums, broadcast_mask(is_inverted), nearer, k);
    ulong words[16];
    vstore16(widen_plane(nearer), 0, words);
    for (uint nonzero = find_nonzero_words(nearer); nonzero; nonzero &= nonzero - 1)
        for (ulong word = find_lowest_bit(nonzero), left = words[word]; left; left &= left - 1) {
            uint bit = find_lowest_bit(left), score = 0;
            FOR_EACH_DIGIT score |= (((const ulong *)(sums + digit))[word] >> bit & 1) << digit;
            score ^= is_inverted ? MAX_SCORE : 0;
            long key = (long)((int)score + base) << LOCATION_BITS | (first_location + 64 * word + bit);
            if (key < heap[0])
                replace_heap_top(heap, k, key);
        }
}
