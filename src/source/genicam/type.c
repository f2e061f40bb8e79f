/* The GenICam source's name and keys. camera.c has the rest of the type. */
#include "source/genicam/settings.h"
#include "source/source.h"

static const struct config_key keys[] = {
    {.name = "path", KEY_TEXT(struct genicam_settings, path)},
    {SOURCE_KEY_CROP(struct genicam_settings)},
    {
        .name = "packet_size",
        KEY_WHOLE(struct genicam_settings, packet_size),
        .min = 576,
        .max = 65535,
        .help = "Bytes in a GigE Vision packet, up to the network's MTU. By default the camera's.",
    },
    {
        .name = "packet_socket",
        KEY_BOOL(struct genicam_settings, uses_packet_socket),
        .fallback = "no",
        .help = "Receive GigE Vision through a packet socket: fewer losses, but more latency.",
    },
};

const struct source_type source_genicam = {
    .name = "genicam",
    .keys = CONFIG_TABLE(keys, struct genicam_settings),
    .is_module = true,
};
