/* Preloaded into the daemon: appends "THREAD FUNCTION" to the file that ALLOCATION_LOG names, for
 * each call that takes or returns memory. The C library's own calls come through here too. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-*): the C library's names.
 */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *memory);

static int log_fd = -1;

__attribute__((constructor)) static void open_log(void)
{
    const char *path = getenv("ALLOCATION_LOG");
    log_fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
}

static void note(const char *function)
{
    char line[64] = "";
    prctl(PR_GET_NAME, line);
    size_t length = strlen(line);
    line[length] = ' ';
    char *end = mempcpy(line + length + 1, function, strlen(function));
    *end++ = '\n';
    if (log_fd >= 0 && write(log_fd, line, (size_t)(end - line)) < 0)
        abort();
}

void *malloc(size_t bytes)
{
    note("malloc");
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t size)
{
    note("calloc");
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t bytes)
{
    note("realloc");
    return __libc_realloc(memory, bytes);
}

void *memalign(size_t alignment, size_t bytes)
{
    note("memalign");
    return __libc_memalign(alignment, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return memalign(alignment, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    *memory = memalign(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

void free(void *memory)
{
    if (memory)
        note("free");
    __libc_free(memory);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    note("mmap");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mmap, address, bytes, protection, flags, fd, offset);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
