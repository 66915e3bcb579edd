/* Saying where a module's values live. Meshes and shardings are kept in Shardy's text form, which
 * the shard pass reads and checks; docs/sharding.md has the syntax. */
#ifndef PLAIT_IR_ANNOTATE_H
#define PLAIT_IR_ANNOTATE_H

#include "ir/build.h"

/* The attributes of a function's parameters and results. */
#define SHARDING_ATTRIBUTE "sdy.sharding"
#define AXIS_ORDER_ATTRIBUTE "plait.axis_order"

/* Those of a pipeline, which docs/pipelines.md describes. */
#define STAGE_ATTRIBUTE "plait.stage"
#define DEVICES_ATTRIBUTE "plait.devices"
#define DONATED_ATTRIBUTE "plait.donated"
#define MERGE_BYTES_ATTRIBUTE "plait.merge_bytes"

/* `mesh` is such as `<["x"=2, "y"=4], device_ids=[...]>`. */
void module_add_mesh(Module *module, const char *name, const char *mesh);

/* Gives NULL if there is no such mesh. */
const char *module_mesh(const Module *module, const char *name);

/* `sharding` is such as `<@mesh, [{"x"}, {}]>`. */
Value *build_sharding_constraint(Builder *b, Value *x, const char *sharding);

/* Parameters count first, then results, all of which must have been added. */
void annotate_sharding(Module *module, Function *function, int place, const char *sharding);

void annotate_donation(Module *module, Function *function, int parameter);

/* The buffer of that argument or result holds its axes in this order, from major to minor. */
void annotate_axis_order(Module *module, Function *function, int place, Dims order);

#endif
