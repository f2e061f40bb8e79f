/* The IOC inside the program, and its PVs. Only ioc.c sees EPICS base.
 *
 * Threads:  until ioc_start there is one. Afterwards each PV is declared and set by one thread.
 * Lifetime: a PV lasts as long as the process. EPICS cannot add one after ioc_start. */
#pragma once

#include "base/error.h"

enum pv_type { PV_DOUBLE, PV_INT64, PV_INT32, PV_UINT16, PV_UINT8, PV_TEXT };

enum pv_alarm {
    PV_GOOD,
    PV_RAISED,  /* MAJOR: the value is true, and bad news. */
    PV_REFUSED, /* MAJOR: the last write failed, and the value is the daemon's. */
    PV_NULL,    /* INVALID, as are those below. */
    PV_STALLED,
    PV_AWAY,
    PV_REMOVED,
};

enum { PV_TEXT_BYTES = 40, PV_MOST_WRITTEN = 4 };

struct pv;

struct pv_description {
    const char *group, *name; /* PREFIX[GROUP:]NAME. The group may be NULL. */
    const char *role;         /* Such as "field". It tells apart two things of the same name. */
    enum pv_type type;
    size_t length;          /* 0 for a single value. */
    const char *unit;       /* May be NULL. */
    bool is_state;          /* Clients hear only of changes. At most PV_TEXT_BYTES in all. */
    void (*on_write)(void); /* NULL for read-only. Called on a server's thread; must not block. */
};

/* The prefix must stay in place. */
MUST_USE bool ioc_open(const char *prefix, struct error *err);
MUST_USE bool ioc_start(struct error *err);

/* Whether a PV was declared that only a new process can serve. */
bool ioc_is_outdated(void);

/* Finds or makes the PV. A clash of names is an ERROR_CONFIG. After ioc_start it never fails: if no
 * PV fits, it gives NULL and the IOC is outdated. All the functions below accept that NULL. */
MUST_USE bool pv_declare(struct pv **pv, const struct pv_description *description,
                         struct error *err);

struct pv_value {
    enum pv_type type;
    const void *data; /* NULL keeps the value. PV_TEXT has PV_TEXT_BYTES. */
    size_t count;
    enum pv_alarm alarm;
    int64_t time_us; /* Unix time, or 0 for now. */
};

/* Does nothing while a client's write waits to be taken. After pv_take_write, it completes that. */
void pv_set(struct pv *pv, struct pv_value value);
void pv_set_alarm(struct pv *pv, enum pv_alarm alarm);

/* False if no client's write is waiting. Otherwise the client waits for the next pv_set. */
bool pv_take_write(struct pv *pv, double values[PV_MOST_WRITTEN], size_t *count);
