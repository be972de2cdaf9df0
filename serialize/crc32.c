/* CRC-32 by carry-less multiplication where the processor has it, and else by zlib. */
#include "serialize/crc32.h"

#include <string.h>
#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_CLMUL __attribute__((target("pclmul")))
#define WITH_WIDE_CLMUL __attribute__((target("avx2,vpclmulqdq,pclmul")))

enum { LANE = 16, LANES = 4, ROUND = LANE * LANES, PREFETCH_DISTANCE = 1024 };

static __m128i lane_at(const uint8_t *bytes) {
    return _mm_loadu_si128((const __m128i *)bytes);
}

/* Moves `sum` some D bits along the message, and adds it to the lane that is there. The halves of
 * `powers` are x^(D+32) and x^(D-32) modulo the polynomial, with their bits reflected. */
WITH_CLMUL static __m128i fold(__m128i sum, __m128i powers, __m128i lane) {
    return _mm_clmulepi64_si128(sum, powers, 0x00) ^ _mm_clmulepi64_si128(sum, powers, 0x11) ^ lane;
}

/* Reduces adjacent lanes to one that has the same remainder, which zlib then finishes. */
WITH_CLMUL static uint32_t finish(const void *sums, int count) {
    const __m128i by_lane = _mm_set_epi64x(0x0CCAA009E, 0x1751997D0);
    __m128i sum = lane_at(sums);
    for (int i = 1; i < count; i++)
        sum = fold(sum, by_lane, lane_at((const uint8_t *)sums + i * LANE));
    return (uint32_t)crc32_z(UINT32_MAX, (const Bytef *)&sum, LANE);
}

WITH_CLMUL static uint32_t crc32_of_rounds(uint32_t crc, const uint8_t *bytes, size_t size) {
    const __m128i by_round = _mm_set_epi64x(0x1C6E41596, 0x154442BD4);
    __m128i sums[LANES];
    for (int i = 0; i < LANES; i++)
        sums[i] = lane_at(bytes + i * LANE);
    sums[0] ^= _mm_cvtsi32_si128((int)~crc);
    for (size_t at = ROUND; at < size; at += ROUND) {
        __builtin_prefetch((const void *)((uintptr_t)bytes + at + PREFETCH_DISTANCE));
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++)
            sums[i] = fold(sums[i], by_round, lane_at(bytes + at + i * LANE));
    }
    return finish(sums, LANES);
}

/* The same with two lanes in each register, and so two rounds at a time. */
WITH_WIDE_CLMUL static uint32_t crc32_of_wide_rounds(uint32_t crc, const uint8_t *bytes,
                                                     size_t size) {
    const __m256i by_rounds = _mm256_broadcastsi128_si256(_mm_set_epi64x(0x14A7FE880, 0x1E88EF372));
    __m256i sums[LANES], next;
    memcpy(sums, bytes, sizeof sums);
    sums[0] ^= _mm256_set_epi64x(0, 0, 0, ~crc);
    for (size_t at = sizeof sums; at < size; at += sizeof sums) {
        __builtin_prefetch((const void *)((uintptr_t)bytes + at + 2 * PREFETCH_DISTANCE));
        __builtin_prefetch((const void *)((uintptr_t)bytes + at + 2 * PREFETCH_DISTANCE + ROUND));
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++) {
            memcpy(&next, bytes + at + i * sizeof next, sizeof next);
            sums[i] = _mm256_clmulepi64_epi128(sums[i], by_rounds, 0x00) ^
                      _mm256_clmulepi64_epi128(sums[i], by_rounds, 0x11) ^ next;
        }
    }
    return finish(sums, 2 * LANES);
}
#endif

uint32_t tsvm_crc32(uint32_t crc, const void *bytes, size_t size) {
    const uint8_t *rest = bytes;
#ifdef __x86_64__
    if (size >= 4 * ROUND && __builtin_cpu_supports("vpclmulqdq") &&
        __builtin_cpu_supports("avx2")) {
        size_t whole = size - size % (2 * ROUND);
        crc = crc32_of_wide_rounds(crc, rest, whole);
        rest += whole;
        size -= whole;
    }
    if (size >= ROUND && __builtin_cpu_supports("pclmul")) {
        size_t whole = size - size % ROUND;
        crc = crc32_of_rounds(crc, rest, whole);
        rest += whole;
        size -= whole;
    }
#endif
    return size > 0 ? (uint32_t)crc32_z(crc, rest, size) : crc;
}
