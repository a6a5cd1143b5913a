// Writing and reading in the GPU variant. A work-group gathers hits from the bitmap in local memory, and its
// work-items then share their rows. The bitmap has a bit for every location, so no list can overflow.

#define LOCATIONS_PER_GROUP 64 // in a write: one ulong of each row of the bitmap
#define PATTERNS_PER_ROUND 1024
#define HITS_PER_ROUND 512

// The work-group transposes its column of the bitmap, so that each location lists its patterns. A work-item then
// takes one chunk of one location through all of them, and so reads and writes it once.
KERNEL void write_activated(COUNTER_PARAMS, __global const ulong *bitmap, uint row_words,
                            __global const ushort *data, uint cue_count)
{
    __local uint pattern_bits[PATTERNS_PER_ROUND / 32][LOCATIONS_PER_GROUP];
    __local uint nonzero_words[LOCATIONS_PER_GROUP], hits[LOCATIONS_PER_GROUP], hit_count;
    size_t first_location = LOCATIONS_PER_GROUP * get_group_id(0);
    uint chunk_count = count_chunks(data_bits), data_stride = 4 * count_words(data_bits);
    for (size_t first = 0; first < cue_count; first += PATTERNS_PER_ROUND) {
        uint pattern_count = min(cue_count - (uint)first, (uint)PATTERNS_PER_ROUND);
        FOR_EACH_IN_GROUP(index, (pattern_count + 31) / 32 * LOCATIONS_PER_GROUP)
            pattern_bits[index / LOCATIONS_PER_GROUP][index % LOCATIONS_PER_GROUP] = 0;
        FOR_EACH_IN_GROUP(column, LOCATIONS_PER_GROUP)
            nonzero_words[column] = 0;
        if (LOCAL_ID == 0)
            hit_count = 0;
        group_barrier();
        for (uint start = LOCAL_ID; start < pattern_count; start += 4 * GROUP_SIZE) {
            ulong words[4]; // so that the loads overlap
            UNROLL for (uint index = 0; index < 4; index++) {
                uint pattern = start + index * GROUP_SIZE;
                words[index] =
                    pattern < pattern_count ? bitmap[(first + pattern) * (row_words / 2) + get_group_id(0)] : 0;
            }
            UNROLL for (uint index = 0; index < 4; index++)
                for (ulong left = words[index]; left; left &= left - 1) {
                    uint column = find_lowest_bit(left), pattern = start + index * GROUP_SIZE;
                    atomic_or(&pattern_bits[pattern / 32][column], 1u << pattern % 32);
                    if (!atomic_or(nonzero_words + column, 1u << pattern / 32))
                        hits[atomic_inc(&hit_count)] = column;
                }
        }
        group_barrier();
        FOR_EACH_IN_GROUP(task, hit_count * chunk_count) {
            uint column = hits[task / chunk_count], chunk = task % chunk_count, write_count = 0;
            size_t location = first_location + column;
            char16 row = counters[location * chunk_count + chunk];
            for (uint words = nonzero_words[column]; words; words &= words - 1)
                for (uint word = find_lowest_bit(words), left = pattern_bits[word][column]; left; left &= left - 1) {
                    row = add_saturating(row, data[(first + 32 * word + find_lowest_bit(left)) * data_stride + chunk]);
                    write_count++;
                }
            counters[location * chunk_count + chunk] = row;
            if (chunk == 0)
                writes[location] = add_sat(writes[location], write_count);
        }
        group_barrier();
    }
}

// Write the bitmap of `selected`. One work-group for each pattern.
KERNEL void mark_selected(__global const int *selected, uint k, __global uint *bitmap, uint row_words)
{
    selected += get_group_id(0) * k;
    bitmap += get_group_id(0) * row_words;
    FOR_EACH_IN_GROUP(word, row_words)
        bitmap[word] = 0;
    group_barrier();
    FOR_EACH_IN_GROUP(rank, k)
        if (selected[rank] >= 0)
            atomic_or(bitmap + selected[rank] / 32, 1u << selected[rank] % 32);
}

// Work-group (x, y) sums one part of the locations for cue x, over one slice of at most GROUP_SIZE chunks. Its
// work-items span the slice in as many layers as fit, and the layers share the hits.
KERNEL void sum_activated(COUNTER_PARAMS, __global const ulong *bitmap, uint row_words, uint part_count,
                          __global int16 *sums)
{
    __local uint hits[HITS_PER_ROUND], hit_count, counts[2];
    __local int16 layer_sums[GROUP_SIZE];
    uint chunk_count = count_chunks(data_bits), width = min(chunk_count, (uint)GROUP_SIZE);
    uint slice = get_group_id(1) / part_count, part = get_group_id(1) % part_count;
    uint layer_count = GROUP_SIZE / width, layer = LOCAL_ID / width, chunk = slice * GROUP_SIZE + LOCAL_ID % width;
    bitmap += get_group_id(0) * (row_words / 2);
    sums += (get_group_id(0) * part_count + part) * (chunk_count + 1);

    uint2 range = get_partition(row_words / 2, part, part_count);
    uint word = range.x + LOCAL_ID, requested, activated = 0, written = 0;
    ulong left = word < range.y ? bitmap[word] : 0;
    int16 sum = 0;
    if (LOCAL_ID == 0)
        counts[0] = counts[1] = 0;
    do { // a work-item that finds the list full resumes in the next round
        group_barrier();
        if (LOCAL_ID == 0)
            hit_count = 0;
        group_barrier();
        for (uint index = 0; word < range.y && index < HITS_PER_ROUND;)
            if (!left)
                left = (word += GROUP_SIZE) < range.y ? bitmap[word] : 0;
            else if ((index = atomic_inc(&hit_count)) < HITS_PER_ROUND) {
                hits[index] = 64 * word + find_lowest_bit(left);
                left &= left - 1;
            }
        group_barrier();
        requested = hit_count;
        uint listed = min(requested, (uint)HITS_PER_ROUND);
        FOR_EACH_IN_GROUP(hit, listed) {
            activated++;
            written += writes[hits[hit]] != 0;
        }
#pragma unroll 4
        for (uint hit = layer < layer_count && chunk < chunk_count ? layer : listed; hit < listed; hit += layer_count)
            sum += convert_int16(
                as_char16(((__global const uint4 *)counters)[(size_t)hits[hit] * chunk_count + chunk]));
    } while (requested > HITS_PER_ROUND);

    layer_sums[LOCAL_ID] = sum;
    atomic_add(counts, activated);
    atomic_add(counts + 1, written);
    group_barrier();
    for (uint other = 1; layer == 0 && other < layer_count; other++)
        sum += layer_sums[other * width + LOCAL_ID];
    if (layer == 0 && chunk < chunk_count)
        sums[chunk] = sum;
    if (LOCAL_ID == 0 && slice == 0)
        sums[chunk_count] = (int16)((int2)(counts[0], counts[1]), (int2)0, (int4)0, (int8)0);
}
