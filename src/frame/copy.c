#include "frame/copy.h"

#include <string.h>

/* The sanitizers do not see into assembly. */
#if defined __x86_64__ && !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__

#include <cpuid.h>

enum { ERMS_BIT = 1 << 9, FEWEST_STRING_BYTES = 1024 };

static bool has_fast_strings;

__attribute__((constructor)) static void ask_processor(void)
{
    unsigned a, features, c, d;
    has_fast_strings = __get_cpuid_count(7, 0, &a, &features, &c, &d) && features & ERMS_BIT;
}

/* The string instruction writes whole cache lines without reading them first. memcpy keeps it for
 * longer copies, since it cannot know that the lines are cold. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it. */
void copy_row(uint8_t *out, const uint8_t *in, size_t bytes)
{
    if (has_fast_strings && bytes >= FEWEST_STRING_BYTES)
        __asm__ volatile("rep movsb" : "+D"(out), "+S"(in), "+c"(bytes) : : "memory");
    else
        memcpy(out, in, bytes);
}

#else

void copy_row(uint8_t *out, const uint8_t *in, size_t bytes)
{
    memcpy(out, in, bytes);
}

#endif
