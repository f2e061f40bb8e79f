/* What roicast.h keeps opaque. */
#pragma once

#include "client/lib/decoder.h"
#include "client/lib/link.h"

struct roicast {
    struct link link;
    struct decoder decoder;
    struct error error;
};
