// The counters: what both variants share.
//
//   counters  [location][chunk_count]             signed bytes, 16 to a chunk
//   writes    [location]
//   cues      [cue][word_count]                   packed bits; an unknown bit is 0
//   known     [cue * known_stride][word_count]    packed, or null if every bit is known
//   data      [pattern][count_words(data_bits)]   packed bits, so one ushort for each chunk
//   selected  [pattern][k]                        location indices, with -1 for none
//   sums      [cue][part][chunk_count + 1]        the last chunk starts with the activated and written counts
//   readouts  [cue][STATISTIC_COUNT + words]      the statistics of reference/sdm.py, then the packed answer
//   eligible  [location / 32]                     a bit for each location that a scan may report
//
// In a write, each chunk of counters has one owner, which takes the patterns in order. So counters saturate as
// they would one write at a time, with no atomics.

#define COUNTER_PARAMS __global char16 *counters, __global uint *writes, uint data_bits
#define COUNTER_ARGS counters, writes, data_bits
#define CUE_PARAMS __global const ulong *cues, __global const ulong *known, uint known_stride, uint cue_count, uint bits
#define CUE_ARGS cues, known, known_stride, cue_count, bits
#define LANE_INDICES (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

INLINE uint count_words(uint bits) { return (bits + 63) / 64; }

INLINE uint count_chunks(uint bits) { return (bits + 15) / 16; }

// One word of a cue's known positions. Positions beyond the width count as unknown.
INLINE ulong load_known(CUE_PARAMS, size_t cue, uint word)
{
    return known ? known[cue * known_stride + word] : ~0ul >> sub_sat(64 * word + 64, bits);
}

// A 1 counts up and a 0 counts down, unless the counter is at its limit in that direction.
INLINE char16 add_saturating(char16 counters, ushort bits)
{
#if GPU_VARIANT // a GPU has no byte vectors, so four counters share each 32-bit operation
    const uint4 low = 0x01010101, high = 0x80808080;
    uint4 up = ((uint4)bits >> (uint4)(0, 4, 8, 12) & 15u) * 0x00204081u & low;
    uint4 biased = as_uint4(counters) ^ high, from_limit = biased ^ (up * 254u + low);
    uint4 movable = (((from_limit & ~high) + ~high) | from_limit) >> 7 & low;
    return as_char16((biased + (movable & up) - (movable & ~up)) ^ high);
#else
    char2 pair = as_char2(bits);
    char16 is_zero = (pair.s0000000011111111 & as_char16((ulong2)0x8040201008040201ul)) == (char16)0;
    return counters + ((is_zero | (char16)1) & (counters != (((char16)COUNTER_LIMIT ^ is_zero) - is_zero)));
#endif
}

INLINE void prefetch_row(COUNTER_PARAMS, size_t location)
{
    uint chunk_count = count_chunks(data_bits);
    prefetch_line(writes + location);
    for (uint chunk = 0; chunk < min(chunk_count + 3, 64u); chunk += 4)
        prefetch_line(counters + location * chunk_count + min(chunk, chunk_count - 1));
}

// Add up the parts of one cue's sums, and write its readout. Unless `next_cues` is null, an answer from written
// locations also replaces the cue, for another iteration.
INLINE void threshold_cue(__global const int16 *sums, uint part_count, uint data_bits, __global ulong *readouts,
                          __global ulong *next_cues, size_t cue, __local ulong *scratch)
{
    uint chunk_count = count_chunks(data_bits), word_count = count_words(data_bits);
    sums += cue * part_count * (chunk_count + 1);
    readouts += cue * (STATISTIC_COUNT + word_count);
    int2 counts = 0;
    for (uint part = 0; part < part_count; part++)
        counts += sums[part * (chunk_count + 1) + chunk_count].s01;
    ulong8 totals = 0;
    uint16 minima = UINT_MAX, maxima = 0;
    FOR_EACH_IN_GROUP(chunk, 4 * word_count) {
        int16 sum = 0, is_data = LANE_INDICES < (int)(data_bits - 16 * chunk);
        for (uint part = 0; part < part_count && chunk < chunk_count; part++)
            sum += sums[part * (chunk_count + 1) + chunk] & is_data;
        uint16 magnitudes = as_uint16(max(sum, -sum));
        totals += convert_ulong8(magnitudes.lo + magnitudes.hi);
        minima = min(minima, magnitudes | ~as_uint16(is_data));
        maxima = max(maxima, magnitudes);
        ushort answer = movemask(sum > 0);
        ((__global ushort *)(readouts + STATISTIC_COUNT))[chunk] = answer;
        if (next_cues && counts.y)
            ((__global ushort *)(next_cues + cue * word_count))[chunk] = answer;
    }
    ulong4 total = totals.lo + totals.hi;
    uint4 low = min(min(minima.s0123, minima.s4567), min(minima.s89ab, minima.scdef));
    uint4 high = max(max(maxima.s0123, maxima.s4567), max(maxima.s89ab, maxima.scdef));
    ulong magnitude_sum = group_sum(total.x + total.y + total.z + total.w, scratch);
    ulong minimum = group_min(min(min(low.x, low.y), min(low.z, low.w)), scratch);
    ulong maximum = group_max(max(max(high.x, high.y), max(high.z, high.w)), scratch);
    if (LOCAL_ID == 0) {
        vstore4((ulong4)(counts.x, counts.y, magnitude_sum, minimum), 0, readouts);
        readouts[4] = maximum;
    }
}

KERNEL void threshold_sums(__global const int16 *sums, uint part_count, uint data_bits, uint cue_count,
                           __global ulong *readouts, __global ulong *next_cues)
{
    __local ulong scratch[GROUP_SIZE];
    uint2 range = get_group_range(cue_count, 0);
    for (uint cue = range.x; cue < range.y; cue++)
        threshold_cue(sums, part_count, data_bits, readouts, next_cues, cue, scratch);
}

// Set the bit of each location that has at least `min_writes` writes.
KERNEL void mark_eligible(__global const uint *writes, uint location_count, uint min_writes, uint eligible_words,
                          __global uint *eligible)
{
    for (uint word = get_global_id(0); word < eligible_words; word += get_global_size(0)) {
        uint flags = 0;
        for (uint location = 32 * word; location < min(32 * word + 32, location_count); location++)
            flags |= (uint)(writes[location] >= min_writes) << location % 32;
        eligible[word] = flags;
    }
}

// As compute_purity_weights in reference/fitted.py.
INLINE int compute_purity_weight(__global const char16 *row, uint data_bits, ulong closeness)
{
    uchar16 minima = COUNTER_LIMIT, maxima = 1;
    for (uint chunk = 0; chunk < data_bits / 16; chunk++) {
        minima = min(minima, abs(row[chunk]));
        maxima = max(maxima, abs(row[chunk]));
    }
    uchar lows[16], highs[16];
    vstore16(minima, 0, lows);
    vstore16(maxima, 0, highs);
    uint low = COUNTER_LIMIT, high = 1;
    for (uint lane = 0; lane < 16; lane++) {
        low = min(low, (uint)lows[lane]);
        high = max(high, (uint)highs[lane]);
    }
    for (uint bit = data_bits / 16 * 16; bit < data_bits; bit++) {
        uint magnitude = abs(((__global const char *)row)[bit]);
        low = min(low, magnitude);
        high = max(high, magnitude);
    }
    low = max(low, 1u);
    return max(closeness * (low * low * low) / (high * high * high * high), 1ul);
}

// One work-group for each cue.
KERNEL void sum_selected(COUNTER_PARAMS, __global const int *selected, __global const uint *closeness, uint k,
                         __global int16 *sums)
{
    __local int weights[MAX_NEAREST];
    uint chunk_count = count_chunks(data_bits);
    selected += get_group_id(0) * k;
    closeness += get_group_id(0) * k;
    sums += get_group_id(0) * (chunk_count + 1);
    int selected_count = 0;
    for (uint rank = 0; rank < k; rank++)
        if (selected[rank] >= 0) {
            selected_count++;
            prefetch_row(COUNTER_ARGS, selected[rank]);
        }
    FOR_EACH_IN_GROUP(rank, k) {
        __global const char16 *row = counters + (size_t)max(selected[rank], 0) * chunk_count;
        weights[rank] = selected[rank] < 0 ? 0 : compute_purity_weight(row, data_bits, closeness[rank]);
    }
    group_barrier();
    FOR_EACH_IN_GROUP(chunk, chunk_count) {
        int16 sum = 0;
        for (uint rank = 0; rank < k; rank++)
            if (weights[rank])
                sum += weights[rank] * convert_int16(counters[(size_t)selected[rank] * chunk_count + chunk]);
        sums[chunk] = sum;
    }
    if (LOCAL_ID == 0)
        sums[chunk_count] = selected_count;
}
