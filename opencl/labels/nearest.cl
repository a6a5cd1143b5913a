// The read `nearest`; see labels/nearest.py.
//
//   sets        sorted rows of labels, by priority, so the answer has the least key `distance << 32 | set index`
//   postings    for each label, the sets that contain it
//   signatures  beside each posting: the XOR of one bit for each label of its set
//
// A set within distance d of the cue has one of its d + 1 rarest labels, and a signature within d bits. A cue with
// no set within MAX_RADIUS counts its overlap with every set instead.

#define MAX_RADIUS 3

INLINE ulong make_key(row cue, uint set_length, uint overlap, uint set_index)
{
    return (ulong)(cue.length + set_length - 2 * overlap) << 32 | set_index;
}

INLINE uint count_overlap(row one, row other)
{
    uint overlap = 0;
    for (uint i = 0, j = 0; i < one.length && j < other.length;) {
        uint left = one.indices[i], right = other.indices[j];
        overlap += left == right;
        i += left <= right;
        j += right <= left;
    }
    return overlap;
}

// The least key `posting count << LABEL_BITS | label` of the cue's labels that is at least `minimum`.
INLINE ulong find_next_rarest(row cue, RAGGED_PARAMS(postings), ulong minimum)
{
    ulong rarest = ULONG_MAX;
    for (uint i = 0; i < cue.length; i++) {
        ulong key = (ulong)GET_ROW(postings, cue.indices[i]).length << LABEL_BITS | cue.indices[i];
        rarest = key >= minimum ? min(rarest, key) : rarest;
    }
    return rarest;
}

KERNEL void find_nearest(__global uint *nearest, uint cue_count, RAGGED_PARAMS(cues), RAGGED_PARAMS(sets),
                         RAGGED_PARAMS(postings), __global const ulong *signatures, uint smallest_set,
                         ACCUMULATOR_PARAMS)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint sort_buffer[MAX_SET_SIZE], shared_count;
    accumulator overlaps = get_accumulator(ACCUMULATOR_ARGS, &shared_count);
    FOR_EACH_CUE(cue_index) {
        row cue = GET_ROW(cues, cue_index);
        sort_row(cue, sort_buffer);
        ulong signature = 0, best = make_key(cue, GET_ROW(sets, smallest_set).length, 0, smallest_set);
        for (uint i = 0; i < cue.length; i++)
            signature ^= 1ul << (cue.indices[i] & 63);

        for (uint radius = 1, min_distance = 0; radius <= MAX_RADIUS; min_distance = radius + 1, radius += 2) {
            uint label_count = best >> 32 < min_distance ? 0 : min(cue.length, radius + 1);
            ulong next_key = 0;
            for (uint rank = 0; rank < label_count; rank++) {
                next_key = find_next_rarest(cue, RAGGED_ARGS(postings), next_key);
                row postings = GET_ROW(postings, next_key++ & LABEL_MASK);
                uint bound = min(radius, (uint)(best >> 32));
                FOR_EACH_IN_GROUP(i, rank <= bound ? postings.length : 0) {
                    uint distance = popcount(signature ^ signatures[postings.start + i]);
                    if (distance <= bound && ((ulong)distance << 32 | postings.indices[i]) < best) {
                        row set = GET_ROW(sets, postings.indices[i]);
                        best = min(best, make_key(cue, set.length, count_overlap(cue, set), postings.indices[i]));
                    }
                }
            }
            best = group_min(best, scratch);
        }

        uint label_count = best >> 32 > MAX_RADIUS ? cue.length : 0;
        clear_touched(&overlaps);
        for (uint j = 0; j < label_count; j++) {
            row postings = GET_ROW(postings, cue.indices[j]);
            FOR_EACH_IN_GROUP(i, postings.length)
                accumulate(&overlaps, postings.indices[i], 1);
        }
        uint touched_count = count_touched(&overlaps);
        FOR_EACH_IN_GROUP(i, touched_count) {
            uint set_index = overlaps.touched[i], overlap = pop_total(&overlaps, set_index);
            best = min(best, make_key(cue, GET_ROW(sets, set_index).length, overlap, set_index));
        }
        best = group_min(best, scratch);
        if (LOCAL_ID == 0)
            nearest[cue_index] = (uint)best;
    }
}
