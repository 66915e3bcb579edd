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

static Refusal refuse(RefusalKind kind, const Anchor *first, const Anchor *second)
{
    return (Refusal){.kind = kind, .first = first->node, .second = second->node};
}

/* The member whose space is the frame. */
static const Anchor *leader_of(const Group *group)
{
    FOR_EACH (member, group->members)
        if (member->role == group->role && member->space.reduced == group->frame.reduced)
            return member;
    return group->members.items[0];
}

static Refusal refuse_placement(const Group *group, const Anchor *misfit)
{
    bool both_reduce =
        misfit->role != ROLE_INLINE && space_count(&misfit->space) == space_count(&group->frame);
    Refusal refusal = refuse(both_reduce ? REFUSED_AXES : REFUSED_SHAPES, leader_of(group), misfit);
    refusal.numbers[0] =
        group->role == ROLE_MATMUL ? space_kept_count(&group->frame) : space_count(&group->frame);
    refusal.numbers[1] = space_count(&misfit->space);
    return refusal;
}

static Refusal check_persistence(const Group *group)
{
    const Space *frame = &group->frame;
    int64_t points = space_count(frame), rows = space_kept_count(frame), length = points / rows;
    if (points < LEAST_THREADED_POINTS)
        return (Refusal){0};
    bool is_inner = frame->reduced >> (frame->rank - 1) & 1;
    bool is_short = length <= (is_inner ? MOST_PERSISTENT_LENGTH : MOST_PERSISTENT_HEIGHT);
    if (rows >= LEAST_PERSISTENT_ROWS && is_short)
        return (Refusal){0};
    return (Refusal){.kind = rows < LEAST_PERSISTENT_ROWS ? REFUSED_FEW_ROWS : REFUSED_LONG_ROWS,
                     .first = leader_of(group)->node,
                     .numbers = {rows, length}};
}

/* The element that `read` wants must be made in the row that the reader is working on. */
static RefusalKind check_read(Group *merged, const Anchor *reader, const Expr *read,
                              const Anchor *writer)
{
    IndexPool *pool = &merged->fuser->pool->indices;
    const Space *frame = &merged->frame;
    if (writer->definition.target)
        return REFUSED_DISPATCH;
    if (reads_same_point(reader, read, writer))
        return REFUSED_NOT;
    Placement from = placement_in(frame, writer), to = placement_in(frame, reader);
    if (from == PLACED_ACROSS)
        return REFUSED_COLUMNS;
    if (writer->role == ROLE_INLINE && !frame->reduced)
        return REFUSED_POSITIONS;
    bool reads_whole = from == PLACED_WHOLE && writer->role == ROLE_INLINE;
    const Index *written =
        reads_whole ? space_kept_position(pool, frame, read->index) : read->index;
    const Index *working =
        to == PLACED_KEPT ? reader->position : space_kept_position(pool, frame, reader->position);
    if (written != working)
        return merged->role == ROLE_MATMUL ? REFUSED_POSITIONS : REFUSED_ROWS;
    merged->is_persistent |= reads_whole || to != PLACED_KEPT;
    return merged->is_persistent && merged->role == ROLE_MATMUL ? REFUSED_PRODUCT : REFUSED_NOT;
}

static Refusal check_members(Group *merged, const Group *a, const Group *b)
{
    const Fuser *fuser = merged->fuser;
    FOR_EACH (member, merged->members) {
        Placement placement = placement_in(&merged->frame, member);
        /* A tiled product takes only an epilogue. */
        if (placement == PLACED_NOWHERE ||
            (merged->role == ROLE_MATMUL && member->role != ROLE_MATMUL &&
             placement != PLACED_KEPT))
            return refuse_placement(b, member);
        FOR_EACH (read, member->reads) {
            const Anchor *writer = fuser->values[read->tensor->value->id].anchor;
            if (!writer || (writer->group != a && writer->group != b))
                continue;
            RefusalKind kind = check_read(merged, member, read, writer);
            if (kind && member->role == ROLE_MATMUL)
                return (Refusal){.kind = REFUSED_PRODUCT, .first = member->node};
            if (kind)
                return refuse(kind, writer, member);
        }
    }
    return merged->is_persistent ? check_persistence(merged) : (Refusal){0};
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

Refusal group_unite(const Group *a, const Group *b, Group *merged)
{
    /* The frame is that of `b`: the more demanding group, or the one that reduces rows. */
    if (a->role > b->role ||
        (a->role == b->role && reduces_rows(&a->frame) && !reduces_rows(&b->frame)))
        return group_unite(b, a, merged);
    ENSURE(a->fuser->arena, b->role <= ROLE_MATMUL);
    if (b->role == ROLE_MATMUL && a->role != ROLE_INLINE)
        return refuse(a->role == ROLE_MATMUL ? REFUSED_TWO_PRODUCTS : REFUSED_EPILOGUE,
                      leader_of(b), leader_of(a));
    if (placement_in(&b->frame, a->members.items[0]) == PLACED_NOWHERE)
        return refuse_placement(b, a->members.items[0]);
    if (a->size + b->size > MOST_GROUP_SIZE || a->members.count + b->members.count > MOST_MEMBERS)
        return (Refusal){.kind = REFUSED_SIZE};
    if (b->role == ROLE_MATMUL &&
        !library_admits(a->fuser, b->members.items[0],
                        a->members.count == 1 ? a->members.items[0] : NULL))
        return refuse(REFUSED_LIBRARY, leader_of(b), leader_of(a));
    *merged = (Group){.fuser = a->fuser,
                      .members = in_program_order(a->fuser->arena, a->members, b->members),
                      .role = b->role,
                      .frame = b->frame,
                      .size = a->size + b->size};
    return check_members(merged, a, b);
}
