/* Best fit, in order of birth. */
#include "plan/memory.h"

#include "base/arith.h"

#include <stdlib.h>
#include <string.h>

/* Streams that are a whole number of pages apart fight for the same cache sets, and their loads
 * wait for each other's stores. A few spare lines after each large block keep them out of step. */
enum { PAGE_BYTES = 4096, STAGGER_BYTES = 5 * BUFFER_ALIGNMENT };

/* Smaller temporaries may yet become a resident loop's own variables. */
enum { LEAST_LODGER_BYTES = PAGE_BYTES, MOST_HOSTS_TRIED = 64 };

static int64_t room_for(const Allocation *allocation)
{
    int64_t bytes = round_up(allocation->slot.bytes, BUFFER_ALIGNMENT);
    return bytes + (bytes >= 4 * PAGE_BYTES && bytes % PAGE_BYTES == 0 ? STAGGER_BYTES : 0);
}

static int compare_births(const void *left, const void *right)
{
    const Allocation *a = *(Allocation *const *)left, *b = *(Allocation *const *)right;
    return a->born != b->born ? a->born - b->born : a->number - b->number;
}

/* Drops the dead from `live`, which is in order of offset, and adds `born` in its tightest gap, if
 * it then ends within `capacity`. */
static bool place(Arena *arena, Allocations *live, Allocation *born, int64_t capacity)
{
    int kept = 0, place_at = -1;
    int64_t end = 0, tightest = INT64_MAX;
    FOR_EACH (other, *live) {
        if (other->dies < born->born)
            continue;
        int64_t gap = other->slot.offset - end;
        if (gap >= room_for(born) && gap < tightest) {
            tightest = gap;
            place_at = kept;
            born->slot.offset = end;
        }
        end = other->slot.offset + room_for(other);
        live->items[kept++] = other;
    }
    live->count = kept;
    if (place_at < 0) {
        if (born->slot.bytes > capacity - end)
            return false;
        place_at = kept;
        born->slot.offset = end;
    }
    vec_push(arena, live, born);
    memmove(live->items + place_at + 1, live->items + place_at,
            (size_t)(kept - place_at) * sizeof born);
    live->items[place_at] = born;
    return true;
}

static Allocations by_birth(Arena *arena, Allocations allocations, SlotKind kind,
                            int64_t least_bytes)
{
    Allocations chosen = {0};
    FOR_EACH (allocation, allocations)
        if (allocation->slot.kind == kind && allocation->slot.bytes >= least_bytes &&
            !allocation->same_as)
            vec_push(arena, &chosen, allocation);
    if (chosen.count)
        qsort(chosen.items, (size_t)chosen.count, sizeof *chosen.items, compare_births);
    return chosen;
}

static int first_born_after(Allocations sorted, int time)
{
    int low = 0;
    for (int high = sorted.count; low < high;) {
        int middle = low + (high - low) / 2;
        if (sorted.items[middle]->born > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The result that is born soonest is tried first, which leaves the late ones for the long-lived. */
void lodge_in_results(Arena *arena, Allocations allocations)
{
    Allocations hosts = by_birth(arena, allocations, SLOT_RESULT, LEAST_LODGER_BYTES),
                guests = by_birth(arena, allocations, SLOT_TEMPORARY, LEAST_LODGER_BYTES);
    Allocations *lodgers = NEW_ARRAY(arena, Allocations, hosts.count);
    FOR_EACH (guest, guests) {
        int first = first_born_after(hosts, guest->dies);
        for (int h = first; h < hosts.count && h < first + MOST_HOSTS_TRIED; h++) {
            const Slot *host = &hosts.items[h]->slot;
            if (guest->slot.bytes <= host->bytes && place(arena, &lodgers[h], guest, host->bytes)) {
                guest->slot.kind = SLOT_RESULT;
                guest->slot.index = host->index;
                guest->slot.is_lodger = true;
                break;
            }
        }
    }
}

int64_t place_temporaries(Arena *arena, Allocations allocations)
{
    Allocations waiting = by_birth(arena, allocations, SLOT_TEMPORARY, 1), live = {0};
    int64_t total = 0;
    FOR_EACH (allocation, waiting) {
        place(arena, &live, allocation, INT64_MAX);
        total = max_i64(total, allocation->slot.offset + room_for(allocation));
    }
    return total;
}

Share share_with_constants(Arena *arena, const Program *program, int place)
{
    Share share = {0, program->temporary_bytes, NEW_ARRAY(arena, int64_t, program->slots.count)};
    FOR_EACH (slot, program->slots) {
        share.offsets[slot_at] = slot.kind == SLOT_CONSTANT ? share.constant_bytes : slot.offset;
        /* The sum saturates far above what can be allocated. */
        if (slot.kind == SLOT_CONSTANT && is_at_home(slot.home, place))
            share.constant_bytes = min_i64(
                share.constant_bytes + round_up(slot.bytes, BUFFER_ALIGNMENT), INT64_MAX / 2);
    }
    return share;
}

static void renumber(Steps steps, const int *numbers)
{
    FOR_EACH (step, steps) {
        FOR_EACH (slot, step.slots)
            step.slots.items[slot_at] = numbers[slot];
        FOR_EACH (body, step.bodies)
            renumber(body, numbers);
    }
}

void number_slots(Program *program, Arena *scratch, Allocations allocations)
{
    int *numbers = NEW_ARRAY(scratch, int, allocations.count);
    FOR_EACH (allocation, allocations) {
        /* What an allocation is the same as is always older than it. */
        numbers[allocation_at] =
            allocation->same_as ? numbers[allocation->same_as->number] : program->slots.count;
        if (!allocation->same_as)
            vec_push(program->module->arena, &program->slots, allocation->slot);
    }
    renumber(program->steps, numbers);
}
