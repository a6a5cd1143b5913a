// What the label kernels share. A work-group takes a range of cues, one cue at a time.
//
//   NAME_indptr, NAME_indices   a RaggedArray. A cue's labels come in any order
//   results[capacity]           the labels of the answers. Those of one cue are adjacent
//   extents[cue]                their start (.x) and number (.y)
//   result_count                how many elements of `results` were reserved; initially 0
//
// A work-group reserves at least `min_reservation` elements at a time. Results beyond the capacity are counted
// but not written, and the host then runs the kernel again.

#define LABEL_MASK ((1u << LABEL_BITS) - 1)
#define RAGGED_PARAMS(name) __global const uint *name##_indptr, __global uint *name##_indices
#define RAGGED_ARGS(name) name##_indptr, name##_indices
#define GET_ROW(name, index) get_row(RAGGED_ARGS(name), index)
#define FOR_EACH_CUE(index)                                                                                  \
    for (uint index = get_group_range(cue_count, 0).x, stop = get_group_range(cue_count, 0).y; index < stop; index++)

#define RESULT_PARAMS                                                                                        \
    __global uint *results, __global uint2 *extents, __global uint *result_count, uint capacity, uint min_reservation
#define INIT_RESULT_WRITER {results, extents, result_count, capacity, min_reservation, 0, (uint2)0}

// `group_fetch_add` adds to a word that the whole work-group may add to, and returns its previous value.
#if GPU_VARIANT
#define VECTOR_WIDTH 1
#define VECTOR_TYPE(name) name
#define load_vector(pointer) (*(pointer))
#define store_vector(value, pointer) (*(pointer) = (value))
#define get_lane_mask(comparison) (uint)(comparison)
#define group_fetch_add atomic_add
#else
#define VECTOR_WIDTH 16
#define VECTOR_TYPE(name) name##16
#define load_vector(pointer) vload16(0, pointer)
#define store_vector(value, pointer) vstore16(value, 0, pointer)
#define get_lane_mask movemask
#define group_fetch_add(pointer, value) ((*(pointer) += (value)) - (value))
#endif

typedef VECTOR_TYPE(int) int_vector;
typedef VECTOR_TYPE(uint) uint_vector;
typedef VECTOR_TYPE(long) long_vector;

typedef struct {
    __global uint *indices;
    uint start, length;
} row;

typedef struct {
    __global uint *results;
    __global uint2 *extents;
    __global uint *result_count;
    uint capacity, min_reservation, next_offset;
    uint2 reservation;
} result_writer;

// The compiler decides whether to inline a function that returns a struct: forcing it breaks Oclgrind.
static row get_row(RAGGED_PARAMS(rows), uint index)
{
    row result = {rows_indices + rows_indptr[index], rows_indptr[index], rows_indptr[index + 1] - rows_indptr[index]};
    return result;
}

// Sort distinct labels. Counting the lower ones has no branch that a CPU could mispredict.
INLINE void sort_row(row labels, __local uint *copy)
{
    FOR_EACH_IN_GROUP(i, labels.length)
        copy[i] = labels.indices[i];
    group_barrier();
    FOR_EACH_IN_GROUP(i, labels.length) {
        uint rank = 0;
        for (uint j = 0; j < labels.length; j++)
            rank += copy[j] < copy[i];
        labels.indices[rank] = copy[i];
    }
    group_barrier();
}

// Reserve `count` elements for each work-item from a `counter` that all work-groups share. Returns the start of
// this work-item's (.x), and the start (.y) and number (.z) of the group's. The group's `reservation` has .y
// unused elements from .x on. If those are too few, it takes at least `minimum` new ones.
INLINE uint3 reserve(__global uint *counter, uint count, uint2 *reservation, uint minimum, __local ulong *scratch)
{
    uint2 sums = group_prefix_sum(count, (__local uint *)scratch);
    uint request = sums.x > (*reservation).y ? max(sums.x, minimum) : 0;
    uint start = group_max(request && LOCAL_ID == 0 ? atomic_add(counter, request) : 0, scratch);
    uint2 available = request ? (uint2)(start, request) : *reservation;
    *reservation = (uint2)(available.x + sums.x, available.y - sums.x);
    return (uint3)(available.x + sums.y, available.x, sums.x);
}

// Start the answer to a cue, of which this work-item will write `count` labels.
INLINE void begin_answer(result_writer *writer, uint cue_index, uint count, __local ulong *scratch)
{
    uint3 reserved = reserve(writer->result_count, count, &writer->reservation, writer->min_reservation, scratch);
    writer->next_offset = reserved.x;
    if (LOCAL_ID == 0)
        writer->extents[cue_index] = reserved.yz;
}

INLINE void write_result(result_writer *writer, uint label)
{
    if (writer->next_offset < writer->capacity)
        writer->results[writer->next_offset] = label;
    writer->next_offset++;
}
