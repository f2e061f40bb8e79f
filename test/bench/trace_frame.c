/* trace_frame WORKLOAD: measures one frame with centroid between two calls of `mark`, for
 * cortex_a57.py to find in QEMU's trace. */
#include <stdlib.h>

#include "test/bench/cpu_bench.h"

__attribute__((noinline)) static void mark(void)
{
    __asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
    struct description opened;
    if (argc != 2 || !bench_open(strtoul(argv[1], NULL, 10), true, 1, 3 * MIB, &opened))
        return EXIT_FAILURE;
    mark();
    bool is_measured = bench_measure(opened.bench, &(uint32_t){0}, 1);
    mark();
    bench_close(opened.bench);
    return is_measured ? EXIT_SUCCESS : EXIT_FAILURE;
}
