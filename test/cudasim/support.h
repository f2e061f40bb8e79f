/* What all parts of the stand-in use: reporting a breach, and talking to ThreadSanitizer.
 *
 * TSan must see only the order that CUDA promises. So the stand-in is compiled without it and
 * hides its own lock and data from it; each stream is a TSan fiber; and queueing work, recording
 * an event and finding one complete are the only edges. */
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/common.h"

namespace cudasim
{

extern uint64_t seed;

[[noreturn]] PRINTF_LIKE(1, 2) void breach(const char *format, ...);

/* These do nothing in a build without TSan. */
namespace tsan
{
void hide();
void unhide();
void release(const void *edge);
void acquire(const void *edge);
void access(const void *address, size_t bytes, bool is_write);
void *create_fiber();
void destroy_fiber(void *fiber);
void *enter_fiber(void *fiber); /* Returns the one that was left. Adds no edge. */
} // namespace tsan

/* For its scope, TSan sees nothing of this thread or fiber. */
struct Hidden {
    Hidden()
    {
        tsan::hide();
    }
    ~Hidden()
    {
        tsan::unhide();
    }
    Hidden(const Hidden &) = delete;
};

/* The opposite, inside a Hidden. */
struct Visible {
    Visible()
    {
        tsan::unhide();
    }
    ~Visible()
    {
        tsan::hide();
    }
    Visible(const Visible &) = delete;
};

} // namespace cudasim
