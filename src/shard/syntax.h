/* Reading the two notations for shardings: Shardy's, and XLA's older lists of tiles. */
#ifndef PLAIT_SHARD_SYNTAX_H
#define PLAIT_SHARD_SYNTAX_H

#include "shard/mesh.h"

/* Splitting an axis adds one to a tensor's rank, so only tensors up to this rank are sharded. */
enum { MAX_SHARDED_RANK = MAX_RANK / 2 };

/* What is known of a value's sharding, and what propagation may still add to it. */
typedef struct Annotation {
    Sharding sharding;
    uint64_t closed; /* the axes that may not be split further */
    DigitSet barred; /* digits along which the value must stay replicated */
    DigitSet manual; /* at the edge of a manual computation, the digits that it takes over */
    int rank;        /* that the notation implies, or -1 */
    int group;       /* 1 more than that of the values to be sharded alike, or 0 */
    bool is_given;   /* the program says so, even of what is pending */
} Annotation;

typedef VEC(Annotation) Annotations;

/* Failure is sticky: after the first, nothing more is accepted. */
typedef struct Scanner {
    const Module *module;
    Fleet *fleet;
    Arena *scratch;
    const char *at;
    const char *problem;
} Scanner;

/* shardy.c. Each takes the text at `s->at`. */

/* `manual_axes` may be NULL. */
Annotation scan_shardy(Scanner *s, const char *manual_axes);
Annotations scan_shardy_list(Scanner *s, const char *manual_axes);

/* tiles.c: one annotation, or one for each member of a tuple. */
Annotations scan_tiles(Scanner *s);

/* scanner.c */

void scan_fail(Scanner *s, const char *format, ...) PRINTF_LIKE(2, 3);
bool scan_accept(Scanner *s, const char *token);
void scan_expect(Scanner *s, const char *token);

/* Drives a list whose opening bracket has been read, up to and including `closer`. */
bool scan_item(Scanner *s, int index, const char *closer);

/* From `low` up to MAX_DEVICES. */
int scan_integer(Scanner *s, int low);
IntVec scan_integers(Scanner *s, int low, const char *closer);

/* Fails unless the program has `count` devices or more, and the list, if any, names distinct ones.
 */
void check_devices(Scanner *s, IntVec devices, int64_t count);

#endif
