#include "plan/resident.h"

#include "base/arith.h"
#include "plan/resident_loop.h"

#include <string.h>

enum {
    MOST_CODE_BYTES = 160 << 10,
    MOST_COPIED_BYTES = 64 << 10,
    DEEPEST_NESTING = 16,
};

static bool admit(Loop *loop, const Step *step, int depth)
{
    loop->mentions += step->slots.count;
    if (step->kind == STEP_LAUNCH) {
        const ProgramKernel *kernel = &loop->program->kernels.items[step->kernel];
        vec_push(loop->scratch, &loop->kernels, kernel);
        loop->work += kernel->work + 1;
        loop->code_bytes += (int64_t)strlen(kernel->source.code);
        loop->scratch_bytes = max_i64(loop->scratch_bytes, kernel->scratch_bytes);
        return !step->plan && kernel->work <= loop->language->most_launch_work &&
               loop->code_bytes <= MOST_CODE_BYTES;
    }
    if (step->kind == STEP_COPY)
        return slot_at(loop, step->slots.items[0])->bytes <= MOST_COPIED_BYTES;
    if ((step->kind != STEP_CASE && step->kind != STEP_WHILE) || depth == DEEPEST_NESTING)
        return false;
    FOR_EACH (body, step->bodies)
        FOR_EACH (inner, body)
            if (!admit(loop, &inner, depth + 1))
                return false;
    return true;
}

const char *loop_name_of(Loop *loop, int slot)
{
    if (!loop->numbers[slot]) {
        vec_push(loop->scratch, &loop->slots, slot);
        loop->numbers[slot] = loop->slots.count;
    }
    return arena_printf(loop->scratch, "s%d", loop->numbers[slot] - 1);
}

void loop_line(Loop *loop, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_printf(&loop->text, "%*s", loop->indent, "");
    text_vprintf(&loop->text, format, arguments);
    text_add(&loop->text, "\n");
    va_end(arguments);
}

static const char *read_slot(Loop *loop, const char *type, int slot)
{
    return loop->language->read(loop->scratch, type, loop_name_of(loop, slot));
}

static void print_copy(Loop *loop, int from, int to)
{
    const char *source = loop_name_of(loop, from);
    loop->language->print_move(loop, slot_at(loop, from), source, loop_name_of(loop, to));
}

static void print_step(Loop *loop, const Step *step);

static void print_body(Loop *loop, Steps steps)
{
    loop->indent += 4;
    FOR_EACH (step, steps)
        print_step(loop, &step);
    loop->indent -= 4;
}

static void print_case(Loop *loop, const Step *step)
{
    loop_line(loop, "switch (%s) {", read_slot(loop, "i32", step->slots.items[0]));
    FOR_EACH (body, step->bodies) {
        if (body_at + 1 < step->bodies.count)
            loop_line(loop, "case %d:", body_at);
        else
            loop_line(loop, "default:");
        print_body(loop, body);
        loop_line(loop, "    break;");
    }
    loop_line(loop, "}");
}

/* Small carries are copied. Others change places, and after an odd number of trips once more. */
static void print_exchanges(Loop *loop, const Step *step, bool is_final)
{
    loop->indent += 4;
    for (int pair = 1; pair < step->slots.count; pair += 2) {
        int present = step->slots.items[pair], next = step->slots.items[pair + 1];
        if (slot_at(loop, present)->bytes &&
            slot_at(loop, present)->bytes <= loop->language->most_copied_carry) {
            if (!is_final)
                print_copy(loop, next, present);
            continue;
        }
        if (is_final)
            print_copy(loop, present, next);
        const char *first = loop_name_of(loop, present), *second = loop_name_of(loop, next);
        loop_line(loop, "{ u8 *held = %s; %s = %s; %s = held; }", first, first, second, second);
    }
    loop->indent -= 4;
}

static void print_while(Loop *loop, const Step *step)
{
    loop_line(loop, "for (i32 odd = 0;; odd ^= 1) {");
    print_body(loop, step->bodies.items[0]);
    loop_line(loop, "    if (!%s) {", read_slot(loop, "u8", step->slots.items[0]));
    loop_line(loop, "        if (!odd) break;");
    loop->indent += 4;
    print_exchanges(loop, step, true);
    loop_line(loop, "    break;");
    loop_line(loop, "}");
    loop_line(loop, "if (%s) return;", loop->language->is_cancelled);
    loop->indent -= 4;
    print_body(loop, step->bodies.items[1]);
    print_exchanges(loop, step, false);
    loop_line(loop, "}");
}

static void print_step(Loop *loop, const Step *step)
{
    FOR_EACH (slot, step->slots)
        loop->references[slot]--;
    if (!step->bodies.count)
        FOR_EACH (node, step->nodes)
            vec_push(loop->program->module->arena, &loop->launch.nodes, node);
    if (step->kind == STEP_LAUNCH)
        loop->language->print_launch(loop, step);
    else if (step->kind == STEP_COPY)
        print_copy(loop, step->slots.items[0], step->slots.items[1]);
    else
        (step->kind == STEP_CASE ? print_case : print_while)(loop, step);
}

static bool may_change(const Program *program, const Slot *slot)
{
    return slot->kind == SLOT_ARGUMENT ? program->arguments.items[slot->index].is_donated
                                       : slot->kind != SLOT_CONSTANT;
}

/* A local temporary that no other step names has no memory outside the function. */
static void declare_slot(Loop *loop, int number, Text *epilogue)
{
    const LoopLanguage *language = loop->language;
    const Slot *slot = slot_at(loop, number);
    const char *name = loop_name_of(loop, number);
    const char *home = language->argument(loop->scratch, loop->launch.slots.count);
    bool is_local = language->declare_local(loop, slot, name);
    if (is_local && slot->kind == SLOT_TEMPORARY && !loop->references[number])
        return;
    vec_push(loop->program->module->arena, &loop->launch.slots, number);
    if (!is_local) {
        loop_line(loop, "u8 *%s = %s;", name, home);
        return;
    }
    language->print_move(loop, slot, home, name);
    if (may_change(loop->program, slot)) {
        Text prologue = loop->text;
        loop->text = *epilogue;
        language->print_move(loop, slot, name, home);
        *epilogue = loop->text;
        loop->text = prologue;
    }
}

static const char *print_function(Loop *loop, const Step *step)
{
    Text epilogue = loop->text;
    print_step(loop, step);
    const char *trips = text_string(&loop->text);
    loop->text = epilogue;
    FOR_EACH (number, loop->slots)
        declare_slot(loop, number, &epilogue);
    FOR_EACH (number, loop->slots)
        loop->numbers[number] = 0;
    FOR_EACH (number, loop->launch.slots)
        loop->references[number]++;
    return arena_printf(loop->scratch, "%s%s%s", text_string(&loop->text), trips,
                        text_string(&epilogue));
}

/* `common` has what all loops share. */
static bool make_resident(const Loop *common, Step *step)
{
    Program *program = common->program;
    Arena *arena = program->module->arena;
    Loop loop = *common;
    if (!admit(&loop, step, 0) || (loop.language->prepare && !loop.language->prepare(&loop)))
        return false;
    loop.launch = (Step){.kind = STEP_LAUNCH, .kernel = program->kernels.count};
    const char *body = print_function(&loop, step);
    ProgramKernel kernel = {.task_count = 1,
                            .scratch_bytes = loop.scratch_bytes,
                            .work = loop.work,
                            .is_unbounded = true,
                            .scheduler = "resident loop",
                            .schedule = ""};
    const KernelSource **parts = NEW_ARRAY(loop.scratch, const KernelSource *, loop.kernels.count);
    FOR_EACH (part, loop.kernels)
        parts[part_at] = &part->source;
    loop.language->finish(&loop, body, parts, &kernel);
    FOR_EACH (known, program->kernels)
        if (strcmp(known.source.symbol, kernel.source.symbol) == 0 &&
            known.scratch_bytes == kernel.scratch_bytes)
            loop.launch.kernel = known_at;
    if (loop.launch.kernel == program->kernels.count)
        vec_push(arena, &program->kernels, kernel);
    loop.launch.loop = COPY_ARRAY(arena, step, 1);
    *step = loop.launch;
    return true;
}

static void visit_loops(const Loop *common, Steps steps)
{
    FOR_EACH (step, steps)
        if (step.kind != STEP_WHILE || !make_resident(common, &steps.items[step_at]))
            FOR_EACH (body, step.bodies)
                visit_loops(common, body);
}

static void count_references(int *references, Steps steps)
{
    FOR_EACH (step, steps) {
        FOR_EACH (slot, step.slots)
            references[slot]++;
        FOR_EACH (body, step.bodies)
            count_references(references, body);
    }
}

/* `numbers` holds each old kernel's new number plus one. */
static void keep_launched(Program *program, Steps steps, const ProgramKernel *old, int *numbers)
{
    FOR_EACH (step, steps) {
        FOR_EACH (body, step.bodies)
            keep_launched(program, body, old, numbers);
        if (step.kind != STEP_LAUNCH)
            continue;
        if (!numbers[step.kernel]) {
            program->kernels.items[program->kernels.count++] = old[step.kernel];
            numbers[step.kernel] = program->kernels.count;
        }
        steps.items[step_at].kernel = numbers[step.kernel] - 1;
    }
}

void make_loops_resident(Arena *scratch, Program *program)
{
    if (program->target.isa == ISA_OPENCL)
        return;
    Loop common = {.scratch = scratch,
                   .language = program->target.isa == ISA_CUDA ? &cuda_loops : &c_loops,
                   .program = program,
                   .references = NEW_ARRAY(scratch, int, program->slots.count),
                   .numbers = NEW_ARRAY(scratch, int, program->slots.count),
                   .text = {.arena = scratch},
                   .indent = 4};
    count_references(common.references, program->steps);
    visit_loops(&common, program->steps);
    const ProgramKernel *old = COPY_ARRAY(scratch, program->kernels.items, program->kernels.count);
    int *numbers = NEW_ARRAY(scratch, int, program->kernels.count);
    program->kernels.count = 0;
    keep_launched(program, program->steps, old, numbers);
}
