/* The GenICam source: opening a camera, and handing out Aravis's buffers as frames. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/module.h"
#include "source/genicam/controls.h"
#include "source/genicam/network.h"
#include "source/genicam/settings.h"
#include "source/genicam/setup.h"
#include "source/genicam/stamps.h"

#define START_UP_NS (10 * NS_PER_S)
/* A camera that may be silent without a limit is asked this often whether it is still there. */
#define PROBE_INTERVAL_NS (2 * NS_PER_S)
#define LOSS_REPORT_INTERVAL_NS (60 * NS_PER_S)

/* While Aravis waits for a lost packet, for up to 0.1 s, the later frames wait in their buffers.
 * Half of the buffers may be out for measuring, so there are enough for twice that time. */
#define BUFFERED_SECONDS 0.25
#define MOST_BUFFER_BYTES (256 * MIB)
enum { FEWEST_BUFFERS = 4, USUAL_BUFFERS = 32, MOST_BUFFERS = 256, PAGE_BYTES = 4096 };

struct camera {
    struct source base;
    struct source_settings settings;
    struct waiter *waiter;
    struct device *device;
    size_t payload_bytes;
    uint32_t buffer_count;
    ArvPixelFormat pixel_format;
    struct stamps stamps;
    bool has_delivered;
    uint64_t damaged_count;
    int64_t next_report_ns;
    char cure[NETWORK_CURE_BYTES];
};

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    const struct genicam_settings *own = genicam_settings_of(settings);
    if (own->path && own->path[0] == '/')
        return config_fail(err, settings->section, "path",
                           "a GenICam camera is named by its id or address, and not by a file; "
                           "roicastd -s source.type=genicam --list-cameras shows the ids");
    struct config_size size = own->crop.size.width > 0 ? own->crop.size : settings->size;
    if (settings->size.width > 0 &&
        (size.width != settings->size.width || size.height != settings->size.height))
        return config_fail(err, settings->section, "size",
                           "differs from the size of crop, and a GenICam camera does not scale; "
                           "remove it");
    return size.width == 0 || !settings->format ||
           source_describe(settings, settings->format, size, 0, info, err);
}

/* Vector loads may run past a frame's end. */
static size_t buffer_bytes(const struct camera *camera)
{
    return round_up(camera->payload_bytes + PLANE_ALIGNMENT, PAGE_BYTES);
}

static enum source_result make_buffers(struct camera *camera, struct error *err)
{
    struct device *device = camera->device;
    GError *error = NULL;
    camera->payload_bytes = arv_camera_get_payload(device->camera, &error);
    camera->pixel_format = error ? 0 : arv_camera_get_pixel_format(device->camera, &error);
    if (error)
        return device_result(device, &error, err);

    double wanted = CLAMP(camera->base.info.fps * BUFFERED_SECONDS, USUAL_BUFFERS, MOST_BUFFERS);
    size_t count = MIN((size_t)wanted, MOST_BUFFER_BYTES / buffer_bytes(camera));
    camera->buffer_count = (uint32_t)MAX(count, FEWEST_BUFFERS);
    camera->base.max_held = camera->buffer_count / 2;
    camera->base.max_waiting = camera->buffer_count - camera->base.max_held;
    device->buffer_memory_bytes = camera->buffer_count * buffer_bytes(camera);
    device->buffer_memory = memory_map(device->buffer_memory_bytes, "the camera's buffers", err);
    return device->buffer_memory ? SOURCE_OK : SOURCE_FAILED;
}

static enum source_result reopen(const struct source_settings *settings,
                                 const struct source_info *before, struct waiter *waiter,
                                 struct source **opened, struct error *err)
{
    struct camera *camera = memory_new(1, sizeof *camera, "the camera", err);
    if (!camera)
        return SOURCE_FAILED;
    *opened = &camera->base;
    camera->settings = *settings;
    camera->waiter = waiter;

    enum source_result result =
        device_connect(genicam_settings_of(settings)->path, waiter, &camera->device, err);
    if (result == SOURCE_OK)
        result = setup_device(camera->device, settings, before, waiter, &camera->base.info, err);
    if (result == SOURCE_OK)
        result = make_buffers(camera, err);
    if (result != SOURCE_OK)
        return result;
    camera->stamps.has_short_ids = !arv_camera_is_uv_device(camera->device->camera);
    waiter->awaits_trigger = camera->device->is_triggered;
    device_publish(camera->device);
    return SOURCE_OK;
}

static enum source_result open_camera(const struct source_settings *settings, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    return reopen(settings, NULL, waiter, opened, err);
}

static void note_buffer(ArvStream *stream, struct device *device)
{
    (void)stream;
    device_signal(device);
}

static void start_stream(struct camera *camera, GError **error)
{
    struct device *device = camera->device;
    if (!(device->stream = arv_camera_create_stream(device->camera, NULL, NULL, error)))
        return;
    network_prepare_stream(device, camera->payload_bytes, camera->cure);
    g_signal_connect(device->stream, "new-buffer", G_CALLBACK(note_buffer), device);
    arv_stream_set_emit_signals(device->stream, true);
    for (size_t i = 0; i < camera->buffer_count; i++) {
        uint8_t *memory = (uint8_t *)device->buffer_memory + i * buffer_bytes(camera);
        ArvBuffer *buffer =
            arv_buffer_new_full(camera->payload_bytes, memory, device->stream, NULL);
        arv_stream_push_buffer(device->stream, buffer);
    }

    const char *model = arv_camera_get_model_name(device->camera, NULL);
    log_once(LOG_LEVEL_INFO, "camera: %.32s (%s); %u buffers%s", model ? model : "?",
             setup_transport(device), camera->buffer_count,
             device->is_triggered ? "; it waits for a trigger" : "");
    arv_camera_start_acquisition(device->camera, error);
}

/* Called when the first frame is wanted, so that no frame waits while the ring is being made. */
static bool start(struct camera *camera, struct error *err)
{
    struct device *device = camera->device;
    g_autoptr(GError) error = NULL;
    g_mutex_lock(&device->lock);
    start_stream(camera, &error);
    g_mutex_unlock(&device->lock);
    return (device->stream && !error) || error_set(err, "cannot start %s: %s", device->name,
                                                   error ? error->message : "it has no stream");
}

static enum source_result next_buffer(struct camera *camera, ArvBuffer **buffer, struct error *err)
{
    struct device *device = camera->device;
    int64_t stall_ns = source_stall_ns(&camera->settings, camera->base.info.fps);
    while (!device->is_lost) {
        camera->waiter->awaits_trigger = device->is_triggered;
        bool can_stall = stall_ns > 0 && !camera->waiter->awaits_trigger;
        int64_t timeout_ns = !can_stall              ? PROBE_INTERVAL_NS
                             : camera->has_delivered ? stall_ns
                                                     : stall_ns + START_UP_NS;
        enum wait_result waited =
            camera->waiter->wait(camera->waiter, device->event_fd, clock_now_ns() + timeout_ns);
        if (waited == WAIT_STOPPED)
            return SOURCE_END;
        if (waited == WAIT_TIMED_OUT && can_stall) {
            if (!camera->has_delivered)
                log_once(LOG_LEVEL_WARNING, "%s sends no frames. If no firewall is in the way: %s",
                         device->name, camera->cure);
            return SOURCE_STALLED;
        }
        if (waited == WAIT_TIMED_OUT && device_probe(device, err) == SOURCE_AWAY)
            return SOURCE_AWAY;

        eventfd_t one;
        if (eventfd_read(device->event_fd, &one) == 0 &&
            (*buffer = arv_stream_try_pop_buffer(device->stream))) {
            camera->has_delivered = true;
            return SOURCE_OK;
        }
    }
    error_set(err, "the connection to %s is lost", device->name);
    return SOURCE_AWAY;
}

static void release_buffer(const struct frame_ref *frame)
{
    arv_stream_push_buffer((ArvStream *)arv_buffer_get_user_data(frame->owner), frame->owner);
}

/* Points `frame` at the pixels. Returns what is wrong with the buffer, or NULL. */
static const char *refer_to(const struct camera *camera, ArvBuffer *buffer, struct frame_ref *frame)
{
    if (arv_buffer_get_status(buffer) != ARV_BUFFER_STATUS_SUCCESS)
        return camera->cure;
    const struct source_info *info = &camera->base.info;
    ArvBufferPayloadType type = arv_buffer_get_payload_type(buffer);
    if ((type != ARV_BUFFER_PAYLOAD_TYPE_IMAGE &&
         type != ARV_BUFFER_PAYLOAD_TYPE_EXTENDED_CHUNK_DATA) ||
        arv_buffer_get_image_pixel_format(buffer) != camera->pixel_format ||
        arv_buffer_get_image_width(buffer) != (gint)info->plane.width ||
        arv_buffer_get_image_height(buffer) != (gint)info->plane.height)
        return "they are not plain images of the size and format that it was set to";

    gint padding = 0;
#if ARAVIS_CHECK_VERSION(0, 8, 23)
    arv_buffer_get_image_padding(buffer, &padding, NULL);
#endif
    size_t size, row_bytes = format_row_bytes(info->format, info->plane.width);
    size_t stride = row_bytes + (size_t)MAX(padding, 0);
    const uint8_t *pixels = arv_buffer_get_data(buffer, &size);
    if (MIN(size, camera->payload_bytes) < stride * (info->plane.height - 1) + row_bytes)
        return "they are shorter than their size and format need";
    frame_set_plane(frame, info->format, info->shift, pixels, stride);
    return NULL;
}

static void note_damage(struct camera *camera, const char *problem, int64_t now_ns)
{
    stamps_note_damaged(&camera->stamps);
    camera->damaged_count++;
    /* Aravis enlarges the socket's buffer only when packets come, so the first frame may overflow
     * it. */
    bool is_first = camera->damaged_count == 1 && !camera->stamps.has_begun;
    if (is_first || now_ns < camera->next_report_ns)
        return;
    camera->next_report_ns = now_ns + LOSS_REPORT_INTERVAL_NS;
    log_warning("%s: frames arrive incomplete, with packets lost or wrong (%" PRIu64
                " so far), and are not measured: %s",
                camera->device->name, camera->damaged_count, problem);
}

/* Aravis notes the arrival on the wall clock, which may have been set since. */
static int64_t arrival_ns(ArvBuffer *buffer, int64_t now_ns)
{
    int64_t age_ns = clock_to_unix_ns(now_ns) - (int64_t)arv_buffer_get_system_timestamp(buffer);
    return age_ns > 0 && age_ns < NS_PER_S ? now_ns - age_ns : now_ns;
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct camera *camera = (struct camera *)base;
    if (!camera->device->stream && !start(camera, err))
        return SOURCE_AWAY;
    ArvBuffer *buffer;
    enum source_result result = next_buffer(camera, &buffer, err);
    if (result != SOURCE_OK)
        return result;

    int64_t now_ns = clock_now_ns();
    const char *problem = refer_to(camera, buffer, frame);
    frame->owner = buffer;
    frame->release = release_buffer;
    frame->is_damaged = problem != NULL;
    frame->mono_ns = now_ns;
    if (problem)
        note_damage(camera, problem, now_ns);
    else
        stamps_interpret(&camera->stamps,
                         (struct stamps_reading){arv_buffer_get_frame_id(buffer),
                                                 arv_buffer_get_timestamp(buffer),
                                                 arrival_ns(buffer, now_ns)},
                         frame);

    uint8_t *slot;
    if (slots->offer(slots, frame, &slot))
        return SOURCE_OK;
    frame_release(frame);
    return SOURCE_END;
}

static void close_camera(struct source *base)
{
    device_disconnect(((struct camera *)base)->device);
    free(base);
}

MODULE_EXPORT const struct source_type module_source = {
    .is_camera = true,
    .inspect = inspect,
    .open = open_camera,
    .reopen = reopen,
    .acquire = acquire,
    .close = close_camera,
    .controls = &genicam_control_ops,
    .list_cameras = genicam_list_cameras,
};
