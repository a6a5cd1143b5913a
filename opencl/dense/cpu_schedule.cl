// Sharing the additions of planes among a bundle of cues.
//
// A row is a set of positions, and its sum counts each address's ones at them. The positions fall into 2^g classes
// by which of a bundle's g rows hold them. One running sum adds each class once, in Gray-code order, so exactly one
// row joins or leaves between two classes. A row's sum is the running sum where it leaves, minus that where it joins.
// So g rows cost at most `bits` additions of planes and 2^g of sums.

#define MAX_BUNDLE_SIZE 7
#define PREFETCH_DISTANCE (3 * STEP)

// The offsets of the planes follow it, class after class. Each class is padded to a multiple of STEP.
typedef struct {
    int bases[MAX_BUNDLE_SIZE];      // each cue's distance at a score of 0
    uint inverted;                   // a bit for each cue whose score is the complement of its sum
    uint padding[8];
    uint ends[1 << MAX_BUNDLE_SIZE]; // of each class in the offsets; class 0, which no row holds, is empty
} Schedule;

// One word of each row: a cue's unknown positions, or else the positions where it has its rarer bit.
INLINE ulong load_row(CUE_PARAMS, size_t cue, uint word, bool is_mask, uint ones_are_rarer)
{
    ulong known_bits = load_known(CUE_ARGS, cue, word), ones = cues[cue * count_words(bits) + word];
    if (is_mask)
        return ~known_bits & ~0ul >> sub_sat(64 * word + 64, bits);
    return ones_are_rarer ? ones : known_bits & ~ones;
}

// Write the Gray-code rank of the class of each position of a word. Returns the positions whose rank is not 0.
INLINE ulong rank_positions(CUE_PARAMS, uint2 bundle, uint word, bool is_mask, uint inverted, ulong8 *ranks)
{
    ulong rank_bits = 0, in_any_row = 0;
    *ranks = 0;
    for (uint row = bundle.y - bundle.x; row--;) {
        in_any_row |= rank_bits ^= load_row(CUE_ARGS, bundle.x + row, word, is_mask, inverted >> row & 1);
        *ranks += *ranks + ((ulong8)rank_bits >> (ulong8)(0, 1, 2, 3, 4, 5, 6, 7) & 0x0101010101010101ul);
    }
    return in_any_row;
}

// Sort the positions by class. If `scatter`, neighbours in a class go to different steps: given planes in order, a
// CPU would also fetch those between them, which doubles the traffic of a single cue.
static void build_schedule(CUE_PARAMS, uint2 bundle, bool is_mask, bool scatter, __global Schedule *schedule)
{
    __global uint *offsets = (__global uint *)(schedule + 1);
    uint word_count = count_words(bits), class_count = 1 << (bundle.y - bundle.x), inverted = 0;
    for (uint cue = bundle.x; cue < bundle.y; cue++) {
        uint ones = 0, known_count = 0;
        FOR_EACH_IN_GROUP(word, word_count) {
            ones += popcount(cues[(size_t)cue * word_count + word]);
            known_count += popcount(load_known(CUE_ARGS, cue, word));
        }
        inverted |= (uint)(2 * ones <= known_count) << (cue - bundle.x);
        schedule->bases[cue - bundle.x] = 2 * ones <= known_count ? bits + ones - MAX_SCORE : ones - bits;
    }
    schedule->inverted = inverted;

    union {
        ulong8 vector;
        uchar bytes[8][8]; // [position % 8][position / 8]
    } ranks;
    uint cursors[1 << MAX_BUNDLE_SIZE];
    FOR_EACH_IN_GROUP(rank, class_count)
        cursors[rank] = 0;
    FOR_EACH_IN_GROUP(word, word_count)
        for (ulong left = rank_positions(CUE_ARGS, bundle, word, is_mask, inverted, &ranks.vector); left;
             left &= left - 1)
            cursors[ranks.bytes[find_lowest_bit(left) % 8][find_lowest_bit(left) / 8]]++;
    for (uint rank = 0, start = 0; rank < class_count; rank++) {
        uint end = start + (cursors[rank] + STEP - 1) / STEP * STEP;
        for (uint step = scatter || end == start ? start : end - STEP; step < end; step += STEP)
            vstore16((uint16)(bits * PLANE_BYTES), 0, offsets + step);
        cursors[rank] = start;
        schedule->ends[rank] = start = end;
    }
    FOR_EACH_IN_GROUP(word, word_count)
        for (ulong left = rank_positions(CUE_ARGS, bundle, word, is_mask, inverted, &ranks.vector); left;
             left &= left - 1) {
            uint bit = find_lowest_bit(left), rank = ranks.bytes[bit % 8][bit / 8], cursor = cursors[rank];
            offsets[cursor++] = (64 * word + bit) * PLANE_BYTES;
            if (scatter) {
                uint end = schedule->ends[rank];
                cursor += STEP - 1;
                cursor -= cursor < end ? 0 : end - schedule->ends[rank - 1] - 1;
            }
            cursors[rank] = cursor;
        }
}

// Add each row's sum, shifted left by `shift`, to its score. If `prefetch`, planes are requested a short way
// ahead, and past the end of the schedule from the next strip.
INLINE void add_rows(Plane scores[][SCORE_BITS], uint row_count, uint shift, __global const Schedule *schedule,
                     __global const uchar *strip, uint strip_bytes, bool prefetch)
{
    __global const uint *offsets = (__global const uint *)(schedule + 1);
    uint class_count = 1 << row_count, length = schedule->ends[class_count - 1], index = 0;
    Plane sum[SCORE_BITS]; // row 0 joins first, so starting from its score saves two additions
    FOR_EACH_DIGIT sum[digit] = digit + shift < SCORE_BITS ? scores[0][digit + shift] : 0;
    for (uint rank = 1; rank < class_count; rank++) {
        for (uint end = schedule->ends[rank]; index < end; index += STEP) {
            if (prefetch) {
                uint ahead = index + min(length, (uint)PREFETCH_DISTANCE), wraps = ahead >= length;
                __global const uchar *base = strip + (wraps ? strip_bytes : 0);
                __global const uint *upcoming = offsets + ahead - (wraps ? length : 0);
                UNROLL for (uint line = 0; line < STEP * PLANE_LINES; line++)
                    prefetch_line(base + upcoming[line / PLANE_LINES] + line % PLANE_LINES * 64);
            }
            add_16_planes(sum, strip, offsets + index);
        }
        // score = sum + ~score subtracts at a join and adds at a leave, and the two errors of 1 cancel.
        Plane *score = scores[min(find_lowest_bit(rank + 1), row_count - 1)] + shift, carry = 0;
        if (rank == min(row_count, 2u)) {
            FOR_EACH_DIGIT if (digit + shift < SCORE_BITS) score[digit] = sum[digit];
        } else {
            FOR_EACH_DIGIT if (digit + shift < SCORE_BITS) {
                Plane value = ~score[digit];
                carry = add_full(&value, sum[digit], carry);
                score[digit] = value;
            }
        }
    }
}
