// Jaeckel's activation, with the cues bit-sliced 64 to a word: a mask is the AND of its terms' words.
//
//   addresses  [location][mask_length]       terms of type TERM: 2 * position + the target bit
//   satisfied  [block][16 * chunk_count][2]  the cues of a block that may have a 0, and a 1, at each position

#define ACTIVATION_PARAMS \
    __global const TERM *addresses, uint location_count, uint mask_length, __global ulong *satisfied
#define ACTIVATION_ARGS addresses, location_count, mask_length, satisfied
#if GPU_VARIANT
#define SCALAR
#else
#define SCALAR volatile // or the compiler gathers the words into a vector, which is slower
#endif

// Slice 16 positions of a block of at most 64 cues. An unknown bit satisfies both of its terms.
INLINE void slice_chunk(CUE_PARAMS, uint2 block, uint chunk, __global ulong *satisfied)
{
    const ulong16 shifts = convert_ulong16(LANE_INDICES);
    ulong16 ones = 0, unknowns = 0;
    for (size_t cue = block.x; cue < block.y; cue++) {
        ulong piece = cues[cue * count_words(bits) + chunk / 4] >> 16 * (chunk % 4);
        ones |= ((ulong16)piece >> shifts & 1ul) << (cue - block.x);
        if (known)
            unknowns |= ((ulong16)(~load_known(CUE_ARGS, cue, chunk / 4) >> 16 * (chunk % 4)) >> shifts & 1ul)
                        << (cue - block.x);
    }
    ulong may_be_zero[16], may_be_one[16];
    vstore16(~ones & ~0ul >> (64 - (block.y - block.x)), 0, may_be_zero);
    vstore16(ones | unknowns, 0, may_be_one);
    UNROLL for (uint lane = 0; lane < 16; lane++)
        vstore2((ulong2)(may_be_zero[lane], may_be_one[lane]), 16 * chunk + lane, satisfied);
}

// The cues that match one mask. Each term halves the matches, so after the first `unconditional_terms`, a constant,
// a branch on any being left is easy to predict.
INLINE ulong match_mask(__global const TERM *mask, uint mask_length, __global const ulong *satisfied,
                        uint unconditional_terms)
{
    ulong matches = ~0ul;
    UNROLL for (uint term = 0; term < unconditional_terms; term++)
        matches &= satisfied[((SCALAR __global const TERM *)mask)[term]];
    if (matches)
        for (uint term = unconditional_terms; term < mask_length; term++)
            matches &= satisfied[mask[term]];
    return matches;
}

#if GPU_VARIANT

// Work-group (x, y) slices the x-th range of the positions of block y.
KERNEL void slice_cues(CUE_PARAMS, __global ulong *satisfied)
{
    uint first = 64 * get_group_id(1), chunk_count = count_chunks(bits);
    if (get_global_id(0) < chunk_count)
        slice_chunk(CUE_ARGS, (uint2)(first, min(first + 64, cue_count)), get_global_id(0),
                    satisfied + get_group_id(1) * 32 * chunk_count);
}

// Work-group (x, y) takes block x and the y-th 32 GROUP_SIZE locations, so that neighbours share terms in a cache.
KERNEL void match_masks(ACTIVATION_PARAMS, uint cue_count, uint bits, __global uint *bitmap, uint row_words)
{
    __local uint tile[64][GROUP_SIZE];
    size_t first_cue = 64 * get_group_id(0), first_location = get_group_id(1) * 32 * GROUP_SIZE;
    uint count = min(64u, cue_count - (uint)first_cue);
    satisfied += get_group_id(0) * 32 * count_chunks(bits);
    for (uint cue = 0; cue < count; cue++)
        tile[cue][LOCAL_ID] = 0;
    group_barrier();
    FOR_EACH_IN_GROUP(index, min(32u * GROUP_SIZE, sub_sat(location_count, (uint)first_location))) {
        ulong matches = match_mask(addresses + (first_location + index) * mask_length, mask_length, satisfied, 0);
        for (; matches; matches &= matches - 1)
            atomic_or(&tile[find_lowest_bit(matches)][index / 32], 1u << index % 32);
    }
    group_barrier();
    for (uint cue = 0; cue < count; cue++)
        bitmap[(first_cue + cue) * row_words + first_location / 32 + LOCAL_ID] = tile[cue][LOCAL_ID];
}

#else

INLINE void match_masks(ACTIVATION_PARAMS, uint unconditional_terms, HitQueue *queue)
{
    uint2 range = get_group_range(location_count, 0);
    __global const TERM *mask = addresses + (size_t)range.x * mask_length;
    for (uint location = range.x + LOCAL_ID; location < range.y; location++, mask += mask_length)
        for (ulong left = match_mask(mask, mask_length, satisfied, unconditional_terms); left; left &= left - 1)
            push_hit(queue, find_lowest_bit(left), location);
}

INLINE void activate(ACTIVATION_PARAMS, CUE_PARAMS, uint2 block, HitQueue *queue)
{
    uint count = block.y - block.x;
    satisfied += (get_group_id(1) * get_num_groups(0) + get_group_id(0)) * 32 * count_chunks(bits);
    FOR_EACH_IN_GROUP(chunk, count_chunks(bits))
        slice_chunk(CUE_ARGS, block, chunk, satisfied);
    if (mask_length >= 10 && count > 6)
        match_masks(ACTIVATION_ARGS, 10, queue);
    else if (mask_length >= 7 && count > 1)
        match_masks(ACTIVATION_ARGS, 7, queue);
    else if (mask_length >= 5)
        match_masks(ACTIVATION_ARGS, 5, queue);
    else
        match_masks(ACTIVATION_ARGS, 0, queue);
}

#endif
