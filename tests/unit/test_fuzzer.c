/* The random programs reach all that they should, and a fault among them would be found. */
#include "read/read.h"
#include "support/runtime_rig.h"
#include "support/trials/trial.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SURVEYED_SEEDS = 5000, LONGEST_EDGE = 4097 };

typedef struct Survey {
    bool has_op[OP_COUNT], has_extent[LONGEST_EDGE + 1];
    bool is_applied[OP_COUNT][ELEMENT_COUNT];
} Survey;

static void survey_region(Survey *survey, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        survey->has_op[node->op] = true;
        FOR_EACH (operand, node->operands) {
            survey->is_applied[node->op][operand->type.element] = true;
            for (int d = 0; d < operand->type.rank; d++)
                if (operand->type.dims[d] <= LONGEST_EDGE)
                    survey->has_extent[operand->type.dims[d]] = true;
        }
        FOR_EACH (inner, node->regions)
            survey_region(survey, inner);
    }
}

static const char *reason_for_absence(Op op)
{
    switch (op) {
    case OP_SEND:
    case OP_RECV:
    case OP_INFEED:
    case OP_OUTFEED: return "the evaluator refuses it";
    case OP_RNG: return "no two runs agree";
    case OP_COLLECTIVE_GATHER:
    case OP_COLLECTIVE_SCATTER:
    case OP_COLLECTIVE_REDUCE: return "only the partitioner writes it";
    default: return NULL;
    }
}

static int count_missing_classes(const Survey *survey, Op op)
{
    unsigned missing = op_has(op, TRAIT_ELEMENTWISE) ? op_info(op)->classes : 0;
    missing &= op == OP_REMAINDER ? ~(unsigned)CLASS_COMPLEX : ~0u; /* refused */
    for (unsigned one = 1; one <= missing; one *= 2)
        for (Element element = 0; element < ELEMENT_COUNT; element++)
            missing &= survey->is_applied[op][element] && element_is(element, one) ? ~one : ~0u;
    if (missing)
        print_error("%s never meets the classes 0x%x\n", op_name(op), missing);
    return missing != 0;
}

static void every_operation_element_and_edge_occurs(Arena *arena)
{
    static const Op basics[] = {OP_ADD,     OP_CONVERT, OP_TRANSPOSE, OP_GATHER,
                                OP_SCATTER, OP_REDUCE,  OP_WHILE};

    Survey *survey = NEW(arena, Survey);
    for (uint64_t seed = 1; seed <= SURVEYED_SEEDS; seed++) {
        Arena *scratch = arena_child(arena);
        Trial trial = trial_for(scratch, seed, MOST_RANDOM_DEVICES);
        const char *text = trial_text(&trial);
        Module *module;
        Error error;
        if (read_module(scratch, "random", text, strlen(text), &module, &error) != OK)
            fail_msg("seed %d: %s", (int)seed, error.message);
        FOR_EACH (function, module->functions)
            survey_region(survey, function->body);
        arena_destroy(scratch);
    }
    int gaps = 0;
    for (Op op = 0; op < OP_COUNT; op++) {
        if (survey->has_op[op] == (reason_for_absence(op) != NULL))
            fail_msg("%s %s", op_name(op),
                     survey->has_op[op] ? "occurs after all" : "never occurs");
        gaps += count_missing_classes(survey, op);
    }
    assert_int_equal(gaps, 0);
    for (Element element = 0; element < ELEMENT_TOKEN; element++)
        for (int at = 0; at < COUNT_OF(basics); at++)
            if (!survey->is_applied[basics[at]][element])
                fail_msg("%s never meets %s", op_name(basics[at]), element_name(element));
    for (int edge = 1; edge < LONGEST_EDGE; edge *= 2)
        assert_true(survey->has_extent[edge - 1] && survey->has_extent[edge] &&
                    survey->has_extent[edge + 1]);
}

/* The first seed on which the fault shows. */
static Trial failing_trial(Arena *arena, Family family, const char *right, const char *wrong,
                           Verdict *verdict)
{
    for (uint64_t seed = 1; seed < 1000; seed++) {
        Trial trial = {random_graph_in(arena, seed, family, 1), ENGINE_REFERENCE,
                       .swapped_words = {right, wrong}};
        RandomProgram program = random_program(trial.graph);
        const char *found = strstr(program.text, right);
        if (!found || strstr(found + 1, right) || program.statements.count < 20)
            continue;
        run_isolated(&trial, verdict, 1);
        if (verdict->outcome == OUTCOME_FAILED)
            return trial;
    }
    fail_msg("no program tells %s from %s", right, wrong);
}

static void a_planted_fault_is_found_and_shrunk(Arena *arena)
{
    const char *stem = arena_printf(arena, "%s/failure", scratch_folder(arena));
    for (Family family = FAMILY_BROAD; family <= FAMILY_WILD; family++) {
        Verdict verdict;
        Trial trial =
            failing_trial(arena, family, "\"stablehlo.subtract\"", "\"stablehlo.add\"", &verdict);
        int before = random_program(trial.graph).statements.count;
        shrink(&trial, &verdict);
        assert_non_null(strstr(verdict.reason, "output 0 on device 0: element "));
        assert_in_range(random_program(trial.graph).statements.count, 1, before / 2);
        write_failure(&trial, &verdict, stem);
        assert_int_equal(access(arena_printf(arena, "%s.00.npy", stem), R_OK), 0);
        assert_int_equal(remove(arena_printf(arena, "%s.mlir", stem)), 0);
    }
    remove_tree(arena_string(arena, stem, strlen(stem) - strlen("/failure")));
}

static void wild_values_are_compared_strictly(Arena *arena)
{
    const RandomGraph graph = {.family = FAMILY_WILD};
    static const struct {
        float actual, expected;
        int ulps;
        bool differs;
    } cases[] = {{0.0f, -0.0f, 4, true},     {NAN, -NAN, 0, false},
                 {NAN, INFINITY, 4, true},   {1, NAN, 4, true},
                 {1 + 0x1p-23f, 1, 0, true}, {1 + 0x4p-23f, 1, 4, false},
                 {1, 1 + 0x5p-23f, 4, true}, {-1, 1, 4, true}};
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Tensor tensor = {.type = type_scalar(ELEMENT_F32), .ulps = cases[at].ulps};
        assert_int_equal(array_difference(arena, &graph, &tensor, 1,
                                          (const char *)&cases[at].actual,
                                          (const char *)&cases[at].expected) != NULL,
                         cases[at].differs);
    }
}

typedef struct Planted {
    Arena *arena;
    const char *statement;
} Planted;

/* The two temporaries lie side by side in one block, and the scratch memory after them. */
static void run_planted_kernel(void *context)
{
    const Planted *planted = context;
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    Client *client = open_client((ClientOptions){.compiler = kernel_compiler(planted->arena)});
    Program *program = sketch_program(client);
    int first = sketch_temporary(program, 3), second = sketch_temporary(program, 3),
        result = sketch_result(program, 1);
    int kernel = sketch_kernel(program, planted->statement, 1);
    program->kernels.items[kernel].scratch_bytes = 8;
    sketch_launch(program, &program->steps, kernel, first, second, result);
    fence_launches(client, program);
    Executable *executable = load_sketch(client, program);
    Buffer *output = run_for_result(executable, NULL, 0);
    assert_ints(output, INTS(7));
    buffer_destroy(output);
    executable_release(executable);
    client_destroy(client);
}

static void the_sanitizers_see_into_kernels(Arena *arena)
{
    static const char *const statements[] = {
        "a[0][2] = 7; ((char *)scratch)[7] = 1; a[2][0] = a[0][2];",
        "a[0][3] = 7; a[2][0] = 7;",
        "a[2][0] = 7 + 0 * ((volatile int *)a[1])[-1];",
        "((char *)scratch)[8] = 1; a[2][0] = 7;",
        "a[0][0] = 2147483647; a[1][0] = ((volatile int *)a[0])[0] + 1; a[2][0] = 7;",
    };

    for (int at = 0; at < COUNT_OF(statements); at++)
        assert_int_equal(
            status_of_child(run_planted_kernel, &(Planted){arena, statements[at]}) != 0, at > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(every_operation_element_and_edge_occurs),
        arena_test(a_planted_fault_is_found_and_shrunk),
        arena_test(wild_values_are_compared_strictly),
    };
    const struct CMUnitTest sanitized[] = {arena_test(the_sanitizers_see_into_kernels)};
    return has_sanitizers() ? cmocka_run_group_tests(sanitized, NULL, NULL)
                            : cmocka_run_group_tests(tests, NULL, NULL);
}
