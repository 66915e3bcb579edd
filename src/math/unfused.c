#define MULTIPLY_ADD "instances/unfused.inc"
#define FUNCTIONS math_unfused
#include "math/host.h"
