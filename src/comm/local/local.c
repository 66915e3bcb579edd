/* Collectives in plain memory. Once the whole team has posted, the work is a bag of pieces, each of
 * which reads inputs and writes outputs directly. A member that waits takes its own share first and
 * then the others', so nobody waits for a thread that is busy or has no core. */
#include "backend/cpu/thread_pool.h"
#include "base/arith.h"
#include "comm/flow.h"
#include "comm/move.h"

#include <string.h>

enum {
    PIECE_BYTES = 256 << 10, /* read and written */
    /* Up to this, the last to arrive does it all sooner than the team could share it out. */
    MOST_UNSHARED_BYTES = 16 << 10,
    GRAIN_BYTES = 512,
    BYTES_PER_CYCLE = 8,
};

/* Where the fraction `at / count` of a chunk ends. */
static int64_t cut(int64_t bytes, int64_t at, int64_t count)
{
    int64_t grains = ceil_div(bytes, GRAIN_BYTES);
    return min_i64((grains / count * at + grains % count * at / count) * GRAIN_BYTES, bytes);
}

static void move_fraction(const Meeting *meeting, Flow flow, int64_t at, int64_t count)
{
    const Collective *c = meeting->any->collective;
    char *sources[MOST_LOCAL_DEVICES], *targets[MOST_LOCAL_DEVICES];
    Move move = {.combiner = c->combiner,
                 .source_count = flow.source == EVERYONE ? c->team_size : 1,
                 .target_count = flow.target == EVERYONE ? c->team_size : 1,
                 .sources = sources,
                 .targets = targets};
    const Seat *from = &meeting->seats[flow.source == EVERYONE ? 0 : flow.source];
    const Seat *to = &meeting->seats[flow.target == EVERYONE ? 0 : flow.target];
    for (int part = 0; part < c->part_count; part++) {
        int64_t first = cut(c->parts[part].chunk_bytes, at, count);
        move.bytes = cut(c->parts[part].chunk_bytes, at + 1, count) - first;
        move.element = c->parts[part].element;
        if (!move.bytes)
            continue;
        for (int s = 0; s < move.source_count; s++)
            sources[s] = flow_input(from[s].post, flow, part) + first;
        for (int t = 0; t < move.target_count; t++)
            targets[t] = flow_output(to[t].post, flow, part) + first;
        move_bytes(&move);
    }
}

static void move_routes(const Meeting *meeting, int64_t at, int64_t count)
{
    const Collective *c = meeting->any->collective;
    for (int index = 0; index < c->route_count; index++) {
        const Route *route = &c->routes[index];
        int64_t turn = (at + index) % count; /* so that short ones are shared out too */
        int64_t first = cut(route->bytes, turn, count), end = cut(route->bytes, turn + 1, count);
        if (first < end)
            memcpy(route_output(meeting->seats[route->target].post, route) + first,
                   route_input(meeting->seats[route->source].post, route) + first,
                   (size_t)(end - first));
    }
}

/* A member's share is its own flows, or its slice of the only one, or of each route. */
static void move_piece(const Meeting *meeting, int member, int piece)
{
    const Collective *c = meeting->any->collective;
    int64_t each = meeting->pieces_each;
    int flows = flow_count(c);
    move_routes(meeting, member * each + piece, c->team_size * each);
    if (flows == 1 && flow_at(c, 0).source != NOBODY) {
        move_fraction(meeting, flow_at(c, 0), member * each + piece, c->team_size * each);
        return;
    }
    for (int at = member; at < flows; at += c->team_size)
        if (flow_at(c, at).source != NOBODY)
            move_fraction(meeting, flow_at(c, at), piece, each);
}

static int64_t traffic_of(const Collective *c)
{
    Flow flow = flow_at(c, 0);
    int ends =
        (flow.source == EVERYONE ? c->team_size : 1) + (flow.target == EVERYONE ? c->team_size : 1);
    int64_t traffic = collective_chunk_bytes(c) * ends * flow_count(c);
    for (int at = 0; at < c->route_count; at++)
        traffic += 2 * c->routes[at].bytes;
    return traffic;
}

static Status local_start(Comm *comm, Post *post, Error *error)
{
    if (!post_is_local(comm, post)) {
        error_set(error, ERR_INVALID, "the local back end cannot reach another process");
        return blame_collective(error, post);
    }
    bool is_last;
    TRY(meeting_join(comm, post, NULL, &is_last, error));
    if (!is_last)
        return OK;
    Meeting *meeting = post->meeting;
    int size = post->collective->team_size;
    int64_t traffic = traffic_of(post->collective);
    meeting->pieces_each = (int)max_i64(traffic / size / PIECE_BYTES, 1);
    if (traffic <= MOST_UNSHARED_BYTES) {
        for (int member = 0; member < size; member++)
            move_piece(meeting, member, 0);
        meeting_advance(meeting, STAGE_DONE);
        return OK;
    }
    for (int member = 0; member < size; member++)
        atomic_store_explicit(&meeting->seats[member].claimed_pieces, 0, memory_order_relaxed);
    atomic_store_explicit(&meeting->unfinished_pieces, size * meeting->pieces_each,
                          memory_order_relaxed);
    meeting_advance(meeting, STAGE_MOVING);
    return OK;
}

/* Another member's post may be read only while holding a piece, which keeps that member waiting. */
static void take_pieces(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)thread, (void)begin, (void)end;
    const Post *post = context;
    Meeting *meeting = post->meeting;
    int size = post->collective->team_size, each = meeting->pieces_each, done = 0;
    for (int step = 0; step < size; step++) {
        int member = (post_position(post) + step) % size;
        atomic_int *claimed = &meeting->seats[member].claimed_pieces;
        for (int piece; atomic_load_explicit(claimed, memory_order_relaxed) < each &&
                        (piece = atomic_fetch_add(claimed, 1)) < each;
             done++)
            move_piece(meeting, member, piece);
    }
    if (done && atomic_fetch_sub(&meeting->unfinished_pieces, done) == done)
        meeting_advance(meeting, STAGE_DONE);
}

static Status local_wait(Comm *comm, Post *post, Error *error)
{
    meeting_await_members(comm, post);
    if (atomic_load(&post->meeting->stage) == STAGE_MOVING) {
        int pieces = post->meeting->pieces_each;
        if (post->party->threads)
            thread_pool_run(post->party->threads, pieces,
                            (int64_t)pieces * (PIECE_BYTES / BYTES_PER_CYCLE), take_pieces, post);
        else
            take_pieces(post, 0, 0, pieces);
    }
    return meeting_leave(comm, post, error);
}

const CommBackend local_comm = {.start = local_start, .wait = local_wait};
