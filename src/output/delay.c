#include "output/delay.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "output/output.h"

/* This is more than one turn of the event loop can add, so the line does not fall behind. The
 * events of a turn's last frame leave with it, even past this limit. */
enum { PACKETS_PER_TURN = 64 };

/* A timer always fires a little after its time. */
#define TOLERANCE_NS NS_PER_MS

static struct packet *remove_first(struct delay_line *line)
{
    struct packet *packet = line->first;
    line->first = packet->next;
    line->bytes -= packet->size;
    return packet;
}

static void deliver_first(struct output *output)
{
    struct packet *packet = remove_first(&output->delay);
    output_deliver(output, packet);
    packet_release(packet);
}

void delay_add(struct output *output, struct packet *packet)
{
    struct delay_line *line = &output->delay;
    const char *name = output->settings->name;
    int64_t now_ns = clock_now_ns();
    packet->held_since_ns = now_ns;
    packet->is_late = packet->type == MESSAGE_FRAME && packet->due_ns < now_ns;
    if (packet->is_late && !line->has_warned)
        log_warning("output %s: a frame was older than delay_ms when it was ready, and left at "
                    "once; status counts such frames as late",
                    name);
    line->has_warned = line->has_warned || packet->is_late;
    line->late += packet->is_late;

    while (line->first && line->bytes + packet->size > DELAY_MAX_BYTES) {
        if (line->first->due_ns > now_ns && line->early++ == 0)
            log_warning("output %s: the frames held for delay_ms pass the limit of 64 MiB, so they "
                        "leave early; shorten the delay, or send less",
                        name);
        deliver_first(output);
    }
    *(line->first ? &line->last->next : &line->first) = packet_hold(packet);
    line->last = packet;
    line->bytes += packet->size;
}

static void set_timer(struct output *output)
{
    /* libevent counts from the time that it read at the start of this turn. */
    event_base_update_cache_time(output->context->base);
    int64_t left_ns = output->delay.first->due_ns - clock_now_ns();
    struct timeval left = clock_timeval(MAX(left_ns + NS_PER_US, 0));
    event_add(output->delay.timer, &left);
}

void delay_release(struct output *output)
{
    struct delay_line *line = &output->delay;
    struct release frames[PACKETS_PER_TURN];
    size_t frame_count = 0;
    int64_t delay_ns = (int64_t)(output->settings->delay_ms * NS_PER_MS);
    int64_t now_ns = clock_now_ns();
    for (size_t i = 0; line->first && line->first->due_ns <= now_ns; i++) {
        const struct packet *packet = line->first;
        if (i >= PACKETS_PER_TURN && packet->type != MESSAGE_EVENT)
            break;
        if (packet->type == MESSAGE_FRAME) {
            frames[frame_count++] = (struct release){packet->span.seq, packet->due_ns - delay_ns,
                                                     packet->held_since_ns, packet->due_ns};
            line->late += !packet->is_late && now_ns - packet->due_ns > TOLERANCE_NS;
        }
        deliver_first(output);
    }
    output_flush(output);

    for (size_t i = 0; i < frame_count; i++)
        output->context->on_release(output->context->argument, frames[i]);
    if (line->first)
        set_timer(output);
}

void delay_empty(struct output *output)
{
    while (output->delay.first)
        deliver_first(output);
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct output *output = argument;
    delay_release(output);
    output_notify(output);
}

bool delay_open(struct output *output, struct error *err)
{
    output->delay.timer = evtimer_new(output->context->base, on_timer, output);
    return output->delay.timer || error_set_errno(err, ENOMEM, "cannot make a timer");
}

void delay_close(struct output *output)
{
    while (output->delay.first)
        packet_release(remove_first(&output->delay));
    if (output->delay.timer)
        event_free(output->delay.timer);
}
