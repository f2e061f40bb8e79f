"""Debian's mosquitto on loopback, and its subscriber."""

import collections
import getpass
import itertools
import subprocess

from harness import free_port, run, wait_until
from protocol import parse_json
from scenes import section

Post = collections.namedtuple("Post", "topic is_retained payload")


def is_state(post):
    return post.topic.endswith(("/online", "/source"))


class Subscriber:
    def __init__(self, path):
        self.path = path

    @property
    def posts(self):
        lines = (line.split("\t") for line in self.path.read_text().split("\n")[:-1])
        return [Post(topic, flag == "1", bytes.fromhex(data)) for topic, flag, data in lines]

    def payloads(self, topic):
        return [post.payload for post in self.posts if post.topic == topic]

    def messages(self, topic):
        """Those of the wire format, in their order."""
        own = (post for post in self.posts if post.topic.rpartition("/")[0] == topic)
        return [parse_json(post.payload) for post in own if not is_state(post)]

    def wait_for(self, topic, payload=None):
        """Until the latest on the topic is that, or with None until there is any."""

        def is_there():
            latest = self.payloads(topic)[-1:]
            return latest if payload is None else latest == [payload]

        wait_until(is_there, f"{payload} on {topic}")


class Broker:
    def __init__(self, prefix, folder):
        self.prefix, self.folder, self.port = prefix, folder, free_port()
        self.lines, self.options = ["allow_anonymous true"], []
        self.process, self.children, self.numbers = None, [], itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def output(self, host="127.0.0.1", **keys):
        return section("output.fleet", type="mqtt", address=f"{host}:{self.port}", **keys)

    def require_password(self, name, password):
        run(self.prefix / "bin/mosquitto_passwd", "-c", "-b", self.folder / "users", name, password)
        self.lines[0] = f"password_file {self.folder}/users"
        self.options += ["-u", name, "-P", password]

    def make_certificate(self, name):
        """Its own authority, for localhost."""
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        run("openssl", "req", "-x509", *key, *names, *files, cwd=self.folder)
        return self.folder / f"{name}.pem"

    def require_tls(self):
        certificate = self.make_certificate("broker")
        self.lines += [f"certfile {certificate}", f"keyfile {certificate.with_suffix('.key')}"]
        self.options += ["-h", "localhost", "--cafile", certificate]
        return certificate

    def spawn(self, *command):
        path = self.folder / f"mosquitto{next(self.numbers)}.out"
        with path.open("wb") as out:
            self.children.append(subprocess.Popen(command, stdout=out, stderr=subprocess.STDOUT))
        return path

    def start(self):
        lines = [f"listener {self.port} 127.0.0.1", f"user {getpass.getuser()}", *self.lines]
        lines += ["max_queued_messages 0", "log_type information", "log_type subscribe"]
        (self.folder / "mosquitto.conf").write_text("\n".join([*lines, "log_type error", ""]))
        self.log = self.spawn(self.prefix / "sbin/mosquitto", "-c", self.folder / "mosquitto.conf")
        self.process = self.children[-1]
        wait_until(lambda: " running" in self.log.read_text(), "the broker")
        return self

    def kill(self):
        """With its subscribers. It keeps nothing."""
        while self.children:
            child = self.children.pop()
            child.kill()
            child.wait()

    def subscribe(self):
        name = f"watcher{next(self.numbers)}"
        where = ["-h", "127.0.0.1", "-p", str(self.port), *self.options]
        path = self.spawn(
            "mosquitto_sub", *where, "-i", name, "-t", "#", "-q", "1", "-F", "%t\t%r\t%x"
        )
        wait_until(lambda: f"{name} 1 #" in self.log.read_text(), "the subscription")
        return Subscriber(path)
