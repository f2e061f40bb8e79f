#include "output/output.h"

#include <errno.h>

extern const struct output_type output_tcp, output_udp, output_file, output_mqtt, output_hdf5;

static const struct output_type *const types[] = {&output_tcp, &output_udp, &output_file,
                                                  &output_mqtt, &output_hdf5};

const struct output_type *const output_implied_type = &output_file;

const struct output_type *output_type_at(size_t index)
{
    return index < COUNT_OF(types) ? types[index] : NULL;
}

void output_deliver(struct output *output, struct packet *packet)
{
    if (packet->type == MESSAGE_HELLO)
        packet_replace(&output->hello, packet);
    output->type->queue(output, packet);
}

void output_flush(struct output *output)
{
    if (output->is_ending && !output->delay.first) {
        output->is_ending = false;
        if (output->type->finish)
            output->type->finish(output);
    }
    output->type->flush(output);
}

struct backlog output_new_backlog(struct output *output)
{
    return (struct backlog){.encoder = &output->encoder,
                            .totals = &output->context->totals,
                            .limit_bytes = output->settings->queue_kb * KIB,
                            .cause = CAUSE_SLOW_CLIENT,
                            .omits_gaps = !view_shows(output->settings, MESSAGE_GAP)};
}

struct event *output_watch_worker(struct output *output, const struct async_worker *worker,
                                  event_callback_fn on_done, struct error *err)
{
    struct event *event =
        event_new(output->context->base, worker->done.fd, EV_READ | EV_PERSIST, on_done, output);
    if (event && event_add(event, NULL) == 0)
        return event;
    if (event)
        event_free(event);
    error_set_errno(err, ENOMEM, "cannot watch the %s thread", worker->thread.name);
    return NULL;
}

void output_notify(const struct output *output)
{
    output->context->on_change(output->context->argument);
}

void output_fail(const struct output *output, const struct error *err)
{
    struct output_context *context = output->context;
    if (context->has_failed)
        return;
    context->has_failed = true;
    context->error = *err;
    error_prepend(&context->error, "output %s", output->settings->name);
    output_notify(output);
}
