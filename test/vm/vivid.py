"""The kernel's virtual camera. Loaded for a loop, it captures what its output node is fed."""

import re

from formats import fourcc

WIDTH, HEIGHT = 640, 480
LOOP = "node_types=0x101 num_inputs=1 input_types=3 num_outputs=1 output_types=1"
LOOP += " ccs_cap_mode=0 ccs_out_mode=0"
WEBCAM = "node_types=1 num_inputs=1 input_types=0"
CROPPING = "node_types=1 num_inputs=1 input_types=3 ccs_cap_mode=1"


def v4l2_name(name):
    code = fourcc(name)
    return (code & 0x7FFFFFFF).to_bytes(4, "little").decode() + "-BE" * (code >> 31)


class Vivid:
    def __init__(self, guest):
        self.guest = guest

    def unload(self):
        """Fails if anybody still holds the device."""
        self.guest.run("end_process feed; udevadm settle; modprobe -r vivid")

    def load(self, options=WEBCAM):
        self.guest.run(f"modprobe vivid {options}; udevadm settle")

    def load_loop(self, is_multiplanar=False):
        self.load(f"{LOOP} multiplanar={1 + is_multiplanar}")
        timings = "--set-dv-bt-timings index=0"
        self.guest.run(f"v4l2-ctl -d 0 {timings}; v4l2-ctl -d 1 {timings}")
        # The slowest timings have 60 frames a second, which is more than the guest can take.
        self.control("loop_video=1,osd_text_mode=2,percentage_of_dropped_buffers=60")

    def control(self, settings):
        self.guest.run(f"v4l2-ctl -d 0 -c {settings}")

    def feed(self, name, frames):
        layout = f"width={WIDTH},height={HEIGHT},pixelformat={v4l2_name(name)},bytesperline=0"
        granted = self.guest.run(
            f"end_process feed; v4l2-ctl -d 1 --set-fmt-video-out='{layout}' --get-fmt-video-out"
        )
        # Some formats' buffers are longer than their frames.
        size = sum(map(int, re.findall(r"Size Image *: (\d+)", granted)))
        (self.guest.share / "frames").write_bytes(b"".join(f.ljust(size, b"\0") for f in frames))
        self.guest.run("""
            cp /mnt/frames /run/frames
            v4l2-ctl -d 1 --stream-out-mmap=16 --stream-from /run/frames --stream-loop \
                > /dev/null 2>&1 &
            echo $! > /run/feed.pid""")

    def unplug(self):
        self.guest.run("echo vivid.0 > /sys/bus/platform/drivers/vivid/unbind")

    def plug_in(self):
        self.guest.run("echo vivid.0 > /sys/bus/platform/drivers/vivid/bind")

    def now_us(self):
        """As a frame's mono_us."""
        return float(self.guest.run('read -r now _ < /proc/uptime; echo "$now"')) * 1e6
