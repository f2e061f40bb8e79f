#include "output/output.h"

static const struct output_type *const types[] = {&output_tcp, &output_udp, &output_file,
                                                  &output_mqtt};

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
