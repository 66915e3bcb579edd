/* Meshes of devices, and how a tensor lies on one.
 *
 * A device is known by its place in the executable's list: replica * partitions + partition. */
#ifndef PLAIT_SHARD_SHARDING_H
#define PLAIT_SHARD_SHARDING_H

#include "ir/build.h"

enum { MAX_DIGITS = 16, MAX_DEVICES = 1 << MAX_DIGITS };

/* One bit for each digit of a mesh. */
typedef uint32_t DigitSet;

/* A list of devices, whose positions are written in a mixed radix of primes, most significant digit
 * first. A named axis, or a part of one, is a run of digits. So meshes that differ only in their
 * names, or in where their axes are cut, are one Mesh. */
typedef struct Mesh {
    int digit_count;
    int radices[MAX_DIGITS], strides[MAX_DIGITS];
    DigitSet axis_ends; /* the last digit of each named axis */
    int size;
    bool has_all;         /* of a replica's devices */
    bool is_plain;        /* each device is at the position of its own number */
    const int *devices;   /* by position */
    const int *positions; /* by device; -1 for one that is not in the mesh */
} Mesh;

/* An outer split of a tensor's axis by a digit's radix, with the outer part bound to that digit. */
typedef struct Split {
    uint8_t axis, digit;
} Split;

/* The logical shape stays global. An axis of extent n that is cut into k parts has ceil(n / k)
 * entries on each device, of which those past n are padding, with any value. Along every digit that
 * it does not name, a tensor is replicated. Zeroed, this puts all of it on every device. */
typedef struct Sharding {
    const Mesh *mesh;
    DigitSet pending; /* along these digits, the devices hold terms that have yet to be summed */
    int count;
    Split splits[MAX_DIGITS]; /* by axis, and outermost first within one */
} Sharding;

/* Digits in order, most significant first. */
typedef struct Digits {
    int count;
    uint8_t items[MAX_DIGITS];
} Digits;

static inline void digits_push(Digits *digits, int digit)
{
    digits->items[digits->count++] = (uint8_t)digit;
}

static inline bool has_digit(DigitSet digits, int digit)
{
    return digits >> digit & 1;
}

static inline int mesh_coordinate(const Mesh *mesh, int position, int digit)
{
    return position / mesh->strides[digit] % mesh->radices[digit];
}

DigitSet digits_set(Digits digits);
Digits digits_in(DigitSet set);
Digits digits_from(Digits digits, int first);
Digits digits_joined(Digits a, Digits b);
int digits_in_common(Digits a, Digits b); /* the length of the prefix that they share */
int digits_product(const Mesh *mesh, Digits digits);

/* The number that `digits` of `position` spell, and the position in which they spell `number`. */
int digits_read(const Mesh *mesh, Digits digits, int position);
int digits_write(const Mesh *mesh, Digits digits, int position, int number);

/* The digits that split one axis. */
Digits sharding_on(const Sharding *sharding, int axis);
void sharding_set(Sharding *sharding, int axis, Digits digits);

/* Whether every device has all of the tensor, whatever the mesh. */
bool is_replicated(const Sharding *sharding);
bool sharding_equal(const Sharding *a, const Sharding *b);

/* The digits that split the tensor. */
DigitSet sharding_digits(const Sharding *sharding);

/* Into how many parts `axis` is cut. */
int sharding_parts(const Sharding *sharding, int axis);

/* Which part of `axis` the device holds; -1 if it holds nothing, being outside the mesh. */
int sharding_part_on(const Sharding *sharding, int axis, int device);

Dims sharding_local_shape(const Sharding *sharding, Type global);
int64_t sharding_local_count(const Sharding *sharding, Type global);

#endif
