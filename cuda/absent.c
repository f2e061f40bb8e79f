/* Takes the place of the rest of this folder in a build without nvcc. */
#include "cuda/backend.h"

struct backend *cuda_backend_create(const struct cuda_options *options, struct error *err)
{
    (void)options;
    error_set(err, "this roicastd was built without nvcc");
    return NULL;
}

bool cuda_is_built(void)
{
    return false;
}

bool cuda_is_expected(void)
{
    return false;
}
