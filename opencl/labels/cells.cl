// The cells of the paper's reads, as counting.cl writes them and voting.cl reads them.
//
//   tables   [label]  the start and the length of its hash table in `slots`
//   slots    in a label's table, a cell for each label that is not lower and was stored with it
//   entries  from a cell's start on, `size` pairs of a label and the number of the cell's writes that had it;
//            or if the size is DENSE, that number for every label, as ushort[width]

#define EMPTY_SLOT UINT_MAX
#define DENSE UINT_MAX

typedef struct {
    uint partner, write_count, start, size;
} cell;

// Where the search for `partner` starts in a table, which always has an empty slot to end it.
INLINE uint get_first_slot(uint2 table, uint partner) { return table.x + mul_hi(partner * 0x9E3779B1u, table.y); }

INLINE uint get_next_slot(uint2 table, uint slot) { return slot + 1 < table.x + table.y ? slot + 1 : table.x; }
