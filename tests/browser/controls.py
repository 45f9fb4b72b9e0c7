"""An HPU stream's page by keys, fingers and the wheel, and in a narrow window."""
from selenium.webdriver.common.keys import Keys

import navigation
from browser import number
from programs import query, saved_only

prepare = navigation.prepare


@saved_only
def check_the_keyboard_reads_slices_charts_and_the_budget(browser, made):
    legs = made.critical_segments["rows"]
    browser.open(made.page, "unit=cycles")
    assert [number(text) for text in browser.texts("#budget dd")] == [
        part["time"] for part in made.explained["rows"]]

    browser.press(Keys.TAB * (len(browser.texts("nav a, #unit, #theme")) + 1))
    first = made.iops[0]
    assert browser.driver.switch_to.active_element.text == f"IOp {first['iop']} · {first['label']}"
    browser.press(Keys.ENTER)
    browser.press(Keys.RIGHT, Keys.RIGHT)
    assert f"{legs[1]['duration']:,} cycles from {legs[0]['duration']:,}" in browser.text(
        "#inspector")
    browser.press(Keys.DOWN, Keys.ENTER)
    assert browser.text("#inspector b").startswith("PBS batches: ")
    assert browser.view()[1] < made.iops[0]["span"] / 10
    browser.press("0")
    assert browser.view() == (0, made.iops[0]["span"])

    browser.find("#count-chart").send_keys(Keys.END)
    full = query("--file", made.trace, "latency", "--batch-size")["rows"][-1]
    assert browser.text("#count-chart + .readout") == f"Size 12 · full: {full['count']}"


@saved_only
def check_fingers_read_pan_and_pinch(browser, made):
    browser.open(made.page, "unit=cycles&zoom=2000000-3000000", width=390)
    x, y, _ = browser.drawn("wait")[-1]
    browser.touch([(x, y)])
    assert any(f"{wait['timeout_lost']:,} cycles from {wait['wait_start']:,}"
               in browser.text("#inspector") for wait in made.timeouts["rows"])
    browser.touch(*[[(300 - step * 20, y)] for step in range(6)])
    assert browser.view()[0] > 2100000 and browser.view()[1] == 1000000
    browser.touch(*[[(150 - step * 15, y), (220 + step * 15, y)] for step in range(6)])
    assert browser.view()[1] < 600000


def check_a_picked_slice_and_its_details_are_on_screen_together(browser, made):
    for size in (390, 600), (1024, 500):
        browser.open(made.page, "at=iop&zoom=2000000-3000000", *size)
        browser.press(Keys.RIGHT)
        for keys in [Keys.DOWN], [Keys.DOWN] * 4, [Keys.UP] * 5:
            browser.press(*keys)
            assert browser.run("return probes.isPickOnScreen()"), browser.text("#inspector b")
            assert browser.is_uncovered("#inspector b") and browser.is_uncovered("#inspector p")
    browser.open(made.page, "zoom=2000000-3000000", 390, 600)
    browser.touch([browser.drawn("wait")[0][:2]])
    assert browser.run("return probes.isPickOnScreen()") and browser.is_uncovered("#inspector p")


@saved_only
def check_the_details_never_cover_the_timelines_heading(browser, made):
    browser.open(made.page, "pick=b6")
    browser.run("document.querySelector('#iop header').scrollIntoView({ block: 'end' })")
    assert browser.is_uncovered("#iop h3") and browser.is_uncovered("#zoom-all")


@saved_only
def check_the_wheel_scrolls_the_page_and_zooms_only_with_ctrl(browser, made):
    def scrolled():
        return browser.run("return scrollY")

    browser.open(made.page, "zoom=2000000-9000000")
    point = browser.spot("#timeline")
    before = scrolled()
    browser.mouse("Wheel", point, deltaX=0, deltaY=-100)
    browser.eventually(lambda: scrolled() < before, "the page does not scroll")
    assert browser.view() == (2000000, 7000000)
    browser.mouse("Wheel", browser.spot("#timeline"), deltaX=0, deltaY=-100, modifiers=2)
    browser.eventually(lambda: browser.view()[1] < 7000000, "the wheel does not zoom")


@saved_only
def check_it_is_legible_wide_and_narrow(browser, made):
    for width in 1280, 390:
        browser.open(made.page, "pick=b6&zoom=0-4000000", width)
        browser.check_legible()
        assert len(browser.drawn(" ms")) >= 3, "there is no time axis"
        assert len({text.split()[1] for text in browser.texts("#budget dd, #budgets .figure")}) == 1
