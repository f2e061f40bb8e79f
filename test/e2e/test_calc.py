"""[calc] sections, against NumPy."""

import numpy as np
import pytest
from expressions import FORMS, OVER_CELLS, Generator, moving, over_cells
from harness import TcpClient, free_port
from protocol import of_type
from scenes import changes, levels, pgm, random_frames, raw_source, rule, section, tcp, to_file, y4m

ROIS = """
[roi a]
rect = 0, 0, 2, 1
measure = stats, motion
[roi b-2]
rect = 2, 0, 2, 2
measure = centroid
threshold = 4
[roi spots]
rect = 0, 0, 6, 4
grid = 3x2
measure = stats, centroid
threshold = 5
"""


def calc_text(name, keys):
    return f"[calc {name}]\n" + "".join(f"{key} = {text}\n" for key, text in keys.items())


def column(messages, roi, field):
    return np.array([m["rois"][roi][field] for m in of_type(messages, "frame")], float)


@pytest.fixture
def measure(start, tmp_path):
    def run_job(frames, text, settings=None):
        (tmp_path / "job.ini").write_text(text)
        settings = raw_source(frames) | to_file(encoding="binary") | (settings or {})
        return start(settings, file="job.ini").finish(data=frames.tobytes()).messages("binary")

    return run_job


@pytest.mark.parametrize("seed", range(2))
def test_every_operator_and_function_agrees_with_numpy(measure, tmp_path, seed):
    frames = random_frames(40, 6, 4, seed=seed, top=5)
    frames[0, 0, 2], frames[7] = 5, 0
    (tmp_path / "reference.pgm").write_bytes(pgm(frames[0]))
    plain = measure(frames, ROIS)
    names = ["a.sum", "a.mean", "a.min", "a.changed", "b-2.x", "spots.1.2.y", "spots.0.1.max"]
    operands = {name: column(plain, *name.rsplit(".", 1)) for name in names}
    assert 0 < np.isnan(operands["b-2.x"]).sum() < 30
    cells = [f"spots.{row}.{x}" for row in range(2) for x in range(3)]
    for name in OVER_CELLS:
        for field in ("x", "max"):
            values = np.stack([column(plain, cell, field) for cell in cells], axis=1)
            operands[f"{name}(spots.{field})"] = over_cells(name, values)
    for name in ("a.sum", "a.changed", "b-2.x", "mean(spots.max)"):
        operands[f"reference({name})"] = np.full(len(frames), operands[name][0])
    operands["rms(reference(spots.max))"] = np.full(len(frames), operands["rms(spots.max)"][0])

    generator = Generator(seed, operands)
    terms = [generator.term(depth, form) for form in FORMS for depth in range(1, 6) for _ in "abcd"]
    expected = [*operands.items(), *((term.text, term.values) for term in terms)]
    text = ROIS + "[reference]\nimage = reference.pgm\n"
    text += "".join(calc_text(f"c{i}", {"v": own}) for i, (own, _) in enumerate(expected))
    messages = measure(frames, text)
    for i, (own, values) in enumerate(expected):
        np.testing.assert_allclose(column(messages, f"c{i}", "v"), values, 1e-12, 1e-12, True, own)


@pytest.mark.whole_pipeline
def test_a_calc_is_an_roi_to_outputs_and_rules_even_if_they_read_nothing_else(measure):
    text = ROIS + calc_text("c", {"Half": "a.sum / 4", "again": "c.half", "one": "1"})
    text += calc_text("d", {"step": "c.half-previous(c.half)", "cells": "sum(spots.sum)"})
    settings = rule("d.step > 1") | to_file(encoding="binary", rois="c, d")
    messages = measure(levels([1, 2, 5]), text, settings)
    hello = messages[0]["rois"][0]
    assert (hello["name"], hello["box"], hello["count"]) == ("c", [0, 0, 6, 4], 1)
    assert {field["dtype"] for field in hello["fields"]} == {"<f8"}
    assert of_type(messages, "frame")[2]["rois"] == {
        "c": {"half": 2.5, "again": 2.5, "one": 1},
        "d": {"step": 1.5, "cells": 120},
    }
    assert changes(messages) == [(2, "raised")]


def test_a_window_forgets_a_huge_value_and_keeps_its_digits_on_a_large_offset(measure):
    values = np.random.default_rng(0).integers(0, 9, 600)
    values[100] = 60000
    keys = {"spiked": "frame.max ^ 9", "offset": "frame.max + 1e9"}
    cases = [(f, key, n) for f in ("mean", "std") for key in keys for n in (1, 2, 3, 64, 101)]
    keys |= {f"{f}_{key}_{n}": f"moving_{f}(c.{key}, {n})" for f, key, n in cases}
    messages = measure(levels(values), calc_text("c", keys))
    for f, key, n in cases:
        expected = moving(getattr(np, f), column(messages, "c", key), n)
        np.testing.assert_allclose(column(messages, "c", f"{f}_{key}_{n}"), expected, 1e-12)


@pytest.mark.whole_pipeline
def test_a_reload_keeps_the_windows_of_unchanged_expressions(serve, api, tmp_path):
    port, keys = free_port(), {"v": "frame.max", "kept": "moving_mean(frame.max, 3)"}
    keys |= {"through": "moving_mean(c.v, 3)", "longer": "moving_std(frame.max, 2)"}
    daemon = serve(tcp(port), calc_text("c", keys), piped=levels([0]))
    client = TcpClient(port, daemon)
    daemon.feed(y4m(levels([3, 6, 9])))
    assert client.read_until("frame", seq=2)["rois"]["c"]["through"] == 6
    assert api.reload()["layout"] == 1

    keys |= {"v": "frame.max + 1", "kept": "moving_mean( frame.MAX,3 )"}
    keys |= {"longer": "moving_std(frame.max, 3)"}
    (tmp_path / "job.ini").write_text("[roi frame]\nrect=0,0,2,2\n" + calc_text("c", keys))
    assert api.reload() == {"layout": 2, "restart_needed": []}
    daemon.feed(y4m(levels([12])))
    rois = client.read_until("frame", seq=3)["rois"]
    assert rois["c"] == {"v": 13, "kept": 9, "through": None, "longer": None}


def test_a_reload_tells_a_comma_from_a_space(serve, api, tmp_path):
    serve(None, calc_text("c", {"v": "max(1, 5, -3)"}))
    (tmp_path / "job.ini").write_text(calc_text("c", {"v": "max(1, 5 -3)"}))
    assert api.reload()["layout"] == 2


@pytest.mark.parametrize(
    ("text", "column_number", "advice"),
    [
        ("1 + spot.x", 9, "name one that there is, such as spots"),
        ("é.x + a.meen", 5, "[roi é]"),
        ("a.sum + a.meen", 13, "did you mean 'mean'"),
        ("c.frist", 5, "did you mean 'first'"),
        ("2 * first", 9, "write c.first"),
        ("c.v + 1", 5, "c.v is not calculated yet"),
        ("later.w", 5, "later.w is not calculated yet"),
        ("hypt(1, 2)", 5, "did you mean 'hypot'"),
        ("hypot(1)", 5, "hypot takes two values, not 1"),
        ("abs(1, 2)", 5, "abs takes one value, not 2"),
        ("abs()", 9, "a number or a name is missing before ')'"),
        ("1 + * 2", 9, "a number or a name is missing before '*'"),
        ("2 a.sum", 7, "an operator is missing before 'a.sum'"),
        ("2 (3)", 7, "an operator is missing before '('"),
        ("2 abs(3)", 7, "an operator is missing before 'abs'"),
        ("2 not 3", 7, "an operator is missing before 'not'"),
        ("(1 + 2", 11, "a closing bracket is missing"),
        ("1 + 2)", 10, "closes none"),
        ("1 + not 2", 9, "put brackets round this not"),
        ("a.sum = 3", 11, "compare with"),
        ("2 ** 3", 7, "write ^"),
        ("1 ? 2 : 3", 7, "'?' is no operator"),
        ("1e999", 5, "too large"),
        ("0x10", 5, "is not a number"),
        ("spots.x", 5, "such as mean(spots.x)"),
        ("mean(spots.0.0.x)", 10, "write spots.x"),
        ("mean(spots.x + 1)", 5, "mean takes the name of a field"),
        ("reference(1)", 5, "reference takes the name of a field"),
        ("reference(c.first)", 15, "only the ROIs' fields"),
        ("moving_std(a.sum, a.max)", 23, "from 1 to 1000000"),
        ("moving_std(a.sum, 2.5)", 23, "from 1 to 1000000"),
        ("moving_std(a.sum, 1000001)", 23, "from 1 to 1000000"),
        pytest.param("(" * 33 + "1" + ")" * 33, 37, "limit of 32 nested", id="deep"),
        pytest.param("-" * 500 + "1", 505, "limit of 500 numbers", id="long"),
    ],
)
def test_a_mistake_is_placed_and_explained(command, tmp_path, text, column_number, advice):
    job = calc_text("c", {"first": "1", "v": text}) + calc_text("later", {"w": "1"}) + ROIS
    (tmp_path / "job.ini").write_text(job)
    log = command("-c", "job.ini", "--check", status=78).log
    assert log.startswith(f"job.ini:3: calc.c.v: column {column_number}: ") and advice in log


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[calc frame]\nv = 1\n", "an ROI has this name too"),
        ("[calc c]\n", "has no key"),
        ("[calc c]\npixels = 1\n", "for an array"),
        (calc_text("c", {"v": "1" + " " * 4095 + "1"}), "limit of 4096 bytes"),
        ("".join(calc_text(f"c{i}", {"v": "1"}) for i in range(4097)), "limit of 4096"),
        (calc_text("c", {f"v{i}": f"moving_std({i}, 1e6)" for i in range(11)}), "10000000 frames"),
    ],
    ids=["name", "empty", "array", "bytes", "keys", "windows"],
)
def test_a_bad_section_is_refused(start, tmp_path, text, advice):
    (tmp_path / "job.ini").write_text(text)
    assert advice in start(section("source", type="synthetic"), file="job.ini").finish(78).log


def test_expressions_at_the_limits_work(measure):
    keys = {"deep": "(" * 32 + "7" + ")" * 32, "signs": "-" * 499 + "1"}
    keys |= {"chain": "+1" * 250, "nots": "not " * 499 + "0"}
    rois = of_type(measure(levels([1]), calc_text("c", keys)), "frame")[0]["rois"]
    assert rois["c"] == {"deep": 7, "signs": -1, "chain": 250, "nots": 1}


def test_calcs_and_rules_are_edited_like_rois(serve, api):
    text = calc_text("c", {"a": "1", "b": "c.a"}) + calc_text("gone", {"v": "1"})
    text += "[rule hot]\nwhen = c.a > 5\nfor_frames = 9\nclip_after = 1\nclip_dir = kept\n"
    daemon = serve(None, text)
    assert api.get("rules") == {"hot": {"when": "c.a > 5", "for_frames": "9", "clip_after": "1"}}
    assert api.put("calcs/c", z="frame.max", a="c.z + 1")["layout"] == 2
    api.put("rules/hot", when="c.z > 0", clear_when="c.z < 0", clip_after=2)
    api.put("rules/new", when="isnull(c.a)")
    api.call("DELETE", "calcs/gone")
    api.call("DELETE", "calcs/gone", status=404)

    error = api.put("calcs/c", 422, z="1", a="2 * frame.maks")["error"]
    assert error.startswith("calc.c.a: column 5: ") and "'max'" in error
    assert "rule.hot.when" in api.call("DELETE", "calcs/c", status=422)["error"]
    assert "an ROI has this name" in api.put("rois/c", 422, rect="0,0,4,4")["error"]
    assert "only the configuration" in api.put("rules/x", 422, when="1", CLIP_DIR="/")["error"]
    daemon.stop()

    serve()
    assert list(api.get("calcs").items()) == [("c", {"z": "frame.max", "a": "c.z + 1"})]
    assert [field["name"] for field in api.get("hello")["rois"][1]["fields"]] == ["z", "a"]
    assert api.get("rules/hot") == {"when": "c.z > 0", "clear_when": "c.z < 0", "clip_after": "2"}
    assert "clip_dir = kept" in api.get("config")["text"]
    api.call("DELETE", "edits")
    assert (list(api.get("calcs")), list(api.get("rules"))) == (["c", "gone"], ["hot"])
