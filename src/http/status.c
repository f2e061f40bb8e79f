/* /healthz, and the messages that say how things stand. */
#include <string.h>

#include "http/routes.h"

void get_health(const struct call *call)
{
    struct status status = call->host->status(call->host->argument);
    struct buffer text = {0};
    buffer_printf(&text, "%s\n", status.source);
    exchange_send_text(call->exchange,
                       strcmp(status.source, "streaming") == 0 ? HTTP_OK : HTTP_SERVUNAVAIL,
                       "text/plain", &text);
}

static void send_message(const struct call *call, const struct message *message)
{
    struct buffer text = {0};
    message_encode(message, ENCODING_JSON, call->host->run, &text);
    exchange_send_text(call->exchange, HTTP_OK, JSON_TYPE, &text);
}

void get_status(const struct call *call)
{
    send_message(call, &(struct message){MESSAGE_STATUS,
                                         .status = call->host->status(call->host->argument)});
}

void get_hello(const struct call *call)
{
    if (call->hello)
        send_message(call, &(struct message){MESSAGE_HELLO, .hello = *call->hello});
    else
        exchange_refuse(call->exchange, HTTP_SERVUNAVAIL, "the source is still being opened");
}
