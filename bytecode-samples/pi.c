// Prints 2000 decimal places of pi, from Machin's formula: pi = 16 atan(1/5) - 4 atan(1/239).
//
// It uses no C library, so the module holds only this code. README.md has the command that builds it.

#include <stddef.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))

enum { PLACES = 2000, PLACES_PER_LINE = 100, PLACES_PER_LIMB = 5, BASE = 100000 };

// A fixed-point number is its whole part and then its fraction. Three spare limbs absorb the rounding.
enum { LIMBS = 1 + PLACES / PLACES_PER_LIMB + 3 };
static int32_t pi[LIMBS], power[LIMBS], term[LIMBS];

// Returns whether the quotient is more than zero.
static int divide(int32_t *quotient, const int32_t *dividend, uint32_t divisor) {
    uint64_t remainder = 0;
    int32_t any_limb = 0;
    for (int i = 0; i < LIMBS; i++) {
        remainder = remainder * BASE + dividend[i];
        any_limb |= quotient[i] = remainder / divisor;
        remainder %= divisor;
    }
    return any_limb != 0;
}

// Adds `factor` times atan(1/x) = 1/x - 1/3x^3 + 1/5x^5 - ... to `pi`, and leaves the carries for later.
static void add_arctangent(int factor, uint32_t x) {
    power[0] = x;
    for (uint32_t odd = 1; divide(power, power, x * x); odd += 2, factor = -factor) {
        divide(term, power, odd);
        for (int i = 0; i < LIMBS; i++) pi[i] += factor * term[i];
    }
}

static void compute(void) {
    add_arctangent(16, 5);
    add_arctangent(-4, 239);
    for (int i = LIMBS - 1; i > 0; i--) {
        int32_t limb = (pi[i] % BASE + BASE) % BASE;
        pi[i - 1] += (pi[i] - limb) / BASE;
        pi[i] = limb;
    }
}

// The digit at a decimal place from 1 to PLACES.
EXPORT("digit") int digit(int place) {
    if (pi[0] == 0) compute();
    int32_t limb = pi[1 + (place - 1) / PLACES_PER_LIMB];
    for (; place % PLACES_PER_LIMB != 0; place++) limb /= 10;
    return limb % 10;
}

struct buffer {
    const char *bytes;
    size_t length;
};

__attribute__((import_module("wasi_snapshot_preview1"), import_name("fd_write")))
int fd_write(int descriptor, const struct buffer *buffers, size_t count, size_t *written);

static void print(const char *bytes, size_t length) {
    size_t written;
    fd_write(1, &(struct buffer){bytes, length}, 1, &written);
}

EXPORT("_start") void _start(void) {
    print("3.\n", 3);
    for (int first = 1; first <= PLACES; first += PLACES_PER_LINE) {
        char line[PLACES_PER_LINE + 1];
        for (int i = 0; i < PLACES_PER_LINE; i++) line[i] = '0' + digit(first + i);
        line[PLACES_PER_LINE] = '\n';
        print(line, sizeof line);
    }
}
