/* The graph IR: functions of operations on immutable values, in definition order.
 *
 * A region is one block. It may use the values of the regions around it, and has no terminator:
 * what it returns is a field. The module's arena owns everything. */
#ifndef PLAIT_IR_GRAPH_H
#define PLAIT_IR_GRAPH_H

#include "ir/attr.h"
#include "ir/location.h"
#include "ir/op.h"

/* Bounds the depth of regions, tuples and attributes, the only things that code recurses on. */
enum { MAX_NESTING = 128 };

typedef struct Node Node;

typedef struct Value {
    Type type;
    Node *node; /* NULL for a region's parameter */
    int index;  /* among the node's results or the region's parameters */
    int id;     /* below the module's value_count: the key of side tables */
} Value;

typedef VEC(Value *) Values;

typedef struct Region {
    Values parameters;
    VEC(Node *) nodes;
    Values results;
} Region;

struct Node {
    Op op;
    Location location;
    Values operands, results;
    VEC(Region *) regions;
    Attrs attrs;
};

typedef struct Function {
    const char *name;
    Location location;
    bool is_public;
    Region *body;
    /* One set for each parameter and each result, or NULL when none has any. */
    Attrs *parameter_attrs, *result_attrs;
    VEC(const char *) parameter_names; /* as they were read; any may be NULL or missing */
} Function;

typedef struct Module {
    Arena *arena;
    const char *name;
    Attrs attrs;
    VEC(Function *) functions;
    int value_count;
} Module;

Module *module_create(Arena *arena, const char *name);
Function *module_add_function(Module *module, const char *name, Location location);

/* Gives NULL if there is no such function. */
Function *module_function(const Module *module, const char *name);

Value *region_add_parameter(Module *module, Region *region, Type type);

/* Appends a node with no operands, results, regions or attributes yet. */
Node *region_add_node(Module *module, Region *region, Op op, Location location);
Value *node_add_result(Module *module, Node *node, Type type);

/* The operands of `node`, then the outer values that its regions use, each of those once. */
Values node_inputs(Arena *arena, const Node *node);

static inline Value *node_operand(const Node *node, int index)
{
    return node->operands.items[index];
}

static inline Value *node_result(const Node *node, int index)
{
    return node->results.items[index];
}

/* An absent attribute reads as 0, an empty list, or "". */
int64_t node_int(const Node *node, Key key);
Ints node_ints(const Node *node, Key key);
const char *node_string(const Node *node, Key key);

/* Entry `at` of a list that may be absent, such as strides (1) or padding (0). */
int64_t node_int_at(const Node *node, Key key, int at, int64_t absent);

/* The constant that defines `value`, or NULL. */
const Literal *value_literal(const Value *value);

/* Puts the node's source line, name and types in front of the message that `error` holds. */
void error_blame(Error *error, const Node *node);

#define fail_at(error, status, node, ...)                                                          \
    (error_set((error), (status), __VA_ARGS__), error_blame((error), (node)), (status))

#endif
