/* What the simulator offers to the stand-ins for cuBLAS and cuDNN, which compute on the host. */
#pragma once

#include "tests/cudasim/cudasim.h"

/* Runs in the stream's order, under the simulator's lock, so it may call only cudasim_reach
 * and cudasim_describe_library_call. */
typedef void cudasim_library_fn(const void *job);

/* Copies the job. It counts as one launch, and can be captured. */
CUresult cudasim_launch_library(CUstream stream, cudasim_library_fn *run, const void *job,
                                size_t bytes);
/* The host's address of device memory. NULL, with a hazard, where a kernel could not touch it. */
void *cudasim_reach(const void *address, size_t bytes, bool write);

/* For a cudasim_library_fn. In a dry run it notes the call, and gives true. */
bool cudasim_describe_library_call(const char *name);

/* Adds descriptors to the live objects, or takes them away; and the same for handles. */
void cudasim_count_objects(int change);
void cudasim_count_handles(int change);
/* Reports a hazard. */
void cudasim_report(const char *function, const char *rule);
/* For a call that the library's manual says may wait for the whole device. It does not wait, but
 * it spoils any capture as a wait would. */
CUresult cudasim_library_may_wait_for_device(void);
