#include "client/ctl/api.h"

#include <curl/curl.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/listener_mark.h"
#include "client/ctl/report.h"
#include "client/ctl/text.h"

#define MOST_JSON_BYTES (32 * MIB) /* Twice the limit on a configuration. */
#define ADVICE                                                                                     \
    "check that roicastd is running, and that --http is the address in its [http] section"

enum { TICK_MS = 200 };

bool api_open(struct api *api, const struct options *options, struct error *err)
{
    const char *text = options->http;
    *api = (struct api){options, .is_https = strncmp(text, "https://", strlen("https://")) == 0};
    signal(SIGPIPE, SIG_IGN);
    /* As the daemon logs it, and as a browser shows it. */
    if (api->is_https || strncmp(text, "http://", strlen("http://")) == 0)
        text = strchr(text, '/') + 2;
    if (strstr(text, "://"))
        return error_set_usage(err,
                               "--http takes HOST:PORT, http://HOST:PORT or https://HOST:PORT");
    if (options->ca_file && !api->is_https)
        return error_set_usage(err, "--ca-file goes with --http https://HOST:PORT");
    if (options->ca_file && access(options->ca_file, R_OK) != 0)
        return error_set_errno(err, errno, "cannot read %s", options->ca_file);
    return address_parse(text, strcspn(text, "/"), &api->address, err) &&
           token_find_given(&api->token, options, err);
}

static size_t on_data(const char *data, size_t size, size_t count, void *argument)
{
    struct request *request = argument;
    if (size * count > request->most_bytes - request->answer.size)
        return 0;
    buffer_append(&request->answer, data, size * count);
    return request->answer.has_failed ? 0 : size * count;
}

/* Returns whether every option was taken. The caller frees `lists`, after the transfer. */
static bool prepare(CURL *curl, const struct api *api, struct request *request,
                    struct curl_slist *lists[2])
{
    struct buffer url = {0};
    buffer_printf(&url, "%s://%s%s", api->is_https ? "https" : "http", api->address.text,
                  request->path);
    bool is_set = !url.has_failed && !curl_easy_setopt(curl, CURLOPT_URL, url.data);
    buffer_free(&url);

    char authorization[sizeof api->token.text + 32];
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", api->token.text);
    lists[0] = curl_slist_append(NULL, "Content-Type: application/json");
    is_set = is_set && lists[0] && curl_slist_append(lists[0], "Expect:") &&
             (!api->token.text[0] || curl_slist_append(lists[0], authorization)) &&
             (!api->route[0] || (lists[1] = curl_slist_append(NULL, api->route)));
    if (api->options->ca_file) {
        is_set = is_set && !curl_easy_setopt(curl, CURLOPT_CAINFO, api->options->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); /* Not every TLS library has it. */
    }
    bool has_body = request->body || strcmp(request->method, "POST") == 0;
    /* A proxy from the environment would be sent the token. */
    return is_set && !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_CONNECT_TO, lists[1]) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lists[0]) &&
           !curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, request) &&
           (!has_body ||
            !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body ? request->body : ""));
}

/* curl_easy_perform, with ticks and a timeout that they can extend. */
static CURLcode perform(CURLM *multi, const struct request *request, int64_t timeout_ns)
{
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    int64_t tick_ns = clock_now_ns() + TICK_MS * NS_PER_MS;
    for (int left; curl_multi_perform(multi, &left) == CURLM_OK;) {
        const CURLMsg *done = curl_multi_info_read(multi, &left);
        if (done)
            return done->data.result;
        if (clock_now_ns() >= tick_ns) {
            if (request->on_tick && request->on_tick(request->argument))
                deadline_ns = clock_now_ns() + timeout_ns;
            if (clock_now_ns() > deadline_ns)
                return CURLE_OPERATION_TIMEDOUT;
            tick_ns = clock_now_ns() + TICK_MS * NS_PER_MS;
        }
        curl_multi_wait(multi, NULL, 0, TICK_MS, NULL);
    }
    return CURLE_OUT_OF_MEMORY;
}

static bool explain_no_answer(const struct api *api, CURL *curl, CURLcode code, const char *detail,
                              struct error *err)
{
    const char *name = api->address.text;
    long failure = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &failure);
    if (code == CURLE_OUT_OF_MEMORY)
        return error_set(err, "there is no memory left");
    if (code == CURLE_SSL_CACERT_BADFILE && api->options->ca_file)
        return error_set(err, "%s holds no certificate in PEM format", api->options->ca_file);
    if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_URL_MALFORMAT)
        return error_set_code(err, ERROR_UNREACHABLE, "cannot look up %s", api->address.host);
    double connect_s = 0;
    curl_easy_getinfo(curl, CURLINFO_CONNECT_TIME, &connect_s);
    if (code == CURLE_OPERATION_TIMEDOUT && connect_s <= 0) {
        code = CURLE_COULDNT_CONNECT;
        failure = ETIMEDOUT;
    }
    if (code == CURLE_COULDNT_CONNECT)
        return error_set_code(err, ERROR_UNREACHABLE, "cannot connect to %s: %s; " ADVICE, name,
                              failure ? strerror((int)failure) : detail);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set_code(err, ERROR_UNREACHABLE,
                              "%s has not answered in %g s; --timeout gives it longer", name,
                              (double)api->options->timeout_ns / NS_PER_S);
    /* NOLINTNEXTLINE(misc-redundant-expression): they differ before libcurl 7.62. */
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT)
        return error_set_code(
            err, ERROR_UNREACHABLE,
            "the certificate of %s is not trusted (%s); use a name that it lists, "
            "and give it, or its authority's, with --ca-file",
            name, detail);
    if (code == CURLE_SSL_CONNECT_ERROR)
        return error_set_code(err, ERROR_UNREACHABLE,
                              "the TLS handshake with %s failed (%s); without http.cert_file, "
                              "leave out https://",
                              name, detail);
    return error_set_code(err, ERROR_UNREACHABLE, "%s gave no whole answer in HTTP; " ADVICE "%s",
                          name, api->is_https ? "" : ", after https:// if that has cert_file");
}

/* Later requests go where this one went, so that a token is sent to the server that asked. */
static void keep_route(struct api *api, CURL *curl)
{
    const char *host = NULL;
    if (api->route[0] || curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &host) || !host)
        return;
    struct address numeric = api->address;
    snprintf(numeric.host, sizeof numeric.host, "%s", host);
    struct endpoints endpoints = lookup_now(&numeric, AI_NUMERICHOST);
    if (endpoints.count == 0 || !is_loopback_address(&endpoints.items[0].any))
        return;
    api->server = endpoints.items[0];
    snprintf(api->route, sizeof api->route, "::%s",
             address_show(&api->server.any, sizeof api->server).text);
}

static bool try_once(struct api *api, struct request *request, struct error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    struct curl_slist *lists[2] = {0};
    CURL *curl = curl_easy_init();
    CURLM *multi = curl_multi_init();
    buffer_clear(&request->answer);
    bool is_started = curl && multi && prepare(curl, api, request, lists) &&
                      !curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail) &&
                      curl_multi_add_handle(multi, curl) == CURLM_OK;
    CURLcode code =
        is_started ? perform(multi, request, api->options->timeout_ns) : CURLE_OUT_OF_MEMORY;
    request->status = 0;
    if (code == CURLE_OK) {
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &request->status);
        keep_route(api, curl);
    }
    bool is_answered = request->status != 0 || explain_no_answer(api, curl, code, detail, err);

    curl_multi_remove_handle(multi, curl);
    curl_easy_cleanup(curl);
    curl_multi_cleanup(multi);
    curl_slist_free_all(lists[0]);
    curl_slist_free_all(lists[1]);
    return is_answered;
}

static json_t *parse(const struct buffer *answer)
{
    return answer->size <= MOST_JSON_BYTES ? json_loadb(buffer_text(answer), answer->size, 0, NULL)
                                           : NULL;
}

static bool explain(const struct api *api, const struct request *request, struct error *err)
{
    long status = request->status;
    if (status == STATUS_UNAUTHORIZED && api->token.text[0])
        return error_set_code(err, ERROR_TOKEN,
                              "the token in %s is not that of %s; give the file token in its "
                              "state_dir, or its http.token_file, with --token-file",
                              api->token.origin, api->address.text);
    if (status == STATUS_UNAUTHORIZED)
        return error_set_code(err, ERROR_TOKEN,
                              "%s needs its token; copy the file token from its state_dir and give "
                              "it with --token-file, or set ROICAST_TOKEN",
                              api->address.text);

    json_t *answer = parse(&request->answer);
    const char *reason = report_text(answer, "error", NULL);
    if (reason)
        error_set_code(err, status == STATUS_REFUSED ? ERROR_CONFIG : ERROR_FAILURE, "%s%s", reason,
                       status == STATUS_REFUSED ? " (nothing has changed)" : "");
    else
        error_set(err, "%s answered with status %ld%s", api->address.text, status,
                  status == STATUS_TOO_LARGE ? ": the request is too large" : "; " ADVICE);
    json_decref(answer);
    return false;
}

/* A token that the user did not give is read only when a daemon on loopback asks for it. */
static bool try_with_local_token(struct api *api, struct request *request, struct error *err)
{
    json_t *answer = parse(&request->answer);
    const char *path = report_text(answer, "token_file", NULL);
    bool is_read = token_find_local(&api->token, path, &api->server.any, err);
    json_decref(answer);
    return is_read && (!api->token.text[0] || try_once(api, request, err));
}

/* libcurl does not say why a name is unknown, and would take a host such as a@b for part of a URL.
 */
static bool check_host(const struct api *api, struct error *err)
{
    struct endpoints endpoints = lookup_now(&api->address, 0);
    if (lookup_check(&endpoints, &api->address, err))
        return true;
    err->code = ERROR_UNREACHABLE;
    return false;
}

bool api_send(struct api *api, struct request *request, struct error *err)
{
    request->answer = (struct buffer){0};
    bool is_answered = (api->route[0] || check_host(api, err)) && try_once(api, request, err);
    if (is_answered && request->status == STATUS_UNAUTHORIZED && !api->token.text[0] &&
        api->route[0])
        is_answered = try_with_local_token(api, request, err);
    if (is_answered && (request->status == STATUS_OK || explain(api, request, err)))
        return true;
    buffer_free(&request->answer);
    return false;
}

json_t *api_call(struct api *api, struct request *request, struct error *err)
{
    request->most_bytes = MOST_JSON_BYTES;
    if (!api_send(api, request, err))
        return NULL;
    json_t *answer = parse(&request->answer);
    buffer_free(&request->answer);
    if (json_is_object(answer))
        return answer;
    json_decref(answer);
    error_set(err, "the answer of %s is not a JSON object; " ADVICE, api->address.text);
    return NULL;
}

json_t *api_get(struct api *api, const char *path, struct error *err)
{
    return api_call(api, &(struct request){"GET", path}, err);
}

bool api_print(const json_t *value, struct error *err)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));
    struct buffer out = {.has_failed = !text};
    text_append_json(&out, text ? text : "");
    bool is_printed = text_flush(&out, err);
    buffer_free(&out);
    free(text);
    return is_printed;
}
