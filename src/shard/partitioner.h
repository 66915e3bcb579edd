/* What the parts of the partitioner share.
 *
 * It walks the global program once. A value may come to exist in several shardings, its forms, each
 * made on first demand from the cheapest other. Propagation only says which form an operation
 * should aim for; so a sum stays pending until something needs it, and equal reshards are made
 * once. */
#ifndef PLAIT_SHARD_PARTITIONER_H
#define PLAIT_SHARD_PARTITIONER_H

#include "shard/global.h"
#include "shard/reshard.h"
#include "shard/rule.h"

/* A region of the new program, while it is being built. */
typedef struct Scope {
    struct Scope *outer;
    Region *region;
    bool is_branch; /* it may not run, so no work is moved out of it */
    bool is_scalar; /* a combiner or comparator, in which nothing is sharded */
    bool is_finished;
} Scope;

typedef struct Form {
    Sharding sharding;
    Value *local;
    const Scope *scope;
    struct Form *next;
} Form;

typedef struct Forms {
    Form *first; /* as it was computed; NULL for a recipe that nothing has needed yet */
    Scope *home;
} Forms;

typedef struct Partitioner {
    Global *g;
    Distribution *distribution;
    Builder builder;
    Scope *scope;
    Forms *forms;  /* by the id of a global value */
    Status status; /* the first failure; the walk stops at the next node */
} Partitioner;

/* How one operation is divided among the devices. */
typedef struct Division {
    const Node *node;
    Rule rule;
    Assignment assignment;
    DigitSet carried; /* pending in its terms, and left so */
} Division;

/* forms.c */

void define(Partitioner *p, const Value *value, Sharding sharding, Value *local);
Value *obtain(Partitioner *p, const Value *value, Sharding sharding);
double cost_to_obtain(const Partitioner *p, const Value *value, Sharding sharding);

/* divide.c */

/* The cheapest division, given the forms that the operands have and the sharding in which the first
 * result is wanted. */
Division divide(const Partitioner *p, const Node *node, const Sharding *wanted);

/* Of an operand or a result, with what is pending in it. */
Sharding divided_sharding(const Division *division, int tensor);

/* The digits that split factors of this kind. */
Digits divided_digits(const Division *division, FactorKind kind);

/* local.c: builds one device's share of an operation. `results` gets a Shard for each. */
void build_share(Partitioner *p, const Node *node, const Sharding *wanted, Shard *results);

/* The node that is to do a device's share, with its operands, before it is built. */
typedef struct Share {
    Partitioner *p;
    const Division *division;
    Node *node;
    Value
        *is_served; /* where this device has what an indexed factor asks for; NULL if everywhere */
} Share;

/* The first global index of this device's part of a factor, if each part has `extent` entries. */
Value *share_start(const Share *share, int factor, int64_t extent);

/* local_indexing.c: before the node is built, and on its result. */
void shift_indices(Share *share, int factor);
Value *drop_unserved(const Share *share, Value *result);

/* halo.c */

/* How many entries a device needs from the neighbours on either side. */
typedef struct Halo {
    int64_t before, after;
    bool is_possible;
} Halo;

Halo halo_for(const Rule *rule, int factor, int parts);
void exchange_halo(Share *share, int factor);

/* written_collectives.c: the program's own collective, in the normal form. */
Status normalise_collective(Partitioner *p, const Node *node, Values operands, Values *results);

/* partition.c: a copy of a combiner or comparator. */
Region *copy_scalar_region(Partitioner *p, const Region *source);

#endif
