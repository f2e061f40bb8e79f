/* cudasim stands in for the CUDA runtime in tests, and only there. docs/internals/testing.md says
 * what it shows and what it cannot. This header is how a test steers it; a whole program is steered
 * by:
 *
 *   CUDASIM_SEED=N            the order of threads, blocks and stream work; printed at the start
 *   CUDASIM_PROFILE=NAME      discrete, or tx2
 *   CUDASIM_DRIVER=N          the driver's version, such as 10020
 *   CUDASIM_DEVICE_BYTES=N    the most that one cudaMalloc gives
 *   CUDASIM_FAIL=CALL:N       the Nth call of that name fails; `cuda` counts every call, and
 *                             `memory` the daemon's own allocations
 *   CUDASIM_FAULT=N           the Nth kernel launched while streaming raises a sticky error
 *   CUDASIM_HANG=N            that kernel never ends
 *   CUDASIM_COUNT_PINNED_READS if set, reads of pinned memory by the capture or process thread are
 *                             counted and reported at the exit; otherwise the first is a breach
 *
 * A breach of the rules prints "cudasim: ..." with the seed, and aborts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum cudasim_profile { CUDASIM_DISCRETE, CUDASIM_TX2 };

enum cudasim_work {
    CUDASIM_UPLOAD,
    CUDASIM_DOWNLOAD,
    CUDASIM_DEVICE_COPY,
    CUDASIM_KERNEL,
    CUDASIM_HOST_FUNCTION,
    CUDASIM_RECORD,
    CUDASIM_WAIT,
    CUDASIM_WORK_COUNT,
};

/* `kernel` is NULL for other work. */
typedef int64_t cudasim_duration(enum cudasim_work work, const void *kernel);

/* Starts afresh, at time 0, when no stream, event or memory is left. `seed` is added to
 * CUDASIM_SEED. Without `duration`, work takes a random time and runs by itself. With it, work
 * competes for the profile's engines, and the clock stands still but for cudasim_run_until and
 * calls that block. */
void cudasim_reset(enum cudasim_profile profile, uint64_t seed, cudasim_duration *duration);

/* Returns when all that is due by then has happened. */
void cudasim_run_until(int64_t time_ns);

/* Until the next reset, the clock runs on by this much before each call has its effect. */
typedef int64_t cudasim_call_cost(const char *call);
void cudasim_charge_calls(cudasim_call_cost *cost);

struct cudasim_counts {
    int64_t now_ns;
    uint64_t calls, uploaded_bytes, allocated_device_bytes;
    uint64_t batches; /* Whose `submit` has returned. */
    /* Work of each kind. A kernel is running from its first block to its last. */
    uint64_t queued[CUDASIM_WORK_COUNT], running[CUDASIM_WORK_COUNT], finished[CUDASIM_WORK_COUNT];
    int64_t last_finished_ns[CUDASIM_WORK_COUNT];
};

struct cudasim_counts cudasim_count(void);
void cudasim_count_batch(void); /* For wrappers.c. */

struct cudasim_launch {
    const void *kernel;
    uint64_t blocks;
    uint64_t reading_warps; /* Those that loaded a pixel. Only the TSan build counts them. */
};

/* Until the next reset, races in kernels are not looked for, which is slow on large frames. */
void cudasim_only_count_reads(void);

/* Of the last 16 kernels that finished, the one with `age` after it. */
struct cudasim_launch cudasim_recall_launch(uint32_t age);

/* While it is on, this thread may not allocate, create or block. wrappers.c turns it on inside a
 * back end's `submit` and `collect`. */
void cudasim_set_streaming(bool is_streaming);

/* How this thread may read pinned memory, even if it is the capture or the process thread. Returns
 * what was allowed before. */
enum cudasim_reads { CUDASIM_NO_READS, CUDASIM_COPIES, CUDASIM_ANY_READS };
enum cudasim_reads cudasim_allow_pinned_reads(enum cudasim_reads reads);

/* A breach, if this thread is the one that is streaming. */
void cudasim_note_host_allocation(const char *what);

/* Counts one call of the group, and says whether CUDASIM_FAIL names it. */
bool cudasim_should_fail(const char *group);

#ifdef __cplusplus
}
#endif
