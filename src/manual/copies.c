/* A promoted tensor holds each element once for every point of the axes that it gained. A reader
 * wants the copy that was made on its own trip of the loops that they share. */
#include "manual/arrange.h"

typedef struct Tracer {
    Manual *manual;
    const Stage *reader;
    /* From each one's axes to indices in the reader's root variables. */
    PointerMap of_reader, of_producer;
} Tracer;

/* Derives the parts of a split or merge from the whole, or else the whole from the parts. */
static void relate(Manual *manual, PointerMap *known, const Transform *transform, bool from_whole)
{
    IndexPool *pool = &manual->pool->indices;
    const Index *whole = map_get(known, transform->whole),
                *inner = map_get(known, transform->inner);
    const Index *outer = transform->outer ? map_get(known, transform->outer) : NULL;
    int64_t extent = transform->inner->extent;
    bool resizes = transform->kind == TRANSFORM_RESIZE;
    if (from_whole && whole && resizes) {
        map_set(manual->arena, known, transform->inner,
                index_affine(pool, whole, 1, transform->before));
    } else if (from_whole && whole) {
        map_set(manual->arena, known, transform->outer, index_div(pool, whole, extent));
        map_set(manual->arena, known, transform->inner, index_mod(pool, whole, extent));
    } else if (!from_whole && inner && (outer || resizes)) {
        map_set(manual->arena, known, transform->whole,
                resizes ? index_affine(pool, inner, 1, -transform->before)
                        : index_scale_add(pool, outer, extent, inner));
    }
}

/* A split of which only one part is shared is taken to be the reader's split with that part. */
static void match_split(Tracer *tracer, const Transform *split)
{
    const Index *outer = map_get(&tracer->of_producer, split->outer);
    const Index *inner = map_get(&tracer->of_producer, split->inner);
    FOR_EACH (other, tracer->reader->transforms) {
        if (other->kind != TRANSFORM_SPLIT || other->whole->extent != split->whole->extent ||
            other->inner->extent != split->inner->extent)
            continue;
        if ((outer && outer == map_get(&tracer->of_reader, other->outer)) ||
            (inner && inner == map_get(&tracer->of_reader, other->inner)))
            map_set(tracer->manual->arena, &tracer->of_producer, split->whole,
                    map_get(&tracer->of_reader, other->whole));
    }
}

Status locate_copy(Manual *manual, const ManualTensor *producer, const ManualTensor *reader,
                   const Index **copy)
{
    Tracer tracer = {.manual = manual, .reader = reader->stage};
    FOR_EACH (axis, reader->stage->definition.axes)
        map_set(manual->arena, &tracer.of_reader, axis, axis->variable);
    FOR_EACH (axis, reader->gained)
        map_set(manual->arena, &tracer.of_reader, axis, axis->variable);
    FOR_EACH (transform, reader->stage->transforms)
        relate(manual, &tracer.of_reader, transform, transform->kind != TRANSFORM_MERGE);
    const Stage *stage = producer->stage;
    FOR_EACH (loop, reader->stage->loops)
        if (loop_at < FIRST_LOOP + producer->position && loop_at < stage->loops.count)
            map_set(manual->arena, &tracer.of_producer, stage->loops.items[loop_at].axis,
                    map_get(&tracer.of_reader, loop.axis));
    for (int t = stage->transforms.count - 1; t >= 0; t--) {
        const Transform *transform = stage->transforms.items[t];
        relate(manual, &tracer.of_producer, transform, transform->kind == TRANSFORM_MERGE);
        if (transform->kind == TRANSFORM_SPLIT && !map_get(&tracer.of_producer, transform->whole))
            match_split(&tracer, transform);
    }
    *copy = index_constant(&manual->pool->indices, 0);
    FOR_EACH (axis, producer->gained) {
        const Index *index = map_get(&tracer.of_producer, axis);
        if (!index)
            return misuse(manual, "%s was promoted to loops that its reader %s does not have",
                          producer->name, reader->name);
        *copy = index_scale_add(&manual->pool->indices, *copy, axis->extent, index);
    }
    return OK;
}
