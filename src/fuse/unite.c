/* Whether two groups can share a loop nest. */
#include "fuse/group.h"

#include "fuse/library.h"

#include <string.h>

enum {
    /* A kernel's expressions, which bounds recursion on them and the C compiler's time. */
    MOST_GROUP_SIZE = 1200,
    MOST_MEMBERS = 96,
    /* Under this many points one thread does the work, so any shape may be persistent. */
    LEAST_THREADED_POINTS = 1 << 17,
    LEAST_PERSISTENT_ROWS = 4,
    /* Columns are kept in tiles, which must fit the cache at this height. */
    MOST_PERSISTENT_HEIGHT = 1024,
    /* A longer row would leave the caches anyway, and each thread would need room for one. */
    MOST_PERSISTENT_LENGTH = 1 << 20,
    MOST_CROSSED_COLUMNS = 1 << 16,
};

static bool same_extents(const Space *a, const Space *b)
{
    return a->rank == b->rank &&
           memcmp(a->extents, b->extents, (size_t)a->rank * sizeof *a->extents) == 0;
}

static bool reduces_rows(const Space *space)
{
    return space->rank == 2 && space->reduced == 2;
}

Placement placement_in(const Space *frame, const Anchor *anchor)
{
    const Space *space = &anchor->space;
    if (anchor->role == ROLE_INLINE) {
        int64_t count = space_count(space);
        if (count == space_kept_count(frame))
            return PLACED_KEPT;
        return count == space_count(frame) ? PLACED_WHOLE : PLACED_NOWHERE;
    }
    if (!same_extents(frame, space))
        return PLACED_NOWHERE;
    if (space->reduced == frame->reduced)
        return PLACED_WHOLE;
    bool crosses = reduces_rows(frame) && space->reduced == 1 &&
                   frame->extents[1] <= MOST_CROSSED_COLUMNS &&
                   anchor->definition.combiner.identities.count;
    return crosses ? PLACED_ACROSS : PLACED_NOWHERE;
}

bool reads_same_point(const Anchor *reader, const Expr *read, const Anchor *writer)
{
    return writer->role == ROLE_INLINE && read->index == reader->position &&
           space_count(&reader->space) == space_count(&writer->space);
}

static bool rows_can_persist(const Space *frame)
{
    int64_t points = space_count(frame), kept = space_kept_count(frame);
    if (points < LEAST_THREADED_POINTS)
        return true;
    bool is_inner = frame->reduced >> (frame->rank - 1) & 1;
    return kept >= LEAST_PERSISTENT_ROWS &&
           points / kept <= (is_inner ? MOST_PERSISTENT_LENGTH : MOST_PERSISTENT_HEIGHT);
}

/* Whether the element that `read` wants is made in the row that the reader is working on. */
static bool check_read(Group *merged, const Anchor *reader, const Expr *read, const Anchor *writer)
{
    IndexPool *pool = &merged->fuser->pool->indices;
    const Space *frame = &merged->frame;
    if (writer->definition.target)
        return false;
    if (reads_same_point(reader, read, writer))
        return true;
    Placement from = placement_in(frame, writer), to = placement_in(frame, reader);
    if (from == PLACED_ACROSS || (writer->role == ROLE_INLINE && !frame->reduced))
        return false;
    bool reads_whole = from == PLACED_WHOLE && writer->role == ROLE_INLINE;
    const Index *written =
        reads_whole ? space_kept_position(pool, frame, read->index) : read->index;
    const Index *working =
        to == PLACED_KEPT ? reader->position : space_kept_position(pool, frame, reader->position);
    if (written != working)
        return false;
    merged->is_persistent |= reads_whole || to != PLACED_KEPT;
    return true;
}

static bool check_members(Group *merged, const Group *a, const Group *b)
{
    const Fuser *fuser = merged->fuser;
    FOR_EACH (member, merged->members) {
        Placement placement = placement_in(&merged->frame, member);
        if (placement == PLACED_NOWHERE)
            return false;
        /* A tiled product takes only an epilogue. */
        if (merged->role == ROLE_MATMUL && member->role != ROLE_MATMUL && placement != PLACED_KEPT)
            return false;
        FOR_EACH (read, member->reads) {
            const Anchor *writer = fuser->values[read->tensor->value->id].anchor;
            if (writer && (writer->group == a || writer->group == b) &&
                !check_read(merged, member, read, writer))
                return false;
        }
    }
    return !merged->is_persistent ||
           (merged->role != ROLE_MATMUL && rows_can_persist(&merged->frame));
}

static Anchors in_program_order(Arena *arena, Anchors a, Anchors b)
{
    Anchors all = {NEW_ARRAY(arena, Anchor *, a.count + b.count), 0, a.count + b.count};
    for (int i = 0, j = 0; all.count < all.capacity;) {
        bool takes_a = j == b.count || (i < a.count && a.items[i]->order < b.items[j]->order);
        all.items[all.count++] = takes_a ? a.items[i++] : b.items[j++];
    }
    return all;
}

bool group_unite(const Group *a, const Group *b, Group *merged)
{
    /* The frame is that of `b`: the more demanding group, or the one that reduces rows. */
    if (a->role > b->role ||
        (a->role == b->role && reduces_rows(&a->frame) && !reduces_rows(&b->frame)))
        return group_unite(b, a, merged);
    if (b->role > ROLE_MATMUL || (b->role == ROLE_MATMUL && a->role != ROLE_INLINE) ||
        a->size + b->size > MOST_GROUP_SIZE || a->members.count + b->members.count > MOST_MEMBERS ||
        placement_in(&b->frame, a->members.items[0]) == PLACED_NOWHERE)
        return false;
    if (b->role == ROLE_MATMUL &&
        !library_admits(a->fuser, b->members.items[0],
                        a->members.count == 1 ? a->members.items[0] : NULL))
        return false;
    *merged = (Group){.fuser = a->fuser,
                      .members = in_program_order(a->fuser->arena, a->members, b->members),
                      .role = b->role,
                      .frame = b->frame,
                      .size = a->size + b->size};
    return check_members(merged, a, b);
}
