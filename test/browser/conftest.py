import shutil

import pytest
from harness import PATIENCE_S
from instrument import Instrument, Rig
from playwright.sync_api import expect, sync_playwright

LAPTOP = {"viewport": {"width": 1280, "height": 720}}

# Chromium's own requests are turned off, and no name resolves in case one is left.
KEEP_TO_LOOPBACK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("no chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program, args=[*KEEP_TO_LOOPBACK, "--disable-gpu"]
        )
        yield chromium
        chromium.close()


@pytest.fixture
def rig(start, tmp_path):
    return Rig(start, tmp_path)


@pytest.fixture
def visit(browser, rig):
    """Opens the page. Whatever the test does, the page must log no error and stay at its origin."""
    opened = []

    def open_page(has_token=True, script="", beside=None, **device):
        """`beside` is a page of which this is to be another tab."""
        context = beside.page.context if beside else browser.new_context(**(device or LAPTOP))
        context.set_default_timeout(PATIENCE_S * 1000)
        if script:
            context.add_init_script(script)
        opened.append(Instrument(context.new_page()))
        opened[-1].page.goto(rig.url + (f"#token={rig.token}" if has_token else ""))
        return opened[-1]

    yield open_page
    for instrument in opened:
        instrument.page.context.close()
    for instrument in opened:
        assert instrument.errors == []
        assert [url for url in instrument.urls if not url.startswith(rig.url)] == []
