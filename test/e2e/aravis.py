"""A network that has only loopback, since Aravis broadcasts, and Aravis's GigE camera in it."""

import shutil

import network
from harness import wait_until

GIGE_CAMERA = "arv-fake-gv-camera-0.8"


def missing(build):
    """What keeps these tests from running here, or None."""
    if not (build / "modules/genicam.so").exists():
        return "the genicam module is not built"
    if not shutil.which(GIGE_CAMERA):
        return f"there is no {GIGE_CAMERA}"
    return network.missing()


class Network(network.Network):
    def plug_in(self, lost_per_thousand=0):
        """Starts the camera, at 127.0.0.1. Its first frame id is 65401."""
        camera = self.spawn(
            *self.enter, GIGE_CAMERA, "-i", "127.0.0.1", "-r", str(lost_per_thousand)
        )
        wait_until(lambda: "0100007F:0F74" in self.sockets.read_text(), "the camera's port")
        return camera
