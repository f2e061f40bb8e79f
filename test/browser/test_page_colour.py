"""A colour source on the page."""

from playwright.sync_api import expect
from scenes import synthetic

LEFT_LED = {"led": {"rect": (36, 56, 8, 8)}}
PIXEL = (
    "() => [...document.getElementById('frame').getContext('2d').getImageData(40, 60, 1, 1).data]"
)


def test_the_picture_is_in_colour_and_a_channel_can_be_chosen(rig, visit):
    rig.start(LEFT_LED, synthetic(size="160x120", fps=30, pattern="leds"))
    page = visit().live()
    page.wait_until(lambda: (rgb := page.page.evaluate(PIXEL))[0] > 3 * rgb[1], "a red LED")
    page.press("led")
    page["[name=channel]"].select_option("red")
    page.wait_until(lambda: rig.key("led", "channel") == "red", "the channel")
    assert rig.connect().read_until("frame")["rois"]["led"]["mean"] > 140


def test_a_gray_source_offers_no_channel(rig, visit):
    rig.start(LEFT_LED)
    page = visit().live()
    page.press("led")
    expect(page["[name=rect]"]).to_be_visible()
    expect(page["[name=channel]"]).to_be_hidden()
