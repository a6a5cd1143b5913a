// Ranking the labels that a cue may lack; see reference/suggestion.py.
//
//   slots           a hash table of the cells: a key, and the start and the number of its entries. The search for
//                   a key starts at its top bits. Keys ascend from there to an empty slot, which has the greatest
//   entries         three words for each label of a cell: the label, and four ushort statistics. Strongest first
//   label_features  [label][STATISTIC_COUNT], with the first unused
//   network         [FEATURE_COUNT + 2][HIDDEN_COUNT]  the hidden weights, their biases, and the output weights
//   rankings        [cue][k]
//   lists           for each work-group: strength_keys[width + 8], active[the most cells of a cue]
//
// A CPU holds all candidates in the lanes of one vector, and a GPU gives each to a work-item. Either way a cell is
// matched with the candidates by comparing, with no store to memory.

#define CELL_PARAMS __global const ulong *active, uint cell_count, __global uint *entries

typedef struct {
    uint_vector sums[STATISTIC_COUNT], maxima[STATISTIC_COUNT];
} pooled_statistics;

INLINE ulong hash_splitmix64(ulong value)
{
    value += 0x9E3779B97F4A7C15ul;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9ul;
    value = (value ^ value >> 27) * 0x94D049BB133111EBul;
    return value ^ value >> 31;
}

INLINE ulong hash_pair(uint one, uint other) { return hash_splitmix64((ulong)min(one, other) << 32 | max(one, other)); }

// List the keys of the whole cue, of its labels and of their pairs, and return their number.
INLINE uint list_keys(__global ulong *active, row cue)
{
    ulong key_sum = 0;
    for (uint i = 0; i < cue.length; i++)
        key_sum += hash_pair(cue.indices[i], cue.indices[i]);
    if (LOCAL_ID == 0)
        active[0] = hash_splitmix64(~key_sum);
    FOR_EACH_IN_GROUP(i, cue.length)
        active[1 + i] = hash_pair(cue.indices[i], cue.indices[i]);
    uint count = 1 + cue.length;
    for (uint second = 1; second < cue.length; count += second++)
        FOR_EACH_IN_GROUP(first, second)
            active[count + first] = hash_pair(cue.indices[first], cue.indices[second]);
    return count;
}

// Replace each key with its cell's start and length. A CPU prefetches all first, so that its cache misses overlap.
INLINE void find_cells(__global ulong *active, uint cell_count, __global const ulong2 *slots, uint shift,
                       __global const uint *entries)
{
    group_barrier();
    FOR_EACH_IN_GROUP(i, cell_count)
        prefetch_line(slots + (active[i] >> shift));
    FOR_EACH_IN_GROUP(i, cell_count) {
        __global const ulong2 *slot = slots + (active[i] >> shift);
        while (slot->x < active[i])
            slot++;
        active[i] = slot->x == active[i] ? slot->y : 0;
        UNROLL for (uint line = 0; line < 6; line++)
            prefetch_line(entries + 3 * (size_t)(uint)active[i] + 16 * line);
    }
}

static row get_cell(ulong extent, __global uint *entries)
{
    row result = {entries + 3 * (size_t)(uint)extent, extent, extent >> 32};
    return result;
}

INLINE int_vector log2_fixed(uint_vector values)
{
    return (VECTOR_TYPE(as_int)(VECTOR_TYPE(convert_float)(values)) >> 16) - (127 << 7);
}

static pooled_statistics pool_statistics(uint_vector labels, CELL_PARAMS)
{
    pooled_statistics pooled;
    UNROLL for (uint s = 0; s < STATISTIC_COUNT; s++)
        pooled.sums[s] = pooled.maxima[s] = 0;
    for (uint i = 0; i < cell_count; i++) {
        row cell = get_cell(active[i], entries);
        uint_vector low = 0, high = 0;
        for (__global const uint *entry = cell.indices; entry < cell.indices + 3 * cell.length; entry += 3) {
            low = labels == entry[0] ? (uint_vector)entry[1] : low;
            high = labels == entry[0] ? (uint_vector)entry[2] : high;
        }
        uint_vector statistics[STATISTIC_COUNT] = {low & 0xFFFF, low >> 16, high & 0xFFFF, high >> 16};
        UNROLL for (uint s = 0; s < STATISTIC_COUNT; s++) {
            pooled.sums[s] += statistics[s];
            pooled.maxima[s] = max(pooled.maxima[s], statistics[s]);
        }
    }
    return pooled;
}

INLINE void write_pooled_features(int_vector *features, pooled_statistics pooled, uint cell_count)
{
    UNROLL for (uint s = 0; s < STATISTIC_COUNT; s++) {
        features[s] = log2_fixed(pooled.sums[s] + LOG_OFFSET * cell_count) - log2_fixed(cell_count);
        features[STATISTIC_COUNT + s] = log2_fixed(pooled.maxima[s] + LOG_OFFSET);
    }
}

INLINE long_vector compute_scores(const int_vector *features, __global const int *network, long bonus)
{
    int_vector is_in_whole_cell = features[0] > log2_fixed(LOG_OFFSET) ? (int_vector)1 : (int_vector)0;
    long_vector scores = VECTOR_TYPE(convert_long)(is_in_whole_cell) * bonus;
    for (uint unit = 0; unit < HIDDEN_COUNT; unit++) {
        int_vector hidden = network[FEATURE_COUNT * HIDDEN_COUNT + unit];
        UNROLL for (uint feature = 0; feature < FEATURE_COUNT; feature++)
            hidden += features[feature] * network[feature * HIDDEN_COUNT + unit];
        long weight = network[(FEATURE_COUNT + 1) * HIDDEN_COUNT + unit];
        scores += VECTOR_TYPE(convert_long)(max(hidden, (int_vector)0)) * weight;
    }
    return scores;
}

// The greatest key below `limit`, or 0. At least one 0 follows the `count` keys, and pads their last vector.
// Less the limit, the keys below it wrap around to the top.
INLINE ulong find_next_strongest(__global const ulong *keys, uint count, ulong limit, __local ulong *scratch)
{
    ulong8 best = 0;
    FOR_EACH_IN_GROUP(i, count / 8 + 1)
        best = max(best, vload8(i, keys) - limit);
    ulong4 four = max(best.lo, best.hi);
    ulong2 two = max(four.lo, four.hi);
    ulong next = group_max(max(two.x, two.y), scratch) + limit;
    return limit ? next : 0;
}

// Write a key for each label with strength in the active cells, which sorts by strength and then by lower index.
INLINE uint sum_strengths(__global ulong *keys, accumulator *sums, row cue, CELL_PARAMS)
{
    FOR_EACH_IN_GROUP(i, cue.length)
        sums->totals[cue.indices[i]] = 1;  // so that it is never listed as touched
    clear_touched(sums);
    for (uint i = 0; i < cell_count; i++) {
        row cell = get_cell(active[i], entries);
        uint factor = i ? 1 : cue.length;
        FOR_EACH_IN_GROUP(j, i > cue.length ? min(cell.length, (uint)PAIR_DEPTH) : cell.length)
            accumulate(sums, cell.indices[3 * j], (cell.indices[3 * j + 1] & 0xFFFF) * factor);
    }
    uint count = count_touched(sums);
    FOR_EACH_IN_GROUP(i, count) {
        uint label = sums->touched[i];
        keys[i] = (ulong)pop_total(sums, label) << LABEL_BITS | (LABEL_MASK - label);
    }
    FOR_EACH_IN_GROUP(i, 8)
        keys[count + i] = 0;
    FOR_EACH_IN_GROUP(i, cue.length)
        sums->totals[cue.indices[i]] = 0;
    group_barrier();
    return count;
}

KERNEL void rank_labels(__global int *rankings, uint k, uint cue_count, RAGGED_PARAMS(cues), ACCUMULATOR_PARAMS,
                        __global ulong *lists, uint stride, __global const ulong2 *slots, uint shift,
                        __global uint *entries, __global const ushort *label_features, __global const int *network,
                        ulong bonus)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint shared_count, candidates[CANDIDATE_COUNT], candidate_features[STATISTIC_COUNT][CANDIDATE_COUNT];
    __local long scores[CANDIDATE_COUNT];
    accumulator sums = get_accumulator(ACCUMULATOR_ARGS, &shared_count);
    __global ulong *strength_keys = lists + get_group_id(0) * (size_t)stride, *active = strength_keys + width + 8;
    FOR_EACH_CUE(cue_index) {
        row cue = GET_ROW(cues, cue_index);
        __global int *ranking = rankings + (size_t)cue_index * k;
        uint cell_count = list_keys(active, cue), pair_count = cell_count - 1 - cue.length;
        find_cells(active, cell_count, slots, shift, entries);
        uint key_count = sum_strengths(strength_keys, &sums, cue, active, cell_count, entries);

        ulong key = ULONG_MAX;
        for (uint rank = 0; rank < max(k, (uint)CANDIDATE_COUNT); rank++) {
            key = find_next_strongest(strength_keys, key_count, key, scratch);
            int label = key ? LABEL_MASK - (key & LABEL_MASK) : NO_LABEL;
            if (LOCAL_ID == 0 && rank >= CANDIDATE_COUNT)
                ranking[rank] = label;
            if (LOCAL_ID == 0 && rank < CANDIDATE_COUNT) {
                candidates[rank] = label;
                for (uint s = 0; s < STATISTIC_COUNT; s++)
                    candidate_features[s][rank] = s ? label_features[STATISTIC_COUNT * max(label, 0) + s] : cue.length;
            }
        }
        group_barrier();

        FOR_EACH_IN_GROUP(i, CANDIDATE_COUNT / VECTOR_WIDTH) {
            uint_vector labels = load_vector(candidates + i);
            int_vector features[FEATURE_COUNT];
            pooled_statistics pooled = pool_statistics(labels, active, 1, entries);
            UNROLL for (uint s = 0; s < STATISTIC_COUNT; s++) {
                features[s] = log2_fixed(pooled.sums[s] + LOG_OFFSET);
                features[5 * STATISTIC_COUNT + s] = log2_fixed(load_vector(candidate_features[s] + i));
            }
            pooled = pool_statistics(labels, active + 1, cue.length, entries);
            write_pooled_features(features + STATISTIC_COUNT, pooled, cue.length);
            pooled = pool_statistics(labels, active + 1 + cue.length, pair_count, entries);
            write_pooled_features(features + 3 * STATISTIC_COUNT, pooled, max(pair_count, 1u));
            store_vector(compute_scores(features, network, bonus * cue.length), scores + i);
        }
        group_barrier();

        FOR_EACH_IN_GROUP(i, CANDIDATE_COUNT) {
            uint rank = 0;
            for (uint j = 0; j < CANDIDATE_COUNT; j++)
                rank += (j < key_count) & (scores[j] + (j < i) > scores[i]);
            rank = i < key_count ? rank : i;
            if (rank < k)
                ranking[rank] = candidates[i];
        }
        group_barrier();
    }
}
