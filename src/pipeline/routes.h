/* Which bytes go where, when a value goes from one home to another. Shardings here number the
 * devices of their own home from 0. */
#ifndef PLAIT_PIPELINE_ROUTES_H
#define PLAIT_PIPELINE_ROUTES_H

#include "ir/collective.h"
#include "shard/shard.h"

/* A value on a home. */
typedef struct Layout {
    const Mesh *home;
    ShardedType type;
} Layout;

typedef VEC(Route) Routes;

Layout whole_on_each(const Mesh *home, Type type);

/* Whether each position of two equally large homes holds the same part. */
bool lies_alike(const Layout *a, const Layout *b);

/* In Shardy's notation, which names no mesh of the module. */
const char *notation_of(Arena *arena, const ShardedType *type);

/* Whether one transfer does well: it adds nothing up, and its runs of bytes are few or long. */
bool is_routable(const Layout *from, const Layout *to);

/* Each target gets each of its bytes once. The routes have devices in place of positions. */
void add_routes(Arena *arena, const Layout *from, const Layout *to, int part, Routes *routes);

#endif
