/* aravis_receiver PORT FPS PACKET_SIZE: a bare Aravis receiver, for the camera at 127.0.0.1. It
 * reads no pixel. For each 640x480 Mono16 frame it sends a record of 1 KB to its one client, with
 * the capture time that roicast would give it. It ends on a signal. */
#include <arpa/inet.h>
#include <arv.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/genicam/stamps.h"
#include "wire/message.h"

enum { WIDTH = 640, HEIGHT = 480, BUFFERS = 125 };

static ArvStream *start_camera(double fps, int packet_size)
{
    ArvCamera *camera = arv_camera_new("127.0.0.1", NULL);
    if (!camera)
        errx(1, "there is no camera");
    arv_camera_set_region(camera, 0, 0, WIDTH, HEIGHT, NULL);
    arv_camera_set_pixel_format(camera, ARV_PIXEL_FORMAT_MONO_16, NULL);
    arv_camera_set_frame_rate(camera, fps, NULL);
    arv_camera_gv_set_packet_size(camera, packet_size, NULL);
    arv_camera_gv_set_stream_options(camera, ARV_GV_STREAM_OPTION_PACKET_SOCKET_DISABLED);
    ArvStream *stream = arv_camera_create_stream(camera, NULL, NULL, NULL);
    if (!stream)
        errx(1, "there is no stream");
    g_object_set(stream, "socket-buffer", ARV_GV_STREAM_SOCKET_BUFFER_FIXED, "socket-buffer-size",
                 (int)(4 * MIB), NULL);
    for (int i = 0; i < BUFFERS; i++)
        arv_stream_push_buffer(stream, arv_buffer_new(arv_camera_get_payload(camera, NULL), NULL));
    arv_camera_start_acquisition(camera, NULL);
    return stream;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(1, "usage: aravis_receiver PORT FPS PACKET_SIZE");
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtoul(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), client = -1;
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        err(1, "cannot listen");
    ArvStream *stream = start_camera(strtod(argv[2], NULL), (int)strtol(argv[3], NULL, 10));
    fputs("camera: started\n", stderr);

    struct {
        char start[8];
        uint32_t payload_bytes, run;
        struct record_header record;
        char fields[KIB - WIRE_HEADER_BYTES - sizeof(struct record_header)];
    } message = {"ROIC\1\2", KIB - WIRE_HEADER_BYTES};
    for (struct stamps stamps = {.has_short_ids = true};;) {
        ArvBuffer *buffer = arv_stream_pop_buffer(stream);
        if (client < 0)
            client = accept(listener, NULL, NULL);
        if (arv_buffer_get_status(buffer) == ARV_BUFFER_STATUS_SUCCESS) {
            struct frame_ref frame;
            int64_t arrival_ns =
                (int64_t)arv_buffer_get_system_timestamp(buffer) - clock_to_unix_ns(0);
            stamps_interpret(&stamps,
                             (struct stamps_reading){arv_buffer_get_frame_id(buffer),
                                                     arv_buffer_get_timestamp(buffer), arrival_ns},
                             &frame);
            message.record.seq += 1 + frame.lost_before;
            message.record.mono_us = frame.mono_ns / NS_PER_US;
            if (client >= 0)
                send(client, &message, sizeof message, MSG_NOSIGNAL);
        }
        arv_stream_push_buffer(stream, buffer);
    }
}
