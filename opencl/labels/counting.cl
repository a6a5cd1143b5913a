// Writing the stored sets to the cells of cells.cl; see labels/voting.py.
//
//   sets         sorted rows of labels
//   postings     for each label, the sets that contain it
//   writers      the sets that activate each cell, cell after cell
//   allocations  how many slots, writers and words of entries were reserved
//
// `group_sets` builds the tables, and leaves in each cell the start of its writers and the sum of their sizes.
// `count_cells` then adds those sets up, and replaces both with the start and the size of the cell's entries. Most
// cells have one writer, so `entries` starts with every set as a cell of its own, to which such cells point.

#define SLOTS_PER_BATCH 64

enum { SLOTS, WRITERS, WORDS };

// Whether a grouped cell will be dense. A read adds a whole vector of counts about as fast as one listed count.
INLINE bool is_dense(cell grouped, uint width) { return 4 * grouped.size >= width && grouped.write_count <= USHRT_MAX; }

// The most words that the entries of a grouped cell can take.
INLINE uint count_words(cell grouped, uint label_count, uint width)
{
    return grouped.write_count == 1 ? 0 : is_dense(grouped, width) ? width / 2 : 2 * min(grouped.size, label_count);
}

// Take a slot for `partner` if it is empty.
INLINE bool claim_slot(__global cell *slot, uint partner)
{
#if GPU_VARIANT
    return atomic_cmpxchg(&slot->partner, EMPTY_SLOT, partner) == EMPTY_SLOT;
#else
    return slot->partner == EMPTY_SLOT && (slot->partner = partner, true);
#endif
}

// `bounds` gets each work-item's part of the most counters (.x) and words (.y) that the cells can need.
// `size_sums` has a further total for each work-group and label, which is 0 before and after as well.
KERNEL void group_sets(RAGGED_PARAMS(sets), RAGGED_PARAMS(postings), uint label_count, ACCUMULATOR_PARAMS,
                       __global uint *size_sums, __global uint *allocations, __global uint2 *tables,
                       __global cell *slots, __global uint *writers, __global ulong2 *bounds)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint shared_count;
    accumulator sums = get_accumulator(ACCUMULATOR_ARGS, &shared_count);
    size_sums += get_group_id(0) * (size_t)width;
    uint2 reservation = 0;
    ulong2 bound = 0;
    for (uint label = get_group_id(0); label < label_count; label += get_num_groups(0)) {
        row postings = GET_ROW(postings, label);
        clear_touched(&sums);
        FOR_EACH_IN_GROUP(i, postings.length) {
            row set = GET_ROW(sets, postings.indices[i]);
            for (uint j = set.length, partner = EMPTY_SLOT; partner != label;) {
                partner = set.indices[--j];
                accumulate(&sums, partner, 1);
                (void)group_fetch_add(size_sums + partner, set.length);
            }
        }
        uint partner_count = count_touched(&sums), length = partner_count + partner_count / 2 + 1, write_count = 0;
        FOR_EACH_IN_GROUP(i, partner_count)
            write_count += sums.totals[sums.touched[i]];
        uint start = reserve(allocations + WRITERS, write_count, &reservation, 0, scratch).x;
        uint2 table = (uint2)(reserve(allocations + SLOTS, LOCAL_ID ? 0 : length, &reservation, 0, scratch).y, length);
        if (LOCAL_ID == 0)
            tables[label] = table;
        FOR_EACH_IN_GROUP(i, length)
            vstore4((uint4)(EMPTY_SLOT, 0, 0, 0), table.x + i, (__global uint *)slots);
        group_barrier();

        FOR_EACH_IN_GROUP(i, partner_count) {
            uint partner = sums.touched[i], slot = get_first_slot(table, partner);
            cell grouped = {partner, sums.totals[partner], start, size_sums[partner]};
            while (!claim_slot(slots + slot, partner))
                slot = get_next_slot(table, slot);
            vstore3((uint3)(grouped.write_count, grouped.start, grouped.size), 0, &slots[slot].write_count);
            bound += (ulong2)(min(grouped.size, label_count), count_words(grouped, label_count, width));
            sums.totals[partner] = start;
            start += grouped.write_count;
        }
        group_barrier();
        FOR_EACH_IN_GROUP(i, postings.length) {
            row set = GET_ROW(sets, postings.indices[i]);
            for (uint j = set.length, partner = EMPTY_SLOT; partner != label;) {
                partner = set.indices[--j];
                writers[group_fetch_add(sums.totals + partner, 1)] = postings.indices[i];
            }
        }
        group_barrier();
        FOR_EACH_IN_GROUP(i, partner_count)
            sums.totals[sums.touched[i]] = size_sums[sums.touched[i]] = 0;
    }
    bounds[get_global_id(0)] = bound;
}

KERNEL void count_cells(RAGGED_PARAMS(sets), uint total_labels, uint label_count, ACCUMULATOR_PARAMS,
                        __global uint *allocations, __global cell *slots, __global const uint *writers,
                        __global uint *entries)
{
    __local ulong scratch[GROUP_SIZE];
    __local uint shared_count;
    __local cell batch[SLOTS_PER_BATCH];
    accumulator sums = get_accumulator(ACCUMULATOR_ARGS, &shared_count);
    uint2 reservation = 0, range = get_group_range(total_labels, 0);
    FOR_EACH_IN_GROUP(i, range.y - range.x)
        vstore2((uint2)(sets_indices[range.x + i], 1), range.x + i, entries);
    uint slot_count = allocations[SLOTS], step = SLOTS_PER_BATCH * get_num_groups(0);
    for (uint first = SLOTS_PER_BATCH * get_group_id(0); first < slot_count; first += step) {
        uint length = min(slot_count - first, (uint)SLOTS_PER_BATCH), word_count = 0;
        FOR_EACH_IN_GROUP(i, length) {
            batch[i] = slots[first + i];
            row set = GET_ROW(sets, writers[batch[i].start]);
            prefetch_line(set.indices);
            word_count += count_words(batch[i], label_count, width);
            if (batch[i].write_count == 1)
                vstore2((uint2)(2 * set.start, set.length), 0, &slots[first + i].start);
        }
        uint start = 2 * total_labels + reserve(allocations + WORDS, word_count, &reservation, 0, scratch).y;
        for (uint slot = first; slot < first + length; slot++) {
            cell grouped = batch[slot - first];
            if (grouped.write_count < 2)
                continue;
            bool has_dense_row = is_dense(grouped, width);
            clear_touched(&sums);
            FOR_EACH_IN_GROUP(i, grouped.write_count) {
                row set = GET_ROW(sets, writers[grouped.start + i]);
                if (has_dense_row)
                    for (uint j = 0; j < set.length; j++)
                        (void)group_fetch_add(sums.totals + set.indices[j], 1);
                else
                    for (uint j = 0; j < set.length; j++)
                        accumulate(&sums, set.indices[j], 1);
            }
            uint entry_count = count_touched(&sums);
            FOR_EACH_IN_GROUP(i, entry_count)
                vstore2((uint2)(sums.touched[i], pop_total(&sums, sums.touched[i])), i, entries + start);
            FOR_EACH_IN_GROUP(i, has_dense_row ? width / VECTOR_WIDTH : 0) {
                store_vector(VECTOR_TYPE(convert_ushort)(load_vector(sums.totals + VECTOR_WIDTH * i)),
                             (__global ushort *)(entries + start) + VECTOR_WIDTH * i);
                store_vector((uint_vector)0, sums.totals + VECTOR_WIDTH * i);
            }
            if (LOCAL_ID == 0)
                vstore2((uint2)(start, has_dense_row ? DENSE : entry_count), 0, &slots[slot].start);
            start += has_dense_row ? width / 2 : 2 * entry_count;
        }
        group_barrier();
    }
}
