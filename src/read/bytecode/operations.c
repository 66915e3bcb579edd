/* The tree of operations: a module of functions, their regions, and the values in scope. */
#include "ir/annotate.h"
#include "read/bytecode/decoder.h"
#include "read/read.h"

#include <string.h>

/* The bits that say which fields an operation has. */
enum {
    HAS_ATTRIBUTES = 0x01,
    HAS_RESULTS = 0x02,
    HAS_OPERANDS = 0x04,
    HAS_SUCCESSORS = 0x08,
    HAS_REGIONS = 0x10,
    HAS_USE_ORDERS = 0x20,
    HAS_PROPERTIES = 0x40,
};

typedef enum Role {
    ROLE_UNSUPPORTED,
    ROLE_NODE,
    ROLE_MODULE,
    ROLE_FUNCTION,
    ROLE_RETURN,
    ROLE_IDENTITY,
    ROLE_MESH,
} Role;

/* What one of the file's operation names means. */
typedef struct Meaning {
    const char *name;
    Role role;
    Op op;
    const char *properties;
} Meaning;

/* The names that are not those of VHLO's operations on values. */
static const Meaning special_ops[] = {
    {"builtin.module", .role = ROLE_MODULE},
    {"builtin.unrealized_conversion_cast", .role = ROLE_IDENTITY},
    {"sdy.manual_computation", ROLE_NODE, OP_MANUAL_COMPUTATION,
     "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", .role = ROLE_MESH},
    {"sdy.propagation_barrier", ROLE_NODE, OP_PROPAGATION_BARRIER, "allowed_direction"},
    {"sdy.reshard", ROLE_NODE, OP_SHARDING_CONSTRAINT, "sharding"},
    {"sdy.return", .role = ROLE_RETURN},
    {"sdy.sharding_constraint", ROLE_NODE, OP_SHARDING_CONSTRAINT, "sharding"},
    {"sdy.sharding_group", ROLE_NODE, OP_SHARDING_GROUP, "group_id"},
    {"vhlo.func_v1", .role = ROLE_FUNCTION},
    {"vhlo.return_v1", .role = ROLE_RETURN},
};

/* One operation as stored, up to its regions. */
typedef struct Header {
    const Meaning *meaning;
    Function *function; /* if it is one */
    Location location;
    Attrs annotations;
    Cursor properties;
    VEC(const DecodedType *) result_types;
    Values operands;
    int region_count;
    bool is_isolated; /* its regions use no outer value, and number theirs from 0 */
} Header;

typedef struct TreeBuilder {
    Decoder *decoder;
    Module *module;
    Meaning *meanings;
    /* Every open region has a run of slots, outermost first. A slot is NULL until defined. */
    Values slots;
    int first_visible; /* the slot of value number 0 */
    int next_slot;     /* of the innermost region's next value */
    int depth;
} TreeBuilder;

static void take_region(TreeBuilder *builder, Cursor *cursor, const Header *owner, Region *region);

static Meaning meaning_of(const char *name)
{
    Meaning meaning = {.name = name};
    if (vhlo_lookup(name, &meaning.op, &meaning.properties))
        meaning.role = ROLE_NODE;
    for (int at = 0; at < COUNT_OF(special_ops); at++)
        if (strcmp(name, special_ops[at].name) == 0)
            meaning = special_ops[at];
    return meaning;
}

static void define_value(TreeBuilder *builder, const Cursor *cursor, Value *value)
{
    if (builder->next_slot < builder->slots.count)
        builder->slots.items[builder->next_slot++] = value;
    else
        malformed(cursor, "a region has more values than it declares");
}

/* Gives NULL unless there is such a value yet. */
static Value *value_numbered(const TreeBuilder *builder, uint64_t number)
{
    Values slots = builder->slots;
    if (!slots.items || number >= (uint64_t)(slots.count - builder->first_visible))
        return NULL;
    return slots.items[builder->first_visible + (int)number];
}

static Values take_operands(TreeBuilder *builder, Cursor *cursor)
{
    Values operands = {0};
    for (int left = take_count(cursor); left > 0; left--) {
        Value *value = value_numbered(builder, take_varint(cursor));
        if (!value) {
            malformed(cursor, "a value is used before it is defined");
            break;
        }
        vec_push(builder->module->arena, &operands, value);
    }
    return operands;
}

/* The order of each value's uses, which matters only to MLIR. */
static void skip_use_orders(Cursor *cursor, int value_count)
{
    for (int orders = value_count > 1 ? take_count(cursor) : 1; orders > 0; orders--) {
        bool is_pairs;
        if (value_count > 1)
            take_varint(cursor);
        for (int left = checked_count(cursor, take_flagged(cursor, &is_pairs)); left > 0; left--)
            take_varint(cursor);
    }
}

static Attr take_attr_of_kind(Cursor *cursor, uint64_t index, AttrKind kind)
{
    const DecodedAttr *decoded = attr_at(cursor, index);
    if (decoded->is_known && decoded->attr.kind == kind)
        return decoded->attr;
    malformed(cursor, "an attribute is of the wrong kind");
    return kind == ATTR_STRING ? (Attr){.string = {"", 0}} : (Attr){.members = {0}};
}

static Header take_header(TreeBuilder *builder, Cursor *cursor)
{
    static const Meaning nothing = {.name = ""};
    Decoder *decoder = builder->decoder;
    int name = take_index(cursor, decoder->op_names.count), fields = take_byte(cursor);
    Header header = {.meaning = name < 0 ? &nothing : &builder->meanings[name]};
    header.location = location_at(cursor, take_varint(cursor));
    if (fields & HAS_ATTRIBUTES)
        header.annotations = take_attr_of_kind(cursor, take_varint(cursor), ATTR_DICT).members;
    int properties = fields & HAS_PROPERTIES ? take_index(cursor, decoder->properties.count) : -1;
    header.properties =
        properties < 0 ? take_bytes(cursor, 0) : decoder->properties.items[properties];
    for (int left = fields & HAS_RESULTS ? take_count(cursor) : 0; left > 0; left--)
        vec_push(decoder->scratch, &header.result_types, type_at(cursor, take_varint(cursor)));
    if (fields & HAS_OPERANDS)
        header.operands = take_operands(builder, cursor);
    if (fields & HAS_SUCCESSORS)
        malformed(cursor, "an operation branches to a block");
    if (fields & HAS_USE_ORDERS)
        skip_use_orders(cursor, header.result_types.count);
    if (fields & HAS_REGIONS)
        header.region_count = checked_count(cursor, take_flagged(cursor, &header.is_isolated));
    return header;
}

static void refuse_operation(TreeBuilder *builder, const Header *header, const char *problem)
{
    enum { MOST_TYPES_SHOWN = 4 };
    const Meaning *meaning = header->meaning;
    if (header->function) {
        refuse(builder->decoder, ERR_UNSUPPORTED, header->location, "function @%.200s: %s",
               header->function->name, problem);
        return;
    }
    Text types = {.arena = builder->decoder->scratch};
    for (int at = 0; at < header->operands.count && at < MOST_TYPES_SHOWN; at++) {
        text_add(&types, at ? ", " : "");
        type_print(&types, header->operands.items[at]->type);
    }
    text_add(&types, header->operands.count > MOST_TYPES_SHOWN ? ", ...) -> (" : ") -> (");
    for (int at = 0; at < header->result_types.count && at < MOST_TYPES_SHOWN; at++)
        text_printf(&types, "%s%s", at ? ", " : "", header->result_types.items[at]->spelling);
    text_add(&types, header->result_types.count > MOST_TYPES_SHOWN ? ", ..." : "");
    refuse(builder->decoder, ERR_UNSUPPORTED, header->location, "%s (%.500s): %s",
           meaning->role == ROLE_NODE ? op_name(meaning->op) : meaning->name, text_string(&types),
           problem);
}

static Type value_type(TreeBuilder *builder, const Header *owner, const DecodedType *type)
{
    if (type->form == FORM_VALUE)
        return type->type;
    if (!failed(builder->decoder))
        refuse_operation(builder, owner,
                         arena_printf(builder->decoder->scratch, "the type %.300s is not supported",
                                      type->spelling));
    return type_scalar(ELEMENT_TOKEN);
}

/* Fills a node's `regions`. Without them, it reads the body of a function or of the module. */
static void take_regions(TreeBuilder *builder, Cursor *cursor, const Header *header,
                         Region **regions)
{
    int first_visible = builder->first_visible, id;
    Cursor section;
    if (header->is_isolated) {
        section = take_section(cursor, &id);
        cursor = &section;
        builder->first_visible = builder->slots.count;
        if (id != SECTION_OPERATIONS)
            malformed(cursor, "regions are in the wrong kind of section");
    }
    /* The module's region and a function's body are not nesting. */
    if (++builder->depth > MAX_NESTING + 1 && header->region_count)
        refuse_operation(builder, header, "regions nest too deeply");
    Region *body = header->function ? header->function->body : NULL;
    for (int at = 0; at < header->region_count && !failed(builder->decoder); at++)
        take_region(builder, cursor, header, regions ? regions[at] : body);
    builder->depth--;
    builder->first_visible = first_visible;
}

static void take_node(TreeBuilder *builder, Cursor *cursor, Header *header, Region *region)
{
    Module *module = builder->module;
    Node *node = region_add_node(module, region, header->meaning->op, header->location);
    node->operands = header->operands;
    FOR_EACH (type, header->result_types)
        node_add_result(module, node, value_type(builder, header, type));
    vhlo_take_properties(&header->properties, header->meaning->properties, node);
    FOR_EACH (annotation, header->annotations)
        vec_push(module->arena, &node->attrs, annotation);
    for (int at = 0; at < header->region_count; at++)
        vec_push(module->arena, &node->regions, NEW(module->arena, Region));
    take_regions(builder, cursor, header, node->regions.items);
    /* A composite means its decomposition; its regions only describe it. */
    if (node->op == OP_COMPOSITE)
        node->regions.count = 0;
    FOR_EACH (result, node->results)
        define_value(builder, cursor, result);
}

/* The attributes of each of `count` parameters or results, from a list of dictionaries. */
static Attrs *attrs_of_each(TreeBuilder *builder, const Cursor *cursor, Attrs list, int count)
{
    Attrs *each = NULL;
    for (int at = 0; at < list.count; at++) {
        if (list.count != count || list.items[at].kind != ATTR_DICT) {
            malformed(cursor, "a function's attributes do not fit its signature");
            return NULL;
        }
        if (!list.items[at].members.count)
            continue;
        each = each ? each : NEW_ARRAY(builder->module->arena, Attrs, count);
        each[at] = list.items[at].members;
    }
    return each;
}

static void take_function(TreeBuilder *builder, Cursor *cursor, Header *header)
{
    Cursor *stored = &header->properties;
    Attrs parameter_attrs = take_attr_of_kind(stored, take_varint(stored), ATTR_LIST).members;
    take_varint(stored); /* the signature, which the body repeats */
    Attrs result_attrs = take_attr_of_kind(stored, take_varint(stored), ATTR_LIST).members;
    const char *name = take_attr_of_kind(stored, take_varint(stored), ATTR_STRING).string.chars;
    Attr visibility = take_attr_of_kind(stored, take_varint(stored), ATTR_STRING);
    Function *function = module_add_function(builder->module, name, header->location);
    function->is_public =
        !visibility.string.length || strcmp(visibility.string.chars, "public") == 0;
    header->function = function;
    Region *body = function->body;
    take_regions(builder, cursor, header, NULL);
    function->parameter_attrs =
        attrs_of_each(builder, stored, parameter_attrs, body->parameters.count);
    function->result_attrs = attrs_of_each(builder, stored, result_attrs, body->results.count);
}

static void take_mesh(TreeBuilder *builder, Cursor *stored)
{
    Attr mesh = take_attr_of_kind(stored, take_varint(stored), ATTR_STRING);
    Attr name = take_attr_of_kind(stored, take_varint(stored), ATTR_STRING);
    module_add_mesh(builder->module, name.string.chars, mesh.string.chars);
}

/* Gives true for the operation that ends `region`, which is NULL in the module itself. */
static bool take_operation(TreeBuilder *builder, Cursor *cursor, Region *region)
{
    Header header = take_header(builder, cursor);
    Role role = header.meaning->role;
    int result_count = header.result_types.count;
    if (failed(builder->decoder))
        return false;
    if (role == ROLE_UNSUPPORTED || role == ROLE_MODULE) {
        refuse_operation(builder, &header, "this operation is not supported");
    } else if (role == ROLE_NODE && region) {
        take_node(builder, cursor, &header, region);
    } else if (role == ROLE_FUNCTION && !region && header.region_count == 1) {
        take_function(builder, cursor, &header);
    } else if (role == ROLE_RETURN && region && !header.region_count) {
        region->results = header.operands;
        return true;
    } else if (role == ROLE_IDENTITY && header.operands.count == result_count) {
        FOR_EACH (operand, header.operands)
            define_value(builder, cursor, operand);
    } else if (role == ROLE_MESH && !region && !header.region_count) {
        take_mesh(builder, &header.properties);
    } else {
        malformed(cursor, "an operation is out of place");
    }
    return false;
}

static void take_parameters(TreeBuilder *builder, Cursor *cursor, const Header *owner,
                            Region *region)
{
    int count = take_count(cursor);
    for (int at = 0; at < count && !failed(builder->decoder); at++) {
        bool has_location;
        Type type =
            value_type(builder, owner, type_at(cursor, take_flagged(cursor, &has_location)));
        const char *name = has_location ? location_at(cursor, take_varint(cursor)).name : NULL;
        if (owner->function)
            vec_push(builder->module->arena, &owner->function->parameter_names, name);
        define_value(builder, cursor, region_add_parameter(builder->module, region, type));
    }
    if (take_byte(cursor))
        skip_use_orders(cursor, count);
}

static void take_block(TreeBuilder *builder, Cursor *cursor, const Header *owner, Region *region)
{
    bool has_parameters, has_ended = false;
    int left = checked_count(cursor, take_flagged(cursor, &has_parameters));
    if (has_parameters && region)
        take_parameters(builder, cursor, owner, region);
    for (; left > 0 && !has_ended && !failed(builder->decoder); left--)
        has_ended = take_operation(builder, cursor, region);
    if (left > 0 || (region && !has_ended))
        malformed(cursor, "a region does not end with its return");
}

static void take_region(TreeBuilder *builder, Cursor *cursor, const Header *owner, Region *region)
{
    uint64_t block_count = take_varint(cursor);
    if (block_count != 1 && !failed(builder->decoder))
        refuse_operation(builder, owner,
                         block_count ? "it has a region of several blocks" : "it has no body");
    int outer_count = builder->slots.count, outer_next = builder->next_slot;
    for (int left = take_count(cursor); left > 0; left--)
        vec_push(builder->decoder->scratch, &builder->slots, NULL);
    builder->next_slot = outer_count;
    take_block(builder, cursor, owner, region);
    if (builder->next_slot != builder->slots.count)
        malformed(cursor, "a region has fewer values than it declares");
    builder->slots.count = outer_count;
    builder->next_slot = outer_next;
}

static void take_module(TreeBuilder *builder, Cursor *cursor)
{
    bool has_parameters, has_name = false;
    uint64_t op_count = take_flagged(cursor, &has_parameters);
    Header header = take_header(builder, cursor);
    if (op_count != 1 || header.meaning->role != ROLE_MODULE || header.region_count != 1) {
        malformed(cursor, "the file does not hold one module");
        return;
    }
    Cursor *stored = &header.properties;
    uint64_t name = bytes_left(stored) ? take_flagged(stored, &has_name) : 0;
    if (has_name)
        builder->module->name = take_attr_of_kind(stored, name, ATTR_STRING).string.chars;
    builder->module->attrs = header.annotations;
    take_regions(builder, cursor, &header, NULL);
}

Status read_bytecode(Arena *arena, const char *name, const void *bytes, size_t size,
                     Module **module, Error *error)
{
    const uint8_t *start = size ? bytes : "";
    Decoder decoder = {arena, arena_child(arena), name, start, .error = error};
    Cursor operations = open_container((Cursor){&decoder, start, start + size});
    TreeBuilder builder = {.decoder = &decoder, .module = module_create(arena, name)};
    builder.meanings = NEW_ARRAY(decoder.scratch, Meaning, decoder.op_names.count);
    for (int at = 0; at < decoder.op_names.count; at++)
        builder.meanings[at] = meaning_of(decoder.op_names.items[at]);
    take_module(&builder, &operations);
    arena_destroy(decoder.scratch);
    if (!failed(&decoder))
        *module = builder.module;
    return decoder.status;
}
