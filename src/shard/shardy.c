/* Shardy's notation: <@mesh, [{"x", "y":(1)2}, {?}], replicated={"z"}, unreduced={"w"}> */
#include "base/arith.h"
#include "ir/annotate.h"
#include "shard/syntax.h"

#include <string.h>

/* What an axis of the mesh is used for, if not to split the tensor's axis of that number. */
enum { USE_REPLICATED = -1, USE_UNREDUCED = -2, USE_MANUAL = -3 };

typedef struct Axis {
    const char *name;
    int stride, size, use;
} Axis;

typedef VEC(Axis) Axes;

typedef struct NamedMesh {
    Axes axes;
    IntVec devices; /* empty when they count from 0 */
    int size;
} NamedMesh;

/* Escapes stay as they are, since names are only compared with each other. */
static const char *scan_name(Scanner *s)
{
    scan_expect(s, "\"");
    const char *start = s->at;
    while (*s->at && *s->at != '"')
        s->at += 1 + (s->at[0] == '\\' && s->at[1]);
    const char *name = arena_string(s->scratch, start, (size_t)(s->at - start));
    scan_expect(s, "\"");
    return name;
}

/* Passes the attribute's own name, if it is there, and the bracket after it. */
static void scan_opening(Scanner *s, const char *bracket)
{
    s->at += strcspn(s->at, bracket);
    scan_expect(s, bracket);
}

static NamedMesh scan_mesh(Scanner *s)
{
    NamedMesh mesh = {0};
    int64_t size = 1;
    scan_opening(s, "[");
    while (scan_item(s, mesh.axes.count, "]")) {
        Axis axis = {.name = scan_name(s)};
        scan_expect(s, "=");
        axis.size = scan_integer(s, 1);
        size = min_i64(size * axis.size, INT32_MAX);
        vec_push(s->scratch, &mesh.axes, axis);
    }
    if (scan_accept(s, ",")) {
        scan_expect(s, "device_ids");
        scan_expect(s, "=");
        scan_expect(s, "[");
        mesh.devices = scan_integers(s, 0, "]");
    }
    scan_expect(s, ">");
    check_devices(s, mesh.devices, size);
    mesh.size = (int)size;
    for (int at = 0; at < mesh.axes.count; at++)
        mesh.axes.items[at].stride = (int)(size /= mesh.axes.items[at].size);
    return mesh;
}

static NamedMesh scan_mesh_or_symbol(Scanner *s)
{
    if (!scan_accept(s, "@")) {
        scan_expect(s, "mesh");
        return scan_mesh(s);
    }
    size_t length = strcspn(s->at, ", ");
    const char *name = arena_string(s->scratch, s->at, length), *resume = s->at + length;
    const char *definition = module_mesh(s->module, name);
    if (!definition) {
        scan_fail(s, "there is no mesh @%s", name);
        return (NamedMesh){0};
    }
    s->at = definition;
    NamedMesh mesh = scan_mesh(s);
    s->at = resume;
    return mesh;
}

/* "x" is an axis, and "x":(m)k the part of size k that follows a part of size m. */
static Axis scan_axis(Scanner *s, const NamedMesh *mesh)
{
    const char *name = scan_name(s);
    Axis axis = {NULL, 1, 1, 0};
    FOR_EACH (known, mesh->axes)
        if (strcmp(known.name, name) == 0)
            axis = known;
    if (!axis.name)
        scan_fail(s, "the mesh has no axis \"%s\"", name);
    if (!scan_accept(s, ":"))
        return axis;
    scan_expect(s, "(");
    int64_t before = scan_integer(s, 1);
    scan_expect(s, ")");
    int size = scan_integer(s, 1);
    if (axis.size % (before * size))
        scan_fail(s, "the axis \"%s\" of size %d has no such part", name, axis.size);
    axis.stride *= (int)(axis.size / (before * size));
    axis.size = size;
    return axis;
}

/* Tells whether the list is closed. */
static bool scan_axes(Scanner *s, const NamedMesh *mesh, int use, Axes *used)
{
    bool is_closed = true;
    scan_expect(s, "{");
    for (int n = 0; scan_item(s, n, "}"); n++) {
        if (scan_accept(s, "?")) {
            is_closed = false;
            continue;
        }
        vec_push(s->scratch, used, scan_axis(s, mesh));
        vec_last(*used).use = use;
    }
    return is_closed;
}

static Mesh *mesh_cut_for(Scanner *s, const NamedMesh *named, Axes used)
{
    IntVec cuts = {0};
    FOR_EACH (axis, named->axes)
        vec_push(s->scratch, &cuts, axis.stride);
    FOR_EACH (axis, used) {
        vec_push(s->scratch, &cuts, axis.stride);
        vec_push(s->scratch, &cuts, axis.stride * axis.size);
    }
    Mesh *mesh = fleet_mesh(s->fleet, named->devices.items, named->size, cuts);
    if (!mesh)
        scan_fail(s, "its parts of an axis do not fit together");
    return mesh;
}

static void bind_axes(Scanner *s, const NamedMesh *named, Axes used, Annotation *annotation)
{
    Mesh *mesh = mesh_cut_for(s, named, used);
    if (!mesh)
        return;
    FOR_EACH (axis, named->axes)
        mesh_name_axis(mesh, mesh_axis(mesh, axis.stride, axis.size));
    Sharding *sharding = &annotation->sharding;
    sharding->mesh = mesh;
    FOR_EACH (axis, used) {
        Digits digits = mesh_axis(mesh, axis.stride, axis.size);
        DigitSet set = digits_set(digits);
        if (axis.use == USE_MANUAL)
            annotation->manual |= set;
        else if (set & (sharding_digits(sharding) | sharding->pending | annotation->barred))
            scan_fail(s, "it uses the axis \"%s\" twice", axis.name);
        else if (axis.use == USE_REPLICATED)
            annotation->barred |= set;
        else if (axis.use == USE_UNREDUCED)
            sharding->pending |= set;
        else
            sharding_set(sharding, axis.use,
                         digits_joined(sharding_on(sharding, axis.use), digits));
    }
}

static void scan_dimensions(Scanner *s, const NamedMesh *mesh, Axes *used, Annotation *annotation)
{
    scan_expect(s, "[");
    for (; scan_item(s, annotation->rank, "]"); annotation->rank++) {
        if (annotation->rank == MAX_RANK)
            scan_fail(s, "it has more than %d dimensions", MAX_RANK);
        if (scan_axes(s, mesh, annotation->rank, used))
            annotation->closed |= UINT64_C(1) << annotation->rank;
        if (scan_accept(s, "p"))
            scan_integer(s, 0); /* a priority */
    }
}

Annotation scan_shardy(Scanner *s, const char *manual_axes)
{
    Annotation annotation = {.is_given = true};
    Axes used = {0};
    scan_opening(s, "<");
    NamedMesh mesh = scan_mesh_or_symbol(s);
    scan_expect(s, ",");
    scan_dimensions(s, &mesh, &used, &annotation);
    while (scan_item(s, 1, ">")) {
        int use = scan_accept(s, "replicated") ? USE_REPLICATED : USE_UNREDUCED;
        if (use == USE_UNREDUCED)
            scan_expect(s, "unreduced");
        scan_expect(s, "=");
        scan_axes(s, &mesh, use, &used);
    }
    const char *resume = s->at;
    if (manual_axes && mesh.axes.count) {
        s->at = manual_axes + strcspn(manual_axes, "{");
        scan_axes(s, &mesh, USE_MANUAL, &used);
    }
    s->at = resume;
    /* A mesh of no axes stands for all devices, unless it names one. Either way, it takes any rank.
     */
    if (!s->problem && (mesh.axes.count || mesh.devices.count))
        bind_axes(s, &mesh, used, &annotation);
    if (!mesh.axes.count && !annotation.rank)
        return (Annotation){annotation.sharding, ~UINT64_C(0), .rank = -1, .is_given = true};
    return annotation;
}

Annotations scan_shardy_list(Scanner *s, const char *manual_axes)
{
    Annotations list = {0};
    scan_opening(s, "[");
    while (scan_item(s, list.count, "]"))
        vec_push(s->scratch, &list, scan_shardy(s, manual_axes));
    return list;
}
