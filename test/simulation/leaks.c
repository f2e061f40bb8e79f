/* Counts what the process holds, exactly, in every library too. */
#include <dirent.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "test/simulation/story.h"

static int64_t mappings;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-*): others' names. */
typeof(memory_map) __real_memory_map, __wrap_memory_map;
typeof(memory_unmap) __real_memory_unmap, __wrap_memory_unmap;

void *__wrap_memory_map(size_t bytes, const char *what, struct error *err)
{
    mappings += (int64_t)bytes;
    return __real_memory_map(bytes, what, err);
}

void __wrap_memory_unmap(void *memory, size_t bytes)
{
    mappings -= memory ? (int64_t)bytes : 0;
    __real_memory_unmap(memory, bytes);
}

#ifdef __SANITIZE_ADDRESS__

size_t __sanitizer_get_current_allocated_bytes(void);

static int64_t heap_now(void)
{
    return (int64_t)__sanitizer_get_current_allocated_bytes();
}

#else

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size), __libc_free(void *block);

static _Atomic int64_t blocks; /* A thread that is ending runs beside the next. */

void *malloc(size_t size)
{
    blocks++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    blocks++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    blocks += !block;
    return __libc_realloc(block, size);
}

void free(void *block)
{
    blocks -= block != NULL;
    __libc_free(block);
}

static int64_t heap_now(void)
{
    return blocks;
}

#endif
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-*) */

struct holdings holdings_now(void)
{
    struct holdings holdings = {heap_now(), mappings};
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        holdings.descriptors++;
    closedir(folder);
    return holdings;
}
