/* The automatic GPU schedulers take every valid graph, on any device, and stay within its limits.
 * PLAIT_RANDOM_FIRST and PLAIT_RANDOM_COUNT choose the seeds. */
#include "compile/compile.h"
#include "emit/printer.h"
#include "read/read.h"
#include "support/random_graph.h"
#include "support/unit.h"

#include <inttypes.h>
#include <string.h>

static const GpuLimits devices[] = {
    {132,
     32,
     1024,
     {1024, 1024, 64},
     {INT32_MAX, 65535, 65535},
     48 << 10,
     .has_f64 = true,
     .has_exchange = true},
    {60, 64, 256, {256, 256, 256}, {INT32_MAX, INT32_MAX, INT32_MAX}, 64 << 10, .has_f64 = true},
    /* Smaller than any that is made, so that ordinary graphs reach its limits. */
    {1, 4, 24, {8, 3, 1}, {50, 7, 3}, 1 << 10, .has_f64 = true},
};

static void assert_within(const ProgramKernel *kernel, const GpuLimits *limits)
{
    int64_t threads = 1;
    for (int d = 0; d < 3; d++) {
        assert_in_range(kernel->grid.threads[d], 1, limits->threads[d]);
        assert_in_range(kernel->grid.blocks[d], 1, limits->blocks[d]);
        threads *= kernel->grid.threads[d];
    }
    assert_in_range(threads, 1, limits->block_threads);
    assert_in_range(kernel->shared_bytes, 0, limits->shared_bytes);
}

/* Gives the number of kernels. */
static int compile_seed(Arena *arena, uint64_t seed)
{
    const char *text = random_program(random_graph(arena, seed)).text;
    CompileOptions options = {
        .allocator = &system_allocator,
        .target = {.isa = ISA_OPENCL, .vector_bytes = WIDEST_ACCESS, .has_fma = true},
        .engine = ENGINE_COMPILED};
    int kernels = 0;
    for (int d = 0; d < COUNT_OF(devices); d++) {
        Module *module;
        const Program *program;
        Error error;
        options.target.gpu = devices[d];
        options.target.isa = devices[d].has_exchange ? ISA_CUDA : ISA_OPENCL;
        assert_ok(read_module(arena, "random", text, strlen(text), &module, &error), error);
        if (compile_module(module, &options, &program, &error) != OK)
            fail_msg("seed %" PRIu64 ", device %d: %s", seed, d, error.message);
        FOR_EACH (kernel, program->kernels)
            assert_within(&kernel, &devices[d]);
        kernels += program->kernels.count;
    }
    return kernels;
}

static void random_graphs_fit(Arena *arena)
{
    uint64_t first = random_setting("PLAIT_RANDOM_FIRST", 1),
             count = random_setting("PLAIT_RANDOM_COUNT", 40);
    uint64_t kernels = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        Arena *scratch = arena_child(arena);
        kernels += (uint64_t)compile_seed(scratch, seed);
        arena_destroy(scratch);
    }
    assert_true(kernels >= count);
}

static void indices_are_narrow_only_if_every_step_fits(Arena *arena)
{
    IndexPool pool = {.arena = arena};
    const Printer printer = {.dialect = &(Dialect){.has_narrow_indices = true}};
    const Index *place = index_variable(&pool, 0, INT32_MAX, NULL);
    const Index *thrice = index_affine(&pool, place, 3, 0);
    assert_int_equal(printer_index_width(&printer, place), 32);
    assert_int_equal(printer_index_width(&printer, index_affine(&pool, place, 1, 1)), 64);
    assert_int_equal(printer_index_width(&printer, index_affine(&pool, place, -2, 0)), 64);
    assert_int_equal(printer_index_width(&printer, index_div(&pool, thrice, 7)), 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(random_graphs_fit),
                                       arena_test(indices_are_narrow_only_if_every_step_fits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
