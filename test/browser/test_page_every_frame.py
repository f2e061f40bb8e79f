"""The waterfall and the spectrum at 500 frames a second, and the age of a delayed frame."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import file_source, pgm

# Three periods in 17 frames, which is between two bins. Each frame has a value of its own.
VALUES = np.rint(120 + 100 * np.sin(2 * np.pi * 3 * np.arange(17) / 17)).astype(int).tolist()


def test_the_waterfall_and_a_spectrum_have_every_frame(rig, visit):
    frames = [pgm(np.full((8, 16), value, np.uint16)) for value in VALUES]
    (rig.folder / "sine.pgm").write_bytes(b"".join(frames))
    rois = {"line": {"rect": (0, 0, 16, 8), "measure": "stats, rgba_line", "range": (0, 255)}}
    rig.start(rois, file_source("sine.pgm", loop="yes", fps=500), {"pipeline.ring_frames": 1024})
    page = visit().live()
    plot = page["figure[aria-label='line mean']"]
    plot.get_by_role("button", name="Spectrum").click()
    page.press("Every frame")

    page.wait_until(lambda: page.waterfall_column()[399][3] > 0, "a full waterfall")
    rows = [red for red, *_ in reversed(page.waterfall_column())]
    first = VALUES.index(rows[0])
    assert rows == [VALUES[(first + i) % 17] for i in range(400)]

    note = plot.locator(".axis")
    expect(note).to_have_text(re.compile(r" (512|\d,\d+) frames$"))
    assert float(note.inner_text().split()[2]) == pytest.approx(500 * 3 / 17, abs=0.2)
    assert float(plot.locator("data").inner_text()) == pytest.approx(100, abs=0.5)


def test_a_spectrum_bridges_missed_frames_and_does_not_outlast_its_values(rig, visit):
    rig.start()
    result, stale = visit().page.evaluate("""async () => {
        const spectrum = new (await import("./spectrum.js")).Spectrum();
        for (let seq = 0; seq < 1024; seq++) {
            const value = 1e6 + 2 * Math.sin((2 * Math.PI * 7.3 * seq) / 200);
            if (seq % 100 !== 50) spectrum.add(seq, seq / 200, value);
        }
        const result = spectrum.compute();
        spectrum.add(1100, 5.5, null);
        return [result, spectrum.compute()];
    }""")
    assert (result["frames"], result["missing"], stale) == (1024, 10, None)
    assert result["peak"]["bin"] * result["binHz"] == pytest.approx(7.3, abs=0.005)
    assert result["peak"]["amplitude"] == pytest.approx(2, abs=0.005)


def test_the_latency_table_has_a_delayed_frames_age(rig, visit):
    rig.start(settings={"output.live.delay_ms": 200})
    page = visit().live()
    expect(page["#latency .whole td"]).to_have_text(["no client got a delayed frame"])
    client = rig.connect()
    expect(page["#latency th"]).to_contain_text(["send", "held", "age", "total less delay"])
    expect(page["#latency .whole th"]).to_have_text("age")
    assert int(page["#latency .whole td"].last.inner_text().replace(",", "")) >= 200000
    client.read_until("frame")
