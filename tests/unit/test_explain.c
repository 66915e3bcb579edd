#include "support/runtime_rig.h"

#include <string.h>

static void add_node(Program *program, Step *step, Op op, const char *file, int line)
{
    Node *node = NEW(program->module->arena, Node);
    *node = (Node){.op = op, .location = {.file = file, .line = line}};
    vec_push(program->module->arena, &step->nodes, node);
}

static Step *add_launch(Program *program, Steps *steps, int kernel, const ProgramPlan *plan)
{
    Step *step = sketch_step(program, steps, STEP_LAUNCH, NULL, 0, 0);
    step->kernel = kernel;
    step->plan = plan;
    return step;
}

static Program *sketch_sample(const char *file)
{
    Client *client = open_client((ClientOptions){.threads = 1});
    Program *program = sketch_program(client);
    client_destroy(client);
    int state = sketch_argument(program, 1000, true), small = sketch_argument(program, 10, false);
    sketch_alias(program, 0);
    int output = sketch_result(program, 10);
    sketch_temporary(program, 32);
    sketch_splat(program, 2, 0);
    int product = sketch_kernel(program, "first();", 8), sum = sketch_kernel(program, "", 1);
    program->kernels.items[sum].schedule = "for i\n  for j\n";

    ProgramPlan *plan = NEW(program->module->arena, ProgramPlan);
    vec_push(program->module->arena, &program->plans, plan);
    Step *step = add_launch(program, &program->steps, sum, NULL);
    add_node(program, step, OP_ADD, file, 3);
    add_node(program, step, OP_TANH, file, 4);
    add_node(program, step, OP_ADD, file, 3);
    add_node(program, step, OP_CONSTANT, file, 9);
    add_launch(program, &program->steps, product, plan);
    Steps *bodies = sketch_step(program, &program->steps, STEP_WHILE, &state, 1, 2)->bodies.items;
    add_launch(program, &bodies[1], product, plan);
    step = sketch_step(program, &bodies[0], STEP_EVALUATE, NULL, 0, 0);
    add_node(program, step, OP_CONSTANT, NULL, 0);
    add_node(program, step, OP_SORT, NULL, 0);
    sketch_step(program, &program->steps, STEP_COPY, SLOTS(small, output), 0);
    return program;
}

static const char *explain_sample(Arena *arena, const char *file, ExplainFormat format)
{
    Program *program = sketch_sample(file);
    Text text = {.arena = arena};
    explain_program(&text, program, format);
    arena_destroy(program->module->arena);
    return text_string(&text);
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in:\n%s", part, text);
}

static void the_text_counts_and_lists_the_steps(Arena *arena)
{
    assert_string_equal(explain_sample(arena, "model.py", EXPLAIN_TEXT),
                        "kernels             3\n"
                        "distinct_kernels    2\n"
                        "reference_ops       1\n"
                        "matmul_sites        2\n"
                        "matmul_plans        1\n"
                        "copies              1\n"
                        "peak_bytes          4.1 KiB\n"
                        "argument_bytes      3.9 KiB\n"
                        "constant_bytes      8 B\n"
                        "temporary_bytes     128 B\n"
                        "result_bytes        3.9 KiB\n"
                        "aliased_bytes       3.9 KiB\n"
                        "\n"
                        "launch kernel 1: by hand, 1 task\n"
                        "    add x2, tanh\n"
                        "    at model.py:3, 4\n"
                        "launch kernel 0: by hand, 8 tasks\n"
                        "while\n"
                        "  condition:\n"
                        "    evaluate\n"
                        "        sort\n"
                        "  body:\n"
                        "    launch kernel 0: by hand, 8 tasks\n"
                        "copy 40 B\n");
    assert_holds(explain_sample(arena, "", EXPLAIN_SCHEDULES), "):\n    for i\n      for j\n");
    assert_holds(explain_sample(arena, "", EXPLAIN_SOURCE), "first();");
}

static void the_json_has_every_count_and_escapes_names(Arena *arena)
{
    const char *json = explain_sample(arena, "\"\\\n\xc3\xa9\xff\xc0\x80\xe2", EXPLAIN_JSON);
    assert_holds(json, "\"barriers\": 0,");
    assert_holds(json, "\"peak_bytes\": 4216,");
    assert_holds(json, "\"operations\": {\"stablehlo.add\": 2, \"stablehlo.tanh\": 1}");
    assert_holds(json, "\"\\\"\\\\\\n\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\", \"line\": 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(the_text_counts_and_lists_the_steps),
        arena_test(the_json_has_every_count_and_escapes_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
