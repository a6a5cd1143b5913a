// The SDM paper's three reads, of the cells of cells.cl; see labels/voting.py.
//
//   quorums  [size of a cue]  the votes that the biological read requires, or 0 to choose them
//   lists    for each work-group: active[stride], the slots of a cue's cells; write_counts[stride]; and
//            dense_cells[stride][2], each dense one's start and the count above which it votes for a label

enum { ZERO, STATISTICAL, BIOLOGICAL };

INLINE uint find_slot(uint2 table, __global const cell *slots, uint partner)
{
    uint slot = get_first_slot(table, partner);
    while (slots[slot].partner != partner && slots[slot].partner != EMPTY_SLOT)
        slot = get_next_slot(table, slot);
    return slot;
}

// List the cell of each pair of the cue's labels, or of its one label, and return their number. An empty slot
// serves as a cell that was never written. A CPU prefetches all of them first, so that its cache misses overlap.
INLINE uint activate_cells(__global uint *active, __global uint *write_counts, row cue, __global const uint2 *tables,
                           __global const cell *slots, __global const uint *entries, uint width)
{
    uint count = 0;
    for (uint second = cue.length > 1; second < cue.length; count += max(second++, 1u))
        FOR_EACH_IN_GROUP(first, max(second, 1u)) {
            uint lower = min(cue.indices[first], cue.indices[second]);
            uint partner = max(cue.indices[first], cue.indices[second]);
            active[count + first] = lower;
            write_counts[count + first] = partner;
            prefetch_line(slots + get_first_slot(tables[lower], partner));
        }
    group_barrier();
    FOR_EACH_IN_GROUP(i, count) {
        active[i] = find_slot(tables[active[i]], slots, write_counts[i]);
        write_counts[i] = slots[active[i]].write_count;
        for (uint line = 0; line < (slots[active[i]].size == DENSE ? min(width / 32 + 1, 24u) : 3); line++)
            prefetch_line(entries + slots[active[i]].start + 16 * line);
    }
    FOR_EACH_IN_GROUP(i, VECTOR_WIDTH)
        write_counts[count + i] = UINT_MAX;
    group_barrier();
    return count;
}

// Twice the median of `count` values of at most `maximum`. UINT_MAX pads their last vector.
INLINE ulong find_twice_median(__global const uint *values, uint count, uint maximum)
{
    uint low = 0, high = maximum, low_count = 0;
    for (uint bit = maximum ? 1u << (31 - clz(maximum)) : 0; bit; bit >>= 1) {
        uint smaller_count = 0;
        for (uint i = 0; i < count; i += VECTOR_WIDTH)
            smaller_count += popcount(get_lane_mask(load_vector(values + i) < (low | bit)));
        low |= smaller_count <= (count - 1) / 2 ? bit : 0;
    }
    for (uint i = 0; i < count; i++) {
        low_count += values[i] <= low;
        high = min(high, values[i] <= low ? maximum : values[i]);
    }
    return (ulong)low + (low_count > count / 2 ? low : high);
}

// The total of counts that a label must reach under the zero or the statistical threshold.
INLINE uint compute_threshold(__global const uint *write_counts, uint cell_count, long cue_size, long label_count,
                              bool is_statistical)
{
    uint total = 0, maximum = 0;
    for (uint i = 0; i < cell_count; i++) {
        total += write_counts[i];
        maximum = max(maximum, write_counts[i]);
    }
    long twice_median = is_statistical ? find_twice_median(write_counts, cell_count, maximum) : 0;
    return (2 * label_count * total + twice_median * (2 * cue_size - label_count)) / (4 * label_count) + 1;
}

// The best quorum equals the votes of one of the cue's labels, or the number of cells.
INLINE uint choose_quorum(const accumulator *votes, uint touched_count, uint cell_count, row cue,
                          __local ulong *scratch)
{
    ulong best = 0;
    FOR_EACH_IN_GROUP(i, cue.length + 1) {
        uint quorum = i < cue.length && votes->totals[cue.indices[i]] ? votes->totals[cue.indices[i]] : cell_count;
        uint gain = LABEL_MASK + 1;
        for (uint j = 0; j < cue.length; j++)
            gain += 2 * (votes->totals[cue.indices[j]] >= quorum);
        for (uint j = 0; j < touched_count; j++)
            gain -= votes->totals[votes->touched[j]] >= quorum;
        best = max(best, (ulong)gain << 32 | quorum);
    }
    return group_max(best, scratch);
}

// Add `count` dense cells to the totals. Then list the totals that reach `threshold`, and clear the others.
INLINE void add_dense_cells(accumulator *sums, uint width, uint threshold, __global const uint *dense_cells,
                            uint count, __global const uint *entries, bool is_biological)
{
    FOR_EACH_IN_GROUP(vector_index, width / VECTOR_WIDTH) {
        uint first = VECTOR_WIDTH * vector_index;
        uint_vector totals = load_vector(sums->totals + first);
        for (size_t i = 0; i < count; i++) {
            __global const ushort *dense_row = (__global const ushort *)(entries + dense_cells[2 * i]);
            uint_vector counts = VECTOR_TYPE(convert_uint)(load_vector(dense_row + first));
            totals += is_biological ? (counts > dense_cells[2 * i + 1] ? (uint_vector)1 : (uint_vector)0) : counts;
        }
        store_vector(totals >= threshold ? totals : (uint_vector)0, sums->totals + first);
        for (uint bits = get_lane_mask(totals >= threshold); bits; bits &= bits - 1)
            touch_if(sums, first + find_lowest_bit(bits), true);
    }
}

KERNEL void vote(RESULT_PARAMS, uint cue_count, RAGGED_PARAMS(cues), uint label_count, ACCUMULATOR_PARAMS,
                 __global uint *lists, uint stride, __global const uint2 *tables, __global const cell *slots,
                 __global const uint *entries, uint read_index, __global const uint *quorums)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint shared_count;
    accumulator sums = get_accumulator(ACCUMULATOR_ARGS, &shared_count);
    result_writer writer = INIT_RESULT_WRITER;
    __global uint *active = lists + 4 * get_group_id(0) * (size_t)stride;
    __global uint *write_counts = active + stride, *dense_cells = write_counts + stride;
    bool is_biological = read_index == BIOLOGICAL;
    FOR_EACH_CUE(cue_index) {
        row cue = GET_ROW(cues, cue_index);
        clear_touched(&sums);
        uint cell_count = activate_cells(active, write_counts, cue, tables, slots, entries, width), dense_count = 0;
        uint threshold = is_biological ? quorums[cue.length]
                                       : compute_threshold(write_counts, cell_count, cue.length, label_count,
                                                           read_index == STATISTICAL);
        for (uint i = 0; i < cell_count; i++) {
            cell current = slots[active[i]];
            uint vote_limit = is_biological ? (ulong)current.write_count * cue.length / label_count : 0;
            if (LOCAL_ID == 0)
                vstore2((uint2)(current.start, vote_limit), dense_count, dense_cells);
            dense_count += current.size == DENSE;
            FOR_EACH_IN_GROUP(j, current.size == DENSE ? 0 : current.size) {
                uint2 entry = vload2(j, entries + current.start);
                accumulate(&sums, entry.x, is_biological ? entry.y > vote_limit : entry.y);
            }
        }
        if (dense_count) {
            clear_touched(&sums);
            add_dense_cells(&sums, width, max(threshold, 1u), dense_cells, dense_count, entries, is_biological);
        }
        uint touched_count = count_touched(&sums);
        if (!threshold)
            threshold = choose_quorum(&sums, touched_count, cell_count, cue, scratch);
        write_totals(&sums, threshold, &writer, cue_index, scratch);
    }
}
