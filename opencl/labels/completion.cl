// The read `certain`; see labels/completion.py.
//
//   sets        sorted rows of labels, smallest first
//   postings    for each label, the sets that contain it
//   signatures  beside each posting: the OR of one bit for each label of its set
//
// The first superset of the cue gives the candidate labels, and each later one eliminates some. Most cues have
// none left after one or two sets, and the search stops there.

#define SET_WORDS (MAX_SET_SIZE / 32)

INLINE ulong and_words(ulong one, ulong other) { return one & other; }

DEFINE_GROUP_REDUCTION(group_and, and_words)

INLINE bool is_superset(row set, row cue)
{
    uint matched = 0;
    for (uint i = 0; i < set.length && matched < cue.length; i++)
        matched += set.indices[i] == cue.indices[matched];
    return matched == cue.length;
}

// Clear the bit in `candidates` of each label of `first` whose membership in `other` equals `membership`.
// Returns whether any is left.
INLINE bool eliminate_labels(uint *candidates, row first, row other, bool membership)
{
    uint remaining = 0;
    for (uint word = 0, j = 0; 32 * word < first.length; word++) {
        for (uint bits = candidates[word]; bits; bits &= bits - 1) {
            uint bit = find_lowest_bit(bits), label = first.indices[32 * word + bit];
            while (j + 1 < other.length && other.indices[j] < label)
                j++;
            candidates[word] ^= (uint)((other.indices[j] == label) == membership) << bit;
        }
        remaining |= candidates[word];
    }
    return remaining;
}

// This work-item's first posting from `index` on whose set contains the cue, or an index beyond the row.
INLINE uint find_superset(uint index, row postings, __global const ulong *signatures, ulong signature,
                          RAGGED_PARAMS(sets), row cue)
{
    signatures += postings.start;
    for (; index < postings.length; index += GROUP_SIZE) {
#if !GPU_VARIANT
        while (index + 8 < postings.length && all((signature & ~vload8(0, signatures + index)) != 0))
            index += 8;
#endif
        if (!(signature & ~signatures[index]) && is_superset(GET_ROW(sets, postings.indices[index]), cue))
            break;
    }
    return index;
}

KERNEL void complete(RESULT_PARAMS, __global uchar *is_familiar, uint cue_count, RAGGED_PARAMS(cues),
                     RAGGED_PARAMS(sets), RAGGED_PARAMS(postings), __global const ulong *signatures)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint sort_buffer[MAX_SET_SIZE];
    result_writer writer = INIT_RESULT_WRITER;
    FOR_EACH_CUE(cue_index) {
        row cue = GET_ROW(cues, cue_index), postings = {postings_indices, 0, 0};
        sort_row(cue, sort_buffer);
        ulong signature = 0, rarest = ULONG_MAX;
        for (uint i = 0; i < cue.length; i++) {
            signature |= 1ul << (cue.indices[i] & 63);
            rarest = min(rarest, (ulong)GET_ROW(postings, cue.indices[i]).length << LABEL_BITS | cue.indices[i]);
        }
        if (cue.length)
            postings = GET_ROW(postings, rarest & LABEL_MASK);
        uint index = find_superset(LOCAL_ID, postings, signatures, signature, RAGGED_ARGS(sets), cue);
        uint first_index = group_min(index, scratch);
        if (LOCAL_ID == 0)
            is_familiar[cue_index] = first_index < postings.length;

        row first = {sets_indices, 0, 0};
        if (first_index < postings.length)
            first = GET_ROW(sets, postings.indices[first_index]);
        uint candidates[SET_WORDS];
        for (uint word = 0; 32 * word < first.length; word++)
            candidates[word] = UINT_MAX >> sub_sat(32 * word + 32, first.length);
        bool has_candidates = eliminate_labels(candidates, first, cue, true);
        while (has_candidates && index < postings.length &&
               eliminate_labels(candidates, first, GET_ROW(sets, postings.indices[index]), false))
            index = find_superset(index + GROUP_SIZE, postings, signatures, signature, RAGGED_ARGS(sets), cue);

        uint count = 0;
        for (uint word = 0; 32 * word < first.length; word++) {
            uint bits = group_and(candidates[word], scratch);
            candidates[word] = LOCAL_ID == 0 ? bits : 0;
            count += popcount(candidates[word]);
        }
        begin_answer(&writer, cue_index, count, scratch);
        for (uint word = 0; 32 * word < first.length; word++)
            for (uint bits = candidates[word]; bits; bits &= bits - 1)
                write_result(&writer, first.indices[32 * word + find_lowest_bit(bits)]);
    }
}
