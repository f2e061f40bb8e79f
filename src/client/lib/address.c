#include "client/lib/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BAD_ADDRESS(err, ...) (error_format(err, ERROR_USAGE, 0, __VA_ARGS__), error_raised())

static bool take_prefix(const char **text, const char *prefix)
{
    bool is_there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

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

bool address_parse_host(const char *text, size_t length, struct address *address, struct error *err)
{
    char *shown = address->shown;
    snprintf(shown, sizeof address->shown, "%.*s", (int)MIN(length, sizeof address->shown), text);
    const char *colon = strrchr(shown, ':');
    size_t host_length = colon ? (size_t)(colon - shown) : 0;
    bool is_bracketed = host_length >= 2 && shown[0] == '[' && colon[-1] == ']';
    snprintf(address->host, sizeof address->host, "%.*s", (int)host_length - 2 * is_bracketed,
             shown + is_bracketed);
    if (colon == shown && address->transport == TRANSPORT_UDP)
        snprintf(address->host, sizeof address->host, "0.0.0.0");
    if (!colon || length >= sizeof address->host || !is_valid_host(address->host, is_bracketed))
        return BAD_ADDRESS(err, "'%.80s' is not HOST:PORT or [IPV6]:PORT, such as 127.0.0.1:7400",
                           shown);

    const char *digits = colon + 1;
    unsigned long port = digits[strspn(digits, "0123456789")] ? 0 : strtoul(digits, NULL, 10);
    if (port < 1 || port > UINT16_MAX)
        return BAD_ADDRESS(err, "the port '%.80s' is not a number from 1 to 65535", digits);
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    return true;
}

static bool parse_option(const char *option, struct address *address, struct error *err)
{
    const char *name = option;
    if (address->transport != TRANSPORT_UDP || !take_prefix(&name, "?interface=") || !name[0] ||
        strlen(name) >= sizeof address->interface)
        return BAD_ADDRESS(
            err, "'%.80s' is not known; only udp:// takes an option, ?interface=NAME", option);
    snprintf(address->interface, sizeof address->interface, "%s", name);
    return true;
}

bool address_parse(const char *text, struct address *address, struct error *err)
{
    *address = (struct address){TRANSPORT_TCP};
    bool has_scheme = strstr(text, "://") != NULL;
    if (take_prefix(&text, "file://") ||
        (!has_scheme && (strchr(text, '/') || !strchr(text, ':')))) {
        *address = (struct address){TRANSPORT_FILE, .path = text};
        return true;
    }
    if (take_prefix(&text, "udp://"))
        address->transport = TRANSPORT_UDP;
    else if (has_scheme && !take_prefix(&text, "tcp://"))
        return BAD_ADDRESS(err,
                           "'%.80s' is not the address of an output: give HOST:PORT, "
                           "udp://HOST:PORT or a file",
                           text);
    const char *option = strchrnul(text, '?');
    return address_parse_host(text, (size_t)(option - text), address, err) &&
           (!option[0] || parse_option(option, address, err));
}
