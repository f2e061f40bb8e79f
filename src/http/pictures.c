#include "http/pictures.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "http/preview_worker.h"
#include "http/routes.h"

/* Each copy takes time on the process thread, so new requests are served at most this often. */
#define REQUEST_INTERVAL_NS (50 * NS_PER_MS)
#define MEAN_TIMEOUT_NS (10 * NS_PER_S)
#define BOUNDARY "roicast-frame"

enum { MOST_SNAPSHOTS = 4, MOST_MEAN_FRAMES = 10000 };

enum image_kind { IMAGE_PREVIEW, IMAGE_SNAPSHOT, IMAGE_MEAN, IMAGE_PIXEL, IMAGE_KIND_COUNT };

struct image_options {
    enum image_kind kind;
    int64_t period_ns;        /* Between two copies of the latest frame. */
    struct contrast contrast; /* For a preview. */
    uint32_t frames;          /* For a mean. Set to 0 once the mean has started. */
    uint32_t x, y;            /* For a pixel. */
    bool is_reference;        /* The snapshot or the mean becomes the reference, and is not sent. */
};

struct image_request {
    LIST_ENTRY(image_request) link;
    struct pictures *pictures;
    struct exchange *exchange;
    struct image_options options;
    int64_t due_ns;
    bool is_in_job; /* The worker's current job includes this request. */

    size_t preview;       /* A viewer's index in the job's previews. */
    uint64_t last_number; /* The number of the copy that it was last sent. */
    int64_t deadline_ns;  /* A mean times out then, unless a new frame comes. */
};

struct pictures {
    const struct http_host *host;
    LIST_HEAD(, image_request) requests;
    size_t counts[IMAGE_KIND_COUNT];
    size_t snapshot_count; /* Those that are being made or sent. */
    struct event *timer, *done;
    struct evbuffer *chunk;
    int64_t started_ns;
    uint64_t taken, last_number;
    struct preview_worker worker;
};

/* How long a mean waits for a new frame. */
static int64_t mean_timeout_ns(const struct image_options *options)
{
    return MEAN_TIMEOUT_NS + 3 * options->period_ns;
}

static void remove_request(void *argument)
{
    struct image_request *request = argument;
    LIST_REMOVE(request, link);
    request->pictures->counts[request->options.kind]--;
    free(request);
}

static void refuse_request(struct image_request *request, const char *reason)
{
    if (request->options.kind == IMAGE_PREVIEW)
        exchange_end_stream(request->exchange);
    else
        exchange_refuse(request->exchange, HTTP_SERVUNAVAIL, "%s", reason);
    remove_request(request);
}

static void clear_mean(struct mean_job *mean)
{
    free(mean->sums);
    encoded_image_release(mean->pgm);
    *mean = (struct mean_job){0};
}

static bool add_preview(struct preview_worker *worker, struct image_request *viewer)
{
    struct image_job *job = &worker->job;
    struct preview_job *preview = job->previews;
    while (preview < job->previews + job->preview_count &&
           (preview->wanted.low != viewer->options.contrast.low ||
            preview->wanted.high != viewer->options.contrast.high))
        preview++;
    viewer->preview = (size_t)(preview - job->previews);
    if (viewer->preview == job->preview_count) {
        *preview = (struct preview_job){
            viewer->options.contrast, .after = UINT64_MAX,
            .jpeg = encoded_image_create(thumbnail_most_bytes(worker->thumbnail), NULL)};
        if (!preview->jpeg)
            return false;
        job->preview_count++;
    }
    preview->after = MIN(preview->after, viewer->last_number);
    return true;
}

static bool add_mean(struct pictures *pictures, struct image_request *request)
{
    const struct plane *plane = &pictures->worker.plane;
    struct mean_job *mean = &pictures->worker.job.mean;
    if (request->options.frames == 0)
        return true;
    clear_mean(mean);
    *mean = (struct mean_job){
        request->options.frames,
        .sums = calloc((size_t)plane->width * plane->height, sizeof(uint32_t)),
        .pgm = encoded_image_create(render_pgm_most_bytes(plane), &pictures->snapshot_count)};
    request->options.frames = 0;
    if (mean->sums && mean->pgm)
        return true;
    clear_mean(mean);
    return false;
}

/* Returns false if memory runs out. */
static bool add_to_job(struct pictures *pictures, struct image_request *request)
{
    struct preview_worker *worker = &pictures->worker;
    struct encoded_image **snapshot = &worker->job.snapshot;
    if (request->options.kind == IMAGE_PREVIEW)
        return add_preview(worker, request);
    if (request->options.kind == IMAGE_MEAN)
        return add_mean(pictures, request);
    if (request->options.kind == IMAGE_SNAPSHOT && !*snapshot)
        *snapshot =
            encoded_image_create(render_pgm_most_bytes(&worker->plane), &pictures->snapshot_count);
    return request->options.kind == IMAGE_PIXEL || *snapshot;
}

/* Periods count from the clock's start, so that viewers of one rate share their pictures. */
static bool is_due(struct image_request *request, int64_t now_ns)
{
    if (request->due_ns > now_ns)
        return false;
    request->due_ns = (now_ns / request->options.period_ns + 1) * request->options.period_ns;
    return request->options.kind != IMAGE_PREVIEW || exchange_backlog(request->exchange) == 0;
}

static void start_job(struct pictures *pictures)
{
    struct preview_worker *worker = &pictures->worker;
    if (worker->thread.is_busy)
        return;
    if (pictures->counts[IMAGE_MEAN] == 0)
        clear_mean(&worker->job.mean);

    int64_t now_ns = clock_now_ns(), next_ns = NO_DEADLINE;
    bool has_job = false;
    for (struct image_request *request = LIST_FIRST(&pictures->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        bool wants_it = is_due(request, now_ns);
        has_job = has_job || wants_it;
        next_ns = MIN(next_ns, request->due_ns);
        /* A running mean also uses the frames that were copied for other requests. */
        request->is_in_job =
            wants_it || (request->options.kind == IMAGE_MEAN && request->options.frames == 0);
        if (wants_it && !add_to_job(pictures, request))
            refuse_request(request, "there is no memory left");
    }

    if (has_job) {
        pictures->started_ns = now_ns;
        preview_worker_start(worker, pictures->host->pipeline, pictures->counts[IMAGE_PREVIEW] > 0);
    } else if (next_ns != NO_DEADLINE) {
        struct timeval left = clock_timeval(next_ns - now_ns + NS_PER_US);
        event_base_update_cache_time(pictures->host->base);
        evtimer_add(pictures->timer, &left);
    }
}

static void send_preview(struct pictures *pictures, struct image_request *viewer)
{
    const struct snapshot_request *latest = &pictures->worker.latest;
    const struct preview_job *preview = &pictures->worker.job.previews[viewer->preview];
    struct evbuffer *chunk = pictures->chunk;
    if (preview->jpeg->size == 0 || viewer->last_number == latest->number)
        return;
    viewer->last_number = latest->number;
    /* A browser shows a part when the boundary after it has come. */
    bool is_whole =
        evbuffer_add_printf(chunk,
                            "Content-Type: image/jpeg\r\nContent-Length: %zu\r\nX-Seq: %" PRIu64
                            "\r\nX-Range: %u %u\r\n\r\n",
                            preview->jpeg->size, latest->seq, preview->used.low,
                            preview->used.high) > 0 &&
        encoded_image_append(preview->jpeg, chunk) &&
        evbuffer_add_printf(chunk, "\r\n--" BOUNDARY "\r\n") > 0;
    exchange_push(viewer->exchange, chunk);
    if (!is_whole)
        exchange_abort(viewer->exchange);
}

static void send_pgm(struct image_request *request, struct encoded_image *pgm)
{
    if (request->options.is_reference) {
        submit_reference(request->pictures->host, request->exchange, pgm->bytes, pgm->size);
    } else {
        bool is_added = encoded_image_append(pgm, exchange_body(request->exchange));
        exchange_send(request->exchange, is_added ? HTTP_OK : HTTP_INTERNAL,
                      "image/x-portable-graymap");
    }
    remove_request(request);
}

static void send_pixel(const struct preview_worker *worker, struct image_request *request)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"seq\":%" PRIu64 ",\"x\":%u,\"y\":%u,\"value\":%u}\n",
                  worker->latest.seq, request->options.x, request->options.y,
                  render_value(&worker->plane, worker->latest.pixels, request->options.x,
                               request->options.y));
    exchange_send_text(request->exchange, HTTP_OK, JSON_TYPE, &text);
    remove_request(request);
}

static void serve(struct pictures *pictures, struct image_request *request, bool is_new)
{
    const struct preview_worker *worker = &pictures->worker;
    enum image_kind kind = request->options.kind;
    int64_t now_ns = clock_now_ns();
    if (kind == IMAGE_PREVIEW)
        send_preview(pictures, request);
    else if (kind == IMAGE_MEAN && worker->job.mean.pgm->size > 0)
        send_pgm(request, worker->job.mean.pgm);
    else if (kind == IMAGE_MEAN && is_new)
        request->deadline_ns = now_ns + mean_timeout_ns(&request->options);
    else if (kind == IMAGE_MEAN && now_ns > request->deadline_ns)
        refuse_request(request, "no more frames are coming");
    else if (kind != IMAGE_MEAN && worker->latest.number == 0)
        refuse_request(request, worker->latest.is_lost ? "the source's file was cut short"
                                                       : "no frame has been measured yet");
    else if (kind == IMAGE_SNAPSHOT)
        send_pgm(request, worker->job.snapshot);
    else if (kind == IMAGE_PIXEL)
        send_pixel(worker, request);
}

static void clear_job(struct image_job *job)
{
    for (; job->preview_count > 0; job->preview_count--)
        encoded_image_release(job->previews[job->preview_count - 1].jpeg);
    encoded_image_release(job->snapshot);
    job->snapshot = NULL;
}

static void on_event(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    struct pictures *pictures = argument;
    struct preview_worker *worker = &pictures->worker;
    if (events & EV_READ && async_worker_collect(&worker->thread)) {
        bool is_new = worker->latest.number > pictures->last_number;
        pictures->last_number = worker->latest.number;
        pictures->taken += is_new;
        for (struct image_request *request = LIST_FIRST(&pictures->requests), *next; request;
             request = next) {
            next = LIST_NEXT(request, link);
            if (request->is_in_job)
                serve(pictures, request, is_new);
        }
        clear_job(&worker->job);
    }
    start_job(pictures);
}

/* Returns the reason why no picture can be made now, or NULL. */
static const char *reason_to_refuse(const struct call *call, enum image_kind kind,
                                    struct error *err)
{
    struct pictures *pictures = call->pictures;
    if (!call->hello || !call->hello->format)
        return "no camera has been seen yet";
    if (kind != IMAGE_PREVIEW &&
        strcmp(call->host->status(call->host->argument).source, "reconnecting") == 0)
        return "the camera is away";
    if (kind == IMAGE_PREVIEW && pictures->counts[kind] == MOST_PREVIEWS)
        return "there are 16 previews already; close one";
    if (kind == IMAGE_MEAN && pictures->counts[kind] > 0)
        return "another mean is being taken; try again when it is done";
    if ((kind == IMAGE_MEAN || kind == IMAGE_SNAPSHOT) &&
        pictures->snapshot_count >= MOST_SNAPSHOTS)
        return "four snapshots are still being sent; try again";
    struct source_info info = pipeline_source_info(call->host->pipeline);
    return preview_worker_allocate(&pictures->worker, &info, err) ? NULL : err->text;
}

/* Refuses the call at once if no picture can be made. Otherwise answers it later. */
static void add_request(const struct call *call, struct image_options options)
{
    struct pictures *pictures = call->pictures;
    struct error err;
    const char *reason = reason_to_refuse(call, options.kind, &err);
    struct image_request *request = reason ? NULL : malloc(sizeof *request);
    if (!request) {
        exchange_refuse(call->exchange, HTTP_SERVUNAVAIL, "%s",
                        reason ? reason : "there is no memory left");
        return;
    }
    *request = (struct image_request){
        .pictures = pictures,
        .exchange = call->exchange,
        .options = options,
        .due_ns = pictures->started_ns + REQUEST_INTERVAL_NS,
        .deadline_ns = clock_now_ns() + mean_timeout_ns(&options),
    };
    LIST_INSERT_HEAD(&pictures->requests, request, link);
    pictures->counts[request->options.kind]++;
    exchange_keep(call->exchange, remove_request, request);
    call->exchange->is_long_running = options.kind == IMAGE_MEAN;

    if (request->options.kind == IMAGE_PREVIEW) {
        exchange_start_stream(call->exchange, "multipart/x-mixed-replace; boundary=" BOUNDARY);
        evbuffer_add_printf(pictures->chunk, "--" BOUNDARY "\r\n");
        exchange_push(call->exchange, pictures->chunk);
    }
    start_job(pictures);
}

void pictures_end(struct pictures *pictures)
{
    for (struct image_request *request = LIST_FIRST(&pictures->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        refuse_request(request, "the daemon is stopping");
    }
}

uint64_t pictures_taken(const struct pictures *pictures)
{
    return pictures->taken;
}

struct pictures *pictures_create(const struct http_host *host, struct error *err)
{
    struct pictures *pictures = memory_new(1, sizeof *pictures, "the pictures", err);
    if (!pictures)
        return NULL;
    pictures->host = host;
    if (preview_worker_open(&pictures->worker, err)) {
        pictures->chunk = evbuffer_new();
        pictures->timer = evtimer_new(host->base, on_event, pictures);
        pictures->done = event_new(host->base, pictures->worker.thread.done.fd,
                                   EV_READ | EV_PERSIST, on_event, pictures);
        if (pictures->chunk && pictures->timer && pictures->done &&
            event_add(pictures->done, NULL) == 0)
            return pictures;
        error_set_errno(err, ENOMEM, "cannot prepare the pictures");
    }
    pictures_destroy(pictures);
    return NULL;
}

void pictures_destroy(struct pictures *pictures)
{
    if (!pictures)
        return;
    if (pictures->timer)
        event_free(pictures->timer);
    if (pictures->done)
        event_free(pictures->done);
    if (pictures->chunk)
        evbuffer_free(pictures->chunk);
    if (!preview_worker_close(&pictures->worker))
        return;
    clear_job(&pictures->worker.job);
    clear_mean(&pictures->worker.job.mean);
    free(pictures);
}

void get_preview(const struct call *call)
{
    double hz = 10;
    struct contrast contrast = {0};
    const struct query *query = call->query;
    if (!query_real(query, "hz", 0.01, 30, &hz) ||
        !query_whole(query, "low", 0, UINT16_MAX, &contrast.low) ||
        !query_whole(query, "high", 1, UINT16_MAX, &contrast.high))
        return;
    if (query_text(query, "low") ? contrast.low >= contrast.high : contrast.high > 0)
        exchange_refuse(call->exchange, HTTP_BADREQUEST,
                        "give both low and high, with low the smaller, or neither");
    else
        add_request(call, (struct image_options){.kind = IMAGE_PREVIEW,
                                                 .period_ns = (int64_t)(NS_PER_S / hz),
                                                 .contrast = contrast});
}

static void request_snapshot(const struct call *call, bool is_reference)
{
    uint32_t frames = 0;
    if (!query_whole(call->query, "frames", 1, MOST_MEAN_FRAMES, &frames))
        return;
    /* Look twice in each frame period, so that timer jitter skips no frame of a slow camera. */
    double fps = call->hello && call->hello->fps > 0 ? call->hello->fps : 100;
    int64_t period_ns = MAX((int64_t)(NS_PER_S / 2 / fps), 2 * NS_PER_MS);
    add_request(call, (struct image_options){.kind = frames > 0 ? IMAGE_MEAN : IMAGE_SNAPSHOT,
                                             .period_ns = period_ns,
                                             .frames = frames,
                                             .is_reference = is_reference});
}

void get_snapshot(const struct call *call)
{
    request_snapshot(call, false);
}

void post_reference(const struct call *call)
{
    request_snapshot(call, true);
}

void get_pixel(const struct call *call)
{
    struct image_options options = {.kind = IMAGE_PIXEL, .period_ns = 1};
    bool has_frames = call->hello && call->hello->format;
    if (!query_text(call->query, "x") || !query_text(call->query, "y"))
        exchange_refuse(call->exchange, HTTP_BADREQUEST, "give x and y, as in ?x=10&y=20");
    else if (query_whole(call->query, "x", 0, has_frames ? call->hello->width - 1 : UINT16_MAX,
                         &options.x) &&
             query_whole(call->query, "y", 0, has_frames ? call->hello->height - 1 : UINT16_MAX,
                         &options.y))
        add_request(call, options);
}
