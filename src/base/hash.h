#ifndef PLAIT_BASE_HASH_H
#define PLAIT_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);

/* Folds one word into a running hash. For tables in memory only. */
static inline uint64_t hash_word(uint64_t seed, uint64_t word)
{
    uint64_t mixed = (seed + word + 1) * 0x9E3779B97F4A7C15u;
    return (mixed ^ mixed >> 29) * 0xD6E8FEB86659FD93u;
}

static inline uint64_t hash_pointer(uint64_t seed, const void *pointer)
{
    return hash_word(seed, (uintptr_t)pointer);
}

/* 128 bits in hexadecimal, the same on every machine: wide enough to name content. */
typedef struct Digest {
    char hex[33];
} Digest;

Digest digest_bytes(const void *bytes, size_t size);

#endif
