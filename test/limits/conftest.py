import pytest
from capped import CAPS


@pytest.fixture
def capped(start, tmp_path):
    """Runs the daemon under the caps on this text, to its exit, and returns its log."""

    def run(text, *arguments, status=0):
        if text is not None:
            (tmp_path / "job.ini").write_text(text)
        options = ["-c", "job.ini", "-s", "pipeline.backend=cpu", *arguments]
        log = start(arguments=options, wrapper=CAPS).finish(status).log
        (tmp_path / "job.ini").unlink()  # pytest keeps these folders, and some are large.
        return log

    return run


@pytest.fixture
def accepts(capped):
    def check(text):
        assert "is valid" in capped(text, "--check")

    return check


@pytest.fixture
def refuses(capped):
    def check(text, cause, *arguments):
        assert cause in capped(text, "--check", *arguments, status=78).splitlines()[-1]

    return check
