/* An exchange's segments as MPI messages, sent from and received into their own places. */
#include "base/arith.h"
#include "base/hash.h"
#include "comm/mpi/exchange.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* MPI can move a contiguous message without copying it, which pays from about this size. */
    LEAST_LONE_BYTES = 32 << 10,
    MOST_BLOCK_BYTES = 1 << 30, /* MPI counts in ints */
};

/* Two leaders number the exchanges in each direction alike, since they start them in one order. */
static int tag_of(const Exchange *x, const Link *link, const Peer *peer, int direction)
{
    const Post *post = x->meeting->any;
    const Seat *seat = &x->meeting->seats[peer->leader];
    int ends[] = {[OUTGOING] = link->device_offsets[post_device(post, x->peers[x->self].leader)],
                  [INCOMING] = link->device_offsets[post_device(post, peer->leader)]};
    int number = (int)((direction == OUTGOING ? seat->sent : seat->received) % link->numbers);
    int pair = ends[direction] * link->most_devices + ends[!direction];
    return NOTICE_TAG + 1 + (pair * (int)link->numbers + number) * ROUNDS + x->round;
}

static Status post_message(Exchange *x, const Link *link, Message message, void *address, int count,
                           MpiHandle type, Error *error)
{
    const MpiLibrary *mpi = link->mpi;
    const Peer *peer = &x->peers[message.peer];
    int tag = tag_of(x, link, peer, message.direction);
    vec_push(x->arena, &x->requests, NULL);
    vec_push(x->arena, &x->messages, message);
    MpiHandle *request = &vec_last(x->requests);
    TRY(mpi_outcome(
        mpi,
        message.direction == OUTGOING
            ? mpi->Isend(address, count, type, peer->process, tag, link->communicator, request)
            : mpi->Irecv(address, count, type, peer->process, tag, link->communicator, request),
        error));
    vec_last(x->messages).is_pending = true;
    x->pending++;
    return OK;
}

/* A send or a transfer is always one message, whatever it carries. */
static bool travels_alone(const Exchange *x, CommBuffer segment)
{
    CollectiveKind kind = x->meeting->any->collective->kind;
    return segment.bytes >= LEAST_LONE_BYTES && kind != COLLECTIVE_SEND &&
           kind != COLLECTIVE_TRANSFER;
}

static void list_blocks(Exchange *x, CommBuffer segment)
{
    for (int64_t at = 0; at < segment.bytes; at += MOST_BLOCK_BYTES) {
        vec_push(x->arena, &x->places, (ptrdiff_t)segment.address + at);
        vec_push(x->arena, &x->lengths, (int)min_i64(segment.bytes - at, MOST_BLOCK_BYTES));
    }
}

/* The header and the small segments, wherever they lie, as one message. */
static Status post_bundle(Exchange *x, const Link *link, int peer, int direction, Error *error)
{
    const MpiLibrary *mpi = link->mpi;
    Header *header = direction == OUTGOING ? &x->header : &x->peers[peer].heard;
    if (direction == INCOMING)
        *header = (Header){.kind = COLLECTIVE_KINDS};
    x->places.count = x->lengths.count = 0;
    list_blocks(x, (CommBuffer){header, sizeof *header});
    FOR_EACH (segment, x->peers[peer].segments[x->round][direction])
        if (!travels_alone(x, segment))
            list_blocks(x, segment);
    MpiHandle type;
    TRY(mpi_outcome(mpi,
                    mpi->Type_create_hindexed(x->places.count, x->lengths.items, x->places.items,
                                              mpi->byte, &type),
                    error));
    Status status = mpi_outcome(mpi, mpi->Type_commit(&type), error);
    if (status == OK)
        status =
            post_message(x, link, (Message){peer, direction, true, false}, NULL, 1, type, error);
    mpi->Type_free(&type);
    return status;
}

static Status post_segments(Exchange *x, const Link *link, int peer, int direction, Error *error)
{
    Segments segments = x->peers[peer].segments[x->round][direction];
    if (segments.count)
        TRY(post_bundle(x, link, peer, direction, error));
    FOR_EACH (segment, segments)
        for (int64_t at = 0; travels_alone(x, segment) && at < segment.bytes;
             at += MOST_BLOCK_BYTES)
            TRY(post_message(
                x, link, (Message){peer, direction, false, false}, (char *)segment.address + at,
                (int)min_i64(segment.bytes - at, MOST_BLOCK_BYTES), link->mpi->byte, error));
    return OK;
}

static Header header_of(const Post *post)
{
    const Collective *c = post->collective;
    Header header = {.program = post->party->program,
                     .signature = collective_signature(c),
                     .chunk_bytes = collective_chunk_bytes(c),
                     .kind = c->kind,
                     .line = c->node ? c->node->location.line : 0};
    for (int position = 0; position < c->team_size; position++)
        header.signature = hash_word(header.signature, (uint64_t)post_device(post, position));
    return header;
}

Status exchange_post(Exchange *x, const Link *link, Error *error)
{
    if (x->round == 0)
        x->header = header_of(x->meeting->any);
    x->messages.count = x->requests.count = x->pending = 0;
    /* Each process starts with a different peer, so that they do not all send to one at once. */
    for (int direction = INCOMING; direction >= OUTGOING; direction--)
        for (int step = 1; step < x->peer_count; step++)
            TRY(post_segments(x, link, (x->self + step) % x->peer_count, direction, error));
    return OK;
}

static Status refuse_stranger(const Exchange *x, const Peer *peer, Error *error)
{
    const Header *heard = &peer->heard;
    char place[100] = "";
    if (heard->kind >= 0 && heard->kind < COLLECTIVE_KINDS)
        snprintf(place, sizeof place,
                 heard->line ? ": it is at %s with chunks of %" PRId64 " bytes, from line %d"
                             : ": it is at %s with chunks of %" PRId64 " bytes",
                 collective_name((CollectiveKind)heard->kind), heard->chunk_bytes, heard->line);
    return fail(error, ERR_INVALID, "rank %d is %s%s", peer->process,
                heard->program == x->header.program ? "at a different collective"
                                                    : "running a different program",
                place);
}

Status exchange_poll(Exchange *x, const Link *link, bool *has_progressed, Error *error)
{
    while (x->pending) {
        int index = -1, has_ended = 0;
        int code = link->mpi->Testany(x->requests.count, x->requests.items, &index, &has_ended,
                                      &(MpiStatus){0});
        if (index < 0)
            return mpi_outcome(link->mpi, code, error);
        Message *message = &x->messages.items[index];
        const Peer *peer = &x->peers[message->peer];
        message->is_pending = false;
        x->pending--;
        *has_progressed = true;
        bool has_strayed = !code && message->has_header && message->direction == INCOMING &&
                           (peer->heard.program != x->header.program ||
                            peer->heard.signature != x->header.signature);
        if (has_strayed || code == OPEN_MPI_ERR_TRUNCATE)
            return refuse_stranger(x, peer, error);
        if (mpi_outcome(link->mpi, code, error) != OK) {
            error_prefix(error, "with rank %d, ", peer->process);
            return error->status;
        }
    }
    return OK;
}

/* Receives were posted first, so a rank that has sent nothing is the one named. */
Status exchange_time_out(const Exchange *x, Error *error)
{
    const Message *late = x->messages.items;
    while (!late->is_pending)
        late++;
    return fail(error, ERR_SYSTEM,
                "rank %d has not answered after %d s; PLAIT_TIMEOUT sets how long to wait",
                x->peers[late->peer].process, x->comm->options.timeout_seconds);
}

void exchange_cancel(Exchange *x, const Link *link)
{
    FOR_EACH (message, x->messages)
        if (message.is_pending && message.direction == INCOMING)
            link->mpi->Cancel(&x->requests.items[message_at]);
}
