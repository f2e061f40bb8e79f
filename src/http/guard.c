#include "http/guard.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "net/allow.h"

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
    exchange_set_header(exchange, "WWW-Authenticate", "Bearer realm=\"roicast\"");
    exchange_refuse(exchange, HTTP_UNAUTHORIZED,
                    "%s; send Authorization: Bearer TOKEN, with the contents of %s",
                    header ? "the token is wrong" : "this needs the token",
                    guard->settings->token_file ? "http.token_file"
                                                : "the file token in daemon.state_dir");
    return false;
}
