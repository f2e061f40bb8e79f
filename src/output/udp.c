/* The UDP output. A JSON message is one datagram, and a binary message is cut into pieces. All
 * the datagrams that are waiting leave in one system call. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "net/address.h"
#include "output/output.h"
#include "wire/json_frame.h"
#include "wire/piece.h"

enum { DATAGRAMS_PER_CALL = 64, CALLS_PER_TURN = 16 };

struct udp_settings {
    struct address address;
    uint32_t mtu, ttl;
    const char *interface;
};

static const struct config_key keys[] = {
    OUTPUT_ADDRESS_KEY(struct udp_settings),
    {
        .name = "mtu",
        KEY_WHOLE(struct udp_settings, mtu),
        .fallback = "1400",
        .min = 64,
        .max = WIRE_MAX_DATAGRAM_BYTES,
        .help = "The largest binary datagram, in bytes.",
    },
    {
        .name = "ttl",
        KEY_WHOLE(struct udp_settings, ttl),
        .fallback = "1",
        .max = 255,
        .help = "How far multicast reaches: 0 is this machine, and 1 the local network.",
    },
    {
        .name = "interface",
        KEY_TEXT(struct udp_settings, interface),
        .max = IF_NAMESIZE - 1,
        .help = "The name of the interface for multicast. By default the routing table's choice.",
    },
};

static const struct udp_settings *own_settings(const struct output_settings *settings)
{
    return settings->own;
}

struct udp_output {
    struct output base;
    int fd;
    struct addrinfo *destination;
    struct event *writable;
    bool awaits_room, is_finished;
    struct backlog backlog;
    uint32_t message_number; /* Of the backlog's first packet. */
    int last_failure;        /* So that each fault is logged once. */
};

struct datagrams {
    size_t count;
    struct mmsghdr headers[DATAGRAMS_PER_CALL];
    struct iovec parts[DATAGRAMS_PER_CALL][2]; /* The piece's header (not in JSON), and data. */
    struct piece_header pieces[DATAGRAMS_PER_CALL];
};

static size_t slice_bytes(const struct output_settings *settings)
{
    return settings->encoding == ENCODING_JSON
               ? WIRE_MAX_DATAGRAM_BYTES
               : own_settings(settings)->mtu - sizeof(struct piece_header);
}

static size_t max_message_bytes(const struct output_settings *settings)
{
    return slice_bytes(settings) * (settings->encoding == ENCODING_JSON ? 1 : WIRE_MAX_PIECES);
}

static bool check(const struct output_settings *settings, const struct hello *hello,
                  struct error *err)
{
    enum encoding encoding = (enum encoding)settings->encoding;
    struct buffer encoded = {0};
    message_encode(&(struct message){MESSAGE_HELLO, .hello = *hello}, encoding, UINT32_MAX,
                   &encoded);
    size_t largest = encoding == ENCODING_JSON ? json_frame_max_bytes(hello->layout)
                                               : WIRE_HEADER_BYTES + hello->layout->record_bytes;
    largest = view_shows(settings, MESSAGE_FRAME) ? MAX(largest, encoded.size) : encoded.size;
    bool is_encoded = !encoded.has_failed;
    buffer_free(&encoded);

    if (!is_encoded)
        return error_set_errno(err, ENOMEM, "cannot encode a message");
    if (largest <= max_message_bytes(settings))
        return true;
    if (encoding == ENCODING_JSON)
        return config_fail(err, settings->section, "encoding",
                           "a JSON message could take %zu bytes, and a datagram holds 65507; set "
                           "encoding = binary, or choose fewer rois or fields",
                           largest);
    return config_fail(err, settings->section, "mtu",
                       "a message of %zu bytes would pass the limit of 65535 pieces; raise it",
                       largest);
}

static void gather(const struct udp_output *udp, struct datagrams *out)
{
    const struct backlog *backlog = &udp->backlog;
    size_t slice = slice_bytes(udp->base.settings);
    size_t header_bytes =
        udp->base.encoder.encoding == ENCODING_BINARY ? sizeof(struct piece_header) : 0;

    size_t index = 0, offset = backlog->sent_bytes;
    for (out->count = 0; index < backlog->count && out->count < DATAGRAMS_PER_CALL; out->count++) {
        struct packet *packet = backlog_at(backlog, index);
        size_t i = out->count, length = MIN(slice, packet->size - offset);
        out->pieces[i] =
            piece_header_make(udp->base.encoder.run, udp->message_number + (uint32_t)index,
                              offset / slice, (packet->size + slice - 1) / slice);
        out->parts[i][0] = (struct iovec){&out->pieces[i], header_bytes};
        out->parts[i][1] = (struct iovec){packet->bytes + offset, length};
        out->headers[i].msg_hdr = (struct msghdr){.msg_name = udp->destination->ai_addr,
                                                  .msg_namelen = udp->destination->ai_addrlen,
                                                  .msg_iov = out->parts[i],
                                                  .msg_iovlen = 2};
        offset += length;
        if (offset == packet->size) {
            index++;
            offset = 0;
        }
    }
}

static void note_outcome(struct udp_output *udp, int failure)
{
    const struct output_settings *settings = udp->base.settings;
    if (failure && failure != udp->last_failure)
        log_warning("output %s: cannot send to %s: %s", settings->name,
                    own_settings(settings)->address.text, strerror(failure));
    udp->last_failure = failure;
}

/* False if the socket is full. */
static bool send_some(struct udp_output *udp)
{
    struct backlog *backlog = &udp->backlog;
    struct datagrams datagrams;
    gather(udp, &datagrams);
    int sent = sendmmsg(udp->fd, datagrams.headers, (unsigned)datagrams.count, 0);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    note_outcome(udp, sent < 0 ? errno : 0);

    if (sent < 0) { /* No route, say. Later messages may fare better, and this one is lost. */
        const struct packet *lost = backlog_at(backlog, 0);
        backlog->totals->dropped[CAUSE_OUTPUT_ERROR] += lost->type == MESSAGE_FRAME;
        udp->message_number++;
        backlog_consume(backlog, lost->size - backlog->sent_bytes);
    }
    for (size_t i = 0; i < MIN(datagrams.count, (size_t)MAX(sent, 0)); i++) {
        udp->message_number += datagrams.pieces[i].piece + 1 == datagrams.pieces[i].pieces;
        backlog_consume(backlog, datagrams.parts[i][1].iov_len);
    }
    return true;
}

static void flush(struct output *output)
{
    struct udp_output *udp = (struct udp_output *)output;
    if (udp->awaits_room)
        return;
    for (int call = 0; call < CALLS_PER_TURN && udp->backlog.count > 0 && send_some(udp); call++)
        continue;
    /* If the socket cannot be watched, the next flush tries again. */
    udp->awaits_room = udp->backlog.count > 0 && event_add(udp->writable, NULL) == 0;
}

static void on_writable(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct udp_output *udp = argument;
    udp->awaits_room = false;
    flush(&udp->base);
    output_notify(&udp->base);
}

static void queue(struct output *output, struct packet *packet)
{
    struct udp_output *udp = (struct udp_output *)output;
    if (!backlog_fits(&udp->backlog, packet))
        flush(output);
    /* The frames after a hello cannot be read without it. */
    if (!(packet->type == MESSAGE_HELLO ? backlog_force : backlog_offer)(&udp->backlog, packet))
        log_once(LOG_LEVEL_WARNING, "output %s: %s messages are lost for lack of memory or backlog",
                 output->settings->name, message_names[packet->type]);
}

/* Repeats hello, since a receiver may start at any time. */
static void tick(struct output *output)
{
    const struct udp_output *udp = (struct udp_output *)output;
    if (output->hello && !udp->is_finished && udp->backlog.used[ROOM_HELLOS].count == 0)
        queue(output, output->hello);
}

static void finish(struct output *output)
{
    ((struct udp_output *)output)->is_finished = true;
}

static bool set_multicast_options(int fd, int family, int ttl, int interface)
{
    if (family == AF_INET6)
        return setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &ttl, sizeof ttl) == 0 &&
               setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &interface, sizeof interface) == 0;
    struct ip_mreqn request = {.imr_ifindex = interface};
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_TTL, &ttl, sizeof ttl) == 0 &&
           setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof request) == 0;
}

/* For a destination that is no multicast group, it only warns if `ttl` or `interface` is given. */
static bool set_up_multicast(int fd, const struct addrinfo *destination,
                             const struct output_settings *settings, struct error *err)
{
    const struct udp_settings *own = settings->own;
    if (!address_is_multicast(destination->ai_addr)) {
        if (own->interface || own->ttl != 1)
            config_warn(settings->section, own->interface ? "interface" : "ttl",
                        "has no effect, since %s is no multicast group", own->address.host);
        return true;
    }

    unsigned interface = own->interface ? if_nametoindex(own->interface) : 0;
    if (own->interface && interface == 0)
        return error_set(err, "there is no interface '%s'; ip link lists their names",
                         own->interface);
    return set_multicast_options(fd, destination->ai_family, (int)own->ttl, (int)interface) ||
           error_set_errno(err, errno, "cannot set up multicast to %s", own->address.text);
}

static bool open_udp(struct output *output, struct error *err)
{
    struct udp_output *udp = (struct udp_output *)output;
    const struct address *address = &own_settings(output->settings)->address;
    udp->fd = -1;
    udp->backlog = output_new_backlog(output);
    udp->destination = address_resolve(address, SOCK_DGRAM, err);
    if (!udp->destination)
        return false;

    /* The socket stays unconnected, so that a closed port does not make a later send fail. */
    udp->fd = socket(udp->destination->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (udp->fd < 0)
        return error_set_errno(err, errno, "cannot make a socket for %s", address->text);
    if (!set_up_multicast(udp->fd, udp->destination, output->settings, err))
        return false;
    udp->writable = event_new(output->context->base, udp->fd, EV_WRITE, on_writable, udp);
    if (!udp->writable)
        return error_set_errno(err, ENOMEM, "cannot watch the socket");

    /* A name such as localhost has several addresses, so say which one it is. */
    char host[NI_MAXHOST] = "?";
    getnameinfo(udp->destination->ai_addr, udp->destination->ai_addrlen, host, sizeof host, NULL, 0,
                NI_NUMERICHOST);
    log_info("output %s: sending to %s port %s", output->settings->name, host, address->port);
    return true;
}

static size_t worst_backlog(const struct output *output)
{
    return ((const struct udp_output *)output)->backlog.bytes;
}

static bool is_drained(const struct output *output)
{
    return ((const struct udp_output *)output)->backlog.count == 0;
}

static bool close_udp(struct output *output, struct error *err)
{
    (void)err;
    struct udp_output *udp = (struct udp_output *)output;
    if (udp->writable)
        event_free(udp->writable);
    if (udp->fd >= 0)
        close(udp->fd);
    if (udp->destination)
        freeaddrinfo(udp->destination);
    backlog_free(&udp->backlog);
    return true;
}

const struct output_type output_udp = {
    .name = "udp",
    .summary = "sends",
    .keys = &(const struct config_table)CONFIG_TABLE(keys, struct udp_settings),
    .needed_key = "address",
    .example = "address = 127.0.0.1:7401",
    .size = sizeof(struct udp_output),
    .max_message_bytes = max_message_bytes,
    .check = check,
    .open = open_udp,
    .queue = queue,
    .flush = flush,
    .finish = finish,
    .is_drained = is_drained,
    .worst_backlog = worst_backlog,
    .tick = tick,
    .close = close_udp,
};
