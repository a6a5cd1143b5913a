// The read `sensing`; see reference/sensing.py, and labels/sensing.py for the tables.
//
//   anchors       for each label, the ascending second labels of the anchors that start with it
//   groups        for each anchor, its cells; `signatures` lies beside them
//   masks         [cell][MASK_WIDTH]; the last two labels are the anchor
//   measurements  [cell][MEASUREMENT_COUNT], and write_counts[cell], which never decreases
//   positions     [label][BAND_COUNT]  the measurements that a label adds to
//   first_band    for each measurement of the first band, the labels that add to it
//   candidates    [work-group][width]  a label (.x), and the lower (.y) and upper (.z) bound of its count

#define NO_CELL UINT_MAX
#define POSITION(label, band) positions[(size_t)(label) * BAND_COUNT + (band)]

enum { HAS_CHANGED = 1, HAS_TARGET = 2, IS_INCONSISTENT = 4 };

INLINE ulong or_words(ulong one, ulong other) { return one | other; }

DEFINE_GROUP_REDUCTION(group_or, or_words)

// The index of `label` in a sorted row, or its length.
INLINE uint find_label(row labels, uint label)
{
    uint low = 0;
    for (uint count = labels.length; count > 1; count -= count / 2)
        low += labels.indices[low + count / 2] <= label ? count / 2 : 0;
    return labels.length && labels.indices[low] == label ? low : labels.length;
}

// Put the first cells whose masks this work-item finds in the cue into `active`, in ascending order.
INLINE void activate_cells(uint *active, row cue, RAGGED_PARAMS(anchors), RAGGED_PARAMS(groups),
                           __global const ulong *signatures, __global const uint *masks)
{
    ulong absent_bits = ULONG_MAX;
    for (uint i = 0; i < cue.length; i++)
        absent_bits &= ~(1ul << (cue.indices[i] & 63));
    for (uint i = 0; i < DECODED_CELL_COUNT; i++)
        active[i] = NO_CELL;
    FOR_EACH_IN_GROUP(first, cue.length) {
        row partners = GET_ROW(anchors, cue.indices[first]);
        for (uint second = first; second < cue.length; second++) {
            uint anchor = find_label(partners, cue.indices[second]);
            if (anchor == partners.length)
                continue;
            row group = GET_ROW(groups, partners.start + anchor);
            for (uint i = 0; i < group.length; i++) {
                uint cell = group.indices[i];
                bool is_active = !(signatures[group.start + i] & absent_bits) && cell < active[DECODED_CELL_COUNT - 1];
                for (uint j = 0; is_active && j + 2 < MASK_WIDTH; j++)
                    is_active = find_label(cue, masks[(size_t)cell * MASK_WIDTH + j]) < cue.length;
                for (uint j = 0; is_active && j < DECODED_CELL_COUNT; j++) {
                    uint greater = max(cell, active[j]);
                    active[j] = min(cell, active[j]);
                    cell = greater;
                }
            }
        }
    }
}

INLINE int find_minimum(__local const int *values, __global const ushort *positions, uint label)
{
    int minimum = INT_MAX;
    UNROLL for (uint band = 0; band < BAND_COUNT; band++)
        minimum = min(minimum, values[POSITION(label, band)]);
    return minimum;
}

INLINE void add_label(__local int *values, __global const ushort *positions, uint label, int count)
{
    UNROLL for (uint band = 0; band < BAND_COUNT; band++)
        (void)group_fetch_add(values + POSITION(label, band), count);
}

// Interval passing, until no bound changes. Returns whether the bounds are consistent and some upper bound is
// still `write_count`. `slack` and `excess` are working space.
INLINE bool tighten_bounds(__global int4 *candidates, uint count, int write_count, __local const int *residuals,
                           __local int *slack, __local int *excess, __global const ushort *positions,
                           __local ulong *scratch)
{
    FOR_EACH_IN_GROUP(m, MEASUREMENT_COUNT)
        slack[m] = residuals[m];
    uint flags;
    do {
        flags = 0;
        FOR_EACH_IN_GROUP(m, MEASUREMENT_COUNT)
            excess[m] = -residuals[m];
        group_barrier();
        FOR_EACH_IN_GROUP(i, count) {
            int4 bounds = candidates[i];
            int upper = min(bounds.z, bounds.y + find_minimum(slack, positions, bounds.x));
            flags |= (upper != bounds.z ? HAS_CHANGED : 0) | (upper == write_count ? HAS_TARGET : 0);
            add_label(excess, positions, bounds.x, upper);
            candidates[i] = (int4)(bounds.xy, upper, 0);
        }
        group_barrier();
        FOR_EACH_IN_GROUP(m, MEASUREMENT_COUNT)
            flags |= excess[m] < 0 ? IS_INCONSISTENT : 0;
        FOR_EACH_IN_GROUP(i, count) {
            int4 bounds = candidates[i];
            int lower = max(bounds.y, bounds.z - find_minimum(excess, positions, bounds.x));
            flags |= (lower != bounds.y ? HAS_CHANGED : 0) | (lower > bounds.z ? IS_INCONSISTENT : 0);
            if (lower != bounds.y)
                add_label(slack, positions, bounds.x, bounds.y - lower);
            candidates[i] = (int4)(bounds.x, lower, bounds.zw);
        }
        flags = group_or(flags, scratch);
    } while (flags == (HAS_CHANGED | HAS_TARGET));
    return flags == HAS_TARGET;
}

KERNEL void read_sensing(RESULT_PARAMS, uint cue_count, RAGGED_PARAMS(cues), RAGGED_PARAMS(anchors),
                         RAGGED_PARAMS(groups), __global const ulong *signatures, __global const uint *masks,
                         __global const uchar *measurements, __global const uchar *write_counts,
                         __global const ushort *positions, RAGGED_PARAMS(first_band), uint first_band_size,
                         __global int4 *candidates, ACCUMULATOR_PARAMS)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint sort_buffer[MAX_SET_SIZE], shared_count, candidate_count;
    __local int measured[MEASUREMENT_COUNT], residuals[MEASUREMENT_COUNT];
    __local int slack[MEASUREMENT_COUNT], excess[MEASUREMENT_COUNT];
    accumulator added = get_accumulator(ACCUMULATOR_ARGS, &shared_count);
    result_writer writer = INIT_RESULT_WRITER;
    candidates += get_group_id(0) * (size_t)width;
    FOR_EACH_CUE(cue_index) {
        row cue = GET_ROW(cues, cue_index);
        FOR_EACH_IN_GROUP(m, MEASUREMENT_COUNT)
            measured[m] = 0;
        sort_row(cue, sort_buffer);
        FOR_EACH_IN_GROUP(i, cue.length)
            add_label(measured, positions, cue.indices[i], 1);
        uint active[DECODED_CELL_COUNT], next_active = 0;
        activate_cells(active, cue, RAGGED_ARGS(anchors), RAGGED_ARGS(groups), signatures, masks);
        clear_touched(&added);

        bool is_refuted = false;
        for (uint rank = 0, cell_count = DECODED_CELL_COUNT; rank < cell_count; rank++) {
            uint cell = group_min(active[next_active], scratch);
            next_active += cell == active[next_active];
            int write_count = cell == NO_CELL ? 0 : write_counts[cell];
            cell_count = write_count > 1 ? cell_count : 0;  // no later cell can add to one with a single write
            FOR_EACH_IN_GROUP(m, MEASUREMENT_COUNT) {
                residuals[m] = write_count ? measurements[(size_t)cell * MEASUREMENT_COUNT + m] - measured[m] : 0;
                is_refuted |= residuals[m] < 0;
            }
            if (LOCAL_ID == 0)
                candidate_count = 0;
            is_refuted = group_or(is_refuted, scratch);

            for (uint m = 0; m < first_band_size; m++) {
                row labels = GET_ROW(first_band, m);
                FOR_EACH_IN_GROUP(i, residuals[m] > 0 && !is_refuted ? labels.length : 0) {
                    uint label = labels.indices[i];
                    if (find_minimum(residuals, positions, label) > 0) {
                        int upper = write_count - (find_label(cue, label) < cue.length);
                        candidates[group_atomic_inc(&candidate_count)] = (int4)((int)label, 0, upper, 0);
                    }
                }
            }
            group_barrier();
            uint count = candidate_count;
            bool is_decoded =
                tighten_bounds(candidates, count, write_count, residuals, slack, excess, positions, scratch);
            FOR_EACH_IN_GROUP(i, is_decoded ? count : 0)
                if (candidates[i].y == write_count)
                    accumulate(&added, candidates[i].x, 1);
        }
        write_totals(&added, is_refuted ? UINT_MAX : 1, &writer, cue_index, scratch);
    }
}
