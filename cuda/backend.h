/* The CUDA back end. This header needs no CUDA toolkit. */
#pragma once

#include "roi/backend.h"

enum cuda_download {
    CUDA_DOWNLOAD_AUTO, /* By kernel if the GPU has one copy engine, otherwise by copy. */
    CUDA_DOWNLOAD_BY_COPY,
    CUDA_DOWNLOAD_BY_KERNEL,
};

struct cuda_options {
    bool is_mapped; /* Kernels read the pinned ring in place, and nothing is uploaded. */
    enum cuda_download download;
};

/* Fails, with the reason, unless a kernel has just run on the GPU. */
MUST_USE struct backend *cuda_backend_create(const struct cuda_options *options, struct error *err);

/* Whether this build has the back end. */
bool cuda_is_built(void);

/* Whether it has, and the machine has an NVIDIA driver, so that a user would expect it to work. */
bool cuda_is_expected(void);
