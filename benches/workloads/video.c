// A video encoder's inner loops on 8x8 blocks of 16-bit lanes: motion search, transform, quantization, reconstruction.
#include <wasm_simd128.h>

#include "workload.h"

#define EACH(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; i < count; i++)

enum { REACH = 1, MARGIN = 8 };

// The sum of absolute differences from `block`, halfway between the pixels at `from` and those to their right.
KERNEL int distance(const uint8_t *block, const uint8_t *from, int stride) {
    v128_t sums = wasm_i16x8_const_splat(0);
    for (int y = 0; y < 8; y += 2, block += 2 * stride, from += 2 * stride) {
#define TWO_ROWS(at) wasm_v128_load64_lane((at) + stride, wasm_v128_load64_zero(at), 1)
        v128_t a = TWO_ROWS(block), b = wasm_u8x16_avgr(TWO_ROWS(from), TWO_ROWS(from + 1));
        v128_t differences = wasm_u8x16_sub_sat(a, b) | wasm_u8x16_sub_sat(b, a);
        sums = wasm_i16x8_add(sums, wasm_u16x8_extadd_pairwise_u8x16(differences));
    }
    sums = wasm_u32x4_extadd_pairwise_u16x8(sums);
    sums = wasm_i32x4_add(sums, wasm_i32x4_shuffle(sums, sums, 2, 3, 0, 1));
    return wasm_i32x4_extract_lane(sums, 0) + wasm_i32x4_extract_lane(sums, 1);
}

// Three perfect shuffles transpose the block. The butterflies between them make a Hadamard transform of its columns.
__attribute__((always_inline)) static void transform_and_transpose(v128_t rows[8]) {
    v128_t mixed[8];
    EACH(stage, 3) {
        EACH(i, 4) mixed[2 * i] = wasm_i16x8_add(rows[i], rows[i + 4]);
        EACH(i, 4) mixed[2 * i + 1] = wasm_i16x8_sub(rows[i], rows[i + 4]);
        EACH(i, 8) rows[i] = mixed[i];
    }
    EACH(stage, 3) {
        EACH(i, 4) mixed[2 * i] = wasm_i16x8_shuffle(rows[i], rows[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
        EACH(i, 4) mixed[2 * i + 1] = wasm_i16x8_shuffle(rows[i], rows[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
        EACH(i, 8) rows[i] = mixed[i];
    }
}

// Writes what a decoder would see of `block`, and returns the energy of its quantized coefficients.
KERNEL int code_block(uint8_t *to, const uint8_t *block, const uint8_t *predicted, int stride, int step) {
    v128_t rows[8], energy = wasm_i32x4_const_splat(0);
    EACH(y, 8)
        rows[y] = wasm_i16x8_sub(wasm_u16x8_load8x8(block + y * stride), wasm_u16x8_load8x8(predicted + y * stride));
    EACH(pass, 2) transform_and_transpose(rows);
    v128_t steps = wasm_i16x8_splat(step), reciprocals = wasm_i16x8_splat(32768 / step);
    EACH(y, 8) {
        v128_t levels = wasm_i16x8_q15mulr_sat(rows[y], reciprocals);
        energy = wasm_i32x4_add(energy, wasm_i32x4_dot_i16x8(levels, levels));
        rows[y] = wasm_i16x8_mul(levels, steps);
    }
    EACH(pass, 2) transform_and_transpose(rows);
    EACH(y, 8) {
        v128_t residual = wasm_i16x8_shr(wasm_i16x8_add_sat(rows[y], wasm_i16x8_const_splat(32)), 6);
        v128_t pixels = wasm_i16x8_add(residual, wasm_u16x8_load8x8(predicted + y * stride));
        wasm_v128_store64_lane(to + y * stride, wasm_u8x16_narrow_i16x8(pixels, pixels), 0);
    }
    int total = 0;
    EACH(lane, 4) total += energy[lane];
    return total;
}

static const uint8_t *best_match(const uint8_t *block, const uint8_t *centre, int stride) {
    const uint8_t *best = centre;
    int least = INT32_MAX;
    for (int y = -REACH; y <= REACH; y++)
        for (int x = -REACH; x <= REACH; x++) {
            int cost = distance(block, centre + y * stride + x, stride);
            if (cost < least) least = cost, best = centre + y * stride + x;
        }
    return best;
}

static void run(int side, int frames) {
    int area = side * side;
    uint8_t *scene = malloc(2 * area), *decoded = calloc(2, area);
    for (int i = 0; i < 2 * area; i++) scene[i] = i % side * 3 % 128 + i / side * 5 % 96 + random_below(32);
    for (int frame = 0; frame < frames; frame++) {
        const uint8_t *picture = scene + frame % side * (side - 1), *last = decoded + frame % 2 * area;
        uint8_t *next = decoded + (frame + 1) % 2 * area;
        for (int y = MARGIN; y + 8 + MARGIN <= side; y += 8)
            for (int x = MARGIN; x + 8 + MARGIN <= side; x += 8) {
                int at = y * side + x, step = 40 + frame % 50;
                record(code_block(next + at, picture + at, best_match(picture + at, last + at, side), side, step));
            }
    }
    record_bytes(decoded, 2 * area);
}
