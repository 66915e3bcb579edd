#include "comm/meeting.h"

#include "backend/host.h"
#include "base/hash.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Devices drift apart by far more than a wake-up costs, so a free core spins for long. */
    SPIN_NANOSECONDS = 2000000,
    CROWDED_SPIN_NANOSECONDS = 20000,
    PAUSES_PER_YIELD = 64,
    /* How soon a sleeper hears that its run has failed or been cancelled. */
    SLEEP_NANOSECONDS = 20000000,
};

int post_leader(const Comm *comm, const Post *post)
{
    int position = 0;
    while (post_process(comm, post, position) != comm->topology.process)
        position++;
    return position;
}

static int count_local(const Comm *comm, const Post *post)
{
    if (comm->topology.process_count == 1)
        return post->collective->team_size;
    int count = 0;
    for (int position = 0; position < post->collective->team_size; position++)
        count += post_process(comm, post, position) == comm->topology.process;
    return count;
}

bool post_is_local(const Comm *comm, const Post *post)
{
    return count_local(comm, post) == post->collective->team_size;
}

uint64_t collective_signature(const Collective *c)
{
    const int words[] = {c->kind, c->combiner, c->root, c->channel, c->team_size, c->part_count};
    uint64_t hash = hash_bytes(0, words, sizeof words);
    for (int at = 0; at < c->part_count; at++)
        hash = hash_word(hash_word(hash, c->parts[at].element), (uint64_t)c->parts[at].chunk_bytes);
    return c->sources ? hash_bytes(hash, c->sources, (size_t)c->team_size * sizeof(int)) : hash;
}

Status blame_collective(Error *error, const Post *post)
{
    if (post->collective->node)
        error_blame(error, post->collective->node);
    else
        error_prefix(error, "%s: ", collective_name(post->collective->kind));
    return error->status;
}

static bool is_same_team(const Post *a, const Post *b)
{
    if (a->party->run != b->party->run || a->collective->team_size != b->collective->team_size)
        return false;
    if (a->collective == b->collective && a->party->devices == b->party->devices)
        return a->place - post_position(a) == b->place - post_position(b);
    for (int position = 0; position < a->collective->team_size; position++)
        if (post_device(a, position) != post_device(b, position))
            return false;
    return true;
}

static Meeting *take_meeting(const Comm *comm, Port *port, int seats)
{
    Meeting **link = &port->spare;
    while (*link && (*link)->capacity < seats)
        link = &(*link)->next;
    Meeting *meeting = *link;
    if (meeting) {
        *link = meeting->next;
        return meeting;
    }
    meeting = allocate_aligned(comm->options.allocator,
                               sizeof *meeting + (size_t)seats * sizeof(Seat), alignof(Meeting));
    if (meeting)
        *meeting = (Meeting){.port = port, .capacity = seats};
    return meeting;
}

static Meeting *open_meeting(const Comm *comm, Port *port, const Post *post)
{
    int size = post->collective->team_size;
    Meeting *meeting = take_meeting(comm, port, size);
    if (!meeting)
        return NULL;
    atomic_store_explicit(&meeting->stage, STAGE_GATHERING, memory_order_relaxed);
    meeting->absent = count_local(comm, post);
    meeting->is_local = meeting->absent == size;
    meeting->is_stranded = false;
    meeting->any = post;
    meeting->next = NULL;
    for (int position = 0; position < size; position++)
        meeting->seats[position].post = NULL;
    return meeting;
}

/* Needs the port's lock, and a meeting that is in its list. */
static void stop_gathering(Meeting *meeting)
{
    Meeting **link = &meeting->port->gathering;
    while (*link != meeting)
        link = &(*link)->next;
    *link = meeting->next;
    meeting->absent = 0;
}

static bool agrees(const Post *a, const Post *b)
{
    return a->collective == b->collective ||
           collective_signature(a->collective) == collective_signature(b->collective);
}

static Status refuse_to_join(Meeting *meeting, const Post *post, Error *error)
{
    const Post *other = meeting->any;
    error_set(error, ERR_INVALID, "device %d is here, but device %d is at a different %s",
              post_device(post, post_position(post)), post_device(other, post_position(other)),
              collective_name(other->collective->kind));
    blame_collective(error, post);
    meeting->failure = *error;
    stop_gathering(meeting);
    meeting_advance(meeting, STAGE_FAILED);
    return error->status;
}

static Status join_locked(Comm *comm, Port *port, Post *post, Error *error)
{
    int position = post_position(post);
    Meeting **link = &port->gathering;
    while (*link && (!is_same_team((*link)->any, post) || (*link)->seats[position].post))
        link = &(*link)->next;
    if (!*link)
        *link = open_meeting(comm, port, post);
    Meeting *meeting = *link;
    if (!meeting)
        return fail(error, ERR_NO_MEMORY, "out of memory starting a collective");
    if (!agrees(meeting->any, post))
        return refuse_to_join(meeting, post, error);
    post->meeting = meeting;
    meeting->seats[position].post = post;
    atomic_fetch_add_explicit(&meeting->present, 1, memory_order_relaxed);
    if (--meeting->absent == 0)
        *link = meeting->next;
    return OK;
}

Status meeting_join(Comm *comm, Post *post, void (*on_join)(Comm *, Post *), bool *is_last,
                    Error *error)
{
    int leader = post_device(post, post_leader(comm, post));
    Port *port = &comm->ports[leader - comm->topology.first_device];
    pthread_mutex_lock(&port->lock);
    Status status = join_locked(comm, port, post, error);
    if (status == OK && on_join)
        on_join(comm, post);
    *is_last = status == OK && !post->meeting->absent;
    pthread_mutex_unlock(&port->lock);
    return status;
}

void meeting_advance(Meeting *meeting, Stage stage)
{
    atomic_store(&meeting->stage, stage);
    if (atomic_load(&meeting->sleepers))
        syscall(SYS_futex, &meeting->stage, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool has_passed(const Meeting *meeting, Stage stage)
{
    return atomic_load_explicit(&meeting->stage, memory_order_acquire) > (int)stage;
}

static void spin(const Comm *comm, const Meeting *meeting, Stage stage, int64_t start)
{
    bool is_free = comm->options.has_spare_cores;
    do {
        for (int pauses = 0; is_free && pauses < PAUSES_PER_YIELD; pauses++) {
            if (has_passed(meeting, stage))
                return;
            host_pause();
        }
        sched_yield();
    } while (!has_passed(meeting, stage) &&
             host_nanoseconds() - start < (is_free ? SPIN_NANOSECONDS : CROWDED_SPIN_NANOSECONDS));
}

bool meeting_pause(const Comm *comm, const Post *post, Stage stage, bool may_spin)
{
    Meeting *meeting = post->meeting;
    if (has_passed(meeting, stage))
        return true;
    int64_t start = host_nanoseconds();
    if (may_spin)
        spin(comm, meeting, stage, start);
    if (!has_passed(meeting, stage)) {
        atomic_fetch_add(&meeting->sleepers, 1);
        int seen = atomic_load(&meeting->stage);
        if (seen <= (int)stage)
            syscall(SYS_futex, &meeting->stage, FUTEX_WAIT_PRIVATE, seen,
                    &(struct timespec){.tv_nsec = SLEEP_NANOSECONDS}, NULL, 0);
        atomic_fetch_sub(&meeting->sleepers, 1);
    }
    post->party->idle_nanoseconds += host_nanoseconds() - start;
    return has_passed(meeting, stage);
}

static void describe_timeout(const Comm *comm, const Post *post, Error *error)
{
    int late = 0;
    while (post->meeting->seats[late].post ||
           post_process(comm, post, late) != comm->topology.process)
        late++;
    error_set(error, ERR_SYSTEM,
              "device %d has not arrived after %d s; PLAIT_TIMEOUT sets how long to wait",
              post_device(post, late), comm->options.timeout_seconds);
    blame_collective(error, post);
}

/* `cause` is NULL for a timeout. It is too late once all have joined. */
static void call_off(const Comm *comm, const Post *post, const Error *cause)
{
    Meeting *meeting = post->meeting;
    pthread_mutex_lock(&meeting->port->lock);
    if (meeting->absent) {
        if (cause)
            meeting->failure = *cause;
        else
            describe_timeout(comm, post, &meeting->failure);
        stop_gathering(meeting);
        meeting_advance(meeting, STAGE_FAILED);
    }
    pthread_mutex_unlock(&meeting->port->lock);
}

void meeting_await_members(const Comm *comm, const Post *post)
{
    const Party *party = post->party;
    int64_t deadline =
        party->idle_nanoseconds + comm->options.timeout_seconds * INT64_C(1000000000);
    for (bool is_first = true; !has_passed(post->meeting, STAGE_GATHERING); is_first = false) {
        Error cause;
        if (party->check(party->context, &cause) != OK)
            call_off(comm, post, &cause);
        else if (party->idle_nanoseconds > deadline)
            call_off(comm, post, NULL);
        meeting_pause(comm, post, STAGE_GATHERING, is_first);
    }
}

Status meeting_leave(const Comm *comm, Post *post, Error *error)
{
    Meeting *meeting = post->meeting;
    for (bool is_first = true; !meeting_pause(comm, post, STAGE_MOVING, is_first);)
        is_first = false;
    Status status = OK;
    if (has_passed(meeting, STAGE_DONE)) {
        *error = meeting->failure;
        status = error->status;
    }
    post->meeting = NULL;
    if (atomic_fetch_sub(&meeting->present, 1) == 1) {
        pthread_mutex_lock(&meeting->port->lock);
        meeting->next = meeting->port->spare;
        meeting->port->spare = meeting;
        pthread_mutex_unlock(&meeting->port->lock);
    }
    return status;
}
