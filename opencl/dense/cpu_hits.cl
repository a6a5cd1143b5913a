// What the CPU variant does with a hit: a cue and a location that it activates.
//
// A scan reports hits as it finds them. Each waits in a short queue while its counters are prefetched, so the
// scan's arithmetic hides the latency of memory. A full queue applies its oldest hit, so none is ever dropped.

#define HIT_QUEUE_SIZE 8
#define HITS_PER_FLUSH 256 // so many counters cannot overflow a 16-bit sum

typedef struct {
    __global char16 *counters;
    __global uint *writes;
    uint chunk_count;
    __global const ushort *data; // in a write, the rows of the present cues; in a read, null
    uint data_stride;
    __global short16 *partial_sums; // [cue][chunk_count]
    __global int16 *sums;
    uint sum_stride, hit_count;
    uint2 hits[HIT_QUEUE_SIZE];
} HitQueue;

INLINE void write_row(__global char16 *counters, __global uint *writes, uint chunk_count, size_t location,
                      __global const ushort *data)
{
    counters += location * chunk_count;
    FOR_EACH_IN_GROUP(chunk, chunk_count)
        counters[chunk] = add_saturating(counters[chunk], data[chunk]);
    writes[location] = add_sat(writes[location], 1u);
}

// Move a cue's 16-bit sums to its 32-bit ones. Wide rows are costly to clear, so the first move overwrites those.
INLINE void flush_partial_sums(HitQueue *queue, size_t cue, bool is_first)
{
    __global const short16 *partial_sums = queue->partial_sums + cue * queue->chunk_count;
    __global int16 *sums = queue->sums + cue * queue->sum_stride;
    FOR_EACH_IN_GROUP(chunk, queue->chunk_count)
        sums[chunk] = (is_first ? (int16)0 : sums[chunk]) + convert_int16(partial_sums[chunk]);
}

// Complete a cue's sums after its last hit.
INLINE void finish_sums(HitQueue *queue, size_t cue)
{
    __global int16 *sums = queue->sums + cue * queue->sum_stride;
    int hit_count = sums[queue->chunk_count].x;
    if (hit_count % HITS_PER_FLUSH)
        flush_partial_sums(queue, cue, hit_count < HITS_PER_FLUSH);
    FOR_EACH_IN_GROUP(chunk, hit_count ? 0 : queue->chunk_count)
        sums[chunk] = 0;
}

INLINE void apply_hit(HitQueue *queue, uint2 hit)
{
    size_t cue = hit.x, location = hit.y;
    uint chunk_count = queue->chunk_count;
    if (queue->data) {
        write_row(queue->counters, queue->writes, chunk_count, location, queue->data + cue * queue->data_stride);
        return;
    }
    __global const char16 *row = queue->counters + location * chunk_count;
    __global short16 *partial_sums = queue->partial_sums + cue * chunk_count;
    __global int *counts = (__global int *)(queue->sums + cue * queue->sum_stride + chunk_count);
    bool is_first = counts[0] % HITS_PER_FLUSH == 0;
    FOR_EACH_IN_GROUP(chunk, chunk_count)
        partial_sums[chunk] = (is_first ? (short16)0 : partial_sums[chunk]) + convert_short16(row[chunk]);
    counts[1] += queue->writes[location] != 0;
    if (++counts[0] % HITS_PER_FLUSH == 0)
        flush_partial_sums(queue, cue, counts[0] == HITS_PER_FLUSH);
}

INLINE void push_hit(HitQueue *queue, uint cue, uint location)
{
    uint2 *slot = queue->hits + queue->hit_count % HIT_QUEUE_SIZE;
    prefetch_row(queue->counters, queue->writes, 16 * queue->chunk_count, location);
    if (queue->hit_count++ >= HIT_QUEUE_SIZE)
        apply_hit(queue, *slot);
    *slot = (uint2)(cue, location);
}

INLINE void drain_hits(HitQueue *queue)
{
    for (uint index = sub_sat(queue->hit_count, (uint)HIT_QUEUE_SIZE); index < queue->hit_count; index++)
        apply_hit(queue, queue->hits[index % HIT_QUEUE_SIZE]);
    queue->hit_count = 0;
}

// Blocks of 16 locations are interleaved over the work-groups, whose number is a power of two.
KERNEL void write_selected(COUNTER_PARAMS, __global const int *selected, uint k, __global const ushort *data,
                           uint cue_count)
{
    for (size_t pattern = 0; pattern < cue_count; pattern++)
        for (uint rank = 0; rank < k; rank++) {
            int location = selected[pattern * k + rank];
            if (location >= 0 && (location / 16 & (get_num_groups(0) - 1)) == get_group_id(0))
                write_row(counters, writes, count_chunks(data_bits), location,
                          data + pattern * 4 * count_words(data_bits));
        }
}
