/* Fourier transforms. The file gets the library's own code for them, once for each precision, and a
 * kernel for each axis that calls it on a range of lines. */
#include "export/model.h"

#include "base/arith.h"
#include "fft/fft.h"

#include <inttypes.h>
#include <string.h>

#include "export_texts.h"

/* Each task works out its own roots of unity, which a few dozen short lines repay. */
enum { MOST_TASKS = 32, LEAST_SHORT_LINES = 64, LONGEST_SHORT_LINE = 4096, CYCLES_PER_POINT = 8 };

static void print_lines(Text *text, FftLines lines, int argument)
{
    text_printf(text, "{arguments[%d], %" PRId64 ", %" PRId64 ", %s}", argument, lines.extent,
                lines.stride, lines.is_real ? "true" : "false");
}

static int add_kernel(Model *model, Fft fft, int width)
{
    int64_t lines = round_up(ceil_div(fft.end, MOST_TASKS),
                             fft.length > LONGEST_SHORT_LINE ? 1 : LEAST_SHORT_LINES);
    Text text = {.arena = model->arena};
    text_printf(&text,
                "(void *const *arguments, void *scratch, long long task)\n{\n"
                "    int64_t length = %" PRId64 ";\n"
                "    int64_t first = task * %" PRId64 ", end = first + %" PRId64 ";\n"
                "    FftLines%d target = ",
                fft.length, lines, lines, width);
    print_lines(&text, fft.target, 0);
    text_add(&text, ", source = ");
    print_lines(&text, fft.source, 1);
    text_printf(&text,
                ";\n    end = end < %" PRId64 " ? end : %" PRId64 ";\n"
                "    transform%d(scratch, (Fft%d){target, source, first, end, length, %s});\n}\n",
                fft.end, fft.end, width, width, fft.is_inverse ? "true" : "false");
    const char *name = arena_printf(model->arena, "fft_%d", model->kernels.count);
    vec_push(model->arena, &model->kernels,
             (ModelKernel){name, "", text_string(&text), ceil_div(fft.end, lines),
                           .work = fft.end * fft.length * CYCLES_PER_POINT});
    fft.end = min_i64(fft.end, lines);
    model->scratch_bytes = max_i64(model->scratch_bytes, fft_scratch_bytes(fft, width / 8));
    model->transforms[width == 64] = true;
    return model->kernels.count - 1;
}

ModelLaunches plan_transform(Model *model, const Step *step)
{
    const Node *node = step->nodes.items[0];
    Type operand = node_operand(node, 0)->type;
    int slots[] = {[FFT_OPERAND] = step->slots.items[0],
                   [FFT_RESULT] = step->slots.items[1],
                   [FFT_SPARE] = -1};
    ModelLaunches launches = {0};
    for (int at = 0; at < node_ints(node, KEY_FFT_LENGTH).count; at++) {
        FftStep axis = fft_step(node, at);
        if (slots[axis.target] < 0)
            slots[axis.target] = add_temporary(model, type_bytes(operand));
        ModelLaunch launch = {
            .kernel = add_kernel(model, axis.fft, element_bits(element_part(operand.element)))};
        vec_push(model->arena, &launch.slots, slots[axis.target]);
        vec_push(model->arena, &launch.slots, slots[axis.source]);
        vec_push(model->arena, &launches, launch);
    }
    return launches;
}

#define WORD_PARTS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Each with a space on both sides. */
static const char *functions_in(Arena *arena, const char *code)
{
    Text names = {.arena = arena};
    for (const char *line = code; *line; line = strchr(line, '\n') + 1) {
        if (strncmp(line, "static ", 7) != 0 && strncmp(line, "INLINED ", 8) != 0)
            continue;
        const char *end = strchr(line, '('), *start = end;
        while (strchr(WORD_PARTS, start[-1]))
            start--;
        text_printf(&names, " %.*s ", (int)(end - start), start);
    }
    return text_string(&names);
}

/* Types, macros and enumerators are those that start with a capital. */
static bool is_defined_here(Arena *arena, const char *word, int length, const char *functions)
{
    const char *spaced = arena_printf(arena, " %.*s ", length, word);
    return *word >= 'A' && *word <= 'Z' ? !strstr(" GCC NULL ROUNDED ", spaced)
                                        : strstr(functions, spaced) != NULL;
}

/* Adds the width to every name that the code defines. */
static void print_instance(Text *text, const char *code, int width)
{
    Arena *scratch = arena_child(text->arena);
    const char *functions = functions_in(scratch, code);
    for (const char *at = code; *at;) {
        size_t word = strspn(at, WORD_PARTS);
        size_t length = strncmp(at, "/*", 2) == 0 ? (size_t)(strstr(at, "*/") - at) : word + !word;
        text_append(text, at, length);
        if (word && is_defined_here(scratch, at, (int)word, functions))
            text_printf(text, "%d", width);
        at += length;
    }
    arena_destroy(scratch);
}

void print_transforms(Text *text, const Model *model)
{
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        if (!model->transforms[is_wide])
            continue;
        const char *code = arena_printf(
            model->arena,
            "\n/* Fourier transforms. */\ntypedef %s Real;\nenum { VECTOR_BYTES = %d };\n\n"
            "%s\n%s\n%s\n%s\nstatic void run_passes(Passes *passes)\n{\n"
            "    run_each_pass(passes);\n}\n\n%s",
            is_wide ? "double" : "float", (int)min_i64(model->program->target.vector_bytes, 32),
            request_text, lengths_text, roots_text, passes_text, lines_text);
        print_instance(text, code, is_wide ? 64 : 32);
    }
}
