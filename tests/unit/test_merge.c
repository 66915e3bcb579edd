/* The merge pass alone. PLAIT_RANDOM_COUNT asks for more random problems. */
#include "support/merge_oracles.h"
#include "support/sharded_run.h"

enum { A, B, C, ARGUMENTS };
enum { AB, BC, CD, AC, BA, AB_DONATED, AB_TO_HOST }; /* keys */

#define SEND(key, array) add_op(arena, &p, (key), 0, (int[]){(array)}, 1)
#define RUN(lane, ...) add_op(arena, &p, NOT_A_TRANSFER, (lane), SLOTS(__VA_ARGS__))

static int merged_count(Arena *arena, const MergeProblem *p)
{
    Batching batching = merge_transfers(arena, p);
    const char *fault = find_merge_fault(arena, p, batching);
    if (fault)
        fail_msg("broken: %s", fault);
    return count_batches(p, batching);
}

static void expect(Arena *arena, MergeProblem p, int before, int by_first_user, int best)
{
    assert_int_equal(count_batches(&p, batch_nothing(arena, &p)), before);
    assert_int_equal(count_batches(&p, batch_by_first_user(arena, &p)), by_first_user);
    assert_int_equal(fewest_batches(arena, &p), best);
    assert_int_equal(merged_count(arena, &p), best);
}

static void different_producers(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int first = SEND(AB, RUN(0, A)), second = SEND(AB, RUN(0, B));
    RUN(1, first, second);
    expect(arena, p, 2, 1, 1);
}

static void different_keys(Arena *arena)
{
    MergeProblem p = empty_problem(6);
    int sent[6], keys[] = {AB, AB_DONATED, AC, AB, AB_TO_HOST, AB_DONATED};
    for (int at = 0; at < 6; at++) {
        sent[at] = SEND(keys[at], at);
        if (keys[at] == AB_DONATED)
            vec_push(arena, &vec_last(p.ops).donates, at);
    }
    add_op(arena, &p, NOT_A_TRANSFER, 1, sent, 6);
    expect(arena, p, 6, 4, 4);
}

static void a_transfer_waits_on_a_token(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int x = RUN(0, A), y = p.array_count++;
    vec_push(arena, &vec_last(p.ops).makes, y);
    int first = SEND(AB, x);
    vec_push(arena, &vec_last(p.ops).follows, 0);
    int second = SEND(AB, y);
    RUN(1, first, second);
    assert_int_equal(count_batches(&p, batch_by_first_user(arena, &p)), 2);
    assert_int_equal(merged_count(arena, &p), 1);
}

static void two_chains(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int first = SEND(CD, SEND(BC, SEND(AB, A))), second = SEND(CD, SEND(BC, SEND(AB, B)));
    RUN(3, first, second);
    expect(arena, p, 6, 3, 3);
}

/* The weights are forwarded at the top, and each stage uses them. */
static MergeProblem progressive_broadcast(Arena *arena, int weight_count)
{
    MergeProblem p = empty_problem(4);
    int reads[4][4] = {{3, A, B, C}};
    for (int weight = 1; weight <= weight_count; weight++)
        for (int stage = 1; stage < 4; stage++)
            reads[stage][weight] = SEND(AB + stage - 1, reads[stage - 1][weight]);
    for (int stage = 0; stage < 4; stage++) {
        int activation = add_op(arena, &p, NOT_A_TRANSFER, stage, reads[stage], 1 + weight_count);
        if (stage < 3)
            reads[stage + 1][0] = SEND(AB + stage, activation);
    }
    return p;
}

static void weights_travel_with_the_activations(Arena *arena)
{
    expect(arena, progressive_broadcast(arena, 1), 6, 3, 3);
    MergeProblem p = progressive_broadcast(arena, 3);
    assert_int_equal(count_batches(&p, batch_nothing(arena, &p)), 12);
    assert_int_equal(merged_count(arena, &p), 3);
    p.may_add_waits = false;
    assert_int_equal(merged_count(arena, &p), 3);
    p.most_bytes = 2;
    assert_int_equal(merged_count(arena, &p), 6);
}

static void a_transfer_comes_ahead(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    RUN(1, SEND(AB, A));
    RUN(1, SEND(AB, B));
    expect(arena, p, 2, 2, 1);
}

static void a_user_stands_between(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int first = SEND(AB, A), x = RUN(1, SEND(AB, B)), last = SEND(AB, C);
    RUN(1, first, x, last);
    expect(arena, p, 3, 2, 1);
}

static void a_read_stays_before_a_donation(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int first = SEND(AB, A), x = RUN(0, A);
    vec_push(arena, &vec_last(p.ops).donates, A);
    int second = SEND(AB, x);
    RUN(1, first, second);
    expect(arena, p, 2, 1, 2);
    assert_string_equal(find_merge_fault(arena, &p, batch_by_first_user(arena, &p)),
                        "an array is read before it is donated");
}

static void crossing_chains_make_no_cycle(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int first = SEND(BA, SEND(AB, A)), second = SEND(AB, SEND(BA, B));
    RUN(0, first, second);
    assert_int_equal(merged_count(arena, &p), 3);
}

/* The first stage runs two microbatches before the second stage runs any. */
static MergeProblem two_microbatches(Arena *arena)
{
    MergeProblem p = empty_problem(ARGUMENTS);
    int first = SEND(AB, RUN(0, A)), second = SEND(AB, RUN(0, B));
    RUN(1, first);
    RUN(1, second);
    return p;
}

static void no_run_waits_for_a_later_microbatch(Arena *arena)
{
    MergeProblem p = two_microbatches(arena);
    assert_int_equal(merged_count(arena, &p), 1);
    p.may_add_waits = false;
    assert_int_equal(merged_count(arena, &p), 2);
}

static void the_verifier_names_each_fault(Arena *arena)
{
    MergeProblem p = two_microbatches(arena);
    Batching merged = {(int[]){0, 2, 1, 2, 3, 4}, 5};
#define FAULT(...) find_merge_fault(arena, &p, (Batching){(int[]){__VA_ARGS__}, 6})
    assert_null(find_merge_fault(arena, &p, merged));
    assert_string_equal(FAULT(0, 1, 2, 1, 3, 4), "an array is made before it is read");
    assert_string_equal(FAULT(0, 1, 2, 3, 5, 4), "runs keep their order");
    assert_string_equal(FAULT(0, 1, 1, 2, 3, 4), "a batch holds only transfers of one key");
    p.may_add_waits = false;
    assert_string_equal(find_merge_fault(arena, &p, merged),
                        "a run waits for no more runs than it did");
    p.most_bytes = 1;
    assert_string_equal(find_merge_fault(arena, &p, merged), "a batch stays within the byte cap");
    vec_push(arena, &p.ops.items[2].follows, 1);
    assert_string_equal(FAULT(0, 2, 1, 3, 4, 5), "an operation comes after those that it follows");
}

/* The merged program, with each batch as one operation. */
static MergeProblem as_merged(Arena *arena, const MergeProblem *p, Batching batching)
{
    MergeProblem merged = *p;
    merged.ops.items = NEW_ARRAY(arena, MergeOp, batching.count);
    merged.ops.count = merged.ops.capacity = batching.count;
    FOR_EACH (op, p->ops) {
        MergeOp *batch = &merged.ops.items[batching.positions[op_at]];
        batch->key = op.key;
        batch->lane = op.lane;
        batch->bytes += op.bytes;
        FOR_EACH (array, op.reads)
            vec_push(arena, &batch->reads, array);
        FOR_EACH (array, op.makes)
            vec_push(arena, &batch->makes, array);
        FOR_EACH (array, op.donates)
            vec_push(arena, &batch->donates, array);
        FOR_EACH (earlier, op.follows)
            vec_push(arena, &batch->follows, batching.positions[earlier]);
    }
    return merged;
}

static int merge_to_a_fixpoint(Arena *arena, const MergeProblem *p)
{
    MergeProblem again = as_merged(arena, p, merge_transfers(arena, p));
    assert_int_equal(merge_transfers(arena, &again).count, again.ops.count);
    return merged_count(arena, p);
}

static void random_problems(Arena *arena)
{
    int before = 0, ours = 0, theirs = 0, best = 0, invalid = 0, missed = 0;
    uint64_t count = number_from_environment("PLAIT_RANDOM_COUNT", 400);
    for (uint64_t seed = 1; seed <= count; seed++) {
        Arena *own = arena_child(arena);
        MergeProblem p = random_problem(own, seed);
        Batching oracle = batch_by_first_user(own, &p);
        bool is_valid = !find_merge_fault(own, &p, oracle);
        int merged = merge_to_a_fixpoint(own, &p), fewest = fewest_batches(own, &p);
        if (merged < fewest || (is_valid && merged > count_batches(&p, oracle)))
            fail_msg("seed %d: %d batches, where the fewest are %d and XLA has %d", (int)seed,
                     merged, fewest, count_batches(&p, oracle));
        before += count_batches(&p, batch_nothing(own, &p));
        theirs += count_batches(&p, oracle);
        ours += merged;
        best += fewest;
        invalid += !is_valid;
        missed += merged > fewest;
        p.may_add_waits = false;
        p.most_bytes = 2 + (int)(seed % 8);
        merge_to_a_fixpoint(own, &p);
        arena_destroy(own);
    }
    print_message("%d transfers: first user %d (%d wrong), Plait %d (%d not best), best %d\n",
                  before, theirs, invalid, ours, missed, best);
    assert_true(ours <= best + best / 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(different_producers),
        arena_test(different_keys),
        arena_test(a_transfer_waits_on_a_token),
        arena_test(two_chains),
        arena_test(weights_travel_with_the_activations),
        arena_test(a_transfer_comes_ahead),
        arena_test(a_user_stands_between),
        arena_test(a_read_stays_before_a_donation),
        arena_test(crossing_chains_make_no_cycle),
        arena_test(no_run_waits_for_a_later_microbatch),
        arena_test(the_verifier_names_each_fault),
        arena_test(random_problems),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
