#include "plan/collectives.h"

#include "base/hash.h"
#include "fuse/fuse.h"

#include <string.h>

static int process_of(Processes processes, int device)
{
    return processes.count ? processes.items[device < processes.count ? device : 0] : 0;
}

Transport transport_between(Processes processes, int device_count)
{
    for (int device = 1; device < device_count; device++)
        if (process_of(processes, device) != process_of(processes, 0))
            return TRANSPORT_MPI;
    return TRANSPORT_LOCAL;
}

static Transport transport_for(const Collective *c, Processes processes)
{
    for (int at = 0; at < c->team_count * c->team_size; at++)
        if (process_of(processes, c->members[at]) !=
            process_of(processes, c->members[at - at % c->team_size]))
            return TRANSPORT_MPI;
    return TRANSPORT_LOCAL;
}

/* NCCL lacks 16-bit integers and bitwise operations, and its maximum and minimum would drop NaN. */
static bool nccl_combines(Op combiner, Element element)
{
    bool is_arithmetic = combiner == OP_ADD || combiner == OP_MULTIPLY;
    bool is_extreme = combiner == OP_MAXIMUM || combiner == OP_MINIMUM;
    int bits = element_bits(element);
    if (element == ELEMENT_BOOL)
        return is_arithmetic || is_extreme || combiner == OP_AND || combiner == OP_OR;
    if (element_is(element, CLASS_INTEGER))
        return (is_arithmetic || is_extreme) && (bits == 8 || bits >= 32);
    return element_is(element, CLASS_COMPLEX) ? combiner == OP_ADD : is_arithmetic && bits >= 16;
}

static bool suits_nccl(const Collective *c, const Target *target)
{
    for (int part = 0; c->node->regions.count && part < c->part_count; part++)
        if (!nccl_combines(c->combiner, c->parts[part].element))
            return false;
    return target->isa == ISA_CUDA;
}

Transport choose_transport(const Collective *collective, const Target *target, Processes processes)
{
    return suits_nccl(collective, target) ? TRANSPORT_NCCL : transport_for(collective, processes);
}

bool has_back_end(const Node *node)
{
    return is_communication(node) &&
           (!node->regions.count || collective_combiner(node) != OP_COUNT);
}

Status add_collective(Program *program, const Node *node, Processes processes, Error *error)
{
    Arena *arena = program->module->arena;
    Collective collective;
    TRY(collective_of(arena, node, program_device_count(program), &collective, error));
    collective.transport = choose_transport(&collective, &program->target, processes);
    vec_push(arena, &program->collectives, collective);
    return OK;
}

static uint64_t hash_uses(uint64_t hash, Values values)
{
    FOR_EACH (value, values)
        hash = type_hash(hash_word(hash, (uint64_t)value->id), value->type);
    return hash;
}

/* A custom call's attributes may hold an address in its own process. */
static uint64_t hash_region(uint64_t hash, const Region *region)
{
    hash = hash_uses(hash, region->parameters);
    FOR_EACH (node, region->nodes) {
        hash = hash_uses(hash_uses(hash_word(hash, node->op), node->operands), node->results);
        if (node->op != OP_CUSTOM_CALL)
            hash = attrs_hash(hash, node->attrs);
        FOR_EACH (inner, node->regions)
            hash = hash_region(hash, inner);
    }
    return hash_uses(hash, region->results);
}

uint64_t module_signature(const Module *module)
{
    uint64_t hash = 0;
    FOR_EACH (function, module->functions)
        hash = hash_region(hash, function->body);
    return hash;
}

typedef struct Scheduler {
    Arena *scratch;
    Program *program;
    Processes processes;
    Error *error;
    const Node **follows; /* by value id: a collective that the value waits for */
} Scheduler;

static bool is_native(const Unit *unit)
{
    return unit->kind == UNIT_REFERENCE && has_back_end(unit->node);
}

/* Effects may hide in these, so nothing passes them. */
static bool is_fixed(const Unit *unit)
{
    return unit->kind == UNIT_REFERENCE || unit->kind == UNIT_CONTROL;
}

static bool follows(const Scheduler *s, Values values, const Node *collective)
{
    FOR_EACH (value, values)
        if (s->follows[value->id] == collective)
            return true;
    return false;
}

static void set_follows(const Scheduler *s, Values values, const Node *collective)
{
    FOR_EACH (value, values)
        s->follows[value->id] = collective;
}

/* Reorders units[1..count], of which units[0] is a collective, and only the last can be
 * fixed. Those that need not wait for the collective go first. If the last is a collective that
 * need not wait either, it starts before those that do, so that its transfer overlaps them. */
static void fill_gap(const Scheduler *s, Unit *units, int count)
{
    Unit *waiting = NEW_ARRAY(s->scratch, Unit, count);
    const Node *collective = units[0].node;
    int placed = 1, waiting_count = 0;
    set_follows(s, units[0].outputs, collective);
    for (int at = 1; at <= count; at++) {
        const Unit unit = units[at];
        /* An update stays after the readers of its target, so that it needs no copy. */
        bool waits = follows(s, unit.inputs, collective) || (unit.updated && waiting_count) ||
                     (is_fixed(&unit) && !is_native(&unit));
        if (waits) {
            set_follows(s, unit.outputs, collective);
            waiting[waiting_count++] = unit;
        } else {
            units[placed++] = unit;
        }
    }
    memcpy(units + placed, waiting, (size_t)waiting_count * sizeof *waiting);
}

/* The gaps are taken from last to first, so that a collective moves up past one gap at most and
 * the memory that is in flight stays bounded. */
static Status schedule_partition(const Scheduler *s, Partition *partition)
{
    Unit *units = partition->units.items;
    for (int at = 0; at < partition->units.count; at++) {
        FOR_EACH (inner, units[at].partitions)
            TRY(schedule_partition(s, inner));
        if (is_native(&units[at]))
            TRY(add_collective(s->program, units[at].node, s->processes, s->error));
    }
    for (int at = partition->units.count - 1, end = at; at >= 0; at--) {
        if (is_native(&units[at]))
            fill_gap(s, &units[at], end - at);
        end = is_fixed(&units[at]) ? at : end;
    }
    return OK;
}

Status schedule_collectives(Arena *scratch, Program *program, Partition *partition,
                            Processes processes, Error *error)
{
    if (program_device_count(program) == 1)
        return OK;
    Scheduler s = {scratch, program, processes, error,
                   NEW_ARRAY(scratch, const Node *, program->module->value_count)};
    return schedule_partition(&s, partition);
}
