#include "http/pictures.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "http/darkroom.h"
#include "http/routes.h"

/* Each copy costs the process thread time, so requests cannot ask for more than this. */
#define REQUEST_INTERVAL_NS (50 * NS_PER_MS)
#define MEAN_PATIENCE_NS (10 * NS_PER_S)
#define BOUNDARY "roicast-frame"

enum { MOST_SNAPSHOTS = 4 };

struct customer {
    LIST_ENTRY(customer) link;
    struct pictures *pictures;
    struct exchange *exchange;
    struct picture_request request; /* A mean's `frames` become 0 when it is ordered. */
    int64_t due_ns;
    bool is_in_order; /* In the one that the darkroom has. */

    size_t preview;       /* A viewer's place in the order, */
    uint64_t last_number; /* and the latest's number at its last picture. */
    int64_t deadline_ns;  /* A mean is given up then, unless a new frame comes. */
};

struct pictures {
    const struct http_host *host;
    LIST_HEAD(, customer) customers;
    size_t counts[WISH_COUNT];
    size_t snapshot_count; /* Those that are being made or sent. */
    struct event *timer, *done;
    struct evbuffer *chunk;
    int64_t started_ns;
    uint64_t taken, last_number;
    struct darkroom darkroom;
};

/* How long a mean waits for a new frame. */
static int64_t patience_ns(const struct picture_request *request)
{
    return MEAN_PATIENCE_NS + 3 * request->period_ns;
}

static void dismiss(void *argument)
{
    struct customer *customer = argument;
    LIST_REMOVE(customer, link);
    customer->pictures->counts[customer->request.wish]--;
    free(customer);
}

static void turn_away(struct customer *customer, const char *reason)
{
    if (customer->request.wish == WISH_PREVIEW)
        exchange_end_stream(customer->exchange);
    else
        exchange_refuse(customer->exchange, HTTP_SERVUNAVAIL, "%s", reason);
    dismiss(customer);
}

static void clear_mean(struct mean_order *mean)
{
    free(mean->sums);
    print_release(mean->pgm);
    *mean = (struct mean_order){0};
}

static bool order_preview(struct darkroom *darkroom, struct customer *viewer)
{
    struct order *order = &darkroom->order;
    struct preview_order *preview = order->previews;
    while (preview < order->previews + order->preview_count &&
           (preview->wanted.low != viewer->request.contrast.low ||
            preview->wanted.high != viewer->request.contrast.high))
        preview++;
    viewer->preview = (size_t)(preview - order->previews);
    if (viewer->preview == order->preview_count) {
        *preview = (struct preview_order){
            viewer->request.contrast, .after = UINT64_MAX,
            .jpeg = print_create(thumbnail_most_bytes(darkroom->thumbnail), NULL)};
        if (!preview->jpeg)
            return false;
        order->preview_count++;
    }
    preview->after = MIN(preview->after, viewer->last_number);
    return true;
}

static bool order_mean(struct pictures *pictures, struct customer *customer)
{
    const struct plane *plane = &pictures->darkroom.plane;
    struct mean_order *mean = &pictures->darkroom.order.mean;
    if (customer->request.frames == 0)
        return true;
    clear_mean(mean);
    *mean = (struct mean_order){
        customer->request.frames,
        .sums = calloc((size_t)plane->width * plane->height, sizeof(uint32_t)),
        .pgm = print_create(render_pgm_most_bytes(plane), &pictures->snapshot_count)};
    customer->request.frames = 0;
    if (mean->sums && mean->pgm)
        return true;
    clear_mean(mean);
    return false;
}

/* False without memory. */
static bool add_to_order(struct pictures *pictures, struct customer *customer)
{
    struct darkroom *darkroom = &pictures->darkroom;
    struct print **snapshot = &darkroom->order.snapshot;
    if (customer->request.wish == WISH_PREVIEW)
        return order_preview(darkroom, customer);
    if (customer->request.wish == WISH_MEAN)
        return order_mean(pictures, customer);
    if (customer->request.wish == WISH_SNAPSHOT && !*snapshot)
        *snapshot =
            print_create(render_pgm_most_bytes(&darkroom->plane), &pictures->snapshot_count);
    return customer->request.wish == WISH_PIXEL || *snapshot;
}

/* Periods count from the clock's start, so that viewers of one rate share their pictures. */
static bool is_due(struct customer *customer, int64_t now_ns)
{
    if (customer->due_ns > now_ns)
        return false;
    customer->due_ns = (now_ns / customer->request.period_ns + 1) * customer->request.period_ns;
    return customer->request.wish != WISH_PREVIEW || exchange_backlog(customer->exchange) == 0;
}

static void place_order(struct pictures *pictures)
{
    struct darkroom *darkroom = &pictures->darkroom;
    if (darkroom->worker.is_busy)
        return;
    if (pictures->counts[WISH_MEAN] == 0)
        clear_mean(&darkroom->order.mean);

    int64_t now_ns = clock_now_ns(), next_ns = NO_DEADLINE;
    bool has_order = false;
    for (struct customer *customer = LIST_FIRST(&pictures->customers), *next; customer;
         customer = next) {
        next = LIST_NEXT(customer, link);
        bool wants_it = is_due(customer, now_ns);
        has_order = has_order || wants_it;
        next_ns = MIN(next_ns, customer->due_ns);
        /* A mean that has begun takes every frame that is copied, whoever it is for. */
        customer->is_in_order =
            wants_it || (customer->request.wish == WISH_MEAN && customer->request.frames == 0);
        if (wants_it && !add_to_order(pictures, customer))
            turn_away(customer, "there is no memory left");
    }

    if (has_order) {
        pictures->started_ns = now_ns;
        darkroom_start(darkroom, pictures->host->pipeline);
    } else if (next_ns != NO_DEADLINE) {
        struct timeval left = clock_timeval(next_ns - now_ns + NS_PER_US);
        event_base_update_cache_time(pictures->host->base);
        evtimer_add(pictures->timer, &left);
    }
}

static void show(struct pictures *pictures, struct customer *viewer)
{
    const struct snapshot_request *latest = &pictures->darkroom.latest;
    const struct preview_order *preview = &pictures->darkroom.order.previews[viewer->preview];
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
        print_append(preview->jpeg, chunk) &&
        evbuffer_add_printf(chunk, "\r\n--" BOUNDARY "\r\n") > 0;
    exchange_push(viewer->exchange, chunk);
    if (!is_whole)
        exchange_doom(viewer->exchange);
}

static void hand_over(struct customer *customer, struct print *pgm)
{
    bool is_added = print_append(pgm, exchange_body(customer->exchange));
    exchange_send(customer->exchange, is_added ? HTTP_OK : HTTP_INTERNAL,
                  "image/x-portable-graymap");
    dismiss(customer);
}

static void tell_pixel(const struct darkroom *darkroom, struct customer *customer)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"seq\":%" PRIu64 ",\"x\":%u,\"y\":%u,\"value\":%u}\n",
                  darkroom->latest.seq, customer->request.x, customer->request.y,
                  render_value(&darkroom->plane, darkroom->latest.pixels, customer->request.x,
                               customer->request.y));
    exchange_send_text(customer->exchange, HTTP_OK, JSON_TYPE, &text);
    dismiss(customer);
}

static void serve(struct pictures *pictures, struct customer *customer, bool is_new)
{
    const struct darkroom *darkroom = &pictures->darkroom;
    enum wish wish = customer->request.wish;
    int64_t now_ns = clock_now_ns();
    if (wish == WISH_PREVIEW)
        show(pictures, customer);
    else if (wish == WISH_MEAN && darkroom->order.mean.pgm->size > 0)
        hand_over(customer, darkroom->order.mean.pgm);
    else if (wish == WISH_MEAN && is_new)
        customer->deadline_ns = now_ns + patience_ns(&customer->request);
    else if (wish == WISH_MEAN && now_ns > customer->deadline_ns)
        turn_away(customer, "no more frames are coming");
    else if (wish != WISH_MEAN && darkroom->latest.number == 0)
        turn_away(customer, "no frame has been measured yet");
    else if (wish == WISH_SNAPSHOT)
        hand_over(customer, darkroom->order.snapshot);
    else if (wish == WISH_PIXEL)
        tell_pixel(darkroom, customer);
}

static void clear_order(struct order *order)
{
    for (; order->preview_count > 0; order->preview_count--)
        print_release(order->previews[order->preview_count - 1].jpeg);
    print_release(order->snapshot);
    order->snapshot = NULL;
}

static void on_event(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    struct pictures *pictures = argument;
    struct darkroom *darkroom = &pictures->darkroom;
    if (events & EV_READ && async_worker_collect(&darkroom->worker)) {
        bool is_new = darkroom->latest.number > pictures->last_number;
        pictures->last_number = darkroom->latest.number;
        pictures->taken += is_new;
        for (struct customer *customer = LIST_FIRST(&pictures->customers), *next; customer;
             customer = next) {
            next = LIST_NEXT(customer, link);
            if (customer->is_in_order)
                serve(pictures, customer, is_new);
        }
        clear_order(&darkroom->order);
    }
    place_order(pictures);
}

/* Why there can be no picture now, or NULL. */
static const char *obstacle(const struct call *call, enum wish wish, struct error *err)
{
    struct pictures *pictures = call->pictures;
    if (!call->hello || !call->hello->format)
        return "no camera has been seen yet";
    if (wish != WISH_PREVIEW &&
        strcmp(call->host->status(call->host->argument).source, "reconnecting") == 0)
        return "the camera is away";
    if (wish == WISH_PREVIEW && pictures->counts[wish] == DARKROOM_MOST_PRINTS)
        return "there are 16 previews already; close one";
    if (wish == WISH_MEAN && pictures->counts[wish] > 0)
        return "another mean is being taken; try again when it is done";
    if ((wish == WISH_MEAN || wish == WISH_SNAPSHOT) && pictures->snapshot_count >= MOST_SNAPSHOTS)
        return "four snapshots are still being sent; try again";
    return darkroom_equip(&pictures->darkroom, pipeline_source_info(call->host->pipeline), err)
               ? NULL
               : err->text;
}

void pictures_admit(const struct call *call, struct picture_request request)
{
    struct pictures *pictures = call->pictures;
    struct error err;
    const char *reason = obstacle(call, request.wish, &err);
    struct customer *customer = reason ? NULL : malloc(sizeof *customer);
    if (!customer) {
        exchange_refuse(call->exchange, HTTP_SERVUNAVAIL, "%s",
                        reason ? reason : "there is no memory left");
        return;
    }
    *customer = (struct customer){
        .pictures = pictures,
        .exchange = call->exchange,
        .request = request,
        .due_ns = pictures->started_ns + REQUEST_INTERVAL_NS,
        .deadline_ns = clock_now_ns() + patience_ns(&request),
    };
    LIST_INSERT_HEAD(&pictures->customers, customer, link);
    pictures->counts[customer->request.wish]++;
    exchange_keep(call->exchange, dismiss, customer);
    call->exchange->is_lasting = request.wish == WISH_MEAN;

    if (customer->request.wish == WISH_PREVIEW) {
        exchange_start_stream(call->exchange, "multipart/x-mixed-replace; boundary=" BOUNDARY);
        evbuffer_add_printf(pictures->chunk, "--" BOUNDARY "\r\n");
        exchange_push(call->exchange, pictures->chunk);
    }
    place_order(pictures);
}

void pictures_end(struct pictures *pictures)
{
    for (struct customer *customer = LIST_FIRST(&pictures->customers), *next; customer;
         customer = next) {
        next = LIST_NEXT(customer, link);
        turn_away(customer, "the daemon is stopping");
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
    if (darkroom_open(&pictures->darkroom, err)) {
        pictures->chunk = evbuffer_new();
        pictures->timer = evtimer_new(host->base, on_event, pictures);
        pictures->done = event_new(host->base, pictures->darkroom.worker.done.fd,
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
    if (!darkroom_close(&pictures->darkroom))
        return;
    clear_order(&pictures->darkroom.order);
    clear_mean(&pictures->darkroom.order.mean);
    free(pictures);
}
