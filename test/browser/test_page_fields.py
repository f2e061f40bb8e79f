"""Fields, measurements, keys and stages that the page does not know by name."""

import json

import shaped_stream
from playwright.sync_api import expect
from shaped_stream import FIELDS, LONG_NAME, LONG_STAGE, MARKUP_UNIT, value_of

KEYS = {"rect": "0, 0, 5, 2", "measure": "STATS, Größe", "window": "hann"}

# Answers some routes in the daemon's place, and keeps the changes and queries that the page sends.
# No WebSocket opens, as behind some proxies, so the streams are plain requests.
HANDMADE_API = """({answers, frame, status}) => {
    const realFetch = fetch;
    Object.assign(window, {changes: [], queries: []});
    Worker.prototype.postMessage = (_, [port]) => port.postMessage("end");
    window.fetch = async (url, options) => {
        const [route, query] = String(url).split("api/v1/")[1].split("?");
        if (options?.method === "PUT") {
            changes.push(answers.rois.one = JSON.parse(options.body));
            return Response.json({});
        }
        if (route in answers) return Response.json(answers[route]);
        if (route !== "results") return realFetch(url, options);
        queries.push(decodeURIComponent(query));
        return new Response(new ReadableStream({async pull(stream) {
            await new Promise(done => setTimeout(done, 50));
            if (options.signal.aborted) return stream.error(options.signal.reason);
            frame.mono_us += 50000;
            const text = [frame, status].map(own => JSON.stringify(own) + "\\n").join("");
            stream.enqueue(new TextEncoder().encode(text));
        }}));
    };
}"""


def open_handmade(rig, visit):
    rig.start()
    answers = {
        "hello": rig.get("hello") | shaped_stream.hello(),
        "config": rig.get("config") | {"measures": ["stats", "Größe", "光谱"]},
        "rois": {"one": KEYS, "cells": {"measure": "光谱"}},
    }
    data = {"answers": answers, "frame": shaped_stream.frame(), "status": shaped_stream.status()}
    return visit(script=f"({HANDMADE_API})({json.dumps(data)})").live()


def test_any_field_is_listed_plotted_or_shown_in_the_waterfall(rig, visit):
    page = open_handmade(rig, visit)
    expect(page["#values button span"]).to_have_text(list(FIELDS))
    readings = {"u2_0": "1020", "pixels": "27.500", "f4_4": "2×3×1×2", "strip": "5 RGBA"}
    for name, text in (readings | {LONG_NAME: "25.500"}).items():
        expect(page[f"#values [value={name}] data"]).to_have_text(text)
    assert page["#values [value=功率] .unit"].text_content() == MARKUP_UNIT
    expect(page["#latency th"].last).to_have_text("total")
    expect(page[f"#latency tr:has-text('{LONG_STAGE}') td"].last).to_have_text("4,000")

    def wait_for_line(roi, name):
        colour = value_of(roi, name)[-1].tolist()
        x = len(value_of(roi, name)) - 1
        expect(page["#waterfall-name"]).to_have_text(f"{roi} · {name}")
        # A canvas keeps colours multiplied by their alpha, which rounds them.
        page.wait_until(lambda: page.colour_at("#waterfall-lines", x, 0)[3] == colour[3], name)

    wait_for_line("one", "colours")
    page["#values [value=strip]"].click()
    wait_for_line("one", "strip")
    page.press("cells")
    page.enter("#member", "1")
    wait_for_line("cells.2", "strip")

    assert "tile" not in page.page.evaluate("queries.at(-1)")
    for name, size in (("tile", "4×2"), ("f8_3", "2×1×3"), ("u1_2", "2×3")):
        page["#values"].locator(f"[value={name}]").click()
        figure = f"figure[aria-label='cells.2 {name}']"
        expect(page[f"{figure} data"]).to_have_text(size)
        page.wait_until(lambda own=figure: any(page.columns_in_orange(f"{own} canvas")), "a line")
    expect(page["figure[aria-label='cells.2 tile'] .unit"]).to_have_text("counts")
    page.wait_until(lambda: "tile" in page.page.evaluate("queries.at(-1)"), "a new query")


def test_an_edit_keeps_unknown_keys_and_the_spelling_of_measurements(rig, visit):
    page = open_handmade(rig, visit)
    expect(page["#roi-measures [aria-pressed=true]"]).to_have_text(["stats", "Größe"])
    page.press("光谱")
    changed = KEYS | {"measure": "stats, Größe, 光谱"}
    page.wait_until(lambda: page.page.evaluate("changes") == [changed], "the change")
    page.enter("#roi-keys [name=window]", "flat")
    changed["window"] = "flat"
    page.wait_until(lambda: page.page.evaluate("changes.at(-1)") == changed, "the key")
