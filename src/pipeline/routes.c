#include "pipeline/routes.h"

#include "base/arith.h"

/* Beyond these, gathering before a transfer or slicing after it is cheaper than its many runs. */
enum { FEW_RUNS = 64, LONG_RUN_BYTES = 4096 };

Layout whole_on_each(const Mesh *home, Type type)
{
    return (Layout){home, {type, type, .order = dims_range(0, type.rank)}};
}

static bool holds_same_part(const Layout *a, int a_position, const Layout *b, int b_position)
{
    for (int d = 0; d < a->type.global.rank; d++)
        if (a->type.local.dims[d] != b->type.local.dims[d] ||
            sharding_part_on(&a->type.sharding, d, a_position) !=
                sharding_part_on(&b->type.sharding, d, b_position))
            return false;
    return true;
}

/* The position that holds the first term of the same sum. */
static int first_term(const Sharding *sharding, int position)
{
    const Mesh *mesh = sharding->mesh;
    if (!sharding->pending)
        return position;
    Digits pending = digits_in(sharding->pending);
    return mesh->devices[digits_write(mesh, pending, mesh->positions[position], 0)];
}

bool lies_alike(const Layout *a, const Layout *b)
{
    bool is_alike = a->home->size == b->home->size;
    for (int at = 0; is_alike && at < a->home->size; at++)
        is_alike = holds_same_part(a, at, b, at) &&
                   first_term(&a->type.sharding, at) == first_term(&b->type.sharding, at);
    return is_alike;
}

static int split_with(const Sharding *sharding, int digit)
{
    for (int at = 0; at < sharding->count; at++)
        if (sharding->splits[at].digit == digit)
            return at;
    return -1;
}

/* A named axis is kept whole where it can be, since only whole axes reach a caller. */
static bool ends_axis(const Sharding *sharding, int digit)
{
    const Mesh *mesh = sharding->mesh;
    if (digit + 1 == mesh->digit_count || has_digit(mesh->axis_ends, digit) ||
        has_digit(sharding->pending, digit) != has_digit(sharding->pending, digit + 1))
        return true;
    int own = split_with(sharding, digit), next = split_with(sharding, digit + 1);
    if (own < 0 || next < 0)
        return own != next;
    return next != own + 1 || sharding->splits[own].axis != sharding->splits[next].axis;
}

/* An axis is named after its last digit. */
static void write_axes(Text *text, const Sharding *sharding, Digits digits)
{
    const char *comma = "";
    text_add(text, "{");
    FOR_EACH (digit, digits) {
        if (!ends_axis(sharding, digit))
            continue;
        text_printf(text, "%s\"%d\"", comma, digit);
        comma = ", ";
    }
    text_add(text, "}");
}

static void write_mesh(Text *text, const Sharding *sharding)
{
    const Mesh *mesh = sharding->mesh;
    text_add(text, "mesh<[");
    for (int digit = 0, outer = mesh->size; digit < mesh->digit_count; digit++) {
        if (!ends_axis(sharding, digit))
            continue;
        text_printf(text, "%s\"%d\"=%d", outer == mesh->size ? "" : ", ", digit,
                    outer / mesh->strides[digit]);
        outer = mesh->strides[digit];
    }
    for (int at = 0; !mesh->is_plain && at < mesh->size; at++)
        text_printf(text, "%s%d", at ? ", " : "], device_ids=[", mesh->devices[at]);
    text_add(text, "]>");
}

const char *notation_of(Arena *arena, const ShardedType *type)
{
    const Sharding *sharding = &type->sharding;
    if (is_replicated(sharding))
        return "#sdy.sharding<mesh<[]>, []>";
    Text text = {.arena = arena};
    text_add(&text, "#sdy.sharding<");
    write_mesh(&text, sharding);
    text_add(&text, ", [");
    for (int d = 0; d < type->global.rank; d++) {
        text_add(&text, d ? ", " : "");
        write_axes(&text, sharding, sharding_on(sharding, d));
    }
    text_add(&text, "], unreduced=");
    write_axes(&text, sharding, digits_in(sharding->pending));
    text_add(&text, ">");
    return text_string(&text);
}

/* How many outer axes the runs go along: inside those, both shards have the same extents. */
static int outer_rank(Type a, Type b)
{
    int axis = a.rank - 1;
    while (axis > 0 && a.dims[axis] == b.dims[axis])
        axis--;
    return axis > 0 ? axis : 0;
}

bool is_routable(const Layout *from, const Layout *to)
{
    if (from->type.sharding.pending || to->type.sharding.pending)
        return lies_alike(from, to);
    Type a = from->type.local, b = to->type.local;
    int64_t runs = 1, run_bytes = element_bytes(a.element);
    for (int d = 0; d < a.rank; d++)
        *(d < outer_rank(a, b) ? &runs : &run_bytes) *= min_i64(a.dims[d], b.dims[d]);
    return runs <= FEW_RUNS || run_bytes >= LONG_RUN_BYTES;
}

/* What one source and one target have in common. */
typedef struct Overlap {
    Dims extents, source_starts, target_starts;
} Overlap;

static bool find_overlap(const Layout *from, int source, const Layout *to, int target, Overlap *box)
{
    *box = (Overlap){0};
    for (int d = 0; d < from->type.global.rank; d++) {
        int64_t given = from->type.local.dims[d], taken = to->type.local.dims[d];
        int64_t source_start = sharding_part_on(&from->type.sharding, d, source) * given;
        int64_t target_start = sharding_part_on(&to->type.sharding, d, target) * taken;
        int64_t start = max_i64(source_start, target_start);
        dims_push(&box->extents, min_i64(source_start + given, target_start + taken) - start);
        dims_push(&box->source_starts, start - source_start);
        dims_push(&box->target_starts, start - target_start);
        if (box->extents.items[d] <= 0)
            return false;
    }
    return true;
}

static void add_runs(Arena *arena, Type given, Type taken, const Overlap *box, Route route,
                     Routes *routes)
{
    int outer = outer_rank(given, taken), size = element_bytes(given.element);
    Type common = {.rank = given.rank, .dims = box->extents.items};
    route.bytes = type_span(common, outer, common.rank) * size;
    for (int64_t run = 0; run < type_span(common, 0, outer); run++) {
        route.source_offset = route.target_offset = 0;
        for (int d = 0; d < common.rank; d++) {
            int64_t at = d < outer ? run / type_span(common, d + 1, outer) % common.dims[d] : 0;
            route.source_offset =
                route.source_offset * given.dims[d] + (box->source_starts.items[d] + at) * size;
            route.target_offset =
                route.target_offset * taken.dims[d] + (box->target_starts.items[d] + at) * size;
        }
        vec_push(arena, routes, route);
    }
}

/* Of the sources that hold one part, each target asks the first in an order of its own: itself, and
 * then from its own position on. That spreads the load, and makes a plain copy go straight across.
 */
static int source_in_turn(const Layout *from, const Layout *to, int target, int turn)
{
    int own = from->home->positions[to->home->devices[target]];
    return ((own >= 0 && !from->type.sharding.pending ? own : target) + turn) % from->home->size;
}

static int part_number(const Layout *layout, int position)
{
    const Sharding *sharding = &layout->type.sharding;
    int number = 0;
    for (int d = 0; d < layout->type.global.rank; d++)
        number = number * sharding_parts(sharding, d) + sharding_part_on(sharding, d, position);
    return number;
}

void add_routes(Arena *arena, const Layout *from, const Layout *to, int part, Routes *routes)
{
    /* By part: one more than the last target to have asked for it. */
    int *askers = NEW_ARRAY(arena, int, from->home->size);
    for (int target = 0; target < to->home->size; target++) {
        for (int turn = 0; turn < from->home->size; turn++) {
            int source = source_in_turn(from, to, target, turn);
            int *asker = &askers[part_number(from, source)];
            Route route = {from->home->devices[source], to->home->devices[target], .part = part};
            Overlap box;
            if (*asker <= target && find_overlap(from, source, to, target, &box))
                add_runs(arena, from->type.local, to->type.local, &box, route, routes);
            *asker = target + 1;
        }
    }
}
