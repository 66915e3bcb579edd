#include "plan/resident.h"

#include "base/arith.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* In cycles: beyond this a launch's own cost no longer shows, and threads soon would pay. */
    MOST_LAUNCH_WORK = 8192,
    MOST_CODE_BYTES = 96 << 10,
    MOST_LOCAL_BYTES = 256,
    MOST_COPIED_BYTES = 4096, /* of a carry, which a host loop would swap rather than copy */
    CYCLES_BETWEEN_RETURNS = 1 << 22,
};

typedef struct Loop {
    Arena *scratch;
    Program *program;
    IntVec slots; /* the kernel's arguments */
    VEC(const KernelSource *) parts;
    Step launch;
    int64_t work, code_bytes, scratch_bytes;
} Loop;

static int argument_of(Loop *loop, int slot)
{
    FOR_EACH (known, loop->slots)
        if (known == slot)
            return known_at;
    vec_push(loop->scratch, &loop->slots, slot);
    return loop->slots.count - 1;
}

static int64_t bytes_of(const Loop *loop, int slot)
{
    return loop->program->slots.items[slot].bytes;
}

static bool admit(Loop *loop, Steps steps)
{
    FOR_EACH (step, steps) {
        if (step.kind == STEP_LAUNCH) {
            const ProgramKernel *kernel = &loop->program->kernels.items[step.kernel];
            loop->work += kernel->work + 1;
            loop->code_bytes += (int64_t)strlen(kernel->source.code);
            loop->scratch_bytes = max_i64(loop->scratch_bytes, kernel->scratch_bytes);
            if (step.plan || kernel->work > MOST_LAUNCH_WORK || loop->code_bytes > MOST_CODE_BYTES)
                return false;
        } else if (step.kind != STEP_CASE &&
                   (step.kind != STEP_COPY ||
                    bytes_of(loop, step.slots.items[0]) > MOST_COPIED_BYTES)) {
            return false;
        }
        FOR_EACH (body, step.bodies)
            if (!admit(loop, body))
                return false;
    }
    return true;
}

/* The type that a slot is moved in. Floats that moved as integers would be kept in integer
 * registers, and cross over twice on each trip. */
static Element unit_of(const Slot *slot)
{
    bool is_float = slot->element == ELEMENT_F32 || slot->element == ELEMENT_F64;
    return is_float && slot->bytes <= MOST_LOCAL_BYTES ? slot->element : ELEMENT_U8;
}

static void print_move(Text *text, int indent, const Slot *slot, const char *from, const char *to)
{
    Element unit = unit_of(slot);
    if (unit == ELEMENT_U8 || slot->bytes != element_bytes(unit))
        text_printf(text, "%*s__builtin_memcpy(%s, %s, %" PRId64 ");\n", indent, "", to, from,
                    slot->bytes);
    else
        text_printf(text, "%*s*(%s_memory *)%s = *(%s_memory *)%s;\n", indent, "",
                    element_name(unit), to, element_name(unit), from);
}

static void print_copy(Loop *loop, Text *text, int indent, int from, int to)
{
    const char *source = arena_printf(loop->scratch, "s%d", argument_of(loop, from));
    const char *destination = arena_printf(loop->scratch, "s%d", argument_of(loop, to));
    print_move(text, indent, &loop->program->slots.items[from], source, destination);
}

static void print_launch(Loop *loop, Text *text, int indent, Step step)
{
    const ProgramKernel *kernel = &loop->program->kernels.items[step.kernel];
    vec_push(loop->scratch, &loop->parts, &kernel->source);
    text_printf(text, "%*s", indent, "");
    if (kernel->task_count > 1)
        text_printf(text, "for (i64 part = 0; part < %" PRId64 "; part++) ", kernel->task_count);
    text_printf(text, "inline_%s((void *[]){", kernel->source.symbol);
    FOR_EACH (slot, step.slots)
        text_printf(text, "s%d, ", argument_of(loop, slot));
    text_printf(text, "0}, scratch, %s);\n", kernel->task_count > 1 ? "part" : "0");
}

static void print_steps(Loop *loop, Text *text, int indent, Steps steps)
{
    FOR_EACH (step, steps) {
        FOR_EACH (node, step.nodes)
            vec_push(loop->program->module->arena, &loop->launch.nodes, node);
        if (step.kind == STEP_LAUNCH) {
            print_launch(loop, text, indent, step);
            continue;
        }
        if (step.kind == STEP_COPY) {
            print_copy(loop, text, indent, step.slots.items[0], step.slots.items[1]);
            continue;
        }
        text_printf(text, "%*sswitch (*(i32_memory *)s%d) {\n", indent, "",
                    argument_of(loop, step.slots.items[0]));
        FOR_EACH (body, step.bodies) {
            const char *label = body_at + 1 < step.bodies.count
                                    ? arena_printf(loop->scratch, "case %d", body_at)
                                    : "default";
            text_printf(text, "%*s%s:\n", indent, "", label);
            print_steps(loop, text, indent + 4, body);
            text_printf(text, "%*sbreak;\n", indent + 4, "");
        }
        text_printf(text, "%*s}\n", indent, "");
    }
}

static bool may_change(const Program *program, const Slot *slot)
{
    return slot->kind == SLOT_ARGUMENT ? program->arguments.items[slot->index].is_donated
                                       : slot->kind != SLOT_CONSTANT;
}

/* Small slots are copied to local arrays, which nothing else can alias, and back at the end. */
static const char *print_function(Loop *loop, const Step *step)
{
    Text trips = {.arena = loop->scratch}, before = trips, after = trips;
    print_steps(loop, &trips, 8, step->bodies.items[0]);
    text_printf(&trips, "        if (!*(u8_memory *)s%d)\n            break;\n",
                argument_of(loop, step->slots.items[0]));
    print_steps(loop, &trips, 8, step->bodies.items[1]);
    for (int pair = 1; pair < step->slots.count; pair += 2)
        print_copy(loop, &trips, 8, step->slots.items[pair + 1], step->slots.items[pair]);
    FOR_EACH (number, loop->slots) {
        const Slot *slot = &loop->program->slots.items[number];
        if (slot->bytes > MOST_LOCAL_BYTES || !slot->bytes) {
            text_printf(&before, "    void *s%d = arguments[%d];\n", number_at, number_at);
            continue;
        }
        Element unit = unit_of(slot);
        const char *local = arena_printf(loop->scratch, "s%d", number_at);
        const char *home = arena_printf(loop->scratch, "arguments[%d]", number_at);
        text_printf(&before, "    _Alignas(8) %s %s[%" PRId64 "];\n",
                    unit == ELEMENT_U8 ? "u8" : element_name(unit), local,
                    slot->bytes / element_bytes(unit));
        print_move(&before, 4, slot, home, local);
        if (may_change(loop->program, slot))
            print_move(&after, 4, slot, local, home);
    }
    return arena_printf(loop->scratch,
                        "%s    i64 left = %" PRId64 ";\n    for (; left > 0; left--) {\n%s    }\n%s"
                        "    *(u8_memory *)arguments[%d] = left == 0;\n",
                        text_string(&before), ceil_div(CYCLES_BETWEEN_RETURNS, loop->work + 1),
                        text_string(&trips), text_string(&after), loop->slots.count);
}

/* Leaves a loop that launches the kernel until it reports that it has finished. */
static void make_resident(Arena *scratch, Program *program, Step *step)
{
    Arena *arena = program->module->arena;
    Loop loop = {.scratch = scratch,
                 .program = program,
                 .launch = {.kind = STEP_LAUNCH, .kernel = program->kernels.count}};
    for (int pair = 1; pair < step->slots.count; pair += 2)
        if (bytes_of(&loop, step->slots.items[pair]) > MOST_COPIED_BYTES)
            return;
    if (!admit(&loop, step->bodies.items[0]) || !admit(&loop, step->bodies.items[1]))
        return;
    const char *body = print_function(&loop, step);
    ProgramKernel kernel = {
        .source = emit_c_caller(arena, body, loop.parts.items, loop.parts.count, &program->target),
        .task_count = 1,
        .scratch_bytes = loop.scratch_bytes,
        .work = loop.work,
        .scheduler = "resident loop",
        .schedule = ""};
    FOR_EACH (known, program->kernels)
        if (strcmp(known.source.symbol, kernel.source.symbol) == 0 &&
            known.scratch_bytes == kernel.scratch_bytes)
            loop.launch.kernel = known_at;
    if (loop.launch.kernel == program->kernels.count)
        vec_push(arena, &program->kernels, kernel);

    step->slots.count = 1;
    step->slots.items[0] = program->slots.count;
    vec_push(arena, &program->slots,
             (Slot){.kind = SLOT_TEMPORARY, .offset = program->temporary_bytes, .bytes = 1});
    program->temporary_bytes += BUFFER_ALIGNMENT;
    FOR_EACH (slot, loop.slots)
        vec_push(arena, &loop.launch.slots, slot);
    vec_push(arena, &loop.launch.slots, step->slots.items[0]);
    step->bodies.items[0] = step->bodies.items[1] = (Steps){0};
    vec_push(arena, &step->bodies.items[0], loop.launch);
}

static void visit_loops(Arena *scratch, Program *program, Steps steps)
{
    FOR_EACH (step, steps) {
        FOR_EACH (body, step.bodies)
            visit_loops(scratch, program, body);
        if (step.kind == STEP_WHILE)
            make_resident(scratch, program, &steps.items[step_at]);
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
    visit_loops(scratch, program, program->steps);
    const ProgramKernel *old = COPY_ARRAY(scratch, program->kernels.items, program->kernels.count);
    int *numbers = NEW_ARRAY(scratch, int, program->kernels.count);
    program->kernels.count = 0;
    keep_launched(program, program->steps, old, numbers);
}
