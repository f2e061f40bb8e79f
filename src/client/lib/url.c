#include "client/lib/url.h"

#include <stdio.h>
#include <string.h>

static bool take_prefix(const char **text, const char *prefix)
{
    bool is_there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static bool parse_option(const char *option, struct url *url, struct error *err)
{
    const char *name = option;
    if (url->transport != TRANSPORT_UDP || !take_prefix(&name, "?interface=") || !name[0] ||
        strlen(name) >= sizeof url->interface)
        return error_set_usage(
            err, "'%.80s' is not known; only udp:// takes an option, ?interface=NAME", option);
    snprintf(url->interface, sizeof url->interface, "%s", name);
    return true;
}

bool url_parse(const char *text, struct url *url, struct error *err)
{
    *url = (struct url){TRANSPORT_TCP};
    bool has_scheme = strstr(text, "://") != NULL;
    if (take_prefix(&text, "file://") ||
        (!has_scheme && (strchr(text, '/') || !strchr(text, ':')))) {
        *url = (struct url){TRANSPORT_FILE, .path = text};
        return true;
    }
    if (take_prefix(&text, "udp://"))
        url->transport = TRANSPORT_UDP;
    else if (has_scheme && !take_prefix(&text, "tcp://"))
        return error_set_usage(err,
                               "'%.80s' is not the address of an output: give HOST:PORT, "
                               "udp://HOST:PORT or a file",
                               text);
    const char *option = strchrnul(text, '?');
    size_t length = (size_t)(option - text);

    /* udp://:PORT listens on every interface. */
    char any[sizeof url->address.text];
    if (url->transport == TRANSPORT_UDP && memrchr(text, ':', length) == text) {
        snprintf(any, sizeof any, "0.0.0.0%.*s", (int)length, text);
        text = any;
        length = strlen(any);
    }
    return address_parse(text, length, &url->address, err) &&
           (!option[0] || parse_option(option, url, err));
}
