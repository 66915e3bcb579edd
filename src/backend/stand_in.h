/* Back ends that stand in for one whose device cannot be had. */
#ifndef PLAIT_BACKEND_STAND_IN_H
#define PLAIT_BACKEND_STAND_IN_H

#include "backend/backend.h"

/* It has the name and the target of `real`, and never opens a device. Loading does nothing, and
 * whatever would give a result fails. */
Backend stand_in_for(const Backend *real);

/* Takes the place of a driver that the child of a fork must not call. Giving things up does
 * nothing, and all else fails. */
Backend unusable_in_child(const Backend *real);

#endif
