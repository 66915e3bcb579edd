/* From a collective's flows to one process's moves and messages. Bytes cross between two processes
 * once, however many devices each has: terms are combined before they leave, and what several
 * members need is received by one and copied to the rest. */
#include "base/arith.h"
#include "comm/flow.h"
#include "comm/mpi/exchange.h"

enum {
    /* Up to this much sent by each process, an all-reduce goes whole to all, in one round. */
    MOST_ONE_ROUND_BYTES = 64 << 10,
    SLICE_ALIGNMENT = 128,
};

/* A range of one part's chunk, in one flow. */
typedef struct Piece {
    Flow flow;
    int part;
    int64_t first, bytes;
} Piece;

static const Collective *collective_in(const Exchange *x)
{
    return x->meeting->any->collective;
}

static int peer_at(const Exchange *x, int position)
{
    return x->peer_of_process[post_process(x->comm, x->meeting->any, position)];
}

static void find_peers(Exchange *x)
{
    int process_count = x->comm->topology.process_count;
    if (!x->peers) {
        x->peer_of_process = NEW_ARRAY(x->arena, int, process_count);
        x->peers = NEW_ARRAY(x->arena, Peer, process_count);
    }
    x->peer_count = 0;
    for (int position = 0; position < collective_in(x)->team_size; position++) {
        int process = post_process(x->comm, x->meeting->any, position);
        int *index = &x->peer_of_process[process];
        if (*index < x->peer_count && x->peers[*index].process == process)
            continue;
        Peer *peer = &x->peers[ *index = x->peer_count++];
        peer->process = process;
        peer->leader = position;
        for (int round = 0; round < ROUNDS; round++)
            peer->segments[round][OUTGOING].count = peer->segments[round][INCOMING].count = 0;
    }
    x->self = x->peer_of_process[x->comm->topology.process];
}

/* NULL once the room has run out, and then the plan is made again with more. */
static char *take_staging(Exchange *x, int64_t bytes)
{
    int64_t first = x->staging_used;
    x->staging_used += round_up(bytes, SLICE_ALIGNMENT);
    return x->staging_used <= x->staging_bytes ? x->staging + first : NULL;
}

static void add_segment(Exchange *x, int round, int peer, int direction, char *address, Piece piece)
{
    vec_push(x->arena, &x->peers[peer].segments[round][direction],
             (CommBuffer){address, piece.bytes});
}

static void add_for_others(Exchange *x, int round, char *address, Piece piece)
{
    for (int peer = 0; peer < x->peer_count; peer++)
        if (peer != x->self)
            add_segment(x, round, peer, OUTGOING, address, piece);
}

/* Makes a move of the addresses from `first` to the end of the list. */
static void add_move(Exchange *x, int stage, int first, int source_count, Piece piece)
{
    const Collective *c = collective_in(x);
    Move move = {.combiner = c->combiner,
                 .element = c->parts[piece.part].element,
                 .source_count = source_count,
                 .target_count = x->addresses.count - first - source_count,
                 .bytes = piece.bytes};
    vec_push(x->arena, &x->moves[stage], (PlannedMove){move, first});
}

/* Lists the piece in the buffers of this process's members among `who`. */
static int list_local(Exchange *x, Piece piece, int who, char *(*locate)(const Post *, Flow, int))
{
    int count = 0, end = who == EVERYONE ? collective_in(x)->team_size : who + 1;
    for (int position = who == EVERYONE ? 0 : who; position < end; position++) {
        const Post *post = x->meeting->seats[position].post;
        if (post)
            vec_push(x->arena, &x->addresses, locate(post, piece.flow, piece.part) + piece.first);
        count += post != NULL;
    }
    return count;
}

/* Receives a finished piece into one target, and copies it to any others. */
static void receive_result(Exchange *x, int round, int peer, Piece piece)
{
    int first = x->addresses.count;
    int targets = list_local(x, piece, piece.flow.target, flow_output);
    if (targets)
        add_segment(x, round, peer, INCOMING, x->addresses.items[first], piece);
    if (targets > 1)
        add_move(x, round + 1, first, 1, piece);
}

static void plan_copy(Exchange *x, Piece piece)
{
    Flow flow = piece.flow;
    int first = x->addresses.count;
    if (!list_local(x, piece, flow.source, flow_input)) {
        receive_result(x, 0, peer_at(x, flow.source), piece);
        return;
    }
    char *source = x->addresses.items[first];
    if (list_local(x, piece, flow.target, flow_output))
        add_move(x, 1, first, 1, piece);
    if (flow.target == EVERYONE)
        add_for_others(x, 0, source, piece);
    else if (peer_at(x, flow.target) != x->self)
        add_segment(x, 0, peer_at(x, flow.target), OUTGOING, source, piece);
}

/* Where this process's terms are, combined. */
static char *local_total(Exchange *x, Piece piece)
{
    int first = x->addresses.count, terms = list_local(x, piece, EVERYONE, flow_input);
    if (terms > 1) {
        vec_push(x->arena, &x->addresses, take_staging(x, piece.bytes));
        add_move(x, 0, first, terms, piece);
    }
    return vec_last(x->addresses);
}

/* The peer `owner`, or with EVERYONE each, combines the processes' totals into its targets. */
static void plan_reduction(Exchange *x, Piece piece, int owner)
{
    char *total = local_total(x, piece);
    if (owner != x->self && owner != EVERYONE) {
        add_segment(x, 0, owner, OUTGOING, total, piece);
        return;
    }
    if (owner == EVERYONE)
        add_for_others(x, 0, total, piece);
    int first = x->addresses.count;
    for (int peer = 0; peer < x->peer_count; peer++) {
        vec_push(x->arena, &x->addresses, peer == x->self ? total : take_staging(x, piece.bytes));
        if (peer != x->self)
            add_segment(x, 0, peer, INCOMING, vec_last(x->addresses), piece);
    }
    list_local(x, piece, piece.flow.target, flow_output);
    add_move(x, 1, first, x->peer_count, piece);
}

/* Each process finishes one slice, and then gives it to the others. */
static void plan_sliced_all_reduce(Exchange *x, Piece whole)
{
    ENSURE(x->arena, x->peer_count > 1);
    int64_t step = round_up(ceil_div(whole.bytes, x->peer_count), SLICE_ALIGNMENT);
    for (int owner = 0; owner * step < whole.bytes; owner++) {
        Piece slice = {whole.flow, whole.part, owner * step,
                       min_i64(step, whole.bytes - owner * step)};
        plan_reduction(x, slice, owner);
        if (owner == x->self)
            add_for_others(x, 1, vec_last(x->addresses), slice);
        else
            receive_result(x, 1, owner, slice);
    }
}

static void plan_piece(Exchange *x, Piece piece)
{
    if (piece.flow.source != EVERYONE)
        plan_copy(x, piece);
    else if (piece.flow.target != EVERYONE)
        plan_reduction(x, piece, peer_at(x, piece.flow.target));
    else if (piece.bytes * (x->peer_count - 1) <= MOST_ONE_ROUND_BYTES)
        plan_reduction(x, piece, EVERYONE);
    else
        plan_sliced_all_reduce(x, piece);
}

static void plan_route(Exchange *x, const Route *route)
{
    const Post *source = x->meeting->seats[route->source].post;
    const Post *target = x->meeting->seats[route->target].post;
    Piece piece = {.part = route->part, .bytes = route->bytes};
    if (source && target) {
        vec_push(x->arena, &x->addresses, route_input(source, route));
        vec_push(x->arena, &x->addresses, route_output(target, route));
        add_move(x, 1, x->addresses.count - 2, 1, piece);
    } else if (source) {
        add_segment(x, 0, peer_at(x, route->target), OUTGOING, route_input(source, route), piece);
    } else if (target) {
        add_segment(x, 0, peer_at(x, route->source), INCOMING, route_output(target, route), piece);
    }
}

static void plan_flows(Exchange *x)
{
    const Collective *c = collective_in(x);
    find_peers(x);
    x->staging_used = 0;
    x->addresses.count = 0;
    for (int stage = 0; stage <= ROUNDS; stage++)
        x->moves[stage].count = 0;
    for (int at = 0; at < c->route_count; at++)
        plan_route(x, &c->routes[at]);
    for (int at = 0; at < flow_count(c); at++) {
        Flow flow = flow_at(c, at);
        for (int part = 0; part < c->part_count && flow.source != NOBODY; part++)
            if (c->parts[part].chunk_bytes)
                plan_piece(x, (Piece){flow, part, 0, c->parts[part].chunk_bytes});
    }
}

Status exchange_plan(Exchange *x, Error *error)
{
    plan_flows(x);
    if (x->staging_used <= x->staging_bytes)
        return OK;
    const Allocator *allocator = x->comm->options.allocator;
    deallocate(allocator, x->staging);
    x->staging = allocate_aligned(allocator, (size_t)x->staging_used, SLICE_ALIGNMENT);
    x->staging_bytes = x->staging ? x->staging_used : 0;
    if (!x->staging)
        return fail(error, ERR_NO_MEMORY, "out of memory for the terms from other processes");
    plan_flows(x);
    return OK;
}

void exchange_move(const Exchange *x, int stage)
{
    FOR_EACH (planned, x->moves[stage]) {
        planned.move.sources = x->addresses.items + planned.first_address;
        planned.move.targets = planned.move.sources + planned.move.source_count;
        move_bytes(&planned.move);
    }
}
