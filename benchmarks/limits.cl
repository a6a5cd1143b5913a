// The CPU's peak rate of additions: eight independent chains of full adders in registers. Follows cpu_planes.cl.
KERNEL void add_in_registers(uint round_count, __global Plane *out, __global uint *strip_size)
{
    Plane digits[8], a = out[get_global_id(0)], b = ~a >> 1;
    UNROLL for (uint chain = 0; chain < 8; chain++)
        digits[chain] = a + chain;
    for (uint round = 0; round < round_count; round++) {
        Plane carries[8];
        UNROLL for (uint chain = 0; chain < 8; chain++)
            carries[chain] = add_full(digits + chain, chain % 2 ? a : digits[chain + 1], b);
        UNROLL for (uint chain = 0; chain < 8; chain++)
            digits[chain] = carries[chain];
    }
    UNROLL for (uint chain = 0; chain < 8; chain++)
        a ^= digits[chain];
    out[get_global_id(0)] = a;
    *strip_size = STRIP_SIZE;
}
