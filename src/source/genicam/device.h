/* The connection to a camera. A camera obeys only one connection, so the capture and the controls
 * share it.
 *
 * Threads:   hold `lock` for any use of `camera` once the device is published. A call to a camera
 *            that has gone takes seconds, so connecting and disconnecting have their own threads.
 * Ownership: counted references. After device_disconnect, a reference only shows `is_lost`. */
#pragma once

#include <arv.h>
#include <stdatomic.h>

#include "source/source.h"

#define FAKE_CAMERA "Fake_1"

struct device {
    GMutex lock;
    ArvCamera *camera;
    GPtrArray *features; /* Every node of the camera's description that has a usable name. */
    GPtrArray *listed;   /* Those that it offers to users, in its order. */
    char name[128];      /* For messages. */

    /* A semaphore: it counts the finished buffers, and each change of the next two members. */
    int event_fd;
    atomic_bool is_lost, is_triggered;

    /* Set by the capture, and freed after the camera has stopped. */
    ArvStream *stream;
    void *buffer_memory;
    size_t buffer_memory_bytes;

    atomic_int references;
};

/* `path` is NULL for the first camera. `waiter` may be NULL. Sets `device` only on SOURCE_OK. */
enum source_result device_connect(const char *path, struct waiter *waiter, struct device **device,
                                  struct error *err);

/* Stops the camera and drops the caller's reference. Waits a second at most. Accepts NULL. */
void device_disconnect(struct device *device);

/* Makes it the device that device_find returns, until it is disconnected. */
void device_publish(struct device *device);

/* A new reference to the published device, or NULL. */
struct device *device_find(void);
void device_unref(struct device *device);

void device_signal(struct device *device);

/* Turns Aravis's error, which may be NULL, into a result, and frees it. SOURCE_AWAY means that the
 * camera did not answer, and SOURCE_FAILED that it refused. */
enum source_result device_result(const struct device *device, GError **error, struct error *err);

/* Reads a register that every camera has. SOURCE_AWAY if there is no answer. Takes the lock. */
enum source_result device_probe(struct device *device, struct error *err);
