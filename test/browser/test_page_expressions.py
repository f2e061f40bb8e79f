"""Calculated values, rules and the reference on the page."""

from playwright.sync_api import expect


def save(page, keys, name=None):
    if name:
        page["#expression-name"].fill(name)
    page["#expression-keys"].fill(keys)
    page.press("Save")


def test_a_drift_alarm_is_made_on_the_page_and_outlasts_a_restart(rig, visit):
    rig.start()
    page = visit().live()
    page.press("Add a calc")
    save(page, "drift = abs(beam.x - reference(beam.x))\nsize = reference(beam.count)", "moves")
    size = page["[aria-label='Plot moves.size']"]
    expect(size.locator("data")).to_have_text("–")
    page.press("Take")
    expect(page["#reference-source"]).to_have_text("taken live")
    expect(size.locator("data")).to_have_text("1200")
    size.click()
    expect(page["figure[aria-label='moves size'] data"]).to_have_text("1200")

    page.press("Add a rule")
    save(page, "when = moves.drift >= 0\nclear_when = isnull(moves.drift)", "moved")
    expect(page["#expression-list [value=raised]"]).to_be_visible()
    expect(page["#raised"]).to_contain_text("moved (moves.drift >= 0)")

    page.expected_failures += ["net::ERR_", "503"]
    rig.daemon.stop()
    expect(page["#veil"]).to_contain_text("Daemon away")
    rig.start()
    expect(page.live()["#expression-list [value=raised]"]).to_be_visible()
    page.press("Clear")
    expect(page["#expression-list [value=cleared]"]).to_be_visible()
    page.press("Edit rule moved")
    page.press("Delete this section")
    page.wait_until(lambda: rig.get("rules") == {}, "the rule to go")


def test_a_mistake_is_shown_at_its_place_and_a_calc_is_no_region(rig, visit):
    rig.start({}, settings={"calc.c.one": "1"})
    page = visit().live()
    expect(page["#roi-list button"]).to_have_text(["frame"])
    page.expected_failures.append("422")
    page.press("Edit calc c")
    expect(page["#expression-keys"]).to_have_value("one = 1")
    save(page, "one = 1\ntwo = 2 * frame.maks")
    expect(page["#expression-message"]).to_contain_text("did you mean 'max'")
    assert page["#expression-keys"].evaluate("box => box.selectionStart") == 18

    page["#expression-keys"].fill("")
    page["#expression-keys"].press_sequentially("rep = frame.count - 0")  # Also the tools' keys.
    page.press("Save")
    expect(page["[aria-label='Plot c.rep'] data"]).to_have_text("19200")
    assert rig.get("calcs") == {"c": {"rep": "frame.count - 0"}}


def test_keys_of_digits_keep_their_places(rig, visit):
    rig.start({}, settings={"calc.c.one": "1", "calc.c.1064": "c.one + 1"})
    page = visit().live()
    page.press("Edit calc c")
    expect(page["#expression-keys"]).to_have_value("one = 1\n1064 = c.one + 1")
    save(page, "one = 1\n1064 = c.one + 1\n532 = c.1064 * 2")
    expect(page["[aria-label='Plot c.532'] data"]).to_have_text("4")
    expect(page["#expression-list button span"]).to_have_text(["one", "1064", "532"])
