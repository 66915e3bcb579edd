/* From the attributes that carry shardings to annotations that fit their values. */
#include "ir/annotate.h"
#include "shard/global.h"

#include <stdlib.h>
#include <string.h>

#define TILES_ATTRIBUTE "mhlo.sharding"

bool is_marker(const Node *node, const char *target)
{
    return node->op == OP_CUSTOM_CALL && node->operands.count == 1 && node->results.count == 1 &&
           strcmp(node_string(node, KEY_CALL_TARGET_NAME), target) == 0;
}

static const char *text_named(Attrs attrs, const char *name)
{
    const Attr *attr = attrs_named(attrs, name);
    return attr && attr->kind == ATTR_STRING ? attr->string.chars : NULL;
}

static Scanner scanner_for(Global *g, const char *text)
{
    return (Scanner){g->module, &g->fleet, g->scratch, text, NULL};
}

static void fit(Scanner *s, Annotation *annotation, Type type)
{
    if (annotation->rank >= 0 && annotation->rank != type.rank)
        scan_fail(s, "it has %d dimensions, and %s has %d", annotation->rank,
                  type_string(s->scratch, type), type.rank);
    if (annotation->sharding.count && type.rank > MAX_SHARDED_RANK)
        scan_fail(s, "only a tensor of up to %d axes can be split", MAX_SHARDED_RANK);
    if (!element_is(type.element, CLASS_TENSOR))
        annotation->sharding.pending = 0;
    if (is_replicated(&annotation->sharding) && !annotation->barred && !annotation->manual)
        annotation->sharding.mesh = NULL;
}

static void fit_each(Scanner *s, Annotations list, Values values)
{
    if (list.count != values.count)
        scan_fail(s, "it is for %d values, and there are %d", list.count, values.count);
    for (int at = 0; at < list.count && !s->problem; at++)
        fit(s, &list.items[at], values.items[at]->type);
}

static Status outcome(Global *g, const Scanner *s, const char *text, const Node *node)
{
    if (!s->problem)
        return OK;
    error_set(g->error, ERR_INVALID, "the sharding %.300s cannot be used: %s", text, s->problem);
    if (node)
        error_blame(g->error, node);
    return ERR_INVALID;
}

Status read_annotation(Global *g, Attrs attrs, Type type, Annotation *annotation)
{
    const char *shardy = text_named(attrs, SHARDING_ATTRIBUTE);
    const char *text = shardy ? shardy : text_named(attrs, TILES_ATTRIBUTE);
    *annotation = (Annotation){0};
    if (!text)
        return OK;
    Scanner s = scanner_for(g, text);
    Annotations tiles = shardy ? (Annotations){0} : scan_tiles(&s);
    if (shardy || tiles.count == 1)
        *annotation = shardy ? scan_shardy(&s, NULL) : tiles.items[0];
    fit(&s, annotation, type);
    return outcome(g, &s, text, NULL);
}

/* The older notation lists open axes apart, as `unspecified_dims=[0,2]`. */
static void open_unspecified_axes(Scanner *s, const Node *node, Annotation *annotation)
{
    const char *config = text_named(node->attrs, key_name(KEY_BACKEND_CONFIG));
    s->at = config ? config : "";
    if (!scan_accept(s, "unspecified_dims=["))
        return;
    IntVec axes = scan_integers(s, 0, "]");
    FOR_EACH (axis, axes)
        annotation->closed &= ~(UINT64_C(1) << axis % MAX_RANK);
}

Status read_node_annotations(Global *g, const Node *node, Annotations *list)
{
    *list = (Annotations){0};
    bool is_constraint = node->op == OP_SHARDING_CONSTRAINT;
    const char *shardy = is_constraint ? node_string(node, KEY_SHARDING)
                                       : text_named(node->attrs, SHARDING_ATTRIBUTE);
    const char *text = shardy ? shardy : text_named(node->attrs, TILES_ATTRIBUTE);
    if (!text)
        return OK;
    Scanner s = scanner_for(g, text);
    if (is_constraint)
        vec_push(g->scratch, list, scan_shardy(&s, NULL));
    else
        *list = shardy ? scan_shardy_list(&s, NULL) : scan_tiles(&s);
    if (!shardy && list->count == 1)
        open_unspecified_axes(&s, node, &list->items[0]);
    /* What names no dimensions, such as one device, may stand for all results. */
    if (list->count && list->count != node->results.count && list->items[0].rank <= 0) {
        list->count = 1;
        while (list->count < node->results.count)
            vec_push(g->scratch, list, list->items[0]);
    }
    if (node->results.count)
        fit_each(&s, *list, node->results);
    return outcome(g, &s, text, node);
}

Status read_edge_annotations(Global *g, const Node *node, Key key, Annotations *list)
{
    const char *text = node_string(node, key);
    Scanner s = scanner_for(g, text);
    *list = scan_shardy_list(&s, node_string(node, KEY_MANUAL_AXES));
    fit_each(&s, *list, key == KEY_IN_SHARDINGS ? node->operands : node->results);
    return outcome(g, &s, text, node);
}
