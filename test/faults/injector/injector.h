/* Preloaded into the daemon, ahead of the fake camera: makes one call fail, and at the exit reports
 * what was not given back. test/faults/trial.py is its other end.
 *
 * To save the cost of loading, the process stops short of main and forks a daemon for each byte on
 * its standard input. What to fail is a `struct orders` in the file that INJECTOR_ORDERS names.
 * Reports go to standard error, in lines that start with "injector: ". */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "base/common.h"

enum kind { KIND_MEMORY, KIND_IOCTL, KIND_DESCRIPTOR, KIND_COUNT };

/* Calls are counted for each thread, since only there is their order the same in every run. */
struct orders {
    _Atomic uint32_t is_armed;
    uint32_t kind;
    uint32_t number; /* From 1. With 0 none fails, and each thread that makes a call is reported. */
    uint32_t leaks;  /* That call goes through, and its memory or file is never given back. */
    uint32_t spares_libevent; /* A call that it makes is counted, but goes through. */
    _Atomic uint32_t count;   /* The calls so far. The test resets it, to aim again. */
    char thread[16];
};

PRINTF_LIKE(1, 2) void report(const char *format, ...);

/* Whether this call is the one to fail. If so, it is reported and errno is set. */
bool strikes(enum kind kind, const char *function, int errnum);

/* Whether the thread's last call was the one to leak. */
bool is_to_leak(void);

/* While it is above 0, the thread is inside the injector or the fake camera, and nothing fails. */
extern _Thread_local int exemption __attribute__((tls_model("initial-exec")));

enum holding { HOLDING_BLOCK, HOLDING_MAPPING, HOLDING_THREAD };

/* Both accept 0. What was never noted can be struck off too. */
void ledger_note(enum holding holding, uintptr_t key, const void *caller);
void ledger_strike_off(uintptr_t key);
void ledger_open(void);
void ledger_report(void);

/* "FILE+OFFSET", for addr2line. */
struct place {
    char text[96];
};
struct place place_of(const void *address);

/* The function of this name that the injector hides. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic found;                                                                \
        if (!found)                                                                                \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(&(name)))found;                                                                \
    })
