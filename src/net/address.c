#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_valid_host(const char *host, bool is_bracketed)
{
    char numeric[INET6_ADDRSTRLEN];
    struct in6_addr parsed;
    if (is_bracketed) {
        snprintf(numeric, sizeof numeric, "%.*s", (int)strcspn(host, "%"), host);
        return inet_pton(AF_INET6, numeric, &parsed) == 1;
    }
    /* The resolver would read 127.0.1 or 010.0.0.1 as some other address. */
    if (host[strspn(host, "0123456789.")] == '\0')
        return inet_pton(AF_INET, host, &parsed) == 1;
    return host[strcspn(host, " \t\r\n:/[]*,\"'")] == '\0';
}

/* `examples` ends the message for a malformed address. */
static bool parse(const char *text, size_t length, const char *examples, struct address *address,
                  struct error *err)
{
    const char *end = text + length, *colon = memrchr(text, ':', length);
    size_t host_length = colon ? (size_t)(colon - text) : 0;
    bool is_bracketed = host_length >= 2 && text[0] == '[' && colon[-1] == ']';
    host_length -= is_bracketed ? 2 : 0;
    snprintf(address->text, sizeof address->text, "%.*s", (int)length, text);
    snprintf(address->host, sizeof address->host, "%.*s", (int)host_length, text + is_bracketed);
    if (!colon || host_length >= sizeof address->host ||
        !is_valid_host(address->host, is_bracketed))
        return error_set_usage(err, "'%.60s' is not HOST:PORT or [IPV6]:PORT, such as %s",
                               address->text, examples);

    char *port_end;
    long port = strtol(colon + 1, &port_end, 10);
    if (port_end != end || port < 1 || port > UINT16_MAX)
        return error_set_usage(err, "the port '%.*s' is not a number from 1 to 65535",
                               (int)MIN(end - colon - 1, 60), colon + 1);
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    return true;
}

bool address_parse(const char *text, size_t length, struct address *address, struct error *err)
{
    return parse(text, length, "127.0.0.1:7400", address, err);
}

bool address_parse_key(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    (void)key;
    if (strchr(text, '@')) /* The text is not shown, since it may hold a password. */
        return error_set_config(err, "an address is HOST:PORT alone; a broker's login goes in "
                                     "username and password_file");
    if (strstr(text, "://"))
        return error_set_config(err,
                                "an address is HOST:PORT alone; leave out the start, up to ://");
    if (parse(text, strlen(text), "127.0.0.1:7400, or 0.0.0.0:7400 to listen on every interface",
              field, err))
        return true;
    err->code = ERROR_CONFIG;
    return false;
}

struct shown_address address_show(const struct sockaddr *address, socklen_t length)
{
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE] = "?", port[6] = "?";
    getnameinfo(address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    struct shown_address shown;
    snprintf(shown.text, sizeof shown.text, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return shown;
}

bool address_is_multicast(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_MULTICAST(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return IN_MULTICAST(ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr));
}

struct addrinfo *address_resolve(const struct address *address, int socket_type, struct error *err)
{
    struct addrinfo hints = {.ai_socktype = socket_type, .ai_flags = AI_NUMERICSERV}, *list = NULL;
    int failure = getaddrinfo(address->host, address->port, &hints, &list);
    if (!failure)
        return list;
    error_set(err, "cannot look up %s: %s", address->host, gai_strerror(failure));
    return NULL;
}
