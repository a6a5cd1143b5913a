// A whole write or read of the CPU variant, each in one launch. cpu_scan.cl or masks.cl comes first, and defines
// ACTIVATION_PARAMS and `activate`. Work-group (x, y) takes the x-th range of the locations and the y-th of the
// cues, `block_size` cues at a time.

// The grid has one row, so each location has one owner.
KERNEL void write_activated(COUNTER_PARAMS, ACTIVATION_PARAMS, CUE_PARAMS, uint block_size,
                            __global const ushort *data)
{
    HitQueue queue = {counters, writes, count_chunks(data_bits), data, 4 * count_words(data_bits)};
    for (uint first = 0; first < cue_count; first += block_size) {
        queue.data = data + (size_t)first * queue.data_stride;
        activate(ACTIVATION_ARGS, CUE_ARGS, (uint2)(first, min(first + block_size, cue_count)), &queue);
        drain_hits(&queue);
    }
}

// Each column of the grid sums one part. Unless `readouts` is null, there is one part, which is also thresholded.
KERNEL void sum_activated(COUNTER_PARAMS, ACTIVATION_PARAMS, CUE_PARAMS, uint block_size,
                          __global short16 *partial_sums, __global int16 *sums, __global ulong *readouts)
{
    __local ulong scratch[GROUP_SIZE];
    uint chunk_count = count_chunks(data_bits), part_count = get_num_groups(0);
    partial_sums += (get_group_id(1) * part_count + get_group_id(0)) * block_size * chunk_count;
    HitQueue queue = {counters, writes, chunk_count, 0, 0, partial_sums, sums, part_count * (chunk_count + 1)};
    uint2 range = get_group_range(cue_count, 1);
    for (uint first = range.x; first < range.y; first += block_size) {
        uint count = min(block_size, range.y - first);
        queue.sums = sums + (size_t)first * queue.sum_stride + get_group_id(0) * (chunk_count + 1);
        FOR_EACH_IN_GROUP(cue, count)
            queue.sums[(size_t)cue * queue.sum_stride + chunk_count] = 0;
        activate(ACTIVATION_ARGS, CUE_ARGS, (uint2)(first, first + count), &queue);
        drain_hits(&queue);
        for (uint cue = 0; cue < count; cue++) {
            finish_sums(&queue, cue);
            if (readouts)
                threshold_cue(sums, 1, data_bits, readouts, 0, first + cue, scratch);
        }
    }
}
