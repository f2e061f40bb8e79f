"""The tests' end of the HTTP server."""

import http.client
import json
import re
import socket

import numpy as np
from harness import PATIENCE_S, free_port


class Api:
    """`settings` turn the server on. `attach` waits for a daemon that was started with them."""

    def __init__(self, folder, host="127.0.0.1"):
        self.port, self.state = free_port(), folder / "state"
        self.settings = {"http.address": f"{host}:{self.port}", "daemon.state_dir": self.state}
        self.token = None

    def attach(self, daemon, ready="measuring"):
        daemon.wait_for_log("the page is at")
        daemon.wait_for_log(ready)
        self.token = self.token or (self.state / "token").read_text().strip()
        return daemon

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)

    def open(self, method, path, body=None, **headers):
        """The response, with its body unread. A header of None is left out."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        if method != "GET":
            headers = {"Authorization": f"Bearer {self.token}"} | headers
        headers = {key.replace("_", "-"): text for key, text in headers.items() if text}
        body = body if body is None or isinstance(body, bytes) else json.dumps(body)
        path = path if path.startswith("/") else f"/api/v1/{path}"
        connection.request(method, path, body, headers | {"Connection": "close"})
        return connection.getresponse()

    def call(self, method, path, body=None, status=200, **headers):
        with self.open(method, path, body, **headers) as response:
            data = response.read()
            assert response.status == status, data
            is_json = response.getheader("Content-Type") == "application/json"
        return json.loads(data) if is_json else data

    def get(self, path, status=200, **headers):
        return self.call("GET", path, status=status, **headers)

    def put(self, path, status=200, **keys):
        return self.call("PUT", path, keys, status)

    def reload(self, status=200):
        return self.call("POST", "reload", status=status)

    def metrics(self):
        lines = self.get("/metrics").decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name.removeprefix("roicast_"): float(value) for name, value in samples}


def read_pgm(data):
    header = re.match(rb"P5\s+(?:#.*\n)*(\d+)\s+(\d+)\s+(\d+)\s", data)
    width, height, maxval = map(int, header.groups())
    pixels = np.frombuffer(data[header.end() :], ">u2" if maxval > 255 else "u1")
    return pixels.reshape(height, width), maxval


def read_part(response):
    """The headers and the JPEG of a preview's next part."""
    while not (line := response.readline()).startswith(b"--"):
        assert line, "the preview has ended"
    headers = http.client.parse_headers(response)
    return headers, response.read(int(headers["Content-Length"]))
