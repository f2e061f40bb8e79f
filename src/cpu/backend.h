/* The CPU back end. `submit` does the work on the calling thread. */
#pragma once

#include "roi/backend.h"

/* With `use_simd`, the fastest kernels that this processor runs; otherwise the scalar reference. */
MUST_USE struct backend *cpu_backend_create(bool use_simd, struct error *err);
