/* What only GigE Vision needs: packets, the socket's buffer, and advice when packets are lost.
 *
 * Threads: as for the device's `camera`. */
#pragma once

#include "source/genicam/device.h"

enum { NETWORK_CURE_BYTES = 400 };

/* Applies packet_size and packet_socket. Other kinds of camera have no use for them. */
enum source_result network_configure(struct device *device, const struct source_settings *settings,
                                     struct error *err);

/* Sizes the buffer of the socket of the device's new stream, and writes down the likeliest cure for
 * frames that do not arrive whole. */
void network_prepare_stream(struct device *device, size_t frame_bytes,
                            char cure[NETWORK_CURE_BYTES]);
