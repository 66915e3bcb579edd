#include "shard/moves.h"

/* Each takes a copy of the present sharding in `next`, and tells whether it has changed it. */

static bool add_splits(Sharding *next, const Sharding *goal, int rank, DigitSet allowed)
{
    int before = next->count;
    for (int d = 0; d < rank; d++) {
        Digits own = sharding_on(next, d), wanted = sharding_on(goal, d);
        if (digits_in_common(own, wanted) < own.count)
            continue;
        while (own.count < wanted.count && has_digit(allowed, wanted.items[own.count]))
            digits_push(&own, wanted.items[own.count]);
        sharding_set(next, d, own);
    }
    next->pending &= ~sharding_digits(next);
    return next->count > before;
}

/* Drops the innermost digits of each axis, if they are in `allowed` and not where the goal has
 * them. */
static bool drop_splits(Sharding *next, const Sharding *goal, int rank, DigitSet allowed)
{
    int before = next->count;
    for (int d = 0; d < rank; d++) {
        Digits own = sharding_on(next, d);
        int right = digits_in_common(own, sharding_on(goal, d));
        while (own.count > right && has_digit(allowed, vec_last(own)))
            own.count--;
        sharding_set(next, d, own);
    }
    return next->count < before;
}

static bool pass_splits_between(Sharding *next, const Sharding *goal, int source, int target)
{
    Digits giver = sharding_on(next, source), taker = sharding_on(next, target);
    Digits wanted = sharding_on(goal, target);
    for (int kept = digits_in_common(giver, sharding_on(goal, source)); kept < giver.count;
         kept++) {
        Digits grown = digits_joined(taker, digits_from(giver, kept));
        if (digits_in_common(grown, wanted) < grown.count)
            continue;
        giver.count = kept;
        sharding_set(next, source, giver);
        sharding_set(next, target, grown);
        return true;
    }
    return false;
}

static bool pass_splits(Sharding *next, const Sharding *goal, int rank)
{
    for (int source = 0; source < rank; source++)
        for (int target = 0; target < rank; target++)
            if (source != target && pass_splits_between(next, goal, source, target))
                return true;
    return false;
}

/* A digit of `spare` with the radix of `digit`, which is the first choice; -1 if there is none. */
static int take_spare(const Mesh *mesh, DigitSet *spare, int digit)
{
    int taken = has_digit(*spare, digit) ? digit : -1;
    for (int other = 0; taken < 0 && other < mesh->digit_count; other++)
        if (has_digit(*spare, other) && mesh->radices[other] == mesh->radices[digit])
            taken = other;
    *spare &= taken < 0 ? *spare : ~(1U << taken);
    return taken;
}

/* The goal's digits take the places where the radices agree, and the old ones fill the rest. */
static bool exchange_splits(Sharding *next, const Sharding *goal)
{
    const Mesh *mesh = next->mesh;
    Sharding changed = *next;
    DigitSet spare = sharding_digits(next);
    bool is_right[MAX_DIGITS], helps = false;
    for (int at = 0, place = 0; at < next->count; at++, place++) {
        Split own = next->splits[at];
        place = at && next->splits[at - 1].axis == own.axis ? place : 0;
        Digits wanted = sharding_on(goal, own.axis);
        is_right[at] = place < wanted.count && (!place || is_right[at - 1]) &&
                       mesh->radices[wanted.items[place]] == mesh->radices[own.digit];
        if (!is_right[at])
            continue;
        helps |= wanted.items[place] != own.digit;
        changed.splits[at].digit = wanted.items[place];
        spare &= ~(1U << wanted.items[place]);
    }
    for (int at = 0; at < next->count && helps; at++) {
        int digit = is_right[at] ? changed.splits[at].digit
                                 : take_spare(mesh, &spare, next->splits[at].digit);
        helps = digit >= 0;
        changed.splits[at].digit = (uint8_t)digit;
    }
    if (helps)
        *next = changed;
    return helps;
}

Move next_move(const Sharding *at, const Sharding *goal, int rank)
{
    Sharding next = *at;
    if (add_splits(&next, goal, rank, ~(sharding_digits(at) | at->pending)))
        return (Move){MOVE_SLICE, next};
    if (add_splits(&next, goal, rank, at->pending))
        return (Move){MOVE_REDUCE_SCATTER, next};
    next.pending &= goal->pending;
    if (next.pending != at->pending)
        return (Move){MOVE_ALL_REDUCE, next};
    if (pass_splits(&next, goal, rank))
        return (Move){MOVE_ALL_TO_ALL, next};
    if (drop_splits(&next, goal, rank, goal->pending)) {
        next.pending |= sharding_digits(at) & ~sharding_digits(&next);
        return (Move){MOVE_SPREAD, next};
    }
    if (exchange_splits(&next, goal))
        return (Move){MOVE_PERMUTE, next};
    /* A digit that the goal has elsewhere may yet pass there, once the others are out of its way.
     */
    if (drop_splits(&next, goal, rank, ~sharding_digits(goal)) ||
        drop_splits(&next, goal, rank, ~(DigitSet)0))
        return (Move){MOVE_ALL_GATHER, next};
    return (Move){MOVE_MASK, *goal};
}

static double parts_of(const Sharding *sharding, DigitSet digits)
{
    return digits_product(sharding->mesh, digits_in(digits));
}

double cost_of_moves(Sharding at, const Sharding *goal, int rank, double *bytes)
{
    double cost = 0;
    while (!sharding_equal(&at, goal)) {
        Move move = next_move(&at, goal, rank);
        double before = *bytes;
        *bytes *= parts_of(&at, sharding_digits(&at)) / parts_of(&at, sharding_digits(&move.to));
        switch (move.kind) {
        case MOVE_REDUCE_SCATTER: cost += LATENCY_BYTES + before - *bytes; break;
        case MOVE_ALL_GATHER: cost += LATENCY_BYTES + *bytes - before; break;
        case MOVE_ALL_REDUCE:
            cost +=
                LATENCY_BYTES + 2 * (before - before / parts_of(&at, at.pending ^ move.to.pending));
            break;
        case MOVE_ALL_TO_ALL:
        case MOVE_PERMUTE: cost += LATENCY_BYTES + before; break;
        default: break;
        }
        at = move.to;
    }
    return cost;
}
