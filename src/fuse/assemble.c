/* From a group of anchors to a fusion: one frame of axes, and definitions in phases. */
#include "fuse/group.h"

#include "base/arith.h"
#include "fuse/attention.h"

enum { MOST_FRAME_AXES = 24 };

typedef struct Member {
    const Anchor *anchor;
    Placement placement;
    int phase;
    int last_read; /* the latest phase that needs it; -1 if none does */
    Definition definition;
} Member;

typedef struct Assembly {
    Arena *arena;
    const Unit *unit;
    Fusion *fusion;
    Member *members;
    int member_count;
    const Member *current;
    const Index *position; /* of the current member, in the frame */
} Assembly;

static Member *member_giving(const Assembly *assembly, const Value *value)
{
    const Anchor *anchor = assembly->unit->group->fuser->values[value->id].anchor;
    for (int m = 0; anchor && anchor->group == assembly->unit->group; m++)
        if (assembly->members[m].anchor == anchor)
            return &assembly->members[m];
    return NULL;
}

static const Tensor *find_output(const Assembly *assembly, const Value *value)
{
    FOR_EACH (output, assembly->fusion->outputs)
        if (output->value == value)
            return output;
    return NULL;
}

/* Work on kept axes takes the even phases, and passes over the whole frame the odd ones. */
static bool suits_phase(const Member *member, int phase)
{
    return (phase % 2 == 0) == (member->placement == PLACED_KEPT);
}

static void assign_earliest_phases(Assembly *assembly)
{
    for (int m = 0; m < assembly->member_count; m++) {
        Member *member = &assembly->members[m];
        FOR_EACH (read, member->anchor->reads) {
            const Member *writer = member_giving(assembly, read->tensor->value);
            if (writer)
                member->phase = (int)max_i64(
                    member->phase,
                    writer->phase + !reads_same_point(member->anchor, read, writer->anchor));
        }
        member->phase += !suits_phase(member, member->phase);
    }
}

/* A map that only this kernel reads waits for its first reader, so that it is kept no longer than
 * it must be, and often not at all. */
static void delay_private_maps(Assembly *assembly)
{
    int *deadlines = NEW_ARRAY(assembly->arena, int, assembly->member_count);
    for (int m = assembly->member_count - 1; m >= 0; m--) {
        Member *member = &assembly->members[m];
        bool is_wanted = false;
        FOR_EACH (result, member->anchor->node->results)
            is_wanted |= find_output(assembly, result) != NULL;
        if (is_wanted)
            member->last_read = INT32_MAX;
        else if (member->last_read < 0)
            continue;
        else if (member->anchor->role == ROLE_INLINE)
            member->phase = deadlines[m] - !suits_phase(member, deadlines[m]);
        FOR_EACH (read, member->anchor->reads) {
            Member *writer = member_giving(assembly, read->tensor->value);
            if (!writer)
                continue;
            int *deadline = &deadlines[writer - assembly->members];
            int latest = member->phase - !reads_same_point(member->anchor, read, writer->anchor);
            *deadline = writer->last_read < 0 || latest < *deadline ? latest : *deadline;
            writer->last_read = (int)max_i64(writer->last_read, member->phase);
        }
    }
}

static const Index *place_in_frame(void *context, const Index *index)
{
    Assembly *assembly = context;
    return index_replace(&assembly->fusion->pool->indices, index,
                         assembly->current->anchor->position, assembly->position);
}

static const Expr *resolve_read(void *context, const Tensor *tensor, const Index *position)
{
    Assembly *assembly = context;
    ExprPool *pool = assembly->fusion->pool;
    const Member *writer = member_giving(assembly, tensor->value);
    if (!writer)
        return NULL;
    const Definition *definition = &writer->definition;
    if (definition->kind == DEFINE_MAP && writer->phase == assembly->current->phase)
        return definition->values.items[0];
    const Expr *held = expr_read(pool, definition->results.items[tensor->value->index], position);
    return expr_convert(pool, tensor->element, held);
}

static void define_member(Assembly *assembly, Member *member)
{
    Fusion *fusion = assembly->fusion;
    Axes kept = axes_without(assembly->arena, fusion->frame, fusion->reduced);
    Definition *definition = &member->definition;
    *definition = member->anchor->definition;
    definition->phase = member->phase;
    definition->axes = member->placement == PLACED_KEPT ? kept : fusion->frame;
    if (definition->kind != DEFINE_MAP)
        definition->reduced = member->placement == PLACED_ACROSS ? kept : fusion->reduced;
    assembly->current = member;
    assembly->position = axes_position(fusion->pool, definition->axes);
    definition_rewrite(&(Rewriter){fusion->pool, assembly, place_in_frame, resolve_read, {{0}}},
                       definition);
    FOR_EACH (result, member->anchor->node->results) {
        /* A reduction accumulates in a place and a type of its own. */
        const Tensor *tensor =
            definition->kind == DEFINE_REDUCE ? NULL : find_output(assembly, result);
        if (!tensor)
            tensor =
                tensor_create(assembly->arena, definition->values.items[result_at]->element,
                              axes_product(definition->axes) / axes_product(definition->reduced));
        vec_push(assembly->arena, &definition->results, tensor);
    }
}

/* Notes, for each axis, an inner extent at which cutting it would remove a division. */
static void find_cuts(const Fusion *fusion, const Index *index, int64_t *cuts)
{
    for (int t = 0; t < index->term_count; t++)
        find_cuts(fusion, index->terms[t].atom, cuts);
    if (index->kind != INDEX_DIV && index->kind != INDEX_MOD)
        return;
    find_cuts(fusion, index->left, cuts);
    FOR_EACH (axis, fusion->frame) {
        int64_t stride;
        if (!index_stride(index->left, axis->variable, &stride) || !stride)
            continue;
        int64_t inner = index->constant / gcd_i64(index->constant, stride);
        if (inner > 1 && inner < axis->extent && axis->extent % inner == 0)
            cuts[axis_at] = max_i64(cuts[axis_at], inner);
    }
}

/* Cuts the frame's axes where the members' shapes divide them; says whether it did. */
static bool refine_frame(Assembly *assembly)
{
    Fusion *fusion = assembly->fusion;
    if (fusion->kind == FUSION_MATMUL || 2 * fusion->frame.count > MOST_FRAME_AXES)
        return false;
    int64_t cuts[MOST_FRAME_AXES] = {0};
    ExprSet all = {.arena = assembly->arena};
    for (int m = 0; m < assembly->member_count; m++) {
        const Definition *definition = &assembly->members[m].definition;
        definition_collect(&all, definition);
        if (definition->target)
            find_cuts(fusion, definition->target, cuts);
    }
    FOR_EACH (expr, all.nodes)
        if (expr->index)
            find_cuts(fusion, expr->index, cuts);
    Axes frame = {0}, reduced = {0};
    FOR_EACH (axis, fusion->frame) {
        int64_t cut = cuts[axis_at];
        const Axis *parts[] = {cut ? axis_create(fusion->pool, axis->extent / cut) : axis,
                               cut ? axis_create(fusion->pool, cut) : NULL};
        for (int p = 0; p < 2 && parts[p]; p++) {
            vec_push(assembly->arena, &frame, parts[p]);
            if (axes_find(fusion->reduced, axis) >= 0)
                vec_push(assembly->arena, &reduced, parts[p]);
        }
    }
    bool changed = frame.count > fusion->frame.count;
    fusion->frame = frame;
    fusion->reduced = reduced;
    return changed;
}

/* The maps of one phase over the same axes are one definition, so that all read before any writes.
 */
static void add_to_map(Assembly *assembly, int phase, Axes axes, const Index *target,
                       const Tensor *result, const Expr *value)
{
    Fusion *fusion = assembly->fusion;
    int at = 0;
    for (; at < fusion->definitions.count; at++) {
        const Definition *known = &fusion->definitions.items[at];
        if (known->kind == DEFINE_MAP && known->phase == phase && axes_equal(known->axes, axes) &&
            known->target == target)
            break;
    }
    if (at == fusion->definitions.count)
        vec_push(assembly->arena, &fusion->definitions,
                 (Definition){.phase = phase, .axes = axes, .target = target});
    vec_push(assembly->arena, &fusion->definitions.items[at].results, result);
    vec_push(assembly->arena, &fusion->definitions.items[at].values, value);
}

static void add_result_copies(Assembly *assembly, const Member *member)
{
    ExprPool *pool = assembly->fusion->pool;
    const Definition *definition = &member->definition;
    Axes kept = axes_without(assembly->arena, definition->axes, definition->reduced);
    FOR_EACH (result, member->anchor->node->results) {
        const Tensor *output = find_output(assembly, result);
        const Expr *held =
            expr_read(pool, definition->results.items[result_at], axes_position(pool, kept));
        if (!output)
            continue;
        held = expr_convert(pool, output->element, held);
        if (definition->is_running)
            add_to_map(assembly, member->phase, definition->axes, definition->target, output, held);
        else
            add_to_map(assembly, member->phase + 1, kept, NULL, output, held);
    }
}

static void list_phase(Assembly *assembly, int phase)
{
    for (int m = 0; m < assembly->member_count; m++) {
        const Member *member = &assembly->members[m];
        Definition definition = member->definition;
        if (definition.is_running)
            definition.target = NULL; /* it passes to the map that writes each step out */
        if (definition.kind != DEFINE_MAP && member->phase == phase && member->last_read >= 0)
            vec_push(assembly->arena, &assembly->fusion->definitions, definition);
    }
    for (int m = 0; m < assembly->member_count; m++) {
        const Member *member = &assembly->members[m];
        const Definition *definition = &member->definition;
        if (definition->kind == DEFINE_MAP && member->phase == phase && member->last_read > phase)
            add_to_map(assembly, phase, definition->axes, definition->target,
                       definition->results.items[0], definition->values.items[0]);
        if (definition->kind == DEFINE_REDUCE && member->phase + 1 == phase)
            add_result_copies(assembly, member);
    }
}

static void list_inputs(Assembly *assembly)
{
    Fusion *fusion = assembly->fusion;
    ExprSet all = {.arena = assembly->arena};
    FOR_EACH (definition, fusion->definitions)
        definition_collect(&all, &definition);
    FOR_EACH (expr, all.nodes)
        if (expr->tensor && expr->tensor->value &&
            tensors_find(fusion->outputs, expr->tensor) < 0 &&
            tensors_find(fusion->inputs, expr->tensor) < 0)
            vec_push(assembly->arena, &fusion->inputs, expr->tensor);
}

static Fusion *empty_fusion(Arena *arena, const Unit *unit)
{
    static const FusionKind kinds[] = {[ROLE_INLINE] = FUSION_POINTWISE,
                                       [ROLE_REDUCE] = FUSION_REDUCTION,
                                       [ROLE_MATMUL] = FUSION_MATMUL,
                                       [ROLE_SCAN] = FUSION_SCAN,
                                       [ROLE_UPDATE] = FUSION_UPDATE};
    const Group *group = unit->group;
    Fusion *fusion = NEW(arena, Fusion);
    *fusion = (Fusion){.kind = kinds[group->role],
                       .pool = expr_pool_create(arena),
                       .is_persistent = group->is_persistent};
    for (int a = 0; a < group->frame.rank; a++) {
        vec_push(arena, &fusion->frame, axis_create(fusion->pool, group->frame.extents[a]));
        if (group->frame.reduced >> a & 1)
            vec_push(arena, &fusion->reduced, vec_last(fusion->frame));
    }
    FOR_EACH (value, unit->outputs) {
        Tensor output = {value->type.element, type_count(value->type), value};
        vec_push(arena, &fusion->outputs, COPY_ARRAY(arena, &output, 1));
    }
    return fusion;
}

Fusion *fusion_of(Arena *arena, const Unit *unit)
{
    const Group *group = unit->group;
    Assembly assembly = {.arena = arena,
                         .unit = unit,
                         .fusion = empty_fusion(arena, unit),
                         .members = NEW_ARRAY(arena, Member, group->members.count),
                         .member_count = group->members.count};
    if (group->attention) {
        assemble_attention(assembly.fusion, group->attention);
        list_inputs(&assembly);
        return assembly.fusion;
    }
    FOR_EACH (anchor, group->members)
        assembly.members[anchor_at] = (Member){
            .anchor = anchor, .placement = placement_in(&group->frame, anchor), .last_read = -1};
    assign_earliest_phases(&assembly);
    delay_private_maps(&assembly);
    int last_phase = 0;
    do {
        for (int m = 0; m < assembly.member_count; m++) {
            define_member(&assembly, &assembly.members[m]);
            last_phase = (int)max_i64(last_phase, assembly.members[m].phase + 1);
        }
    } while (refine_frame(&assembly));
    for (int phase = 0; phase <= last_phase; phase++)
        list_phase(&assembly, phase);
    list_inputs(&assembly);
    return assembly.fusion;
}
