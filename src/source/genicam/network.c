#include "source/genicam/network.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "source/genicam/settings.h"

enum { ETHERNET_MTU = 1500 };

/* With the kernel's default of 208 KiB, a frame's burst of packets overflows the buffer. */
#define LEAST_SOCKET_BYTES (4 * MIB)
#define MOST_SOCKET_BYTES (256 * MIB)

static void check_packet_socket(void)
{
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (fd < 0)
        log_once(LOG_LEVEL_WARNING,
                 "source.packet_socket: using an ordinary socket, because a packet socket needs "
                 "CAP_NET_RAW: %s",
                 strerror(errno));
    else
        close(fd);
}

enum source_result network_configure(struct device *device, const struct source_settings *settings,
                                     struct error *err)
{
    const struct genicam_settings *own = genicam_settings_of(settings);
    ArvCamera *camera = device->camera;
    if (!arv_camera_is_gv_device(camera))
        return SOURCE_OK;
    if (own->uses_packet_socket)
        check_packet_socket();
    arv_camera_gv_set_stream_options(camera, own->uses_packet_socket
                                                 ? ARV_GV_STREAM_OPTION_NONE
                                                 : ARV_GV_STREAM_OPTION_PACKET_SOCKET_DISABLED);
    if (own->packet_size == 0)
        return SOURCE_OK; /* Aravis lowers the camera's own size if test packets do not arrive. */

    GError *error = NULL;
    arv_camera_gv_set_packet_size_adjustment(camera, ARV_GV_PACKET_SIZE_ADJUSTMENT_NEVER);
    arv_camera_gv_set_packet_size(camera, (gint)own->packet_size, &error);
    return device_result(device, &error, err);
}

/* The name and MTU of the interface that the camera is on. The MTU is 0 if it is not known. */
static struct ifreq find_interface(ArvGvDevice *device)
{
    struct ifreq found = {0};
    struct sockaddr_in own;
    struct ifaddrs *all;
    if (!g_socket_address_to_native(arv_gv_device_get_interface_address(device), &own, sizeof own,
                                    NULL) ||
        getifaddrs(&all) != 0)
        return found;
    for (struct ifaddrs *one = all; one; one = one->ifa_next) {
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
            ((struct sockaddr_in *)one->ifa_addr)->sin_addr.s_addr == own.sin_addr.s_addr)
            g_strlcpy(found.ifr_name, one->ifa_name, sizeof found.ifr_name);
    }
    freeifaddrs(all);

    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        ioctl(fd, SIOCGIFMTU, &found);
        close(fd);
    }
    return found;
}

/* 0 if it is not known, as in some containers. */
static size_t socket_buffer_limit(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/sys/net/core/rmem_max", &text, NULL, NULL)
               ? g_ascii_strtoull(text, NULL, 10)
               : 0;
}

void network_prepare_stream(struct device *device, size_t frame_bytes,
                            char cure[NETWORK_CURE_BYTES])
{
    if (!arv_camera_is_gv_device(device->camera)) {
        g_strlcpy(cure,
                  "use a USB 3 port of its own and a short cable, lower DeviceLinkThroughputLimit, "
                  "or raise /sys/module/usbcore/parameters/usbfs_memory_mb",
                  NETWORK_CURE_BYTES);
        return;
    }
    size_t wanted = CLAMP(2 * frame_bytes, LEAST_SOCKET_BYTES, MOST_SOCKET_BYTES);
    g_object_set(device->stream, "socket-buffer", ARV_GV_STREAM_SOCKET_BUFFER_FIXED,
                 "socket-buffer-size", (gint)wanted, NULL);

    int packet = (int)arv_camera_gv_get_packet_size(device->camera, NULL);
    struct ifreq link = find_interface(ARV_GV_DEVICE(arv_camera_get_device(device->camera)));
    size_t limit = socket_buffer_limit();
    if (link.ifr_mtu > 0 && packet > link.ifr_mtu)
        snprintf(cure, NETWORK_CURE_BYTES,
                 "its packet size, %d, is more than the MTU of %s; set source.packet_size = %d, or "
                 "raise the MTU: ip link set %s mtu %d",
                 packet, link.ifr_name, link.ifr_mtu, link.ifr_name, packet);
    else if (limit > 0 && limit < wanted)
        snprintf(
            cure, NETWORK_CURE_BYTES,
            "the kernel limits the socket buffer to %zu bytes; raise that, and restart: sysctl "
            "-w net.core.rmem_max=%zu",
            limit, wanted);
    else if (packet <= ETHERNET_MTU)
        snprintf(
            cure, NETWORK_CURE_BYTES,
            "its packet size is only %d; set source.packet_size = 8000, with an MTU of 9000 on "
            "%s and on any switch, or space the packets with GevSCPD in [controls]",
            packet, link.ifr_name);
    else
        snprintf(cure, NETWORK_CURE_BYTES,
                 "check that the MTU of every switch allows its packet size, %d; then space the "
                 "packets with GevSCPD in [controls], or try source.packet_socket = yes",
                 packet);
}
