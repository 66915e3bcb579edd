/* Inside manual scheduling: from device loops and allocation domains to annotations. */
#ifndef PLAIT_MANUAL_DEVICES_H
#define PLAIT_MANUAL_DEVICES_H

#include "ir/build.h"
#include "manual/manual.h"

/* In Shardy's notation, for an array whose dimensions run along those of the tensor's root axes. */
Status write_sharding(Manual *manual, const ManualTensor *tensor, Axes axes, const char **sharding);

bool has_device_loop(const ManualTensor *tensor, LoopKind kind);

/* Fails unless every device loop is the outer part of an axis, and fits its mesh. */
Status check_shardings(Manual *manual);

/* The tensor's logical axes from major to minor, by its allocation domain; none if it has none. */
Dims allocation_order(const ManualTensor *tensor);

/* A copy of `module`, in the manual's arena and only for printing, that says where its values live
 * and leaves all else to the compiler. */
Status annotate_module(Manual *manual, const Module *module, Module *annotated);

#endif
