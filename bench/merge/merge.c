/* Times the merge pass and its verifier on programs of 100,000 transfers. */
#include "pipeline/merge.h"
#include "backend/host.h"
#include "base/hash.h"

#include <stdio.h>

enum { TRANSFERS = 100000, LANES = 8, ARGUMENTS = 3 };

static int add(Arena *arena, MergeProblem *p, int key, int lane, const int *reads, int count)
{
    MergeOp op = {key, lane, .bytes = key == NOT_A_TRANSFER ? 0 : 4096};
    for (int at = 0; at < count; at++)
        vec_push(arena, &op.reads, reads[at]);
    vec_push(arena, &op.makes, p->array_count);
    vec_push(arena, &p->ops, op);
    return p->array_count++;
}

/* Each microbatch takes an activation and three arguments through the stages. */
static void write_pipeline(Arena *arena, MergeProblem *p)
{
    for (int sent = 0; sent < TRANSFERS;) {
        int values[1 + ARGUMENTS];
        for (int at = 0; at <= ARGUMENTS; at++)
            values[at] = p->array_count++;
        for (int lane = 0; lane < LANES; lane++) {
            values[0] = add(arena, p, NOT_A_TRANSFER, lane, values, 1 + ARGUMENTS);
            for (int at = 0; at <= ARGUMENTS && lane + 1 < LANES; at++, sent++)
                values[at] = add(arena, p, lane, 0, &values[at], 1);
        }
    }
}

/* Two chains that only join at the end, for which XLA's algorithm takes a round for each link. */
static void write_chains(Arena *arena, MergeProblem *p)
{
    int ends[2];
    for (int chain = 0; chain < 2; chain++) {
        ends[chain] = p->array_count++;
        for (int link = 0; link < TRANSFERS / 2; link++)
            ends[chain] = add(arena, p, link % LANES, 0, &ends[chain], 1);
    }
    add(arena, p, NOT_A_TRANSFER, 0, ends, 2);
}

/* Each operation reads some of the last 64 arrays. */
static void write_random(Arena *arena, MergeProblem *p)
{
    p->array_count = 64;
    for (uint64_t at = 0, sent = 0; sent < TRANSFERS; at++) {
        uint64_t bits = hash_word(0, at) >> 16;
        int reads[] = {p->array_count - 1 - (int)(bits % 64),
                       p->array_count - 1 - (int)(bits / 64 % 64)};
        int choice = (int)(bits / 4096 % LANES);
        bool is_run = bits / 65536 % 3 == 0;
        add(arena, p, is_run ? NOT_A_TRANSFER : choice, choice, reads, 1 + is_run);
        sent += !is_run;
    }
}

static const struct {
    const char *name;
    void (*write)(Arena *arena, MergeProblem *p);
} programs[] = {{"pipeline", write_pipeline}, {"chains", write_chains}, {"random", write_random}};

static Status measure_all(void *context)
{
    printf("%-10s %-6s %10s %10s %10s\n", "program", "rules", "transfers", "batches", "ms");
    for (int at = 0; at < 2 * COUNT_OF(programs); at++) {
        Arena *arena = arena_child(context);
        bool has_rules = at % 2;
        MergeProblem p = {.key_count = LANES,
                          .lane_count = LANES,
                          .most_bytes = has_rules ? 1 << 20 : INT64_MAX,
                          .may_add_waits = !has_rules};
        programs[at / 2].write(arena, &p);
        int64_t start = host_nanoseconds();
        Batching batching = merge_transfers(arena, &p);
        ENSURE(arena, !find_merge_fault(arena, &p, batching));
        int milliseconds = (int)((host_nanoseconds() - start) / 1000000), runs = 0;
        FOR_EACH (op, p.ops)
            runs += op.key == NOT_A_TRANSFER;
        printf("%-10s %-6s %10d %10d %10d\n", programs[at / 2].name, has_rules ? "on" : "off",
               p.ops.count - runs, batching.count - runs, milliseconds);
        arena_destroy(arena);
    }
    return OK;
}

int main(void)
{
    Arena *arena = arena_create(&system_allocator);
    Error error = {ERR_NO_MEMORY, "out of memory"};
    bool has_failed = !arena || arena_guard(arena, &error, measure_all, arena) != OK;
    if (has_failed)
        fprintf(stderr, "%s\n", error.message);
    arena_destroy(arena);
    return has_failed;
}
