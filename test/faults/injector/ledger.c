/* What the daemon holds, and what it still holds at its exit. */
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test/faults/injector/injector.h"

/* Frees what the C library keeps for good, as it does for valgrind. */
void __libc_freeres(void);

static struct {
    pthread_mutex_t lock;
    bool is_open;
    size_t count;
    struct entry {
        enum holding holding;
        uintptr_t key;
        const void *caller;
    } entries[8192];
} ledger = {PTHREAD_MUTEX_INITIALIZER};

void ledger_open(void)
{
    ledger.is_open = true;
}

void ledger_note(enum holding holding, uintptr_t key, const void *caller)
{
    if (!ledger.is_open || !key)
        return;
    pthread_mutex_lock(&ledger.lock);
    if (ledger.count == COUNT_OF(ledger.entries))
        abort();
    ledger.entries[ledger.count++] = (struct entry){holding, key, caller};
    pthread_mutex_unlock(&ledger.lock);
}

void ledger_strike_off(uintptr_t key)
{
    if (!ledger.is_open || !key)
        return;
    pthread_mutex_lock(&ledger.lock);
    for (size_t i = ledger.count; i-- > 0;) {
        if (ledger.entries[i].key == key) {
            ledger.entries[i] = ledger.entries[--ledger.count];
            break;
        }
    }
    pthread_mutex_unlock(&ledger.lock);
}

static void report_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        abort();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long fd = strtol(entry->d_name, NULL, 10);
        char target[128] = "";
        if (fd > STDERR_FILENO && fd != dirfd(folder) &&
            readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            report("leaks descriptor %s", target);
    }
    closedir(folder);
}

void ledger_report(void)
{
    static const char *const names[] = {"block", "mapping", "thread"};
    report_descriptors();
    bool has_thread = false;
    for (size_t i = 0; i < ledger.count; i++)
        has_thread = has_thread || ledger.entries[i].holding == HOLDING_THREAD;
    if (!has_thread)
        __libc_freeres();
    ledger.is_open = false;
    for (size_t i = 0; i < ledger.count; i++) {
        struct place place = place_of(ledger.entries[i].caller);
        if (strncmp(place.text, "ld-", strlen("ld-")) != 0) /* The loader keeps its own. */
            report("leaks %s %s", names[ledger.entries[i].holding], place.text);
    }
    report("has counted");
}
