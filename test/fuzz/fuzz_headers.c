/* The headers that decide who may ask. Whatever is let in must also match a regular expression
 * of what docs/reference/http.md allows.
 *
 * The input is a line for each of NAMES. An empty line is a header that is not there. */
#include <regex.h>
#include <string.h>
#include <strings.h>

#include "http/guard.h"
#include "test/fuzz/fuzz.h"

#define TOKEN "0123456789abcdef"
#define OWN_NAMES "localhost|rig|rig\\.local|lab\\.example|cam"
#define WITH_PORT(names) "^(" names "|\\[(" names ")\\])(:[0-9]*)?$"
#define LOOPBACK                                                                                   \
    "127(\\.[0-9]{1,3}){3}|[0:]*:(0{0,3}1|ffff:(127\\.[0-9.]+|7f..:[0-9a-f]+)|0\\.0\\.0\\.1)"

enum { HOST, ORIGIN, AUTHORIZATION, SITE, USE };
static const char *const NAMES[] = {"Host", "Origin", "Authorization", "Sec-Fetch-Site",
                                    "Sec-Fetch-Dest"};
static const char *values[COUNT_OF(NAMES)];
static unsigned refusal_count;

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    (void)exchange;
    size_t i = 0;
    while (strcmp(NAMES[i], name) != 0)
        REQUIRE(++i < COUNT_OF(NAMES));
    return values[i];
}

void exchange_set_header(struct exchange *exchange, const char *name, const char *value)
{
    (void)exchange;
    REQUIRE(strcmp(name, "WWW-Authenticate") == 0 && !strstr(value, TOKEN));
}

void exchange_refuse(struct exchange *exchange, int status, const char *format, ...)
{
    (void)exchange;
    REQUIRE(status == HTTP_FORBIDDEN && *format);
    refusal_count++;
}

void exchange_send_text(struct exchange *exchange, int status, const char *type,
                        struct buffer *text)
{
    (void)exchange;
    REQUIRE(status == HTTP_UNAUTHORIZED && *type && !strstr(buffer_text(text), TOKEN));
    buffer_free(text);
    refusal_count++;
}

static bool matches(regex_t **compiled, const char *pattern, const char *text)
{
    if (!*compiled) {
        *compiled = malloc(sizeof **compiled);
        REQUIRE(regcomp(*compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0);
    }
    return text && regexec(*compiled, text, 0, NULL, 0) == 0;
}

static void check(const struct guard *guard)
{
    static regex_t *local_host, *any_host, *scheme, *bearer;
    const char *host = values[HOST], *origin = values[ORIGIN], *offer = values[AUTHORIZATION];
    refusal_count = 0;
    bool is_let_in = guard_check_origin(guard, NULL, false);
    bool may_change = guard_check_token(guard, NULL, true);
    REQUIRE(refusal_count == (unsigned)(!is_let_in + !may_change));
    REQUIRE(guard_check_token(guard, NULL, false) == (may_change || guard->is_loopback));
    REQUIRE(may_change == (matches(&bearer, "^bearer +" TOKEN "$", offer) && strstr(offer, TOKEN)));

    if (is_let_in && host && guard->is_loopback)
        REQUIRE(matches(&local_host, WITH_PORT(OWN_NAMES "|" LOOPBACK), host));
    if (is_let_in && host)
        REQUIRE(matches(&any_host, WITH_PORT(OWN_NAMES "|[0-9.]+|[0-9a-f]*:[0-9a-f:.]+"), host));
    if (is_let_in && origin)
        REQUIRE(matches(&scheme, "^https?://", origin) && host &&
                strcasecmp(strchr(origin, '/') + 2, host) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct http_settings settings = {.address.host = "cam", .hosts = "lab.example"};
    char *text = strndup((const char *)data, size), *rest = text;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const char *line = strsep(&rest, "\n");
        values[i] = line && *line ? line : NULL;
    }
    check(&(struct guard){&settings, {.text = TOKEN}, true, "rig"});
    check(&(struct guard){&settings, {.text = TOKEN}, false, "rig"});
    free(text);
    return 0;
}
