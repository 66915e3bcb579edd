/* Random contractions, under random blockings and under the ones that plans choose, against the
 * reference engine. The values are small integers, so the results must be equal.
 *
 * PLAIT_BLOCKINGS_FIRST and PLAIT_BLOCKINGS_COUNT choose the seeds. */
#include "runtime/state.h"
#include "support/runtime_rig.h"

#include <stdlib.h>
#include <string.h>

typedef struct Case {
    Arena *arena;
    uint64_t state;
    Type types[3]; /* the operands and the bias */
    Text text;
} Case;

static int64_t pick(Case *c, int64_t low, int64_t high)
{
    c->state = hash_word(c->state, 1);
    return low + (int64_t)(c->state >> 33) % (high - low + 1);
}

/* Round extents are as likely as ragged ones. */
static int64_t pick_extent(Case *c, int64_t least, int64_t most)
{
    return pick(c, 0, 1) ? pick(c, least, most) : 8 * pick(c, (least + 7) / 8, most / 8);
}

static SideBlocking pick_side(Case *c, int most_tile)
{
    return (SideBlocking){(int)pick(c, 1, most_tile), pick(c, 1, 5), (OperandPacking)pick(c, 0, 2),
                          pick(c, 0, 1)};
}

static MatmulBlocking pick_blocking(Case *c)
{
    MatmulBlocking blocking = {.form = (MatmulForm)pick(c, 0, 1)};
    blocking.is_turned = pick(c, 0, 1);
    blocking.rows = pick_side(c, 4);
    blocking.columns = pick_side(c, 2);
    blocking.sweeps_rows = pick(c, 0, 1);
    blocking.depth = pick_extent(c, 1, 120);
    blocking.blocks = pick(c, 1, 4);
    return blocking;
}

static void write_epilogue(Case *c, Type type)
{
    const char *t = type_string(c->arena, type), *bias = type_string(c->arena, c->types[2]);
    text_printf(&c->text, "%%v0 = stablehlo.broadcast_in_dim %%bias, dims = [2] : (%s) -> %s\n",
                bias, t);
    int operations = (int[]){0, 1, 2, 12}[pick(c, 0, 3)];
    for (int at = 1; at <= operations; at++)
        text_printf(&c->text, "%%v%d = stablehlo.%s %%v%d, %%%s : %s\n", at,
                    at % 2 ? "add" : "maximum", at - 1, at % 2 ? "p" : "v0", t);
    text_printf(&c->text, "return %%%s : %s\n}\n",
                operations ? arena_printf(c->arena, "v%d", operations) : "p", t);
}

static void write_program(Case *c, int64_t scale)
{
    static const Element elements[][2] = {
        {ELEMENT_F32, ELEMENT_F32},  {ELEMENT_F32, ELEMENT_F32}, {ELEMENT_F64, ELEMENT_F64},
        {ELEMENT_BF16, ELEMENT_F32}, {ELEMENT_F16, ELEMENT_F32}, {ELEMENT_I8, ELEMENT_I32},
        {ELEMENT_U8, ELEMENT_I32},   {ELEMENT_I16, ELEMENT_I32}, {ELEMENT_I8, ELEMENT_I8}};
    const Element *element = elements[pick(c, 0, COUNT_OF(elements) - 1)];
    int64_t batch = pick(c, 0, 2) ? 1 : 3, depth = pick_extent(c, 82, 150 * scale), free[2];
    int along[2], skinny = scale > 1 && depth >= 164 ? (int)pick(c, 0, 3) : 2;
    const char *names[2];
    for (int side = 0; side < 2; side++) {
        free[side] = pick(c, 0, 2) ? pick_extent(c, 5, 50 * scale) : pick(c, 5, 9);
        if (skinny < 2)
            free[side] = side == skinny ? pick(c, 2, 4) : pick_extent(c, 200, 400);
        along[side] = (int)pick(c, 1, 2);
        int64_t dims[] = {batch, free[side], free[side]};
        dims[along[side]] = depth;
        c->types[side] = type_tensor(c->arena, element[0], 3, dims);
        names[side] = type_string(c->arena, c->types[side]);
    }
    c->types[2] = type_tensor(c->arena, element[1], 1, &free[1]);
    Type type = type_tensor(c->arena, element[1], 3, (int64_t[]){batch, free[0], free[1]});
    const char *result = type_string(c->arena, type);
    text_printf(&c->text, "func.func @main(%%x0: %s, %%x1: %s, %%bias: %s) -> %s {\n", names[0],
                names[1], type_string(c->arena, c->types[2]), result);
    for (int side = 0; side < 2; side++) {
        int form = (int)pick(c, 0, 3);
        if (form == 0)
            text_printf(&c->text, "%%y%d = stablehlo.add %%x%d, %%x%d : %s\n", side, side, side,
                        names[side]);
        else
            text_printf(&c->text, "%%y%d = stablehlo.reverse %%x%d, dims = [%s] : %s\n", side, side,
                        form == 1 ? "1" : "", names[side]);
    }
    text_printf(&c->text,
                "%%p = stablehlo.dot_general %%y0, %%y1, batching_dims = [0] x [0], "
                "contracting_dims = [%d] x [%d] : (%s, %s) -> %s\n",
                along[0], along[1], names[0], names[1], result);
    write_epilogue(c, type);
}

/* Integers take their whole range, since they wrap in any order alike. */
static Buffer *upload_random(Case *c, Client *client, Type type)
{
    int size = element_bytes(type.element);
    char *data = arena_alloc(c->arena, (size_t)type_count(type), (size_t)size);
    for (int64_t at = 0; at < type_count(type); at++) {
        if (element_is(type.element, CLASS_FLOAT))
            store_float(type.element, data + at * size, (double)pick(c, -4, 4));
        else
            store_integer(type.element, data + at * size, pick(c, -32768, 32767));
    }
    Buffer *buffer;
    Error error;
    assert_ok(buffer_upload(client, 0, type, data, NULL, &buffer, &error), error);
    return buffer;
}

static Bytes run_case(Case c, Client *client, int matmul_sites)
{
    Executable *executable;
    Error error;
    if (executable_compile(client, "case", c.text.chars, c.text.length, (DeviceList){0},
                           &executable, &error) != OK)
        fail_msg("%s\n%s", error.message, text_string(&c.text));
    assert_int_equal(executable_report(executable)->matmul_sites, matmul_sites);
    Buffer *arguments[3];
    for (int at = 0; at < 3; at++)
        arguments[at] = upload_random(&c, client, c.types[at]);
    Buffer *result = run_for_result(executable, arguments, 3);
    size_t size = (size_t)type_bytes(buffer_type(result));
    void *data = arena_alloc(c.arena, 1, size);
    Event *done;
    assert_ok(buffer_download(result, data, &done, &error), error);
    assert_ok(event_wait(done, &error), error);
    event_release(done);
    buffer_destroy(result);
    for (int at = 0; at < 3; at++)
        buffer_destroy(arguments[at]);
    executable_release(executable);
    return (Bytes){data, size};
}

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void every_blocking_gives_the_product(Arena *arena)
{
    Client *reference = open_client((ClientOptions){.engine = "reference"});
    Client *client = open_client((ClientOptions){.engine = "compiled"});
    long first = setting("PLAIT_BLOCKINGS_FIRST", 0);
    for (long seed = first; seed < first + setting("PLAIT_BLOCKINGS_COUNT", 24); seed++) {
        Case c = {.arena = arena_child(arena), .state = (uint64_t)seed};
        c.text.arena = c.arena;
        bool is_pinned = seed % 3;
        MatmulAlgorithm algorithm = {.blocking = pick_blocking(&c)};
        MatmulContext context = {.target = client_compile_options(client)->target,
                                 .pinned = is_pinned ? &algorithm : NULL};
        /* With small caches, small products are planned as large ones are. */
        int shrinking = (int)pick(&c, 0, 6);
        context.target.l1_bytes >>= shrinking;
        context.target.l2_bytes >>= shrinking;
        MatmulCache **cache = &client->executors[0].matmuls;
        Error error;
        matmul_cache_destroy(*cache);
        assert_ok(matmul_cache_create(&system_allocator, &context, 1, cache, &error), error);
        write_program(&c, is_pinned ? 1 : 4);
        algorithm.blocking.pairs_depth =
            element_is(c.types[0].element, CLASS_INTEGER) && pick(&c, 0, 2);
        Bytes found = run_case(c, client, 1), expected = run_case(c, reference, 0);
        if (memcmp(found.data, expected.data, expected.size) != 0)
            fail_msg("seed %ld gives a wrong product:\n%s", seed, text_string(&c.text));
        arena_destroy(c.arena);
    }
    client_destroy(client);
    client_destroy(reference);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(every_blocking_gives_the_product)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
