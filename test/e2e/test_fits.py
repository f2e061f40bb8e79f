"""fit_x, fit_y and fwhm, against known truth and SciPy."""

import numpy as np
import pytest
from harness import ROOT
from protocol import decode, of_type
from reference import FIT_FIELDS, Fit, gaussian
from scenes import pgm, raw_source, section, to_file

LEFT = 3


@pytest.fixture
def run(start):
    def measure(frames, settings=None):
        """Each frame's fields, for an ROI that starts LEFT pixels from the left and the top."""
        frames = np.pad(np.rint(frames).astype(np.uint16), ((0, 0), (LEFT, 0), (LEFT, 0)))
        rect = (LEFT, LEFT, frames.shape[2] - LEFT, frames.shape[1] - LEFT)
        roi = section("roi.a", rect=rect, measure="fit_x, fit_y, fwhm")
        job = raw_source(frames) | roi | to_file(encoding="binary") | (settings or {})
        messages = start(job).finish(data=frames.tobytes()).messages("binary")
        return [frame["rois"]["a"] for frame in of_type(messages, "frame")]

    return measure


def fit_of(fields, axis="x"):
    return [fields[f"fit_{axis}_{name}"] for name in FIT_FIELDS]


def as_rows(profiles):
    return np.array(profiles)[:, None, :]


@pytest.mark.whole_pipeline
def test_a_beam_gives_its_true_centre_widths_and_levels(run):
    y, x = np.indices((150, 201)) + LEFT
    beam = 500 + gaussian(x, 88.3, 11.4, 40000, 0) * gaussian(y, 70.6, 5.2, 1, 0)
    (fields,) = run([beam + np.random.default_rng(0).normal(0, 10, beam.shape)])
    area = 40000 * np.sqrt(2 * np.pi)
    truths = {
        "x": (88.3, 11.4, area * 5.2 / 150, 500, 10 / 150**0.5),
        "y": (70.6, 5.2, area * 11.4 / 201, 500, 10 / 201**0.5),
    }
    for axis, truth in truths.items():
        assert fit_of(fields, axis)[:4] == pytest.approx(truth[:4], rel=5e-4)
        assert fields[f"fit_{axis}_rms"] == pytest.approx(truth[4], rel=0.2)
        assert fields[f"fwhm_{axis}"] == pytest.approx(2.35482 * truth[1], rel=5e-3)


@pytest.mark.parametrize("width", [16, 65, 256, 1023, 16384 - LEFT])
def test_peaks_and_dips_of_any_width_and_place_agree_with_scipy(run, width):
    random, x = np.random.default_rng(width), np.arange(width) + LEFT
    truths, profiles = [], []
    for i in range(60 if width < 2000 else 6):
        sigma = np.exp(random.uniform(np.log(1), np.log(width / 4)))
        center = LEFT + random.uniform(sigma, width - 1 - sigma)
        truths.append(
            (center, sigma, random.uniform(2000, 25000) * (-1 if i % 4 == 0 else 1), 30000)
        )
        noise = random.normal(0, abs(truths[-1][2]) / random.choice([50, 300, 1e5]), width)
        profiles.append(np.rint(gaussian(x, *truths[-1]) + noise))

    for fields, truth, profile in zip(run(as_rows(profiles)), truths, profiles, strict=True):
        expected = Fit("fit_x", LEFT, profile).polish(truth)
        assert fit_of(fields) == pytest.approx(expected, rel=1e-6), truth


def test_a_hot_column_a_faint_beam_and_a_top_hat_do_not_mislead_it(run):
    x, noise = np.arange(400) + LEFT, np.random.default_rng(1).normal(1000, 50, 400)
    hot = noise + gaussian(x, 120, 20, 2000, 0) + 4000 * (x == 300)
    faint = noise + gaussian(x, 120, 20, 100, 0)
    profiles = np.rint([hot, faint, noise + 3000 * (abs(x - 120) < 30)])
    for fields, profile in zip(run(as_rows(profiles)), profiles, strict=True):
        expected = Fit("fit_x", LEFT, profile).polish((120, 20, 1000, 1000))
        assert fit_of(fields) == pytest.approx(expected, rel=1e-6)


def test_columns_without_pixels_are_left_out(run, tmp_path):
    x = np.arange(60 + LEFT)
    bad = np.isin(x, [9, 25, 26, 34, 35]).astype(np.uint8)
    (tmp_path / "bad.pgm").write_bytes(pgm(np.tile(bad, (1 + LEFT, 1))))
    profile = np.where(bad, 65535, gaussian(x, 30.2, 4, 50000, 100))[LEFT:]
    (fields,) = run(as_rows([profile]), {"correction.bad_pixels": "bad.pgm"})
    assert fit_of(fields)[:3] == pytest.approx((30.2, 4, 50000), rel=1e-5)
    assert fields["fwhm_x"] == pytest.approx(2.35482 * 4, rel=0.02)


def test_flat_and_hopeless_profiles_give_null(run):
    x, random = np.arange(300), np.random.default_rng(2)
    profiles = [0 * x, 0 * x + 65535, 100 + 7 * x, 60000 * np.exp(-x / 40), 9 + 5000 * (x == 77)]
    profiles += [gaussian(x, -40, 30, 60000, 10), 1000 + 500 * (x % 2)]
    profiles += list(random.normal(1000, 30, (200, 300)))
    for index, fields in enumerate(run(as_rows(profiles))):
        assert fit_of(fields) == fit_of(fields, "y") == [None] * 5, index
    assert fit_of(run([[[1, 9, 9, 1]]])[0]) == [None] * 5


def test_fwhm_by_hand(run):
    profiles = {
        (10, 10, 20, 50, 40, 20, 10): 2 / 3 + 1.5,
        (0, 90, 0, 100, 0, 100, 0): 1,  # The nearest crossings, of the first largest value.
        (0, 50, 50, 100, 50, 80, 0): 2,
        (0, 0, 0, 0, 10, 100, 60): None,  # It does not come down on the right.
        (7, 7, 7, 7, 7, 7, 7): None,
    }
    widths = [fields["fwhm_x"] for fields in run(as_rows(list(profiles)))]
    assert widths == pytest.approx(list(profiles.values()))


def close_to(fields):
    """pytest refuses a relative tolerance for None."""
    return {k: v if v is None else pytest.approx(v, rel=1e-7) for k, v in fields.items()}


def test_the_golden_stream_is_still_given(start):
    folder = ROOT / "test/golden/slopes-and-fits"
    old = decode((folder / "stream.jsonl").read_bytes(), "json")
    new = start({}, file=folder / "job.ini").finish().messages()
    for key in ("calibration", "rois"):
        assert of_type(new, "hello")[-1][key] == of_type(old, "hello")[-1][key]
    for before, now in zip(of_type(old, "frame"), of_type(new, "frame"), strict=True):
        assert now["rois"] == {name: close_to(fields) for name, fields in before["rois"].items()}
