/* A resident loop for a CPU. */
#include "plan/resident_loop.h"

#include <inttypes.h>

enum { MOST_LOCAL_BYTES = 256 };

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
        loop_line(loop, "__builtin_memcpy(%s, %s, %" PRId64 ");", to, from, slot->bytes);
        return;
    }
    for (int at = 0; at < count; at++)
        loop_line(loop, "((%s_memory *)%s)[%d] = ((%s_memory *)%s)[%d];", unit, to, at, unit, from,
                  at);
}

static void print_launch(Loop *loop, const Step *step)
{
    const ProgramKernel *kernel = &loop->program->kernels.items[step->kernel];
    Text arguments = {.arena = loop->scratch};
    FOR_EACH (slot, step->slots)
        text_printf(&arguments, "%s, ", loop_name_of(loop, slot));
    if (kernel->task_count > 1)
        loop_line(loop, "for (i64 part = 0; part < %" PRId64 "; part++)", kernel->task_count);
    loop_line(loop, "inline_%s((void *[]){%s0}, scratch, %s);", kernel->source.symbol,
              text_string(&arguments), kernel->task_count > 1 ? "part" : "0");
}

static const char *argument(Arena *arena, int number)
{
    return arena_printf(arena, "arguments[%d]", number);
}

static const char *read_scalar(Arena *arena, const char *type, const char *slot)
{
    return arena_printf(arena, "*(%s_memory *)%s", type, slot);
}

static bool declare_local(Loop *loop, const Slot *slot, const char *name)
{
    if (is_local(slot))
        loop_line(loop, "_Alignas(8) %s %s[%" PRId64 "];",
                  unit_of(slot) == ELEMENT_U8 ? "u8" : element_name(unit_of(slot)), name,
                  slot->bytes / element_bytes(unit_of(slot)));
    return is_local(slot);
}

static void finish(const Loop *loop, const char *body, const KernelSource *const *parts,
                   ProgramKernel *kernel)
{
    int count = loop->launch.slots.count;
    body = arena_printf(loop->scratch,
                        "    const volatile u32 *cancellations = arguments[%d];\n"
                        "    const u32 cancellations_at_start = *(const u32 *)arguments[%d];\n%s",
                        count, count + 1, body);
    kernel->source = emit_c_caller(loop->program->module->arena, body, parts, loop->kernels.count,
                                   &loop->program->target);
}

const LoopLanguage c_loops = {
    .most_launch_work = 8192,
    .most_copied_carry = MOST_LOCAL_BYTES,
    .is_cancelled = "*cancellations != cancellations_at_start",
    .argument = argument,
    .read = read_scalar,
    .print_launch = print_launch,
    .print_move = print_move,
    .declare_local = declare_local,
    .finish = finish,
};
