/* A back end that stands in for another, for programs that are only to be explained. */
#ifndef PLAIT_BACKEND_STAND_IN_H
#define PLAIT_BACKEND_STAND_IN_H

#include "backend/backend.h"

/* It has the name and the target of `real`, and never opens a device. Loading does nothing, and
 * whatever would give a result fails. */
Backend stand_in_for(const Backend *real);

#endif
