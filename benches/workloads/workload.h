// What the C workloads share: seeded input, and one checksum as output.
// The size and the number of rounds are arguments, so that no compiler sees them.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline)) static

static uint64_t checksum;

static inline void record(uint64_t value) { checksum = (checksum << 7 | checksum >> 57) * 5 + value; }

static inline void record_bytes(const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) record(((const uint8_t *)bytes)[i]);
}

static inline uint32_t random_below(uint32_t limit) {
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 32) * limit >> 32;
}

static void run(int size, int rounds);

int main(int count, char **arguments) {
    if (count != 3) return 2;
    run(atoi(arguments[1]), atoi(arguments[2]));
    printf("%016llx\n", (unsigned long long)checksum);
}
