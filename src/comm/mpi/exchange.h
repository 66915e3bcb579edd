/* One process's part in one collective: local moves, then a round of messages, more moves, a second
 * round, and the last moves. Only a large all-reduce needs both rounds. */
#ifndef PLAIT_COMM_MPI_EXCHANGE_H
#define PLAIT_COMM_MPI_EXCHANGE_H

#include "comm/meeting.h"
#include "comm/move.h"
#include "comm/mpi/library.h"

enum { ROUNDS = 2 };
enum { OUTGOING, INCOMING };

/* Opens every message, so that processes that have strayed find out before they use its data. */
typedef struct Header {
    uint64_t program, signature;
    int64_t chunk_bytes;
    int32_t kind, line;
} Header;

typedef VEC(CommBuffer) Segments;

/* A process that has members of the team. */
typedef struct Peer {
    int process;
    int leader; /* the first of their positions */
    /* By round and direction. The two sides list them in the same order. */
    Segments segments[ROUNDS][2];
    Header heard;
} Peer;

typedef struct PlannedMove {
    Move move;
    int first_address; /* its sources and then its targets, in the exchange's list */
} PlannedMove;

typedef struct Message {
    int peer, direction;
    bool has_header, is_pending;
} Message;

/* Recycled with the room that its lists have grown to, so the steady state allocates nothing. */
typedef struct Exchange {
    const Comm *comm;
    Arena *arena;
    Meeting *meeting;
    Peer *peers; /* in the order of the team, this process among them */
    int peer_count, self;
    int *peer_of_process;
    VEC(PlannedMove) moves[ROUNDS + 1]; /* before each round, and after the last */
    VEC(char *) addresses;
    char *staging;
    int64_t staging_bytes, staging_used;

    int round, pending;
    Header header;
    VEC(Message) messages;
    VEC(MpiHandle) requests; /* one for each message */
    VEC(int) lengths;        /* with `places`, room to describe one message */
    VEC(ptrdiff_t) places;
    int64_t last_progress;
    struct Exchange *next;
} Exchange;

/* Lists the moves and segments for the exchange's meeting. Runs under the guard of its arena. */
Status exchange_plan(Exchange *x, Error *error);

void exchange_move(const Exchange *x, int stage);

/* A client's way to the other processes. */
typedef struct Link {
    const MpiLibrary *mpi;
    MpiHandle communicator;
    int *device_offsets; /* by device: its place among those of its process */
    int most_devices;    /* in any process */
    uint32_t numbers;    /* how many exchanges between two devices have distinct tags */
} Link;

/* The tag that no exchange uses. */
enum { NOTICE_TAG };

/* Posts the messages of the exchange's round. Runs under the guard of its arena. */
Status exchange_post(Exchange *x, const Link *link, Error *error);

/* Notes the messages that have ended, and sets `*has_progressed` if there are any. */
Status exchange_poll(Exchange *x, const Link *link, bool *has_progressed, Error *error);

/* The error for an exchange that has waited too long. */
Status exchange_time_out(const Exchange *x, Error *error);

void exchange_cancel(Exchange *x, const Link *link);

#endif
