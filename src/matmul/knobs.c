#include "matmul/knobs.h"

#include "base/arith.h"
#include "base/vec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum Owner { OWNER_ALL, OWNER_CPU, OWNER_GPU, OWNER_LIBRARY } Owner;
typedef enum Turn { TURN_NEVER, TURN_BY_ONE, TURN_BY_FACTOR } Turn;

typedef struct Knob {
    const char *name;
    size_t offset, size;
    Owner owner;
    Turn turn;
    int64_t least, most;
} Knob;

#define FIELD(name) #name, offsetof(MatmulAlgorithm, name), sizeof(((MatmulAlgorithm *)0)->name)
#define WORD(at) FIELD(library.words[at]), OWNER_LIBRARY, TURN_NEVER, INT64_MIN, INT64_MAX

/* The names are part of the stored format. Moves are tried in this order. */
static const Knob knobs[] = {
    {FIELD(blocking.form), OWNER_CPU, TURN_NEVER, FORM_OUTER, FORM_INNER},
    {FIELD(blocking.is_turned), OWNER_CPU, TURN_NEVER, 0, 1},
    {FIELD(blocking.pairs_depth), OWNER_CPU, TURN_NEVER, 0, 1},
    {FIELD(blocking.sweeps_rows), OWNER_CPU, TURN_NEVER, 0, 1},
    {FIELD(blocking.rows.tile), OWNER_CPU, TURN_NEVER, 1, 8},
    {FIELD(blocking.columns.tile), OWNER_CPU, TURN_NEVER, 1, 8},
    {FIELD(blocking.rows.packing), OWNER_CPU, TURN_BY_ONE, PACK_NEVER, PACK_WHOLE},
    {FIELD(blocking.columns.packing), OWNER_CPU, TURN_BY_ONE, PACK_NEVER, PACK_WHOLE},
    {FIELD(blocking.rows.prefetches), OWNER_CPU, TURN_BY_ONE, 0, 1},
    {FIELD(blocking.columns.prefetches), OWNER_CPU, TURN_BY_ONE, 0, 1},
    {FIELD(blocking.depth), OWNER_CPU, TURN_BY_FACTOR, 1, 1 << 16},
    {FIELD(blocking.rows.tiles), OWNER_CPU, TURN_BY_FACTOR, 1, 1 << 12},
    {FIELD(blocking.columns.tiles), OWNER_CPU, TURN_BY_FACTOR, 1, 1 << 12},
    {FIELD(blocking.blocks), OWNER_CPU, TURN_BY_FACTOR, 1, MATMUL_MOST_BLOCKS},
    {FIELD(gpu_blocking.tile_rows), OWNER_GPU, TURN_BY_FACTOR, 1, 8},
    {FIELD(gpu_blocking.tile_columns), OWNER_GPU, TURN_BY_FACTOR, 1, 8},
    {FIELD(gpu_blocking.thread_rows), OWNER_GPU, TURN_BY_FACTOR, 1, 64},
    {FIELD(gpu_blocking.thread_columns), OWNER_GPU, TURN_BY_FACTOR, 1, 64},
    {FIELD(gpu_blocking.depth_steps), OWNER_GPU, TURN_BY_FACTOR, 1, MATMUL_LONGEST_CHAIN},
    {FIELD(gpu_blocking.depth), OWNER_GPU, TURN_BY_FACTOR, 1, 64},
    {FIELD(gpu_blocking.spreads_depth), OWNER_GPU, TURN_BY_ONE, 0, 1},
    {FIELD(uses_library), OWNER_ALL, TURN_NEVER, 0, 1},
    {FIELD(library.workspace_bytes), OWNER_LIBRARY, TURN_NEVER, 0, INT32_MAX},
    {WORD(0)},
    {WORD(1)},
    {WORD(2)},
    {WORD(3)},
    {WORD(4)},
    {WORD(5)},
    {WORD(6)},
    {WORD(7)},
};

static bool has_knob(const Target *target, const MatmulAlgorithm *algorithm, const Knob *knob)
{
    return knob->owner == OWNER_ALL || (knob->owner == OWNER_LIBRARY && algorithm->uses_library) ||
           knob->owner == (target_is_gpu(target) ? OWNER_GPU : OWNER_CPU);
}

static int64_t get(const MatmulAlgorithm *algorithm, const Knob *knob)
{
    const void *place = (const char *)algorithm + knob->offset;
    return knob->size == sizeof(bool)  ? *(const bool *)place
           : knob->size == sizeof(int) ? *(const int *)place
                                       : *(const int64_t *)place;
}

static bool set(MatmulAlgorithm *algorithm, const Knob *knob, int64_t value)
{
    void *place = (char *)algorithm + knob->offset;
    if (value < knob->least || value > knob->most)
        return false;
    if (knob->size == sizeof(bool))
        *(bool *)place = value;
    else if (knob->size == sizeof(int))
        *(int *)place = (int)value;
    else
        *(int64_t *)place = value;
    return true;
}

/* The device can run it, and its sums are as short as the documented ones. */
static bool is_sound(const MatmulDescriptor *d, const Target *target, const MatmulAlgorithm *a)
{
    if (!target_is_gpu(target))
        return a->blocking.depth <=
                   MATMUL_LONGEST_CHAIN * (a->blocking.form == FORM_INNER ? d->lanes : 1) &&
               (!a->blocking.pairs_depth || matmul_can_pair(d));
    const GpuBlocking *b = &a->gpu_blocking;
    const GpuLimits *limits = &target->gpu;
    return b->thread_columns <= limits->threads[0] && b->thread_rows <= limits->threads[1] &&
           b->thread_columns * b->thread_rows <= limits->block_threads &&
           b->depth * b->depth_steps <= MATMUL_LONGEST_CHAIN &&
           (!b->spreads_depth || d->batch == 1);
}

int matmul_move_count(void)
{
    return MATMUL_FORMS + 2 * COUNT_OF(knobs);
}

/* A trial multiplies stored operands, so it says nothing of how to pack computed ones. */
static bool is_packing_of_computed(const MatmulDescriptor *d, const Knob *knob)
{
    return strstr(knob->name, "packing") &&
           (d->left.source > OPERAND_VIEWED || d->right.source > OPERAND_VIEWED);
}

bool matmul_move(const MatmulDescriptor *d, const Target *target, int move, MatmulAlgorithm *a)
{
    if (d->left.source == OPERAND_WINDOWED || d->right.source == OPERAND_WINDOWED)
        return false; /* a trial has no windows, whose runs decide the blocks */
    if (move < MATMUL_FORMS) {
        if (target_is_gpu(target))
            return false;
        MatmulBlocking before = a->blocking;
        a->blocking = blocking_in_form(d, target, move);
        return a->blocking.form != before.form || a->blocking.is_turned != before.is_turned;
    }
    const Knob *knob = &knobs[(move - MATMUL_FORMS) / 2];
    if (!has_knob(target, a, knob) || knob->turn == TURN_NEVER || is_packing_of_computed(d, knob))
        return false;
    bool rises = (move - MATMUL_FORMS) % 2;
    int64_t value = get(a, knob);
    int64_t next = knob->turn == TURN_BY_ONE ? value + (rises ? 1 : -1)
                   : rises                   ? 2 * value
                                             : ceil_div(value, 2);
    return next != value && set(a, knob, next) && is_sound(d, target, a);
}

void matmul_algorithm_write(Text *text, const Target *target, const MatmulAlgorithm *algorithm)
{
    for (const Knob *knob = knobs; knob < knobs + COUNT_OF(knobs); knob++)
        if (has_knob(target, algorithm, knob))
            text_printf(text, "%s %" PRId64 "\n", knob->name, get(algorithm, knob));
}

bool matmul_algorithm_read(const char *lines, const MatmulDescriptor *descriptor,
                           const MatmulContext *context, MatmulAlgorithm *algorithm)
{
    *algorithm = (MatmulAlgorithm){0};
    for (const Knob *knob = knobs; knob < knobs + COUNT_OF(knobs); knob++) {
        if (!has_knob(&context->target, algorithm, knob))
            continue;
        size_t length = strlen(knob->name);
        char *end;
        if (strncmp(lines, knob->name, length) != 0 || lines[length] != ' ' ||
            !set(algorithm, knob, strtoll(lines + length, &end, 10)) || *end != '\n')
            return false;
        lines = end + 1;
    }
    return !*lines && is_sound(descriptor, &context->target, algorithm) &&
           (!algorithm->uses_library || matmul_library_applies(context, descriptor));
}
