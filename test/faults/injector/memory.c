/* Allocations and threads. The libraries' own calls come through here too. */
#include <libv4l2.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "test/faults/injector/injector.h"

#define CALLER __builtin_return_address(0)

/* NOLINTBEGIN(readability-inconsistent-*): the C library's names. */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *memory);

static uintptr_t leaked;

static void *note(enum holding holding, void *memory, const void *caller)
{
    if (is_to_leak())
        leaked = (uintptr_t)memory;
    ledger_note(holding, (uintptr_t)memory, caller);
    return memory;
}

static void give_back(uintptr_t key)
{
    if (key != leaked)
        ledger_strike_off(key);
}

static bool fails(const char *function)
{
    return strikes(KIND_MEMORY, function, ENOMEM);
}

void *malloc(size_t bytes)
{
    return fails("malloc") ? NULL : note(HOLDING_BLOCK, __libc_malloc(bytes), CALLER);
}

void *calloc(size_t count, size_t size)
{
    return fails("calloc") ? NULL : note(HOLDING_BLOCK, __libc_calloc(count, size), CALLER);
}

void *realloc(void *memory, size_t bytes)
{
    if (fails("realloc"))
        return NULL;
    give_back((uintptr_t)memory);
    return note(HOLDING_BLOCK, __libc_realloc(memory, bytes), CALLER);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return fails("aligned_alloc") ? NULL
                                  : note(HOLDING_BLOCK, __libc_memalign(alignment, bytes), CALLER);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    *memory = aligned_alloc(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

void free(void *memory)
{
    give_back((uintptr_t)memory);
    __libc_free(memory);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    if (fails("mmap"))
        return MAP_FAILED;
    return note(HOLDING_MAPPING, REAL(mmap)(address, bytes, protection, flags, fd, offset), CALLER);
}

int munmap(void *address, size_t bytes)
{
    give_back((uintptr_t)address);
    return REAL(munmap)(address, bytes);
}

void *v4l2_mmap(void *address, size_t bytes, int protection, int flags, int fd, int64_t offset)
{
    if (fails("v4l2_mmap"))
        return MAP_FAILED;
    return note(HOLDING_MAPPING, REAL(v4l2_mmap)(address, bytes, protection, flags, fd, offset),
                CALLER);
}

int v4l2_munmap(void *address, size_t bytes)
{
    give_back((uintptr_t)address);
    return REAL(v4l2_munmap)(address, bytes);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    if (fails("pthread_create"))
        return EAGAIN;
    int failure = REAL(pthread_create)(thread, attributes, run, argument);
    if (!failure)
        ledger_note(HOLDING_THREAD, *thread, CALLER);
    return failure;
}

/* On a busy machine, each exit would wait long for the thread that runs only when it is idle. */
int pthread_setschedparam(pthread_t thread, int policy, const struct sched_param *parameters)
{
    return policy == SCHED_IDLE ? 0 : REAL(pthread_setschedparam)(thread, policy, parameters);
}

int pthread_join(pthread_t thread, void **result)
{
    ledger_strike_off(thread);
    return REAL(pthread_join)(thread, result);
}
/* NOLINTEND(readability-inconsistent-*) */
