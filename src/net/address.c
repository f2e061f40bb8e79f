#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/words.h"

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
    return host[strcspn(host, " \t:/[]*,\"'")] == '\0';
}

bool address_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    (void)key;
    struct address *address = field;
    if (strchr(text, '@')) /* It is not shown, since it may hold a password. */
        return error_set_config(err, "an address is HOST:PORT alone; a broker's login goes in "
                                     "username and password_file");
    if (strstr(text, "://"))
        return error_set_config(err,
                                "an address is HOST:PORT alone; leave out the start, up to ://");
    const char *colon = strrchr(text, ':');
    struct slice host = {text, colon ? (size_t)(colon - text) : 0};
    bool is_bracketed = host.length >= 2 && text[0] == '[' && text[host.length - 1] == ']';
    if (is_bracketed)
        host = (struct slice){text + 1, host.length - 2};
    snprintf(address->host, sizeof address->host, "%.*s", (int)host.length, host.start);

    if (!colon || host.length >= sizeof address->host ||
        !is_valid_host(address->host, is_bracketed))
        return error_set_config(err,
                                "'%.60s' is not HOST:PORT or [IPV6]:PORT, such as "
                                "127.0.0.1:7400, or 0.0.0.0:7400 to listen on every interface",
                                text);

    char *end;
    long port = strtol(colon + 1, &end, 10);
    if (*end || port < 1 || port > UINT16_MAX)
        return error_set_config(err, "the port '%.60s' is not a number from 1 to 65535", colon + 1);
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    address->text = text;
    return true;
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

struct addrinfo *address_resolve(const struct address *address, int socket_type, struct error *err)
{
    struct addrinfo hints = {.ai_socktype = socket_type, .ai_flags = AI_NUMERICSERV}, *list = NULL;
    int failure = getaddrinfo(address->host, address->port, &hints, &list);
    if (!failure)
        return list;
    error_set(err, "cannot look up %s: %s", address->host, gai_strerror(failure));
    return NULL;
}
