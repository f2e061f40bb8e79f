#include "test/cudasim/support.h"

#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#define OPTIONAL __attribute__((weak))

extern "C" {
OPTIONAL void AnnotateIgnoreReadsBegin(const char *file, int line);
OPTIONAL void AnnotateIgnoreReadsEnd(const char *file, int line);
OPTIONAL void AnnotateIgnoreSyncBegin(const char *file, int line);
OPTIONAL void AnnotateIgnoreSyncEnd(const char *file, int line);
OPTIONAL void __tsan_release(void *address);
OPTIONAL void __tsan_acquire(void *address);
OPTIONAL void __tsan_read_range(void *address, size_t bytes);
OPTIONAL void __tsan_write_range(void *address, size_t bytes);
OPTIONAL void *__tsan_get_current_fiber();
OPTIONAL void *__tsan_create_fiber(unsigned flags);
OPTIONAL void __tsan_destroy_fiber(void *fiber);
OPTIONAL void __tsan_switch_to_fiber(void *fiber, unsigned flags);

/* The tests preload a fake camera ahead of ASan's runtime. A sanitizer's own exit status of 1
 * would pass for the daemon's. */
const char *__asan_default_options()
{
    return "verify_asan_link_order=0:exitcode=66";
}

const char *__ubsan_default_options()
{
    return "print_stacktrace=1:exitcode=66";
}

const char *__tsan_default_options()
{
    return "halt_on_error=1:atexit_sleep_ms=0";
}
}

namespace cudasim
{

uint64_t seed;

void breach(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "cudasim: %s (seed %" PRIu64 ")\n", text, seed);
    abort();
}

namespace tsan
{

static bool is_linked()
{
    return __tsan_release != nullptr;
}

void hide()
{
    if (!is_linked())
        return;
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__); /* Despite its name, writes too. */
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void unhide()
{
    if (!is_linked())
        return;
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}

void release(const void *edge)
{
    if (is_linked())
        __tsan_release(const_cast<void *>(edge));
}

void acquire(const void *edge)
{
    if (is_linked())
        __tsan_acquire(const_cast<void *>(edge));
}

void access(const void *address, size_t bytes, bool is_write)
{
    if (is_linked())
        (is_write ? __tsan_write_range : __tsan_read_range)(const_cast<void *>(address), bytes);
}

void *create_fiber()
{
    return is_linked() ? __tsan_create_fiber(0) : nullptr;
}

void destroy_fiber(void *fiber)
{
    if (is_linked())
        __tsan_destroy_fiber(fiber);
}

void *enter_fiber(void *fiber)
{
    if (!is_linked())
        return nullptr;
    const unsigned without_edge = 1;
    void *left = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(fiber, without_edge);
    return left;
}

} // namespace tsan
} // namespace cudasim
