/* A tensor goes through three random shardings on random meshes, and each device's shard is held
 * against a model that shares no code with the pass. PLAIT_RESHARD_COUNT sets the number of seeds.
 */
#include "base/hash.h"
#include "support/sharded_run.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_COUNT = 400, COMPILED_EVERY = 50, MOST_AXES = 3, MOST_DIMS = 3, DEVICES = 12 };
enum { REPLICATED = -1, UNREDUCED = -2 };

typedef struct Layout {
    int axis_count, sizes[MOST_AXES];
    int size, devices[DEVICES];
    int uses[MOST_AXES];  /* the tensor's axis that each of the mesh's splits, or as above */
    int order[MOST_AXES]; /* in which the mesh's axes split */
} Layout;

typedef struct Case {
    Arena *arena;
    uint64_t state;
    int device_count, rank;
    int64_t shape[MOST_DIMS];
    Layout layouts[3];
} Case;

static int below(Case *c, int bound)
{
    c->state = hash_word(c->state, 1);
    return (int)((c->state >> 33) % (uint64_t)bound);
}

static int divisor_of(Case *c, int number)
{
    int divisor = 1 + below(c, number);
    while (number % divisor)
        divisor = 1 + below(c, number);
    return divisor;
}

static void fill_shuffled(Case *c, int *items, int count, bool shuffles)
{
    for (int at = 0; at < count; at++) {
        int other = shuffles ? below(c, at + 1) : at;
        items[at] = items[other];
        items[other] = at;
    }
}

/* Now and then of some of the devices only, or in another order. */
static Layout random_mesh(Case *c)
{
    Layout layout = {.axis_count = 1 + below(c, MOST_AXES)};
    int left = layout.size =
        below(c, 4) ? c->device_count : 1 + below(c, c->device_count) * below(c, 2);
    for (int a = 0; a < layout.axis_count; a++)
        left /= layout.sizes[a] = a + 1 < layout.axis_count ? divisor_of(c, left) : left;
    fill_shuffled(c, layout.devices, c->device_count, !below(c, 3));
    return layout;
}

static int parts_of(const Layout *layout, int dim)
{
    int parts = 1;
    for (int a = 0; a < layout->axis_count; a++)
        parts *= layout->uses[a] == dim ? layout->sizes[a] : 1;
    return parts;
}

/* Only the middle sharding may leave padding. */
static Case random_case(Arena *arena, uint64_t seed)
{
    static const int counts[] = {2, 4, 4, 6, 8, 8, 12};
    Case c = {arena, .state = seed};
    c.device_count = counts[below(&c, COUNT_OF(counts))];
    c.rank = below(&c, 8) ? 1 + below(&c, MOST_DIMS) : 0;
    for (int at = 0; at < 3; at++) {
        Layout *layout = &c.layouts[at];
        *layout = at && below(&c, 3) ? c.layouts[at - 1] : random_mesh(&c);
        fill_shuffled(&c, layout->order, layout->axis_count, true);
        for (int a = 0; a < layout->axis_count; a++)
            layout->uses[a] = below(&c, 6) ? below(&c, c.rank + 1) - 1 : UNREDUCED;
    }
    for (int d = 0; d < c.rank; d++) {
        int first = parts_of(&c.layouts[0], d), last = parts_of(&c.layouts[2], d);
        int middle = below(&c, 2) ? parts_of(&c.layouts[1], d) : 1;
        for (c.shape[d] = 1; c.shape[d] % first || c.shape[d] % last || c.shape[d] % middle;)
            c.shape[d]++;
        c.shape[d] *= below(&c, 40) ? 1 + below(&c, 3) : 0;
    }
    return c;
}

static void write_axes(Text *text, const Layout *layout, int use)
{
    const char *separator = "";
    text_add(text, "{");
    for (int at = 0; at < layout->axis_count; at++)
        if (layout->uses[layout->order[at]] == use) {
            text_printf(text, "%s\"a%d\"", separator, layout->order[at]);
            separator = ", ";
        }
    text_add(text, "}");
}

static const char *sharding_text(const Case *c, const Layout *layout)
{
    Text text = {.arena = c->arena};
    for (int a = 0; a < layout->axis_count; a++)
        text_printf(&text, "%s\"a%d\"=%d", a ? ", " : "<mesh<[", a, layout->sizes[a]);
    for (int at = 0; at < layout->size; at++)
        text_printf(&text, "%s%d", at ? ", " : "], device_ids=[", layout->devices[at]);
    text_add(&text, "]>, [");
    for (int d = 0; d < c->rank; d++) {
        text_add(&text, d ? ", " : "");
        write_axes(&text, layout, d);
    }
    text_add(&text, "], unreduced=");
    write_axes(&text, layout, UNREDUCED);
    text_add(&text, ">");
    return text_string(&text);
}

static const char *program_text(const Case *c)
{
    const char *type = type_string(c->arena, type_tensor(c->arena, ELEMENT_I32, c->rank, c->shape));
    return arena_printf(c->arena,
                        "module attributes {mhlo.num_partitions = %d : i32} {\n"
                        "func.func @main(%%x: %s {sdy.sharding = #sdy.sharding%s})\n"
                        "    -> (%s {sdy.sharding = #sdy.sharding%s}) {\n"
                        "  %%y = sdy.sharding_constraint %%x %s : %s\n"
                        "  return %%y : %s\n}}",
                        c->device_count, type, sharding_text(c, &c->layouts[0]), type,
                        sharding_text(c, &c->layouts[2]), sharding_text(c, &c->layouts[1]), type,
                        type);
}

/* The number that a position's coordinates spell, on the axes that have one use. */
static int number_at(const Layout *layout, int position, int use)
{
    int coordinates[MOST_AXES], number = 0;
    for (int a = layout->axis_count - 1; a >= 0; position /= layout->sizes[a--])
        coordinates[a] = position % layout->sizes[a];
    for (int at = 0; at < layout->axis_count; at++) {
        int a = layout->order[at];
        number = layout->uses[a] == use ? number * layout->sizes[a] + coordinates[a] : number;
    }
    return number;
}

static int64_t count_of(const Case *c, const Layout *layout)
{
    int64_t count = 1;
    for (int d = 0; d < c->rank; d++)
        count *= c->shape[d] / (layout ? parts_of(layout, d) : 1);
    return count;
}

/* The row-major place in the whole of an element of a shard. */
static int64_t place_of(const Case *c, const Layout *layout, int position, int64_t at)
{
    int64_t place = 0, stride = 1;
    for (int d = c->rank - 1; d >= 0; stride *= c->shape[d--]) {
        int64_t extent = c->shape[d] / parts_of(layout, d);
        place += (number_at(layout, position, d) * extent + at % extent) * stride;
        at /= extent;
    }
    return place;
}

/* Term t of the element at place p is p + 1000 * t + 1. */
static void **const *make_shards(const Case *c)
{
    const Layout *layout = &c->layouts[0];
    void ***shards = NEW_ARRAY(c->arena, void **, c->device_count);
    for (int position = 0; position < c->device_count; position++) {
        int32_t *shard = NEW_ARRAY(c->arena, int32_t, count_of(c, layout));
        for (int64_t at = 0; at < count_of(c, layout); at++)
            shard[at] = position >= layout->size
                            ? -7777
                            : (int32_t)place_of(c, layout, position, at) + 1 +
                                  1000 * number_at(layout, position, UNREDUCED);
        shards[layout->devices[position]] = COPY_ARRAY(c->arena, (void **)&shard, 1);
    }
    return shards;
}

static void check_case(const Case *c, Client *client)
{
    const Layout *last = &c->layouts[2];
    Executable *executable = compile_text(client, program_text(c));
    void ***results = run_shards(c->arena, executable, make_shards(c));
    executable_release(executable);
    int64_t count = count_of(c, NULL), terms = parts_of(&c->layouts[0], UNREDUCED);
    int64_t *sums = NEW_ARRAY(c->arena, int64_t, count * parts_of(last, REPLICATED));
    for (int position = 0; position < last->size; position++)
        for (int64_t at = 0; at < count_of(c, last); at++)
            sums[number_at(last, position, REPLICATED) * count + place_of(c, last, position, at)] +=
                ((const int32_t *)results[last->devices[position]][0])[at];
    for (int64_t at = 0; at < count * parts_of(last, REPLICATED); at++)
        if (sums[at] != terms * (at % count + 1) + 500 * terms * (terms - 1))
            fail_msg("%s\ncopy %" PRId64 " of element %" PRId64 " is %" PRId64, program_text(c),
                     at / count, at % count, sums[at]);
}

static void every_shard_arrives(Arena *arena)
{
    uint64_t count = number_from_environment("PLAIT_RESHARD_COUNT", DEFAULT_COUNT);
    Client *evaluates = open_client((ClientOptions){.devices = "cpu:12", .engine = "reference"});
    Client *compiles = open_client((ClientOptions){.devices = "cpu:12", .engine = "compiled"});
    for (uint64_t seed = 0; seed < count; seed++) {
        Case c = random_case(arena_child(arena), seed);
        check_case(&c, seed % COMPILED_EVERY ? evaluates : compiles);
        arena_destroy(c.arena);
    }
    client_destroy(evaluates);
    client_destroy(compiles);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(every_shard_arrives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
