"""A daemon that serves the page, and the page as its user handles it."""

import contextlib
import json
import time
import urllib.error
import urllib.request

from harness import PATIENCE_S, TcpClient, free_port, wait_until
from playwright.sync_api import expect
from scenes import roi_settings, synthetic, tcp

SOURCE = synthetic(size="160x120", fps=30)
BEAM = {"beam": {"rect": (20, 20, 40, 30), "measure": "stats, centroid", "threshold": 7}}


class Rig:
    """It keeps its ports and its state when it is started again."""

    def __init__(self, start, folder):
        self.start_daemon = start
        self.folder = folder
        self.http_port, self.tcp_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.http_port}/"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.daemon = None

    def start(self, rois=BEAM, source=SOURCE, settings=None, **options):
        (self.folder / "state").mkdir(exist_ok=True)
        own = {"http.address": f"127.0.0.1:{self.http_port}", "daemon.state_dir": "state"}
        own |= tcp(self.tcp_port) | source | roi_settings(rois) | (settings or {})
        self.daemon = self.start_daemon(own, **options)
        self.daemon.wait_for_log(f":{self.http_port}")
        wait_until(self.has_opened_source, "the source to be opened")

    def has_opened_source(self):
        with contextlib.suppress(urllib.error.HTTPError):
            return self.get("hello")

    @property
    def token(self):
        return (self.folder / "state/token").read_text().strip()

    def get(self, path):
        with self.opener.open(f"{self.url}api/v1/{path}", timeout=PATIENCE_S) as answer:
            return json.load(answer)

    def key(self, name, key):
        return self.get("rois").get(name, {}).get(key)

    def numbers(self, name, key):
        return [float(word) for word in (self.key(name, key) or "").replace(",", " ").split()]

    def connect(self):
        return TcpClient(self.tcp_port, self.daemon)


class Instrument:
    """Points are pixels of the frame."""

    def __init__(self, page):
        self.page = page
        self.errors, self.urls = [], []
        # Chromium logs each request that fails. A test that provokes one names it here.
        self.expected_failures = []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self.note_message)
        page.on("request", lambda request: self.urls.append(request.url.removeprefix("blob:")))
        page.on("websocket", lambda socket: self.urls.append(socket.url.replace("ws", "http", 1)))

    def note_message(self, message):
        is_expected = message.text.startswith("Failed to load resource") and any(
            failure in message.text for failure in self.expected_failures
        )
        # The page closes a WebSocket that is still opening, and follows one that is refused with a
        # plain request, which is judged here.
        is_expected = is_expected or message.text.startswith("WebSocket connection to")
        if message.type == "error" and not is_expected:
            self.errors.append(f"{message.text} {message.location['url']}")

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def wait_until(self, condition, what):
        """Unlike a sleep, this lets Playwright take the browser's events."""
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            self.page.wait_for_timeout(20)
        return result

    def live(self):
        expect(self["#condition"]).to_have_text("Live")
        expect(self["#frame"]).to_be_visible()
        return self

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def enter(self, selector, text):
        self[selector].fill(text)
        self[selector].press("Enter")

    def place_of(self, *points):
        box = self["#frame"].bounding_box()
        scale = box["width"] / self["#frame"].evaluate("canvas => canvas.width")
        return [(box["x"] + (x + 0.5) * scale, box["y"] + (y + 0.5) * scale) for x, y in points]

    def click(self, *points, count=1):
        for place in self.place_of(*points):
            self.page.mouse.click(*place, click_count=count)

    def drag(self, start, end, release=True):
        start, end = self.place_of(start, end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        if release:
            self.page.mouse.up()

    def touch(self, *steps):
        """Each step has a point for each finger."""
        session = self.page.context.new_cdp_session(self.page)
        places = [self.place_of(*step) for step in steps]
        kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
        for kind, step in zip(kinds, [*places, []], strict=True):
            fingers = [{"id": i, "x": x, "y": y} for i, (x, y) in enumerate(step)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    def colour_at(self, selector, x, y):
        script = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
        return self[selector].evaluate(script, [x, y])

    def waterfall_column(self):
        """The colour at the start of each row, newest first."""
        script = "canvas => [...canvas.getContext('2d').getImageData(0, 0, 1, canvas.height).data]"
        values = self["#waterfall-lines"].evaluate(script)
        return [values[i : i + 4] for i in range(0, len(values), 4)]

    def columns_in_orange(self, selector):
        """For each column of a canvas, whether the second ROI's colour is in it."""
        script = """canvas => Array.from({length: canvas.width}, (_, x) => {
            const {data} = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
            const isOrange = i => data[i] > data[i + 2] + 60 && data[i + 3] > 128;
            return data.some((_, i) => i % 4 === 0 && isOrange(i));
        })"""
        return self[selector].evaluate(script)

    def is_marked(self, point):
        """Whether anything is drawn over that point of the picture."""
        box = self["#overlay"].bounding_box()
        [(x, y)] = self.place_of(point)
        return self.colour_at("#overlay", x - box["x"], y - box["y"])[3] > 0
