// A sparse accumulator: totals by index, in a time that does not grow with the number of indices.
//
//   accumulators  for each work-group: totals[width], touched[width]
//
// `touched` lists the indices whose total is not 0. All totals are 0 when a kernel starts, and when it ends.
// The width exceeds every index, and is a multiple of VECTOR_WIDTH.

#define ACCUMULATOR_PARAMS __global uint *accumulators, uint width
#define ACCUMULATOR_ARGS accumulators, width

typedef struct {
    __global uint *totals, *touched;
    __local uint *shared_count;  // the length of `touched` in the GPU variant
    uint count;                  // and in the CPU variant
} accumulator;

static accumulator get_accumulator(ACCUMULATOR_PARAMS, __local uint *shared_count)
{
    accumulators += 2 * get_group_id(0) * (size_t)width;
    accumulator sums = {accumulators, accumulators + width, shared_count, 0};
    return sums;
}

// Has a barrier.
INLINE void clear_touched(accumulator *sums)
{
    group_barrier();
    if (LOCAL_ID == 0)
        *sums->shared_count = 0;
    sums->count = 0;
    group_barrier();
}

// Has a barrier.
INLINE uint count_touched(const accumulator *sums)
{
    group_barrier();
    return GPU_VARIANT ? *sums->shared_count : sums->count;
}

INLINE void touch_if(accumulator *sums, uint index, bool condition)
{
#if GPU_VARIANT
    if (condition)
        sums->touched[atomic_inc(sums->shared_count)] = index;
#else
    sums->touched[sums->count] = index;  // with no branch, which a CPU would often mispredict
    sums->count += condition;
#endif
}

INLINE void accumulate(accumulator *sums, uint index, uint value)
{
    touch_if(sums, index, !group_fetch_add(sums->totals + index, value) & (value != 0));
}

// Return a total, and set it to 0.
INLINE uint pop_total(accumulator *sums, uint index)
{
    uint total = sums->totals[index];
    sums->totals[index] = 0;
    return total;
}

// Answer a cue with the indices whose total reaches `threshold`, and set all totals to 0.
INLINE void write_totals(accumulator *sums, uint threshold, result_writer *writer, uint cue_index,
                         __local ulong *scratch)
{
    uint touched_count = count_touched(sums), count = 0;
    FOR_EACH_IN_GROUP(i, touched_count)
        count += sums->totals[sums->touched[i]] >= threshold;
    begin_answer(writer, cue_index, count, scratch);
    FOR_EACH_IN_GROUP(i, touched_count)
        if (pop_total(sums, sums->touched[i]) >= threshold)
            write_result(writer, sums->touched[i]);
}
