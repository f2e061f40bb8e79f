/* What a request can carry. A body goes the way of a PUT, through the text of the saved edits to a
 * plan, and must come out of that text as it went in. A query is read as the routes read theirs.
 *
 * The input is a line and a body. The line is "?QUERY", "=CONTROL", "+CALC", "!RULE", or else the
 * name of an ROI. */
#include <event2/event.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>

#include "control/edits.h"
#include "http/request.h"
#include "output/view.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/jobs.h"
#include "wire/json.h"

static struct settings files;
static struct hello hello;
static unsigned refusal_count;

static void prepare(void)
{
    static const char text[] = "[source]\ntype = synthetic\nsize = 64x48\n[http]\n"
                               "[roi beam]\nrect = 1, 1, 9, 9\nmeasure = stats, profile_x\n"
                               "[roi cells]\nlabels = labels.pgm\nmeasure = centroid\n"
                               "[rule hot]\nwhen = beam.max > 5\n";
    static struct job *job;
    static struct source_info info;
    struct error err;
    jobs_prepare_folder();
    fuzz_write_file("job.ini", text, strlen(text));
    REQUIRE(jobs_load(&(struct settings_input){.config_path = "job.ini"}, &files, &err));
    REQUIRE(source_synthetic.inspect(&files.source, &info, &err));
    job =
        job_compile(&(struct job_request){.first = &files, .latest = &files, .info = &info}, &err);
    REQUIRE(job);
    hello = job_hello(&files, &(struct backend){.name = "cpu"}, &info, job);
}

/* A reason quotes the request, cut anywhere, and must still make a JSON string. */
static void check_reason(const char *reason)
{
    struct buffer text = {0};
    json_append_string(&text, reason);
    json_t *string = json_loadb(text.data, text.size, JSON_DECODE_ANY, NULL);
    REQUIRE(json_string_length(string) > 0);
    json_decref(string);
    buffer_free(&text);
}

/* In place of the server's, which writes to a socket. */
void exchange_refuse(struct exchange *exchange, int status, const char *format, ...)
{
    (void)exchange;
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    check_reason(reason.text);
    REQUIRE(status == HTTP_BADREQUEST);
    refusal_count++;
}

static void choose_results(const struct query *query)
{
    struct output_settings settings = {.messages = UINT32_MAX,
                                       .every = 1,
                                       .rois = query_text(query, "rois"),
                                       .fields = query_text(query, "fields")};
    struct view view = {&settings};
    struct hello own = hello;
    struct error err;
    REQUIRE(view_greet(&view, &own, &err));
    REQUIRE(own.layout->record_bytes <= hello.layout->record_bytes);
    view_free(&view);
}

static void read_query(const char *uri)
{
    struct exchange exchange = {.request = evhttp_request_new(NULL, NULL)};
    REQUIRE(exchange.request);
    exchange.request->uri_elems = evhttp_uri_parse_with_flags(uri, EVHTTP_URI_NONCONFORMANT);
    if (exchange.request->uri_elems) {
        struct query query;
        double hz = 10;
        uint32_t frames = 1;
        refusal_count = 0;
        bool is_read = query_read(&query, &exchange, "hz frames rois fields") &&
                       query_real(&query, "hz", 0.01, 60, &hz) &&
                       query_whole(&query, "frames", 1, 10000, &frames);
        REQUIRE(refusal_count == !is_read);
        if (is_read) {
            REQUIRE(hz >= 0.01 && hz <= 60 && frames >= 1 && frames <= 10000);
            choose_results(&query);
        }
        query_free(&query);
    }
    evhttp_request_free(exchange.request);
}

/* The last value that the body gives the key, in whatever letter case, as the edit keeps it. */
static struct slice given_value(const struct task *task, const char *wanted)
{
    struct slice given = slice_of(strcmp(wanted, "enabled") == 0 ? "yes" : "");
    const char *end = buffer_text(&task->keys) + task->keys.size, *value;
    for (const char *key = buffer_text(&task->keys); key < end; key = value + strlen(value) + 1) {
        value = key + strlen(key) + 1;
        if (slice_is(slice_of(key), wanted))
            given = slice_trim(slice_of(value));
    }
    return given;
}

static void require_same(const struct config_entry *saved, struct slice given)
{
    const char *value = saved->value ? saved->value : "";
    REQUIRE(strlen(value) == given.length && memcmp(value, given.start, given.length) == 0);
}

static void check_saved(const struct task *task, const char *saved)
{
    struct buffer text = {0};
    struct error err;
    buffer_printf(&text, "%s", saved);
    struct config *edits = edits_read("edits.ini", &text, &err);
    REQUIRE(edits);
    const struct config_section *controls = config_find(edits, &controls_config_kind);
    const struct config_section *section =
        task->section_kind ? config_find_named(edits, task->section_kind, task->name) : NULL;
    REQUIRE(controls->pair_count == (task->kind == TASK_SET_CONTROL));
    if (task->kind == TASK_SET_CONTROL)
        require_same(&controls->pairs[0].entry, given_value(task, "value"));
    for (size_t i = 0; section && i < section->kind->key_count; i++) {
        bool is_path =
            section->kind->keys[i].is_input_path || section->kind->keys[i].is_output_path;
        REQUIRE(!is_path || !section->entries[i].value);
        /* A later shape takes the place of one that was taken back. */
        if (section->entries[i].value || !section->kind->keys[i].is_shape)
            require_same(&section->entries[i], given_value(task, section->kind->keys[i].name));
    }
    for (size_t i = 0; section && i < section->pair_count; i++)
        require_same(&section->pairs[i].entry, given_value(task, section->pairs[i].key));
    config_destroy(edits);
    buffer_free(&text);
}

static bool apply(struct task *task)
{
    struct buffer text = {0};
    bool is_applied = edits_write(files.edits, files.files, task, &text);
    if (is_applied) {
        struct settings revised;
        check_saved(task, buffer_text(&text));
        is_applied = settings_revise(&files, buffer_text(&text), &revised, &task->error) &&
                     jobs_check(&revised, &task->error);
        settings_free(&revised);
    }
    buffer_free(&text);
    return is_applied;
}

static void put(enum task_kind kind, const struct config_kind *section_kind, const char *name,
                const char *body, size_t size)
{
    struct task task = {.kind = kind,
                        .section_kind = kind == TASK_PUT_SECTION ? section_kind : NULL};
    if (name[0] == '\0' || strlen(name) >= sizeof task.name)
        return;
    memcpy(task.name, name, strlen(name));
    bool is_read = body_read_keys(body, size, &task.keys, &task.error);
    /* The daemon refuses any other body for a control before it comes to the edits. */
    bool is_fit = kind == TASK_PUT_SECTION ||
                  (is_read && strcmp(buffer_text(&task.keys), "value") == 0 &&
                   task.keys.size == sizeof "value" + strlen(task.keys.data + sizeof "value") + 1);
    if (!is_read || (is_fit && !apply(&task)))
        check_reason(task.error.text);
    buffer_free(&task.keys);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!files.files)
        prepare();

    const uint8_t *line_end = memchr(data, '\n', size);
    size_t body_at = line_end ? (size_t)(line_end + 1 - data) : size;
    char *line = strndup((const char *)data, body_at - (line_end != NULL));
    REQUIRE(line);
    if (line[0] == '?')
        read_query(line);
    else
        put(line[0] == '=' ? TASK_SET_CONTROL : TASK_PUT_SECTION,
            line[0] == '+'   ? &calc_config_kind
            : line[0] == '!' ? &rule_config_kind
                             : &roi_config_kind,
            line + MIN(strspn(line, "=+!"), 1), (const char *)data + body_at, size - body_at);
    free(line);
    return 0;
}
