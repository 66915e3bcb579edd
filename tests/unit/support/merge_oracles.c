#include "support/merge_oracles.h"

#include "support/generator/builder.h"

MergeProblem empty_problem(int argument_count)
{
    return (MergeProblem){
        .array_count = argument_count, .most_bytes = INT64_MAX, .may_add_waits = true};
}

int add_op(Arena *arena, MergeProblem *problem, int key, int lane, const int *reads, int count)
{
    MergeOp op = {key, lane, .bytes = key != NOT_A_TRANSFER};
    for (int at = 0; at < count; at++)
        vec_push(arena, &op.reads, reads[at]);
    vec_push(arena, &op.makes, problem->array_count);
    vec_push(arena, &problem->ops, op);
    problem->key_count = key < problem->key_count ? problem->key_count : key + 1;
    problem->lane_count = lane < problem->lane_count ? problem->lane_count : lane + 1;
    return problem->array_count++;
}

static int draw(uint64_t *state, int bound)
{
    return (int)(next_bits(state) % (uint64_t)bound);
}

MergeProblem random_problem(Arena *arena, uint64_t seed)
{
    enum { ARGUMENTS = 3 };
    MergeProblem problem = empty_problem(ARGUMENTS);
    bool is_donated[ARGUMENTS + MOST_RANDOM_OPS] = {0}, is_read[ARGUMENTS + MOST_RANDOM_OPS] = {0};
    for (int left = 4 + draw(&seed, MOST_RANDOM_OPS - 3); left; left--) {
        bool is_run = left == 1 || draw(&seed, 3) == 0;
        int reads[ARGUMENTS + MOST_RANDOM_OPS], count = 1;
        do /* the newest array is never donated yet */
            reads[0] = draw(&seed, problem.array_count);
        while (is_donated[reads[0]]);
        /* A run takes about half of what nothing has read, and the last one all of it. */
        for (int array = ARGUMENTS; is_run && array < problem.array_count; array++)
            if (!is_read[array] && array != reads[0] && (left == 1 || draw(&seed, 2)))
                reads[count++] = array;
        for (int at = 0; at < count; at++)
            is_read[reads[at]] = true;
        int key = is_run ? NOT_A_TRANSFER : draw(&seed, 3);
        add_op(arena, &problem, key, draw(&seed, 3), reads, count);
        MergeOp *op = &vec_last(problem.ops);
        op->bytes *= 1 + draw(&seed, 4);
        if (draw(&seed, 8) == 0) {
            vec_push(arena, &op->donates, reads[0]);
            is_donated[reads[0]] = true;
        }
        if (problem.ops.count > 1 && draw(&seed, 8) == 0)
            vec_push(arena, &op->follows, draw(&seed, problem.ops.count - 1));
    }
    return problem;
}

int count_batches(const MergeProblem *problem, Batching batching)
{
    FOR_EACH (op, problem->ops)
        batching.count -= op.key == NOT_A_TRANSFER;
    return batching.count;
}

static bool lists(IntVec list, int wanted)
{
    FOR_EACH (item, list)
        if (item == wanted)
            return true;
    return false;
}

static bool uses(const MergeProblem *problem, int user, int maker)
{
    const MergeOp *op = &problem->ops.items[user];
    return lists(op->follows, maker) || lists(op->reads, problem->ops.items[maker].makes.items[0]);
}

/* An operation's place is the index of the last member of its batch. Gives -1 if it may not join.
 */
static int first_user(const MergeProblem *problem, const int *places, int op)
{
    int first = -1;
    if (problem->ops.items[op].key == NOT_A_TRANSFER || problem->ops.items[op].follows.count)
        return -1;
    for (int other = 0; other < problem->ops.count; other++) {
        if (other != op && places[other] == places[op])
            return -1;
        if (uses(problem, other, op) && (first < 0 || places[other] < first))
            first = places[other];
    }
    return first;
}

Batching batch_by_first_user(Arena *arena, const MergeProblem *problem)
{
    int count = problem->ops.count, *users = NEW_ARRAY(arena, int, count);
    int *places = batch_nothing(arena, problem).positions;
    for (bool has_merged = true; has_merged;) {
        has_merged = false;
        for (int op = 0; op < count; op++)
            users[op] = first_user(problem, places, op);
        for (int op = 0; op < count; op++) {
            for (int later = op + 1; later < count && users[op] >= 0; later++) {
                if (users[later] != users[op] ||
                    problem->ops.items[later].key != problem->ops.items[op].key)
                    continue;
                places[op] = later;
                has_merged = true;
            }
        }
    }
    Batching batching = {NEW_ARRAY(arena, int, count), 0};
    for (int op = 0; op < count; op++)
        if (places[op] == op)
            batching.positions[op] = batching.count++;
    for (int op = 0; op < count; op++)
        batching.positions[op] = batching.positions[places[op]];
    return batching;
}

/* A bit for each operation that must come first. */
static unsigned needs_of(const MergeProblem *problem, int op)
{
    const MergeOp *own = &problem->ops.items[op];
    unsigned needs = 0;
    for (int earlier = 0; earlier < op; earlier++) {
        const MergeOp *other = &problem->ops.items[earlier];
        bool is_needed =
            uses(problem, op, earlier) || (own->key == NOT_A_TRANSFER && other->key == own->key);
        FOR_EACH (array, own->donates)
            is_needed |= lists(other->reads, array);
        needs |= (unsigned)is_needed << earlier;
    }
    return needs;
}

/* It never hurts to take all that is ready, so a move is just a key. Sets are tried from the full
 * one down, since a move only adds to a set. */
int fewest_batches(Arena *arena, const MergeProblem *problem)
{
    int count = problem->ops.count, *fewest = NEW_ARRAY(arena, int, 1 << count);
    unsigned *needs = NEW_ARRAY(arena, unsigned, count);
    for (int op = 0; op < count; op++)
        needs[op] = needs_of(problem, op);
    for (unsigned done = (1U << count) - 1; done--;) {
        fewest[done] = count;
        for (int key = NOT_A_TRANSFER; key < problem->key_count; key++) {
            unsigned next = done;
            for (int op = 0; op < count; op++)
                next |= (unsigned)(problem->ops.items[op].key == key && !(needs[op] & ~done)) << op;
            int cost = fewest[next] + (key != NOT_A_TRANSFER);
            if (next != done && cost < fewest[done])
                fewest[done] = cost;
        }
    }
    return fewest[0];
}
