#include "http/guard.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/utf8.h"
#include "config/text_file.h"
#include "net/allow.h"
#include "wire/json.h"

static bool take_text(struct token *token, const char *text)
{
    struct slice word = slice_trim(slice_of(utf8_skip_mark(text)));
    *token = (struct token){0};
    for (size_t i = 0; i < MIN(word.length, TOKEN_MOST_BYTES); i++) {
        if (!isgraph((unsigned char)word.start[i]))
            return false;
        token->text[i] = word.start[i];
    }
    return word.length >= TOKEN_FEWEST_BYTES && word.length <= TOKEN_MOST_BYTES;
}

static bool read_token(struct token *token, const char *path, struct error *err)
{
    struct buffer text = {0};
    bool is_read = text_file_load(path, 8 * KIB, &text, err) &&
                   (take_text(token, buffer_text(&text)) ||
                    error_set_config(err,
                                     "%s must hold one word of %d to %d ASCII characters; make one "
                                     "with: openssl rand -hex 24",
                                     path, TOKEN_FEWEST_BYTES, TOKEN_MOST_BYTES));
    buffer_free(&text);
    if (!realpath(path, token->path))
        token->path[0] = '\0';
    struct stat status;
    if (is_read && stat(path, &status) == 0 && status.st_mode & S_IROTH)
        log_warning("every user of this machine can read the token; run: chmod o-r %s", path);
    return is_read;
}

static bool make_token(const char *path, struct error *err)
{
    uint8_t bytes[24];
    char text[2 * sizeof bytes + 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_set_errno(err, errno, "cannot get random bytes for the token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(text + 2 * i, 4, "%02x\n", bytes[i]);
    int failure = file_replace(path, text, 0600);
    return !failure || error_set_errno(err, failure, "cannot write %s", path);
}

bool token_load(struct token *token, const struct http_settings *settings, const char *state_dir,
                struct error *err)
{
    if (settings->token_file)
        return read_token(token, settings->token_file, err) ||
               config_blame(err, settings->section, "token_file");
    if (!state_dir)
        return true;

    char path[PATH_MAX + 8];
    struct stat status;
    snprintf(path, sizeof path, "%s/token", state_dir);
    if ((stat(path, &status) != 0 && !make_token(path, err)) || !read_token(token, path, err))
        return config_blame(err, settings->section, NULL);
    log_info("http: the token is in %s", path);
    return true;
}

bool token_matches(const struct token *token, const char *offered)
{
    char padded[sizeof token->text] = "";
    memcpy(padded, offered, strnlen(offered, sizeof padded));
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < sizeof padded; i++)
        difference |= (uint8_t)(padded[i] ^ token->text[i]);
    return difference == 0;
}

/* Without its port and brackets. False if it is not of the form HOST or HOST:PORT. */
static bool read_host(const char *header, char name[256])
{
    bool is_bracketed = header[0] == '[';
    size_t length = strcspn(header + is_bracketed, is_bracketed ? "]" : ":");
    const char *rest = header + is_bracketed + length;
    if (length == 0 || length > 255 || (is_bracketed && *rest++ != ']'))
        return false;
    snprintf(name, 256, "%.*s", (int)length, header + is_bracketed);
    return *rest == '\0' || (*rest == ':' && rest[1 + strspn(rest + 1, "0123456789")] == '\0');
}

/* The port is not compared, since tunnels and proxies change it. */
static bool is_own_host(const struct guard *guard, const char *header)
{
    char name[256], local[sizeof guard->machine + 8];
    if (!read_host(header, name))
        return false;

    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    const struct sockaddr *address =
        inet_pton(AF_INET, name, &ipv4.sin_addr) == 1     ? (struct sockaddr *)&ipv4
        : inet_pton(AF_INET6, name, &ipv6.sin6_addr) == 1 ? (struct sockaddr *)&ipv6
                                                          : NULL;
    if (address && (!guard->is_loopback || allow_admits(ALLOW_LOOPBACK, address)))
        return true;

    struct slice word = slice_of(name);
    snprintf(local, sizeof local, "%s.local", guard->machine);
    return slice_is(word, "localhost") || slice_is(word, guard->machine) || slice_is(word, local) ||
           slice_is(word, guard->settings->address.host) ||
           words_contain(guard->settings->hosts, word);
}

static bool is_same_origin(const char *origin, const char *host)
{
    size_t scheme = strncmp(origin, "http://", 7) == 0    ? 7
                    : strncmp(origin, "https://", 8) == 0 ? 8
                                                          : 0;
    return host && scheme > 0 && strcasecmp(origin + scheme, host) == 0;
}

bool guard_check_origin(const struct guard *guard, struct exchange *exchange, bool is_public)
{
    const char *host = exchange_header(exchange, "Host"),
               *origin = exchange_header(exchange, "Origin");
    /* A picture or a script in another site's page comes with this, and with no Origin. */
    const char *site = exchange_header(exchange, "Sec-Fetch-Site");
    const char *use = exchange_header(exchange, "Sec-Fetch-Dest");
    bool is_followed_link = use && strcmp(use, "document") == 0;
    bool is_embedded = !is_public && !is_followed_link && site &&
                       !words_contain("same-origin none", slice_of(site));

    if (host && !is_own_host(guard, host))
        exchange_refuse(exchange, HTTP_FORBIDDEN,
                        "this Host is not known as this machine; add its name to http.hosts");
    else if (is_embedded || (origin && !is_same_origin(origin, host)))
        exchange_refuse(exchange, HTTP_FORBIDDEN, "requests from other sites' pages are refused");
    else
        return true;
    return false;
}

/* In libevent 2.1.8, evhttp_connection_get_addr knows nothing of an accepted connection. */
static bool is_from_loopback(const struct exchange *exchange)
{
    struct sockaddr_in6 storage = {0};
    struct sockaddr *peer = (struct sockaddr *)&storage;
    return getpeername(bufferevent_getfd(exchange->socket), peer, &(socklen_t){sizeof storage}) ==
               0 &&
           allow_admits(ALLOW_LOOPBACK, peer);
}

/* Only a client on this machine, or at the end of a tunnel to it, is told where the token is. */
static void refuse_without_token(const struct guard *guard, struct exchange *exchange,
                                 const char *problem)
{
    char reason[256];
    snprintf(reason, sizeof reason, "%s; send Authorization: Bearer TOKEN, with the contents of %s",
             problem,
             guard->settings->token_file ? "http.token_file"
                                         : "the file token in daemon.state_dir");
    struct buffer text = {0};
    buffer_printf(&text, "{\"error\":");
    json_append_string(&text, reason);
    if (guard->token.path[0] && is_from_loopback(exchange)) {
        buffer_printf(&text, ",\"token_file\":");
        json_append_string(&text, guard->token.path);
    }
    buffer_printf(&text, "}\n");
    exchange_set_header(exchange, "WWW-Authenticate", "Bearer realm=\"roicast\"");
    exchange_send_text(exchange, HTTP_UNAUTHORIZED, JSON_TYPE, &text);
}

bool guard_check_token(const struct guard *guard, struct exchange *exchange, bool is_change)
{
    static const char scheme[] = "Bearer ";
    const char *header = exchange_header(exchange, "Authorization");
    if (guard->is_loopback && !is_change)
        return true;
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0) {
        header += strlen(scheme);
        if (token_matches(&guard->token, header + strspn(header, " ")))
            return true;
    }
    refuse_without_token(guard, exchange, header ? "the token is wrong" : "this needs the token");
    return false;
}
