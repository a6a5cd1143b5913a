// The two variants of every kernel, and the work-group operations that hide their difference.
//
//                work-group                            parallelism within it
//   CPU variant  one work-item                         wide vectors
//   GPU variant  GROUP_SIZE work-items, local memory   work-items

#if GPU_VARIANT
#define GROUP_ADDRESS_SPACE __local
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define group_atomic_inc atomic_inc
#define group_atomic_or atomic_or
#else
#define GROUP_ADDRESS_SPACE __private
#define group_barrier()
#define group_atomic_inc(counter) ((*(counter))++)
#define group_atomic_or(word, bits) (*(word) |= (bits))
#endif

#define LOCAL_ID (uint)get_local_id(0) // even in a group of one: with a constant, PoCL 7.2 miscompiles some loops
#define FOR_EACH_IN_GROUP(index, count) for (uint index = LOCAL_ID; index < (count); index += GROUP_SIZE)
#define UNROLL _Pragma("unroll")
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define INLINE static inline __attribute__((always_inline))

// OpenCL's own prefetch() may do nothing, and a CPU's hardware cannot predict scattered lines.
#if !GPU_VARIANT && (defined(__x86_64__) || defined(__aarch64__))
#define prefetch_line(pointer) __builtin_prefetch((const void *)(size_t)(pointer))
#else
#define prefetch_line(pointer)
#endif

INLINE uint find_lowest_bit(ulong word) { return 63 - (uint)clz(word & -word); }

// The results of a vector comparison as sixteen bits.
INLINE uint movemask(int16 comparison)
{
    int16 shifted = comparison & (int16)1 << (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    int8 eight = shifted.lo | shifted.hi;
    int4 four = eight.lo | eight.hi;
    return four.x | four.y | four.z | four.w;
}

// The start (.x) and stop (.y) of one of `part_count` nearly equal ranges of `count` items.
INLINE uint2 get_partition(uint count, uint part, uint part_count)
{
    uint length = (count + part_count - 1) / part_count;
    return (uint2)(min(part * length, count), min((part + 1) * length, count));
}

// This work-group's share of `count` items, along one dimension of the grid.
INLINE uint2 get_group_range(uint count, uint dimension)
{
    return get_partition(count, get_group_id(dimension), get_num_groups(dimension));
}

// The sum of `value` over the work-group (.x), and over the work-items before this one (.y).
INLINE uint2 group_prefix_sum(uint value, __local uint *scratch)
{
#if GPU_VARIANT
    scratch[LOCAL_ID] = value;
    group_barrier();
    uint2 sums = 0;
    for (uint item = 0; item < GROUP_SIZE; item++)
        sums += (uint2)(scratch[item], item < LOCAL_ID ? scratch[item] : 0);
    group_barrier();
    return sums;
#else
    return (uint2)(value, 0);
#endif
}

// Defines `name`, which reduces `value` over the work-group with `combine`. `scratch` has GROUP_SIZE elements.
// Eight work-items each reduce an eighth, which takes fewer barriers than a tree.
#if GPU_VARIANT
#define DEFINE_GROUP_REDUCTION(name, combine)                                                                \
    INLINE ulong name(ulong value, __local ulong *scratch)                                                   \
    {                                                                                                        \
        scratch[LOCAL_ID] = value;                                                                           \
        group_barrier();                                                                                     \
        if (LOCAL_ID < 8) {                                                                                  \
            for (uint item = 8; item < GROUP_SIZE; item += 8)                                                \
                value = combine(value, scratch[LOCAL_ID + item]);                                            \
            scratch[LOCAL_ID] = value;                                                                       \
        }                                                                                                    \
        group_barrier();                                                                                     \
        value = scratch[0];                                                                                  \
        for (uint item = 1; item < 8; item++)                                                                \
            value = combine(value, scratch[item]);                                                           \
        group_barrier();                                                                                     \
        return value;                                                                                        \
    }
#else
#define DEFINE_GROUP_REDUCTION(name, combine)                                                                \
    INLINE ulong name(ulong value, __local ulong *scratch) { return value; }
#endif

DEFINE_GROUP_REDUCTION(group_min, min)
DEFINE_GROUP_REDUCTION(group_max, max)
DEFINE_GROUP_REDUCTION(group_sum, add_sat)
