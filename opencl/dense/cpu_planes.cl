// Bit-sliced addresses and arithmetic for the CPU variant. A plane holds one bit of each location of a strip.
//
//   planes  [strip][plane]   planes 0 .. bits - 1   the address bits
//                            bits                   zeros, which pad a list of planes
//                            bits + 1 ..            SCORE_BITS digits of each address's count of zeros

// A strip's sums should stay in registers, and its planes be whole cache lines.
#ifdef __AVX512F__
typedef ulong16 Plane;
#define repeat_to_plane(vector) (Plane)(as_ulong8(vector), as_ulong8(vector))
#define widen_plane(plane) (plane)
#else
typedef ulong8 Plane;
#define repeat_to_plane(vector) as_ulong8(vector)
#define widen_plane(plane) (ulong16)(plane, (Plane)0)
#endif

#define PLANE_BYTES (uint)sizeof(Plane)
#define PLANE_LINES (PLANE_BYTES / 64)
#define STRIP_SIZE (8 * PLANE_BYTES)
#define STEP 16 // planes added by one tree of carry-save adders
#define MAX_SCORE ((1 << SCORE_BITS) - 1)
#define FOR_EACH_DIGIT UNROLL for (uint digit = 0; digit < SCORE_BITS; digit++)

INLINE size_t count_planes(uint bits) { return bits + 1 + SCORE_BITS; }

INLINE Plane broadcast_mask(uint flag) { return -(ulong)flag; }

// A bit for each 64-bit word of a plane that is not 0.
INLINE uint find_nonzero_words(Plane plane) { return movemask(convert_int16(widen_plane(plane) != 0)); }

// Transpose 32 x 32 bits by swapping ever smaller blocks.
INLINE void transpose_bits(uint rows[32])
{
    uint mask = 0xFFFF;
    UNROLL for (uint size = 16; size; size >>= 1, mask ^= mask << size)
        UNROLL for (uint row = 0; row < 32; row++)
            if (!(row & size)) {
                uint swapped = ((rows[row] >> size) ^ rows[row + size]) & mask;
                rows[row] ^= swapped << size;
                rows[row + size] ^= swapped;
            }
}

INLINE void replace_bits(__global uint *word, uint bits, uint mask) { *word = bitselect(*word, bits, mask); }

// Set the addresses of `row_count` locations from `start` on, 32 locations at a time.
KERNEL void arrange_addresses(__global const uint *rows, uint start, uint row_count, uint bits,
                              __global uint *addresses)
{
    const uint plane_words = PLANE_BYTES / 4;
    uint2 columns = start / 32 + get_group_range((start + row_count + 31) / 32 - start / 32, 0);
    for (uint column = columns.x + LOCAL_ID; column < columns.y; column++) {
        __global uint *out = addresses + column / plane_words * count_planes(bits) * plane_words + column % plane_words;
        uint first = 32 * column - start, words[32], zero_counts[32], replaced = 0; // before `start`, an index wraps
        for (uint row = 0; row < 32; row++) {
            zero_counts[row] = bits;
            replaced |= (uint)(first + row < row_count) << row;
        }
        for (uint word = 0; 32 * word < bits; word++) {
            for (uint row = 0; row < 32; row++) {
                words[row] = replaced >> row & 1 ? rows[(size_t)(first + row) * 2 * count_words(bits) + word] : 0;
                zero_counts[row] -= popcount(words[row]);
            }
            transpose_bits(words);
            for (uint bit = 0; bit < min(32u, bits - 32 * word); bit++)
                replace_bits(out + (32 * word + bit) * plane_words, words[bit], replaced);
        }
        transpose_bits(zero_counts);
        for (uint digit = 0; digit < SCORE_BITS; digit++)
            replace_bits(out + (bits + 1 + digit) * plane_words, zero_counts[digit], replaced);
    }
}

// Add two planes into a digit, and return the carry.
INLINE Plane add_full(Plane *digit, Plane a, Plane b)
{
#ifdef __AVX512F__ // compilers find three instructions, and two will do
#define TERNARY_HALF(x, y, z, table) \
    as_ulong8(__builtin_ia32_pternlogq512_mask(as_long8(x), as_long8(y), as_long8(z), table, 255))
#define TERNARY(x, y, z, table) (Plane)(TERNARY_HALF(x.lo, y.lo, z.lo, table), TERNARY_HALF(x.hi, y.hi, z.hi, table))
    Plane before = *digit, sum = TERNARY(before, a, b, 0x96);
    *digit = sum;
    return TERNARY(a, b, sum, 0xD4);
#else
    Plane differ = a ^ b, carry = (a & b) | (differ & *digit);
    *digit ^= differ;
    return carry;
#endif
}

// Each adds so many planes, at byte `offsets` in a strip, into the low digits of `sum`, and returns the carry.
INLINE Plane add_2_planes(Plane *sum, __global const uchar *strip, __global const uint *offsets)
{
    Plane first = *(__global const Plane *)(strip + offsets[0]);
    return add_full(sum, first, *(__global const Plane *)(strip + offsets[1]));
}

INLINE Plane add_4_planes(Plane *sum, __global const uchar *strip, __global const uint *offsets)
{
    Plane first = add_2_planes(sum, strip, offsets);
    return add_full(sum + 1, first, add_2_planes(sum, strip, offsets + 2));
}

INLINE Plane add_8_planes(Plane *sum, __global const uchar *strip, __global const uint *offsets)
{
    Plane first = add_4_planes(sum, strip, offsets);
    return add_full(sum + 2, first, add_4_planes(sum, strip, offsets + 4));
}

INLINE void add_16_planes(Plane *sum, __global const uchar *strip, __global const uint *offsets)
{
    Plane first = add_8_planes(sum, strip, offsets);
    Plane carry = add_full(sum + 3, first, add_8_planes(sum, strip, offsets + 8));
    UNROLL for (uint digit = 4; digit < SCORE_BITS; digit++) {
        sum[digit] ^= carry;
        carry &= ~sum[digit];
    }
}

// The locations whose score is at least `bound`: the carry of adding 2^SCORE_BITS - bound.
INLINE Plane compare_at_least(const Plane *score, int bound)
{
    int16 addend = (MAX_SCORE + 1 - clamp(bound, 0, MAX_SCORE + 1)) << (30 - SCORE_BITS);
    Plane carry = 0;
    FOR_EACH_DIGIT {
        Plane ones = repeat_to_plane(addend << (int)(SCORE_BITS + 1 - digit) >> 31);
        carry = (score[digit] & carry) | (ones & (score[digit] | carry));
    }
    return carry | repeat_to_plane(addend << 1 >> 31);
}
