// The Hamming scan of the CPU variant: a block of cues passes over each strip while it is in the cache.
//
// Let s count an address's ones where the cue has its rarer bit, so that at most half of the planes are read, and w
// those where the cue is unknown. With u = 2 s + w + zeros(address), the distance is bits + ones(cue) - u if ones
// are rarer, and otherwise u + ones(cue) - bits. The score is u, complemented in the first case, and differs from
// the distance by a constant of the cue. If all cues have one mask, w is added once for each strip.
//
//   schedules  [work-group][bundle][cues, masks][schedule_bytes]

#define ACTIVATION_PARAMS                                                                                    \
    __global const Plane *addresses, __global const Plane *eligible, uint location_count, int radius,        \
        __global const int *radii, __global uchar *schedules, uint schedule_bytes, uint schedule_count,      \
        uint bundle_size
#define ACTIVATION_ARGS \
    addresses, eligible, location_count, radius, radii, schedules, schedule_bytes, schedule_count, bundle_size

#define MAX_STREAMING_BUNDLES 4        // so few read most planes once, from memory
#define MAX_CACHED_STRIP_BYTES 0x40000 // two of these fit the second-level cache

// Push the hits within the radius to `queue`; or if that is null, keep the `k` lowest keys of each cue.
INLINE void scan_block(ACTIVATION_PARAMS, CUE_PARAMS, uint2 block, HitQueue *queue, __global long *keys, uint k)
{
    uint bundle_count = (block.y - block.x + bundle_size - 1) / bundle_size;
    uint strip_bytes = count_planes(bits) * PLANE_BYTES;
    bool is_streaming = bundle_count <= MAX_STREAMING_BUNDLES || strip_bytes > MAX_CACHED_STRIP_BYTES;
    schedules += (get_group_id(1) * get_num_groups(0) + get_group_id(0)) * schedule_count * schedule_bytes;
#define GET_SCHEDULE(bundle, is_mask) \
    (__global Schedule *)(schedules + (size_t)(2 * (bundle) + is_mask) * schedule_bytes)
    for (uint bundle = 0; bundle < bundle_count; bundle++) {
        uint first = block.x + bundle * bundle_size, stop = min(first + bundle_size, block.y);
        build_schedule(CUE_ARGS, (uint2)(first, stop), false, block.y - block.x <= 2, GET_SCHEDULE(bundle, 0));
        if (known && (known_stride || bundle == 0))
            build_schedule(CUE_ARGS, (uint2)(first, known_stride ? stop : first + 1), true, false,
                           GET_SCHEDULE(bundle, 1));
    }

    uint2 strips = get_group_range((location_count + STRIP_SIZE - 1) / STRIP_SIZE, 0);
    for (uint strip = strips.x + LOCAL_ID; strip < strips.y; strip++) {
        __global const Plane *planes = addresses + strip * count_planes(bits);
        __global const uchar *bytes = (__global const uchar *)planes;
        __global const uchar *next_line = bytes + strip_bytes + (is_streaming ? bits * PLANE_BYTES : 0);
        uint line_count = is_streaming ? PLANE_LINES * (SCORE_BITS + 1) : strip_bytes / 64;
        Plane initial[SCORE_BITS], scores[MAX_BUNDLE_SIZE][SCORE_BITS];
        FOR_EACH_DIGIT initial[digit] = planes[bits + 1 + digit];
        for (uint bundle = find_nonzero_words(eligible[strip]) ? 0 : bundle_count; bundle < bundle_count; bundle++) {
            for (uint line = 0; line * bundle_count < line_count; line++, next_line += 64)
                prefetch_line(next_line);
            uint first = block.x + bundle * bundle_size, row_count = min(bundle_size, block.y - first);
            for (uint row = 0; row < row_count; row++)
                FOR_EACH_DIGIT scores[row][digit] = initial[digit];
            if (known && (known_stride || bundle == 0)) {
                add_rows(scores, known_stride ? row_count : 1, 0, GET_SCHEDULE(bundle, 1), bytes, 0, is_streaming);
                for (uint row = 0; row < row_count && !known_stride; row++)
                    FOR_EACH_DIGIT scores[row][digit] = initial[digit] = scores[0][digit];
            }
            __global const Schedule *schedule = GET_SCHEDULE(bundle, 0);
            add_rows(scores, row_count, 1, schedule, bytes, bundle_count == 1 ? strip_bytes : 0, is_streaming);

            for (uint row = 0; row < row_count; row++) {
                size_t cue = first + row;
                __global long *heap = queue ? 0 : keys + (cue * get_num_groups(0) + get_group_id(0)) * k;
                int base = schedule->bases[row], is_inverted = schedule->inverted >> row & 1;
                int bound = (queue ? 1 + (radii ? radii[cue] : radius) : (int)(heap[0] >> LOCATION_BITS)) - base;
                Plane at_least = compare_at_least(scores[row], is_inverted ? MAX_SCORE + 1 - bound : bound);
                Plane hits = eligible[strip] & (at_least ^ broadcast_mask(!is_inverted));
                uint nonzero = find_nonzero_words(hits);
                if (nonzero && !queue)
                    update_heap(heap, k, scores[row], is_inverted, base, hits, strip * STRIP_SIZE);
                ulong words[16];
                vstore16(widen_plane(hits), 0, words);
                for (; nonzero && queue; nonzero &= nonzero - 1)
                    for (ulong word = find_lowest_bit(nonzero), left = words[word]; left; left &= left - 1)
                        push_hit(queue, cue - block.x, strip * STRIP_SIZE + 64 * word + find_lowest_bit(left));
            }
        }
    }
}

INLINE void activate(ACTIVATION_PARAMS, CUE_PARAMS, uint2 block, HitQueue *queue)
{
    scan_block(ACTIVATION_ARGS, CUE_ARGS, block, queue, 0, 0);
}

// Each column of the grid gives a cue `k` keys, in any order.
KERNEL void find_nearest(ACTIVATION_PARAMS, CUE_PARAMS, uint block_size, __global long *keys, uint k)
{
    uint2 range = get_group_range(cue_count, 1);
    for (size_t cue = range.x; cue < range.y; cue++)
        FOR_EACH_IN_GROUP(rank, k)
            keys[(cue * get_num_groups(0) + get_group_id(0)) * k + rank] = NO_KEY;
    for (uint first = range.x; first < range.y; first += block_size)
        scan_block(ACTIVATION_ARGS, CUE_ARGS, (uint2)(first, min(first + block_size, range.y)), 0, keys, k);
}
