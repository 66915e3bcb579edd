#include "plan/resident.h"

#include "base/arith.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* In cycles: beyond this a launch's own cost no longer shows, and threads soon would pay. */
    MOST_LAUNCH_WORK = 8192,
    MOST_CODE_BYTES = 160 << 10,
    MOST_LOCAL_BYTES = 256,
    MOST_COPIED_BYTES = 64 << 10,
    DEEPEST_NESTING = 16,
};

typedef struct Loop {
    Arena *scratch;
    Program *program;
    int *references; /* by slot: how many steps name it, less those printed so far */
    int *numbers;    /* by slot: its place in `slots`, plus one */
    IntVec slots;
    VEC(const KernelSource *) parts;
    Step launch;
    Text text;
    int indent;
    int64_t work, code_bytes, scratch_bytes;
} Loop;

static const Slot *slot_at(const Loop *loop, int slot)
{
    return &loop->program->slots.items[slot];
}

static bool admit(Loop *loop, const Step *step, int depth)
{
    if (step->kind == STEP_LAUNCH) {
        const ProgramKernel *kernel = &loop->program->kernels.items[step->kernel];
        loop->work += kernel->work + 1;
        loop->code_bytes += (int64_t)strlen(kernel->source.code);
        loop->scratch_bytes = max_i64(loop->scratch_bytes, kernel->scratch_bytes);
        return !step->plan && kernel->work <= MOST_LAUNCH_WORK &&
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

static const char *name_of(Loop *loop, int slot)
{
    if (!loop->numbers[slot]) {
        vec_push(loop->scratch, &loop->slots, slot);
        loop->numbers[slot] = loop->slots.count;
    }
    return arena_printf(loop->scratch, "s%d", loop->numbers[slot] - 1);
}

static PRINTF_LIKE(2, 3) void line(Loop *loop, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_printf(&loop->text, "%*s", loop->indent, "");
    text_vprintf(&loop->text, format, arguments);
    text_add(&loop->text, "\n");
    va_end(arguments);
}

/* Such a slot is a local array, which nothing else can alias. */
static bool is_local(const Slot *slot)
{
    return slot->bytes && slot->bytes <= MOST_LOCAL_BYTES;
}

/* The type that a slot is moved in. Floats that moved as integers would be kept in integer
 * registers, and cross over twice on each trip. */
static Element unit_of(const Slot *slot)
{
    bool is_float = slot->element == ELEMENT_F32 || slot->element == ELEMENT_F64;
    return is_float && is_local(slot) && slot->bytes % element_bytes(slot->element) == 0
               ? slot->element
               : ELEMENT_U8;
}

static void print_move(Loop *loop, const Slot *slot, const char *from, const char *to)
{
    enum { MOST_MOVED_ELEMENTS = 4 };
    const char *unit = element_name(unit_of(slot));
    int64_t count = slot->bytes / element_bytes(unit_of(slot));
    if (unit_of(slot) == ELEMENT_U8 || count > MOST_MOVED_ELEMENTS) {
        line(loop, "__builtin_memcpy(%s, %s, %" PRId64 ");", to, from, slot->bytes);
        return;
    }
    for (int at = 0; at < count; at++)
        line(loop, "((%s_memory *)%s)[%d] = ((%s_memory *)%s)[%d];", unit, to, at, unit, from, at);
}

static void print_copy(Loop *loop, int from, int to)
{
    const char *source = name_of(loop, from);
    print_move(loop, slot_at(loop, from), source, name_of(loop, to));
}

static void print_launch(Loop *loop, const Step *step)
{
    const ProgramKernel *kernel = &loop->program->kernels.items[step->kernel];
    vec_push(loop->scratch, &loop->parts, &kernel->source);
    Text arguments = {.arena = loop->scratch};
    FOR_EACH (slot, step->slots)
        text_printf(&arguments, "%s, ", name_of(loop, slot));
    if (kernel->task_count > 1)
        line(loop, "for (i64 part = 0; part < %" PRId64 "; part++)", kernel->task_count);
    line(loop, "inline_%s((void *[]){%s0}, scratch, %s);", kernel->source.symbol,
         text_string(&arguments), kernel->task_count > 1 ? "part" : "0");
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
    line(loop, "switch (*(i32_memory *)%s) {", name_of(loop, step->slots.items[0]));
    FOR_EACH (body, step->bodies) {
        if (body_at + 1 < step->bodies.count)
            line(loop, "case %d:", body_at);
        else
            line(loop, "default:");
        print_body(loop, body);
        line(loop, "    break;");
    }
    line(loop, "}");
}

/* Local carries are copied. Others change places, and after an odd number of trips once more. */
static void print_exchanges(Loop *loop, const Step *step, bool is_final)
{
    loop->indent += 4;
    for (int pair = 1; pair < step->slots.count; pair += 2) {
        int present = step->slots.items[pair], next = step->slots.items[pair + 1];
        if (is_local(slot_at(loop, present))) {
            if (!is_final)
                print_copy(loop, next, present);
            continue;
        }
        if (is_final)
            print_copy(loop, present, next);
        const char *first = name_of(loop, present), *second = name_of(loop, next);
        line(loop, "{ void *held = %s; %s = %s; %s = held; }", first, first, second, second);
    }
    loop->indent -= 4;
}

static void print_while(Loop *loop, const Step *step)
{
    line(loop, "for (i32 odd = 0;; odd ^= 1) {");
    print_body(loop, step->bodies.items[0]);
    line(loop, "    if (!*(u8_memory *)%s) {", name_of(loop, step->slots.items[0]));
    line(loop, "        if (!odd) break;");
    loop->indent += 4;
    print_exchanges(loop, step, true);
    line(loop, "    break;");
    line(loop, "}");
    line(loop, "if (*cancellations != cancellations_at_start) return;");
    loop->indent -= 4;
    print_body(loop, step->bodies.items[1]);
    print_exchanges(loop, step, false);
    line(loop, "}");
}

static void print_step(Loop *loop, const Step *step)
{
    FOR_EACH (slot, step->slots)
        loop->references[slot]--;
    if (!step->bodies.count)
        FOR_EACH (node, step->nodes)
            vec_push(loop->program->module->arena, &loop->launch.nodes, node);
    if (step->kind == STEP_LAUNCH)
        print_launch(loop, step);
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

/* A small temporary that no other step names has no memory outside the function. */
static void declare_slot(Loop *loop, int number, Text *epilogue)
{
    const Slot *slot = slot_at(loop, number);
    const char *name = name_of(loop, number);
    const char *home = arena_printf(loop->scratch, "arguments[%d]", loop->launch.slots.count);
    if (is_local(slot))
        line(loop, "_Alignas(8) %s %s[%" PRId64 "];",
             unit_of(slot) == ELEMENT_U8 ? "u8" : element_name(unit_of(slot)), name,
             slot->bytes / element_bytes(unit_of(slot)));
    else
        line(loop, "void *%s = %s;", name, home);
    if (is_local(slot) && slot->kind == SLOT_TEMPORARY && !loop->references[number])
        return;
    vec_push(loop->program->module->arena, &loop->launch.slots, number);
    if (!is_local(slot))
        return;
    print_move(loop, slot, home, name);
    if (may_change(loop->program, slot)) {
        Text prologue = loop->text;
        loop->text = *epilogue;
        print_move(loop, slot, name, home);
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
    int count = loop->launch.slots.count;
    line(loop, "const volatile u32 *cancellations = arguments[%d];", count);
    line(loop, "const u32 cancellations_at_start = *(const u32 *)arguments[%d];", count + 1);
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
    if (!admit(&loop, step, 0))
        return false;
    loop.launch = (Step){.kind = STEP_LAUNCH, .kernel = program->kernels.count};
    const char *body = print_function(&loop, step);
    ProgramKernel kernel = {
        .source = emit_c_caller(arena, body, loop.parts.items, loop.parts.count, &program->target),
        .task_count = 1,
        .scratch_bytes = loop.scratch_bytes,
        .work = loop.work,
        .is_unbounded = true,
        .scheduler = "resident loop",
        .schedule = ""};
    FOR_EACH (known, program->kernels)
        if (strcmp(known.source.symbol, kernel.source.symbol) == 0 &&
            known.scratch_bytes == kernel.scratch_bytes)
            loop.launch.kernel = known_at;
    if (loop.launch.kernel == program->kernels.count)
        vec_push(arena, &program->kernels, kernel);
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
    Loop common = {.scratch = scratch,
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
