// A small convolutional network's forward pass, in plain float loops that the C compiler vectorizes.
#include "workload.h"

enum { CHANNELS = 4, CLASSES = 48 };

KERNEL void normalize(float *restrict to, const uint8_t *pixels, float mean, int count) {
    for (int i = 0; i < count; i++) to[i] = (pixels[i] - mean) * (1.0f / 128);
}

// Adds a 3x3 convolution of `from` to `to`. Rows run on into each other, which spares the edges a special case.
KERNEL void convolve(float *restrict to, const float *from, const float *weights, int side) {
    for (int i = side + 1; i < side * (side - 1) - 1; i++) {
        const float *above = from + i - side, *here = from + i, *below = from + i + side;
        to[i] += weights[0] * above[-1] + weights[1] * above[0] + weights[2] * above[1]
               + weights[3] * here[-1] + weights[4] * here[0] + weights[5] * here[1]
               + weights[6] * below[-1] + weights[7] * below[0] + weights[8] * below[1];
    }
}

KERNEL void activate(float *values, int count) {
    for (int i = 0; i < count; i++) values[i] = values[i] < 0 ? values[i] * 0.1f : values[i];
}

static float larger(float a, float b) { return a < b ? b : a; }

KERNEL void pool(float *restrict to, const float *from, int rows, int side) {
    for (int y = 0; y < rows / 2; y++, from += 2 * side, to += side / 2)
        for (int x = 0; x < side / 2; x++)
            to[x] = larger(larger(from[2 * x], from[2 * x + 1]), larger(from[side + 2 * x], from[side + 2 * x + 1]));
}

KERNEL void connect(float *restrict scores, const float *features, const float *weights, int count, int classes) {
    for (int i = 0; i < count; i++)
        for (int j = 0; j < classes; j++) scores[j] += features[i] * weights[i * classes + j];
}

static float *random_weights(int count) {
    float *weights = malloc(count * sizeof(float));
    for (int i = 0; i < count; i++) weights[i] = random_below(2001) / 4000.0f - 0.25f;
    return weights;
}

// Replaces `inputs` planes with CHANNELS planes of half the side.
static void layer(float *planes, int inputs, const float *filters, int side) {
    int area = side * side;
    float *sums = calloc(CHANNELS * area, sizeof(float));
    for (int i = 0; i < CHANNELS * inputs; i++)
        convolve(sums + i / inputs * area, planes + i % inputs * area, filters + 9 * i, side);
    activate(sums, CHANNELS * area);
    pool(planes, sums, CHANNELS * side, side);
    free(sums);
}

static void run(int side, int rounds) {
    int area = side * side, features = CHANNELS * area / 16;
    float *first = random_weights(9 * CHANNELS), *second = random_weights(9 * CHANNELS * CHANNELS);
    float *dense = random_weights(features * CLASSES), *planes = malloc(area * sizeof(float));
    uint8_t *pixels = malloc(area);
    for (int i = 0; i < area; i++) pixels[i] = random_below(256);
    for (int round = 0; round < rounds; round++) {
        float scores[CLASSES] = {0};
        pixels[round % area] = round;
        normalize(planes, pixels, 120 + round % 16, area);
        layer(planes, 1, first, side);
        layer(planes, CHANNELS, second, side / 2);
        connect(scores, planes, dense, features, CLASSES);
        record_bytes(scores, sizeof scores);
    }
}
