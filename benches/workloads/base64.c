// Sends text through Base64 and back, then finds its lines and characters: byte shuffles, table lookups and bitmasks.
#include <wasm_simd128.h>

#include "workload.h"

#define BYTES wasm_u8x16_const_splat
#define WORDS wasm_u32x4_const_splat

KERNEL void encode(uint8_t *to, const uint8_t *from, int count) {
    // What to add to a digit, by its class: a-z, each of 0-9, '+', '/', A-Z.
    const v128_t offsets = wasm_i8x16_const(71, -4, -4, -4, -4, -4, -4, -4, -4, -4, -4, -19, -16, 65, 0, 0);
    for (int i = 0; i < count; i += 12, to += 16) {
        v128_t in = wasm_v128_load(from + i);
        in = wasm_i8x16_shuffle(in, in, 1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10);
        v128_t digits = (wasm_u32x4_shr(in, 10) & WORDS(0x3f)) | (wasm_i32x4_shl(in, 4) & WORDS(0x3f00))
                      | (wasm_u32x4_shr(in, 6) & WORDS(0x3f0000)) | (wasm_i32x4_shl(in, 8) & WORDS(0x3f000000));
        v128_t classes = wasm_u8x16_sub_sat(digits, BYTES(51)) | (wasm_i8x16_lt(digits, BYTES(26)) & BYTES(13));
        wasm_v128_store(to, wasm_i8x16_add(digits, wasm_i8x16_swizzle(offsets, classes)));
    }
}

// Returns how many bytes it wrote before the end, or before the first block that is not Base64.
KERNEL int decode(uint8_t *to, const uint8_t *from, int count) {
    // A character is invalid if the entries for its two nibbles share a bit.
    const v128_t by_high = wasm_i8x16_const(1, 1, 2, 4, 8, 16, 8, 16, 1, 1, 1, 1, 1, 1, 1, 1);
    const v128_t by_low = wasm_i8x16_const(11, 3, 3, 3, 3, 3, 3, 3, 3, 3, 7, 21, 23, 23, 23, 21);
    const v128_t offsets = wasm_i8x16_const(0, 16, 19, 4, -65, -65, -71, -71, 0, 0, 0, 0, 0, 0, 0, 0);
    int written = 0;
    for (int i = 0; i < count; i += 16, written += 12) {
        v128_t in = wasm_v128_load(from + i), high = wasm_u8x16_shr(in, 4);
        if (wasm_v128_any_true(wasm_i8x16_swizzle(by_high, high) & wasm_i8x16_swizzle(by_low, in & BYTES(15)))) break;
        v128_t classes = wasm_i8x16_add(high, wasm_i8x16_eq(in, BYTES('/')));
        v128_t digits = wasm_i8x16_add(in, wasm_i8x16_swizzle(offsets, classes));
        v128_t pairs = wasm_i16x8_shl(digits & WORDS(0x3f003f), 6) | wasm_u16x8_shr(digits, 8);
        v128_t bits = wasm_i32x4_dot_i16x8(pairs, WORDS(0x11000));
        v128_t packed = wasm_i8x16_shuffle(bits, bits, 2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0);
        wasm_v128_store(to + written, packed);
    }
    return written;
}

KERNEL int find_line_ends(int *ends, const uint8_t *text, int count) {
    int found = 0;
    for (int i = 0; i < count; i += 16) {
        uint32_t mask = wasm_i8x16_bitmask(wasm_i8x16_eq(wasm_v128_load(text + i), BYTES('\n')));
        for (; mask; mask &= mask - 1) ends[found++] = i + __builtin_ctz(mask);
    }
    return found;
}

// Counts the characters of UTF-8 that are one or two bytes long, or returns -1 if a continuation byte is misplaced.
KERNEL int count_characters(const uint8_t *text, int count) {
    v128_t last = BYTES(0), errors = BYTES(0);
    int characters = count;
    for (int i = 0; i < count; i += 16) {
        v128_t in = wasm_v128_load(text + i), continues = wasm_i8x16_lt(in, BYTES(0xc0));
        v128_t before = wasm_i8x16_shuffle(last, in, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30);
        errors |= continues ^ wasm_u8x16_ge(before, BYTES(0xc0));
        characters -= __builtin_popcount(wasm_i8x16_bitmask(continues));
        last = in;
    }
    return wasm_v128_any_true(errors) ? -1 : characters;
}

static void run(int blocks, int rounds) {
    // The vectors reach a little past the end of what they use.
    int count = 48 * blocks, *ends = malloc(count * sizeof(int));
    uint8_t *text = malloc(count + 16), *encoded = malloc(count / 3 * 4), *decoded = malloc(count + 16);
    for (int i = 0; i < count; i++) {
        uint32_t kind = random_below(60);
        if (kind > 55) text[i++] = 0xc3;
        text[i] = kind > 55 ? 0x80 + random_below(64) : kind ? ' ' + random_below(95) : '\n';
    }
    for (int round = 0; round < rounds; round++) {
        uint8_t *edited = text + random_below(count);
        if (*edited < 0x80 && *edited != '\n') *edited = ' ' + random_below(95);
        encode(encoded, text, count);
        if (decode(decoded, encoded, count / 3 * 4) != count) abort();
        record(ends[round % find_line_ends(ends, decoded, count)]);
        record(count_characters(decoded, count));
    }
    record_bytes(encoded, count / 3 * 4);
    record_bytes(decoded, count);
}
