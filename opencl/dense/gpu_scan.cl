// The Hamming scan of the GPU variant, as a product of bit matrices. With a the address, q1 the cue's ones and q0 its
// known zeros, the distance is |a| + |q1| - 2 |a & q1| for a whole cue, and |a & q0| + |~a & q1| for a masked one.
//
//   addresses  [block][1 + step][BLOCK_SIZE]   256 bits of each address for each step, in the order of get_slot;
//                                              before them, each address's count of ones
//   prepared   [cue][1 + 2 * step_count]       |q1| and the radius, then the steps of q1, then those of q0
//   bitmap     [cue][row_words]                the locations within the radius, or else
//                                              the least distance << 5 | location % 32 of each 32 locations
//
// A warp is 32 work-items, 8 down and 4 across. It takes a block of 128 locations, and 8 * ROWS cues at a time.
// A work-item accumulates 32 adjacent locations for every eighth cue, so it ends with whole words of the result.

#define WARP_SIZE 32
#define BLOCK_SIZE 128
#define INELIGIBLE (1 << 22) // added to a distance, it exceeds every radius
#define FOR_EACH_ROW UNROLL for (uint row = 0; row < ROWS; row++)
#define FOR_EACH_COLUMN UNROLL for (uint column = 0; column < 32; column++)

INLINE uint count_steps(uint bits) { return (bits + 255) / 256; }

// The index in its block of a location, such that the matrix instruction gives each work-item adjacent locations.
INLINE uint get_slot(uint location)
{
    return 8 * (location % 32 / 2) + 2 * (location % BLOCK_SIZE / 32) + location % 2;
}

INLINE uint sum_bits(uint8 words)
{
    uint8 eight = popcount(words);
    uint4 four = eight.lo + eight.hi;
    return four.x + four.y + four.z + four.w;
}

// Set the addresses of `row_count` locations from `start` on. One work-item for each.
KERNEL void arrange_addresses(__global const uint *rows, uint start, uint row_count, uint bits,
                              __global uint *addresses)
{
    for (size_t row = get_global_id(0); row < row_count; row += get_global_size(0)) {
        size_t location = start + row;
        __global uint *block = addresses + location / BLOCK_SIZE * (1 + count_steps(bits)) * BLOCK_SIZE * 8;
        uint ones = 0, word_count = 2 * count_words(bits);
        for (uint word = 0; word < word_count; word++) {
            ones += popcount(rows[row * word_count + word]);
            block[((1 + word / 8) * BLOCK_SIZE + get_slot(location)) * 8 + word % 8] = rows[row * word_count + word];
        }
        block[location % BLOCK_SIZE] = ones;
    }
}

// One work-group for each cue.
KERNEL void prepare_cues(CUE_PARAMS, int radius, __global const int *radii, __global ulong *prepared)
{
    __local ulong scratch[GROUP_SIZE];
    size_t cue = get_group_id(0);
    uint step_words = 4 * count_steps(bits), word_count = count_words(bits);
    prepared += cue * (4 + 2 * step_words);
    ulong one_count = 0;
    FOR_EACH_IN_GROUP(word, step_words) {
        ulong ones = word < word_count ? cues[cue * word_count + word] : 0;
        prepared[4 + word] = ones;
        prepared[4 + step_words + word] = word < word_count ? load_known(CUE_ARGS, cue, word) & ~ones : 0;
        one_count += popcount(ones);
    }
    one_count = group_sum(one_count, scratch);
    if (LOCAL_ID == 0)
        vstore2((int2)((int)one_count, radii ? radii[cue] : radius), 0, (__global int *)prepared);
}

// Add the product of 16 cues and 8 addresses over 256 bits, as NVIDIA's mma.m16n8k256 does. `lane` is the index in
// the warp. It gets the sums of cues lane / 4 (`upper`) and 8 + lane / 4 (`lower`) with addresses 2 (lane % 4) and
// the next. The addresses are first XORed with `inversion`.
INLINE void multiply_fragments(int *upper_sums, int *lower_sums, __global const uint8 *upper,
                               __global const uint8 *lower, __global const uint8 *slots, uint inversion, uint lane)
{
#if TENSOR_CORES // a lane supplies the (lane % 4)-th 64 bits of its two cues and of address lane / 4
    uint2 first = ((__global const uint2 *)upper)[lane % 4], second = ((__global const uint2 *)lower)[lane % 4];
    uint2 address = ((__global const uint2 *)slots)[lane] ^ inversion;
    __asm__ volatile("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(upper_sums[0]), "+r"(upper_sums[1]), "+r"(lower_sums[0]), "+r"(lower_sums[1])
                     : "r"(first.x), "r"(second.x), "r"(first.y), "r"(second.y), "r"(address.x), "r"(address.y));
#else // the same fragment layout in plain OpenCL C, which is also the scan on every other GPU
    UNROLL for (uint index = 0; index < 2; index++) {
        uint8 address = slots[2 * (lane % 4) + index] ^ inversion;
        upper_sums[index] += sum_bits(*upper & address);
        lower_sums[index] += sum_bits(*lower & address);
    }
#endif
}

// Warp (x, y) takes block x and the y-th range of the cues.
KERNEL void scan(__global const uint8 *addresses, __global const uint *eligible, __global const uint8 *prepared,
                 uint cue_count, uint bits, uint is_masked, uint finds_minima, __global uint *bitmap, uint row_words)
{
    uint lane = get_global_id(0) % WARP_SIZE, step_count = count_steps(bits);
    size_t block = get_global_id(0) / WARP_SIZE, word = 4 * block + lane % 4;
    addresses += block * (1 + step_count) * BLOCK_SIZE;
    uint eligible_bits = eligible[word];
    int bases[32], factor = is_masked ? 32 : -64; // distances are scaled by 32, to make space for the column
    FOR_EACH_COLUMN {
        int ones = is_masked ? 0 : ((__global const int *)addresses)[32 * (lane % 4) + column];
        bases[column] = 32 * (eligible_bits >> column & 1 ? ones : INELIGIBLE + ones) + column;
    }

    uint2 rounds = get_group_range((cue_count + 8 * ROWS - 1) / (8 * ROWS), 1);
    for (uint round = rounds.x; round < rounds.y; round++) {
        uint first = 8 * ROWS * round + lane / 4;
        __global const uint8 *cues[ROWS];
        int sums[ROWS][32];
        FOR_EACH_ROW cues[row] = prepared + min(first + 8 * row, cue_count - 1) * (1 + 2 * step_count);
        FOR_EACH_ROW FOR_EACH_COLUMN sums[row][column] = 0;
        for (uint step = 1; step <= step_count << is_masked; step++) {
            uint inversion = is_masked && step <= step_count ? ~0u : 0;
            __global const uint8 *slots = addresses + (step > step_count ? step - step_count : step) * BLOCK_SIZE;
            UNROLL for (uint column = 0; column < 32; column += 2)
                UNROLL for (uint row = 0; row < ROWS; row += 2)
                    multiply_fragments(sums[row] + column, sums[row + 1] + column, cues[row] + step,
                                       cues[row + 1] + step, slots + 4 * column, inversion, lane);
        }
        FOR_EACH_ROW {
            int2 header = *(__global const int2 *)cues[row];
            int offset = is_masked ? 0 : 32 * header.x, result = finds_minima ? INT_MAX : 0;
            FOR_EACH_COLUMN sums[row][column] = bases[column] + factor * sums[row][column];
            if (finds_minima) {
                FOR_EACH_COLUMN result = min(result, sums[row][column]);
                result += offset;
            } else { // last column first, and by the sign bit, which takes one funnel shift
                offset -= 32 * (header.y + 1);
                FOR_EACH_COLUMN result = (uint)result << 1 | (uint)(sums[row][31 - column] + offset) >> 31;
            }
            if (first + 8 * row < cue_count)
                bitmap[(size_t)(first + 8 * row) * row_words + word] = result;
        }
    }
}

INLINE ulong make_key(uint minimum, uint word)
{
    return (ulong)(minimum / 32) << LOCATION_BITS | (32 * word + minimum % 32);
}

// One work-group for each cue. It takes the lowest of the scan's minima `k` times, and each time replaces it by the
// next key of its 32 locations. A work-item keeps the lowest key of every GROUP_SIZE-th word.
KERNEL void select_nearest(__global const uint8 *addresses, __global const uint *eligible,
                           __global const uint8 *prepared, uint bits, __global uint *bitmap, uint row_words,
                           __global long *keys, uint k)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint partial_distances[GROUP_SIZE];
    uint step_count = count_steps(bits);
    prepared += get_group_id(0) * (1 + 2 * step_count);
    bitmap += get_group_id(0) * row_words;
    ulong own_key = ULONG_MAX;
    FOR_EACH_IN_GROUP(word, row_words)
        own_key = min(own_key, make_key(bitmap[word], word));
    for (uint rank = 0; rank < k; rank++) {
        ulong key = group_min(own_key, scratch);
        if (LOCAL_ID == 0)
            keys[get_group_id(0) * k + rank] = key >> LOCATION_BITS > bits ? NO_KEY : key;

        uint word = (uint)key / 32, location = 32 * word + LOCAL_ID % 32, distance = 0;
        __global const uint8 *slot =
            addresses + (size_t)(location / BLOCK_SIZE) * (1 + step_count) * BLOCK_SIZE + get_slot(location);
        for (uint step = 1 + LOCAL_ID / 32; step <= step_count; step += GROUP_SIZE / 32)
            distance += sum_bits(bitselect(prepared[step], prepared[step_count + step], slot[step * BLOCK_SIZE]));
        partial_distances[LOCAL_ID] = distance;
        ulong next_key = make_key(32 * INELIGIBLE, word), owner = word % GROUP_SIZE;
        ulong other_key = ULONG_MAX; // the lowest of the owner's other words
        for (uint other = owner + LOCAL_ID * GROUP_SIZE; other < row_words; other += GROUP_SIZE * GROUP_SIZE)
            other_key = other == word ? other_key : min(other_key, make_key(bitmap[other], other));
        group_barrier();
        distance = 0;
        for (uint item = LOCAL_ID % 32; item < GROUP_SIZE; item += 32)
            distance += partial_distances[item];
        ulong candidate = (ulong)distance << LOCATION_BITS | location;
        next_key = group_min(candidate > key && eligible[word] >> location % 32 & 1 ? candidate : next_key, scratch);
        other_key = group_min(other_key, scratch);
        if (LOCAL_ID == owner) {
            bitmap[word] = 32 * (uint)(next_key >> LOCATION_BITS) + (uint)next_key % 32;
            own_key = min(next_key, other_key);
        }
    }
}
