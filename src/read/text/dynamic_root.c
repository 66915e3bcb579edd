/* A broadcast whose roots are an operand, as a choice among broadcasts from fixed roots. */
#include "ir/build.h"
#include "read/text/parser.h"

/* The branches' lists of devices grow with the square of this. */
enum { MOST_LISTED = 1 << 10 };

/* Each row with its entry at `root` first, which is where a fixed root stands. */
static Literal rotate_rows(Arena *arena, const Literal *rows, int64_t root)
{
    int64_t size = rows->type.dims[1], *rotated = NEW_ARRAY(arena, int64_t, type_count(rows->type));
    for (int64_t at = 0; at < type_count(rows->type); at++)
        rotated[at] =
            load_integer(ELEMENT_I64, literal_at(rows, at - at % size + (at + root) % size));
    return literal_of(rows->type, rotated);
}

static Region *broadcast_from(const Builder *outer, Attrs attrs, Value *data, int64_t root)
{
    Arena *arena = outer->module->arena;
    Builder b = {outer->module, NEW(arena, Region), outer->location, NULL};
    Node *node = draft_node(&b, OP_COLLECTIVE_BROADCAST, &data, 1);
    FOR_EACH (attr, attrs) {
        if (attr.key == KEY_REPLICA_GROUPS)
            attr.literal = rotate_rows(arena, &attr.literal, root);
        if (attr.key != KEY_OTHER)
            draft_attr(&b, node, attr);
    }
    vec_push(arena, &b.region->results,
             build_result(&b, node, data->type.element, type_dims(data->type)));
    return b.region;
}

Values expand_dynamic_root(Parser *parser, const Draft *draft)
{
    Attrs attrs = normalize_attributes(parser, draft->attrs);
    const Attr *groups = attrs_find(attrs, KEY_REPLICA_GROUPS);
    Type rows = groups ? groups->literal.type : (Type){0};
    if (rows.element != ELEMENT_I64 || rows.rank != 2 || !type_count(rows) ||
        type_count(rows) > MOST_LISTED)
        parser_fail(parser, "a dynamic root needs replica_groups of 1 to %d devices", MOST_LISTED);
    int count = draft->result_types.count;
    Value *roots = draft->operands.count == count + 1 ? vec_last(draft->operands) : NULL;
    if (!roots || roots->type.element != ELEMENT_I32 || roots->type.rank != 1 ||
        roots->type.dims[0] != count)
        parser_fail(parser, "the last operand must hold an i32 root for each of %d results", count);
    Builder b = {parser->module, draft->parent, draft->location, NULL};
    Values results = {0};
    FOR_EACH (type, draft->result_types) {
        Value *root = build_entry(&b, roots, 0, type_at);
        Node *choice = draft_node(&b, OP_CASE, &root, 1);
        for (int64_t position = 0; position < rows.dims[1]; position++)
            vec_push(parser->arena, &choice->regions,
                     broadcast_from(&b, attrs, draft->operands.items[type_at], position));
        vec_push(parser->arena, &results, build_result(&b, choice, type.element, type_dims(type)));
    }
    return results;
}
