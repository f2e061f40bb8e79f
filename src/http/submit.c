/* From a request to a task for the daemon, and from the finished task to the answer. */
#include <stdlib.h>
#include <string.h>

#include "http/routes.h"

struct submission {
    struct task task;
    struct exchange *exchange; /* NULL if the client has left. The task goes on. */
};

void append_config_state(struct buffer *out, const struct loaded *loaded)
{
    buffer_printf(out, "\"layout\":%u,\"restart_needed\":[", loaded->layout);
    const char *rest = loaded->restart_needed, *separator = "";
    for (struct slice name; (name = list_next(&rest)).length > 0; separator = ",")
        buffer_printf(out, "%s\"%.*s\"", separator, (int)name.length, name.start);
    buffer_printf(out, "]");
}

static void describe_change(struct task *task, const struct loaded *loaded)
{
    buffer_printf(&task->answer, "{");
    append_config_state(&task->answer, loaded);
    buffer_printf(&task->answer, "}\n");
}

static void on_disconnect(void *argument)
{
    ((struct submission *)argument)->exchange = NULL;
}

static void free_buffers(struct task *task)
{
    buffer_free(&task->answer);
    buffer_free(&task->keys);
    buffer_free(&task->picture);
}

static void finish(struct task *task)
{
    static const int statuses[] = {[TASK_NOT_FOUND] = HTTP_NOTFOUND,
                                   [TASK_REFUSED] = HTTP_UNPROCESSABLE,
                                   [TASK_UNAVAILABLE] = HTTP_SERVUNAVAIL,
                                   [TASK_FAILED] = HTTP_INTERNAL};
    struct exchange *exchange = ((struct submission *)task)->exchange;
    if (exchange && task->outcome == TASK_DONE)
        exchange_send_text(exchange, HTTP_OK, JSON_TYPE, &task->answer);
    else if (exchange)
        exchange_refuse(exchange, statuses[task->outcome], "%s", task->error.text);
    free_buffers(task);
    free(task);
}

/* Takes over the task's buffers. */
static void submit(const struct http_host *host, struct exchange *exchange, struct task task)
{
    struct submission *submission = task.picture.has_failed ? NULL : malloc(sizeof *submission);
    if (!submission) {
        exchange_refuse(exchange, HTTP_INTERNAL, "there is no memory left");
        free_buffers(&task);
        return;
    }
    task.describe = task.describe ? task.describe : describe_change;
    task.finish = finish;
    *submission = (struct submission){task, exchange};
    exchange_keep(exchange, on_disconnect, submission);
    host->submit(host->argument, &submission->task);
}

void submit_task(const struct call *call, enum task_kind kind,
                 void (*describe)(struct task *, const struct loaded *))
{
    struct exchange *exchange = call->exchange;
    struct evbuffer *body = evhttp_request_get_input_buffer(exchange->request);
    struct task task = {.kind = kind, .section_kind = call->section_kind, .describe = describe};
    bool has_keys = kind == TASK_PUT_SECTION || kind == TASK_SET_CONTROL;

    if (strlen(call->name) >= sizeof task.name) {
        exchange_refuse(exchange, kind == TASK_PUT_SECTION ? HTTP_UNPROCESSABLE : HTTP_NOTFOUND,
                        "the name is longer than %d bytes", CONFIG_NAME_BYTES);
    } else if (has_keys && !body_read_keys((const char *)evbuffer_pullup(body, -1),
                                           evbuffer_get_length(body), &task.keys, &task.error)) {
        exchange_refuse(exchange, task.error.errnum ? HTTP_INTERNAL : HTTP_BADREQUEST, "%s",
                        task.error.text);
        free_buffers(&task);
    } else {
        memcpy(task.name, call->name, strlen(call->name));
        submit(call->host, exchange, task);
    }
}

void submit_reference(const struct http_host *host, struct exchange *exchange, const uint8_t *pgm,
                      size_t size)
{
    struct task task = {.kind = TASK_SET_REFERENCE};
    buffer_append(&task.picture, pgm, size);
    submit(host, exchange, task);
}
