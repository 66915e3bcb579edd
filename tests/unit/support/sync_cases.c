#include "support/sync_cases.h"

#include "support/unit.h"

#define MUST(function, ...)                                                                        \
    do {                                                                                           \
        plait_error error;                                                                         \
        if (function(g, __VA_ARGS__, &error) != PLAIT_OK)                                          \
            fail_msg("%s", error.message);                                                         \
    } while (0)

enum {
    S = PLAIT_SERIAL,
    BX = PLAIT_BLOCK_X,
    BY = PLAIT_BLOCK_Y,
    TX = PLAIT_THREAD_X,
    TY = PLAIT_THREAD_Y
};

static plait_tensor negated(plait_graph *g, plait_tensor x)
{
    return plait_unary(g, "negate", x, NULL);
}

static plait_tensor producer(plait_graph *g, plait_list shape)
{
    plait_tensor p = negated(g, hand_input(g, shape));
    MUST(plait_rename, p, "p");
    return p;
}

static plait_tensor output(plait_graph *g, plait_tensor c)
{
    MUST(plait_output, c);
    return c;
}

static plait_tensor added_to(plait_graph *g, plait_tensor p, plait_list shape)
{
    return output(g, plait_binary(g, "add", p, hand_input(g, shape), NULL));
}

static void bind(plait_graph *g, plait_tensor t, plait_list types)
{
    for (size_t loop = 0; loop < types.count; loop++)
        MUST(plait_parallelize, t, (int64_t)loop, (plait_parallel)types.items[loop]);
}

static void split_and_bind(plait_graph *g, plait_tensor t, int64_t factor, plait_list types)
{
    MUST(plait_split, t, 0, factor);
    bind(g, t, types);
}

static void merge_onto_threads(plait_graph *g, plait_tensor t)
{
    MUST(plait_merge, t, 0, 1);
    bind(g, t, PLAIT_LIST(TX));
}

static void broadcast(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(1)), c = added_to(g, p, PLAIT_LIST(8));
    bind(g, p, PLAIT_LIST(TX));
    bind(g, c, PLAIT_LIST(TX));
    MUST(plait_set_memory, p, (plait_memory)memory);
}

static void merged_exactly(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(4, 3)), c = added_to(g, p, PLAIT_LIST(4, 3));
    merge_onto_threads(g, p);
    merge_onto_threads(g, c);
    MUST(plait_set_memory, p, (plait_memory)memory);
}

void build_merged_broadcast(plait_graph *g, int variant)
{
    plait_tensor p = producer(g, PLAIT_LIST(4, 1)), c = added_to(g, p, PLAIT_LIST(4, 3));
    merge_onto_threads(g, p);
    merge_onto_threads(g, c);
    MUST(plait_set_memory, p, (plait_memory)variant);
}

static void promoted(plait_graph *g, int memory)
{
    build_merged_broadcast(g, memory);
    MUST(plait_inline, 1 + script_find(&g->graph->script, "p"), -1);
}

static void redundant_use(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_EMPTY);
    output(g, negated(g, p));
    bind(g, output(g, negated(g, hand_input(g, PLAIT_LIST(8)))), PLAIT_LIST(TX));
    MUST(plait_set_memory, p, (plait_memory)memory);
}

static void mismatching_reshapes(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(2, 3, 5));
    output(g, plait_reshape(g, p, PLAIT_LIST(6, 5), NULL));
    output(g, plait_reshape(g, p, PLAIT_LIST(2, 15), NULL));
    MUST(plait_merge, p, 0, 1);
    MUST(plait_merge, p, 0, 1);
    split_and_bind(g, p, 8, PLAIT_LIST(BX, TX));
    MUST(plait_loop_like, PLAIT_EMPTY, p);
    MUST(plait_set_memory, p, (plait_memory)memory);
}

typedef struct Rejoined {
    plait_tensor p, halves[2], c;
} Rejoined;

static Rejoined rejoin(plait_graph *g, int64_t length, bool rotates, bool substitutes)
{
    Rejoined r = {.p = producer(g, PLAIT_LIST(length))};
    for (int h = 0; h < 2; h++)
        r.halves[h] = plait_slice(g, r.p, PLAIT_LIST(h * length / 2),
                                  PLAIT_LIST((h + 1) * length / 2), PLAIT_EMPTY, NULL);
    r.c =
        output(g, plait_concatenate(g, PLAIT_LIST(r.halves[rotates], r.halves[!rotates]), 0, NULL));
    for (int h = 0; substitutes && h < 2; h++)
        MUST(plait_substitute, r.halves[h]);
    return r;
}

static void slice_and_concatenate(plait_graph *g, int substitutes)
{
    Rejoined r = rejoin(g, 100, false, substitutes);
    split_and_bind(g, r.p, 32, PLAIT_LIST(BX, TX));
    MUST(plait_loop_like, PLAIT_EMPTY, r.p);
}

static void rotation(plait_graph *g, int length)
{
    Rejoined r = rejoin(g, length, true, true);
    split_and_bind(g, r.p, 32, PLAIT_LIST(BX, TX));
    split_and_bind(g, r.c, 32, PLAIT_LIST(BX, TX));
}

static void rotation_of_copies(plait_graph *g, int substitutes)
{
    Rejoined r = rejoin(g, 100, true, substitutes);
    assert_true(plait_duplicate(g, r.p, PLAIT_LIST(r.halves[1]), NULL));
    split_and_bind(g, r.c, 32, PLAIT_LIST(BX, TX));
    MUST(plait_loop_like, PLAIT_EMPTY, r.c);
}

static void transposition(plait_graph *g, int across_tiles)
{
    plait_tensor p = producer(g, PLAIT_LIST(8, 8));
    plait_tensor c = output(g, plait_transpose(g, p, PLAIT_LIST(1, 0), NULL));
    MUST(plait_split, c, 1, 4);
    MUST(plait_split, c, 0, 4);
    MUST(plait_reorder, c, PLAIT_LIST(2, 0, 1, 3));
    bind(g, c, PLAIT_LIST(BY, across_tiles, TY, TX));
    MUST(plait_inline, p, 2);
    bind(g, p, PLAIT_LIST(BY, across_tiles, TY, TX));
    MUST(plait_set_memory, p, PLAIT_SHARED);
}

static void equal_extents(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(12)), c = output(g, negated(g, p));
    split_and_bind(g, p, 4, PLAIT_LIST(S, TX));
    split_and_bind(g, c, 3, PLAIT_LIST(TX, S));
    MUST(plait_set_memory, p, (plait_memory)memory);
}

static void blocks_for_threads(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(4, 4)), c = output(g, negated(g, p));
    bind(g, p, PLAIT_LIST(BX, TX));
    bind(g, c, PLAIT_LIST(TX, BX));
    MUST(plait_set_memory, p, (plait_memory)memory);
}

static void serial_producer(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(8));
    bind(g, output(g, negated(g, p)), PLAIT_LIST(TX));
    MUST(plait_set_memory, p, (plait_memory)memory);
}

static void plus_its_transpose(plait_graph *g, int memory)
{
    plait_tensor p = producer(g, PLAIT_LIST(4, 4)),
                 turned = plait_transpose(g, p, PLAIT_LIST(1, 0), NULL);
    bind(g, output(g, plait_binary(g, "add", p, turned, NULL)), PLAIT_LIST(TY, TX));
    bind(g, p, PLAIT_LIST(TY, TX));
    MUST(plait_substitute, turned);
    MUST(plait_set_memory, p, (plait_memory)memory);
}

static void nested_splits(plait_graph *g, int half)
{
    plait_tensor p = producer(g, PLAIT_LIST(2 * (int64_t)half)), c = output(g, negated(g, p));
    split_and_bind(g, p, 4, PLAIT_LIST(S, TX));
    MUST(plait_split, c, 0, half);
    MUST(plait_split, c, 1, 4);
    bind(g, c, PLAIT_LIST(S, S, TX));
}

const SyncCase sync_cases[] = {
    {"1: a broadcast in registers", broadcast, PLAIT_LOCAL, VERDICT_NONE, 0, 8, 0},
    {"2: exactly mapped merges", merged_exactly, PLAIT_SHARED, VERDICT_NONE, 0, 12, 0},
    {"3: merged with a broadcast", build_merged_broadcast, PLAIT_NARROWEST, VERDICT_BLOCK, 11, 12,
     1},
    {"3, in global memory", build_merged_broadcast, PLAIT_GLOBAL, VERDICT_BLOCK, 11, 12, 1},
    {"4: promoted by inlining", promoted, PLAIT_LOCAL, VERDICT_NONE, 0, 12, 0},
    {"5: a broadcast in shared memory", broadcast, PLAIT_SHARED, VERDICT_BLOCK, 7, 8, 1},
    {"6: a redundant use", redundant_use, PLAIT_SHARED, VERDICT_NONE, 0, 1, 0},
    {"7: mismatching reshapes", mismatching_reshapes, PLAIT_LOCAL, VERDICT_NONE, 0, 2 * 30, 0},
    {"8: slice and concatenate", slice_and_concatenate, false, VERDICT_NONE, 0, 100, 0},
    {"8, with the slices substituted", slice_and_concatenate, true, VERDICT_NONE, 0, 100, 0},
    {"9: a rotation", rotation, 100, VERDICT_GRID, 100, 100, 0},
    {"9, in one block", rotation, 8, VERDICT_BLOCK, 8, 8, 1},
    {"10: a copy for each slice", rotation_of_copies, false, VERDICT_NONE, 0, 100, 0},
    {"10, with the slices substituted", rotation_of_copies, true, VERDICT_NONE, 0, 100, 0},
    {"11: a transposition", transposition, BX, VERDICT_BLOCK, 48, 64, 1},
    {"11, looping over tiles", transposition, S, VERDICT_BLOCK, 48, 64, 2},
    {"12: equal types and extents", equal_extents, PLAIT_NARROWEST, VERDICT_BLOCK, 8, 12, 1},
    {"13: blocks for threads", blocks_for_threads, PLAIT_NARROWEST, VERDICT_GRID, 12, 16, 0},
    {"14: a serial producer", serial_producer, PLAIT_LOCAL, VERDICT_NONE, 0, 8, 0},
    {"14, in shared memory", serial_producer, PLAIT_SHARED, VERDICT_BLOCK, 7, 8, 1},
    {"15: plus its transpose", plus_its_transpose, PLAIT_NARROWEST, VERDICT_BLOCK, 12, 32, 1},
    {"16: nested splits that divide", nested_splits, 8, VERDICT_NONE, 0, 16, 0},
    {"16, that do not", nested_splits, 6, VERDICT_BLOCK, 6, 12, 1},
};
const int sync_case_count = COUNT_OF(sync_cases);
