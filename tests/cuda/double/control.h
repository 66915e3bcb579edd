/* How a test steers the double of NVIDIA's libraries. These variables describe its machine:
 *
 *   CUDA_DOUBLE_DEVICES      4       CUDA_DOUBLE_DRIVER      the headers' version
 *   CUDA_DOUBLE_CAPABILITY   90      CUDA_DOUBLE_MEMORY      bytes on each device, 8 GiB
 *   CUDA_DOUBLE_PROCESSORS   132     CUDA_DOUBLE_CROWDED     1 for an occupancy of zero
 *
 * With CUDA_DOUBLE_ALSO_REAL=1, the real NVRTC must take each source too, for sm_80 and sm_90.
 * A caller who breaks a documented rule ends the process, with a message. */
#ifndef PLAIT_TESTS_CUDA_CONTROL_H
#define PLAIT_TESTS_CUDA_CONTROL_H

/* The `nth` call from now whose name starts with `prefix`, counting from 1, gives `code` and does
 * nothing. Calls that destroy things are not counted. */
void double_fail(const char *prefix, int nth, int code);

/* Whether that failure is yet to happen; it then never does. */
int double_disarm(void);

/* How often the function with this name has been called. */
long double_calls(const char *name);

/* Contexts, streams, allocations and all else that has been made and not destroyed. */
long double_objects(void);

/* While they are held, a stream that is polled makes no progress. */
void double_hold_streams(int holds);

/* From now on NCCL's operations never finish, and its communicators report `code`. */
void double_stall_nccl(int is_stalled, int code);

#endif
