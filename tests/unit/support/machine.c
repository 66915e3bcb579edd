#include "support/machine.h"

#include "base/arith.h"
#include "eval/scalar.h"
#include "support/shadow.h"

enum { MOST_FRAMES = 80 };

int64_t evaluate_index(const Index *index, VariableValue *value, const void *context)
{
    if (index->kind == INDEX_VARIABLE)
        return value(context, index);
    int64_t left = index->left ? evaluate_index(index->left, value, context) : 0;
    switch (index->kind) {
    case INDEX_DIV: return floor_div(left, index->constant);
    case INDEX_MOD: return floor_mod(left, index->constant);
    case INDEX_MIN: return min_i64(left, evaluate_index(index->right, value, context));
    case INDEX_MAX: return max_i64(left, evaluate_index(index->right, value, context));
    default: break;
    }
    int64_t sum = index->constant;
    for (int t = 0; t < index->term_count; t++)
        sum += index->terms[t].factor * evaluate_index(index->terms[t].atom, value, context);
    return sum;
}

typedef struct Machine {
    Arena *arena;
    const Kernel *kernel;
    int width; /* the most elements in a value */
    int era;
    const char *fault;
} Machine;

typedef struct Frame {
    const Block *block;
    int next;
    const Instr *loop; /* whose body this is */
    int64_t end;
} Frame;

typedef struct Thread {
    Machine *machine;
    int block, number, lane;
    int epochs[SPACE_SHARED + 1];
    Shadow **shadows; /* as the kernel's buffers */
    uint64_t *values; /* by instruction id */
    Frame frames[MOST_FRAMES];
    int depth;
} Thread;

static uint64_t *slot(const Thread *t, const Instr *instr, int lane)
{
    return &t->values[instr->id * t->machine->width +
                      (instr->is_vector || instr->width ? lane : 0)];
}

static int64_t variable_value(const void *context, const Index *variable)
{
    const Thread *t = context;
    const Kernel *kernel = t->machine->kernel;
    const Instr *source = variable->source;
    if (source)
        return load_integer(source->element, slot(t, source, t->lane));
    int64_t block = t->block, thread = t->number;
    for (int d = 0; d < 3; d++) {
        if (variable == kernel->block[d])
            return block % kernel->grid.blocks[d];
        if (variable == kernel->thread[d])
            return thread % kernel->grid.threads[d];
        block /= kernel->grid.blocks[d];
        thread /= kernel->grid.threads[d];
    }
    return variable == kernel->lane ? t->lane : t->block;
}

static void note_fault(Machine *machine, const char *fault)
{
    machine->fault = machine->fault ? machine->fault : fault;
}

static void access_lane(Thread *t, const Instr *access, uint64_t *bits)
{
    if (access->mask && !*slot(t, access->mask, t->lane))
        return;
    int64_t at = evaluate_index(access->index, variable_value, t);
    if (access->width && at % access->width)
        note_fault(t->machine, "a wide access is misaligned");
    at += access->width || (access->is_vector && access->is_contiguous) ? t->lane : 0;
    int buffer = 0;
    while (t->machine->kernel->buffers.items[buffer] != access->buffer)
        buffer++;
    Moment now = {t->machine->era, t->block, t->epochs[access->buffer->space], t->number};
    note_fault(t->machine,
               shadow_access(t->shadows[buffer], at, now, access->kind == INSTR_STORE, bits));
}

static uint64_t apply_lane(const Thread *t, const Instr *instr)
{
    const void *operands[3];
    int count = 0;
    for (; count < 3 && instr->args[count]; count++)
        operands[count] = slot(t, instr->args[count], t->lane);
    Formula formula =
        formula_for(instr->op.op, count, instr->args[count - 1]->element, instr->element);
    formula.direction = instr->op.direction;
    uint64_t result = 0;
    formula_apply(&formula, &result, operands);
    return result;
}

static uint64_t compute_lane(Thread *t, const Instr *instr)
{
    int lanes = t->machine->kernel->lanes, from;
    uint64_t bits = 0;
    switch (instr->kind) {
    case INSTR_CONSTANT: return instr->bits;
    case INSTR_INDEX:
        store_integer(instr->element, &bits, evaluate_index(instr->index, variable_value, t));
        return bits;
    case INSTR_TEST: return evaluate_index(instr->index, variable_value, t) >= 0;
    case INSTR_APPLY: return apply_lane(t, instr);
    case INSTR_SPLAT:
    case INSTR_GET: return *slot(t, instr->args[0], t->lane);
    case INSTR_EXTRACT: return *slot(t, instr->args[0], (int)instr->bits);
    case INSTR_ANY:
        for (int lane = 0; lane < lanes; lane++)
            bits |= *slot(t, instr->args[0], lane);
        return bits;
    case INSTR_SHUFFLE:
        from = instr->pattern[t->lane];
        return *slot(t, instr->args[from >= lanes], from % lanes);
    case INSTR_LOAD: access_lane(t, instr, &bits); return bits;
    default: return 0;
    }
}

static void run_plain(Thread *t, const Instr *instr)
{
    int lanes = instr->width ? instr->width : instr->is_vector ? t->machine->kernel->lanes : 1;
    for (t->lane = 0; t->lane < lanes; t->lane++) {
        if (instr->kind == INSTR_STORE)
            access_lane(t, instr,
                        slot(t, instr->width ? instr->parts[t->lane] : instr->args[0], t->lane));
        else if (instr->kind == INSTR_SET)
            *slot(t, instr->args[0], t->lane) = *slot(t, instr->args[1], t->lane);
        else
            *slot(t, instr, t->lane) = compute_lane(t, instr);
    }
    t->lane = 0;
}

static void enter(Thread *t, const Instr *instr)
{
    Frame frame = {&instr->body, 0, NULL, 0};
    if (instr->kind == INSTR_LOOP) {
        int64_t begin = evaluate_index(instr->index, variable_value, t);
        frame = (Frame){&instr->body, 0, instr, evaluate_index(instr->end, variable_value, t)};
        *slot(t, instr, 0) = (uint64_t)begin;
        if (begin >= frame.end)
            return;
    } else if (!*slot(t, instr->args[0], 0)) {
        frame.block = &instr->otherwise;
    }
    ENSURE(t->machine->arena, t->depth < MOST_FRAMES);
    t->frames[t->depth++] = frame;
}

/* Gives the barrier or exchange that the thread stops at, or NULL when it has ended. */
static const Instr *run_thread(Thread *t)
{
    while (t->depth && !t->machine->fault) {
        Frame *frame = &t->frames[t->depth - 1];
        if (frame->next == frame->block->count) {
            frame->next = 0;
            t->depth -= !frame->loop || (int64_t)++ * slot(t, frame->loop, 0) >= frame->end;
            continue;
        }
        const Instr *instr = frame->block->items[frame->next++];
        ENSURE(t->machine->arena, instr->kind != INSTR_BREAK);
        if (instr->kind == INSTR_BARRIER || instr->kind == INSTR_EXCHANGE)
            return instr;
        (instr->kind == INSTR_LOOP || instr->kind == INSTR_IF ? enter : run_plain)(t, instr);
    }
    return NULL;
}

/* The same for a block, and a grid barrier. */
static const Instr *run_block(Machine *machine, Thread *threads, int count)
{
    for (;;) {
        const Instr *barrier = run_thread(threads);
        for (int t = 1; t < count; t++)
            if (run_thread(&threads[t]) != barrier)
                note_fault(machine, "some threads of a block miss a barrier");
        if (barrier && barrier->kind == INSTR_EXCHANGE) {
            for (int t = 0; t < count; t++)
                *slot(&threads[t], barrier, 0) =
                    *slot(&threads[t ^ (int)barrier->bits], barrier->args[0], 0);
            continue;
        }
        for (int t = 0; barrier && t < count; t++) {
            threads[t].epochs[SPACE_SHARED] += !!(barrier->bits & FENCE_SHARED);
            threads[t].epochs[SPACE_ARGUMENT] += !!(barrier->bits & FENCE_GLOBAL);
        }
        if (!barrier || barrier->bits & FENCE_GRID)
            return barrier;
    }
}

/* `neighbour` is the first of its block, unless the thread itself is. */
static void start_thread(Thread *t, const Thread *neighbour, Shadow *const *arguments)
{
    const Machine *machine = t->machine;
    const Kernel *kernel = machine->kernel;
    t->values = NEW_ARRAY(machine->arena, uint64_t, kernel->instr_count * machine->width);
    t->frames[t->depth++].block = &kernel->body;
    t->shadows = NEW_ARRAY(machine->arena, Shadow *, kernel->buffers.count);
    FOR_EACH (buffer, kernel->buffers)
        t->shadows[buffer_at] = buffer->space == SPACE_ARGUMENT ? arguments[buffer->argument]
                                : buffer->space == SPACE_SHARED && t->number
                                    ? neighbour->shadows[buffer_at]
                                    : shadow_create(machine->arena, NULL, buffer->bytes,
                                                    element_bytes(buffer->element));
}

static int widest_value(Block block, int width)
{
    FOR_EACH (instr, block)
        width = widest_value(instr->otherwise,
                             widest_value(instr->body, (int)max_i64(width, instr->width)));
    return width;
}

static void run_launch(Machine *machine, const Kernel *kernel, Shadow *const *arguments)
{
    const Grid *grid = &kernel->grid;
    int blocks = (int)(kernel->task_count * grid->blocks[0] * grid->blocks[1] * grid->blocks[2]);
    int size = (int)(grid->threads[0] * grid->threads[1] * grid->threads[2]);
    machine->kernel = kernel;
    machine->width = widest_value(kernel->body, kernel->lanes);
    Thread *threads = NEW_ARRAY(machine->arena, Thread, blocks * size);
    for (int t = 0; t < blocks * size; t++) {
        threads[t].machine = machine;
        threads[t].block = t / size;
        threads[t].number = t % size;
        start_thread(&threads[t], &threads[t - t % size], arguments);
    }
    for (const Instr *barrier = NULL; machine->era++, !machine->fault;) {
        barrier = run_block(machine, threads, size);
        for (int first = size; first < blocks * size; first += size)
            if (run_block(machine, &threads[first], size) != barrier)
                note_fault(machine, "some blocks miss a grid barrier");
        if (!barrier)
            return;
    }
}

const char *machine_run(Arena *arena, Launches launches, const PointerMap *memory)
{
    Machine machine = {.arena = arena_child(arena)};
    PointerMap shadows = {0};
    FOR_EACH (launch, launches) {
        Shadow **arguments = NEW_ARRAY(machine.arena, Shadow *, launch.arguments.count);
        FOR_EACH (argument, launch.arguments) {
            const Tensor *tensor = argument.tensor;
            if (!map_get(&shadows, tensor))
                map_set(machine.arena, &shadows, tensor,
                        shadow_create(machine.arena, map_get(memory, tensor->value), argument.bytes,
                                      element_bytes(tensor->element)));
            arguments[argument_at] = map_get(&shadows, tensor);
        }
        run_launch(&machine, &launch.kernel, arguments);
    }
    arena_destroy(machine.arena);
    return machine.fault;
}
