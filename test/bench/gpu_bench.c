#include "test/bench/gpu_bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/backend.h"

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *samples, size_t count, double fraction)
{
    qsort(samples, count, sizeof *samples, compare);
    return samples[(size_t)((double)(count - 1) * fraction + 0.5)];
}

bool check_sums(const struct plan *plan, const uint8_t *frames, uint32_t frame_count,
                const uint8_t *sums, const char *variant, struct error *err)
{
    struct backend *scalar = cpu_backend_create(false, err);
    if (!scalar)
        return false;
    struct backend_listener listener = backend_null_listener(NULL);
    struct batch_result result;
    uint8_t *ring = scalar->ops->allocate_frames(scalar, &plan->plane, frame_count, err);
    if (ring)
        memcpy(ring, frames, frame_count * plan->plane.bytes);

    bool is_equal = ring && backend_load(scalar, plan, frame_count, &listener, err) &&
                    scalar->ops->submit(scalar, (struct batch){0, frame_count}, err) &&
                    backend_await(scalar, NULL, &result, err) &&
                    (memcmp(result.sums, sums, frame_count * plan->sums_bytes) == 0 ||
                     error_set(err, "%s differs from the scalar reference", variant));
    scalar->ops->destroy(scalar);
    return is_equal;
}

int main(int argc, char **argv)
{
    struct gpu_options options = {10, 320 * MIB, 15, 300};
    if (argc == 2 && strcmp(argv[1], "--smoke") == 0) {
        options = (struct gpu_options){1, 0, 1, 1};
    } else if (argc > 1) {
        fputs("Usage: gpu_bench [--smoke]\n"
              "--smoke runs each variant once, to check it; its times mean nothing.\n",
              stderr);
        return ERROR_USAGE;
    }

    struct device device = {0};
    struct error err;
    bool is_done = device_open(&device, &err);
    if (is_done)
        printf("Device: %s, with %d copy engine%s\n\n", device.name, device.copy_engines,
               device.copy_engines == 1 ? "" : "s");
    is_done = is_done && gpu_bench_kernels(&device, &options, &err) &&
              gpu_bench_measurements(&device, &options, &err) &&
              gpu_bench_latency(&device, &options, &err);
    device_close(&device);

    if (!is_done)
        fprintf(stderr, "gpu_bench: %s\n", err.text);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
