#define MULTIPLY_ADD "instances/fused.inc"
#define FUNCTIONS math_fused
#include "math/host.h"
