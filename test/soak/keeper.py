"""Whoever looks after the daemon: changes its ROIs, rotates its file, restarts its broker."""

import collections
import signal
import time

from audit import Audit, RememberingDecoder, WholeAudit
from harness import wait_until
from job import VARIANTS
from scenes import ini

TOPIC = "soak"


def job_text(variant):
    return ini({"beam": VARIANTS["beam"][variant]})


class Keeper:
    """Makes one change at a time, so `layouts` has each before any reader can meet it."""

    def __init__(self, daemon, api, broker, folder):
        self.daemon, self.api, self.broker = daemon, api, broker
        self.job_path, self.results_path = folder / "job.ini", folder / "results.bin"
        self.layouts = {1: {"beam": 0}}
        self.mqtt_counts = collections.Counter()
        self.decoder, self.file = RememberingDecoder("binary"), WholeAudit(self.layouts, 0)
        self.subscriber = broker.subscribe()

    @property
    def variants(self):
        return self.layouts[len(self.layouts)]

    def expect(self, variants):
        self.layouts[len(self.layouts) + 1] = variants

    def hang_up(self, result):
        def count():
            return self.api.metrics()[f'reloads_total{{result="{result}"}}']

        before = count()
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: count() > before, f"a reload that is {result}")

    def reload(self):
        variant = (self.variants["beam"] + 1) % len(VARIANTS["beam"])
        self.expect(self.variants | {"beam": variant})
        self.job_path.write_text(job_text(variant))
        self.hang_up("done")

    def refused_reload(self):
        self.job_path.write_text(ini({"beam": {"rect": (900, 0, 4, 4)}}))
        self.hang_up("refused")
        self.job_path.write_text(job_text(self.variants["beam"]))

    def edit(self):
        variant = self.variants.get("spot", -1) + 1
        if variant < len(VARIANTS["spot"]):
            self.expect(self.variants | {"spot": variant})
            self.api.put("rois/spot", **VARIANTS["spot"][variant])
        else:
            self.expect({"beam": self.variants["beam"]})
            self.api.call("DELETE", "rois/spot")

    def refused_edit(self):
        self.api.put("rois/beam", status=422, rect=(0, 0, 4, 4), measure="focus")

    def rotation(self):
        old = self.results_path.rename(self.results_path.with_suffix(".old"))
        self.hang_up("done")
        wait_until(
            lambda: self.results_path.exists() and self.results_path.stat().st_size, "a file"
        )
        self.read_file(old)

    def read_file(self, path):
        self.decoder.hello = None  # Each file must be readable by itself.
        self.file.take_all(self.decoder.feed(path.read_bytes()))
        assert not self.decoder.pending, "the file's last message is cut"
        path.unlink()

    def change(self, dice):
        changes = [self.reload, self.edit] * 3 + [self.refused_reload, self.refused_edit]
        change = dice.choice([*changes, self.rotation])
        change()
        assert self.api.get("config")["layout"] == len(self.layouts)
        time.sleep(dice.choice([0, 0, 0.3, 1, 4]))
        return collections.Counter([change.__name__])

    def freeze(self):
        """For longer than a frame may be overdue, so that there are gaps to account for."""
        self.daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        self.daemon.process.send_signal(signal.SIGCONT)
        return collections.Counter(freeze=1)

    def read_broker(self):
        self.subscriber.wait_for(f"{TOPIC}/frame")
        audit = Audit(self.layouts)
        audit.take_all(self.subscriber.messages(TOPIC))
        self.mqtt_counts += audit.counts

    def restart_broker(self, away_s):
        self.read_broker()
        self.broker.kill()
        self.subscriber.path.unlink()
        time.sleep(away_s)
        self.subscriber = self.broker.start().subscribe()
        self.subscriber.wait_for(f"{TOPIC}/frame")
        return collections.Counter(broker_restart=1)
