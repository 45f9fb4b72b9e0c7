"""An HPU stream's page as one connected view: its address and its links."""
import functools
import types

from selenium.webdriver.common.keys import Keys

from browser import number
from programs import mockup, page, query, saved_only


@functools.cache
def prepare():
    trace = mockup("queued.bin", "--iops", "6", "--queued",
                   "--params", "tuniform_64b_pfail128_psi64")
    explained = query("--file", trace, "explain", "--details")
    return types.SimpleNamespace(
        trace=trace, page=page("queued", trace), explained=explained, **explained["sections"],
        iops=query("--file", trace, "iops", "--sort", "span")["rows"])


def shown_iop(browser):
    assert browser.is_in_view("#iop")
    return browser.text("#iop h3").removeprefix("Timeline of ").split(" · ")[0]


def undated(browser):
    """All the text but the line under the title, which on the live page has the time."""
    return browser.run("return document.body.innerText"
                       ".replace(document.querySelector('h1 + .lead').innerText, '')")


@saved_only
def check_the_address_gives_the_same_view(browser, made):
    def seen():
        return [browser.view(), undated(browser), browser.find("html").get_attribute("data-theme")]

    browser.open(made.page)
    browser.click("#budget-2")
    for control in "#zoom-in", "#slice-after", "#mark", "#tab-luts", "#luts-by-avg", "#theme":
        browser.click(control)
    browser.set_unit("cycles")
    before, address = seen(), browser.address()
    assert browser.text("#iop h3").split(" · ")[0] == "Timeline of IOp 2"

    browser.driver.refresh()
    browser.settle()
    assert seen() == before
    browser.open(made.page, address)
    assert seen() == before


def check_a_copied_address_opens_on_the_picked_slice_in_a_fresh_browser(browser, made):
    browser.open(made.page)
    browser.click("nav a:last-child")
    browser.click("#zoom-in")
    browser.find("#timeline").send_keys(Keys.RIGHT, *[Keys.DOWN] * 5, Keys.RIGHT)
    address, picked = browser.address(), browser.text("#inspector")
    assert picked.startswith("ST: ")

    with browser.another() as fresh:
        for size in (1024, 500), (390, 600):
            fresh.open(made.page, address, *size)
            assert fresh.text("#inspector") == picked and fresh.is_uncovered("#inspector b")
            assert fresh.run("return probes.isPickOnScreen()"), size


def check_an_address_follows_the_scrolling_and_keeps_a_picked_column(browser, made):
    browser.open(made.page, "at=about-section")
    browser.find("#count-chart").send_keys(Keys.RIGHT)
    address, read = browser.address(), browser.text("#count-chart + .readout")
    browser.open(made.page, address, width=390)
    assert browser.is_in_view("#count-chart") and browser.text("#count-chart + .readout") == read

    browser.run("document.getElementById('advice').closest('.card').scrollIntoView()")
    browser.open(made.page, browser.address())
    assert browser.is_uncovered("#advice li")
    browser.run("scrollTo(0, 0)")
    browser.open(made.page, browser.address())
    assert browser.is_uncovered("h1")


def check_back_returns_to_the_link_that_was_followed(browser, made):
    browser.open(made.page)
    for link in "#iops tbody tr:nth-child(4) a", "#timeouts tbody tr:nth-child(3) a", "#queueing a":
        browser.spot(link)
        top = browser.run("return arguments[0].getBoundingClientRect().top", browser.find(link))
        browser.find(link).send_keys(Keys.ENTER)
        assert browser.focused().get_attribute("id") == "timeline"
        browser.back()
        assert browser.focused() == browser.find(link) and browser.is_uncovered(), link
        assert abs(browser.run("return arguments[0].getBoundingClientRect().top",
                               browser.find(link)) - top) < 2


def check_a_mangled_address_does_no_harm(browser, made):
    browser.open(made.page, "unit=cycles")
    usual = undated(browser)
    browser.open(made.page, "unit=cycles&iop=<img>&zoom=x&pick=__proto__&sort.iops=constructor"
                            "&tab.iops=%&at=\"]")
    assert undated(browser) == usual
    browser.open(made.page, "unit=constructor&zoom=99999999999-5")
    assert browser.view()[1] > 0 and "NaN" not in browser.text()


def check_tab_and_sort_outlast_the_iop_and_its_zoom_does_not(browser, made):
    def kept():
        lost = browser.numbers("critical_path", "time")
        assert lost == sorted(lost) and lost[0] < lost[-1], lost
        return browser.view()

    browser.open(made.page)
    for control in "#zoom-in", "#zoom-in", "#tab-critical_path", *["#critical_path-by-time"] * 2:
        browser.click(control)
    span = made.iops[0]["span"]
    zoom = kept()
    assert abs(zoom[0] - span * 3 / 8) < 2 and abs(zoom[1] - span / 4) < 2, zoom
    browser.set_unit("ns")
    assert kept() == zoom and "(ns)" in browser.text("#critical_path")
    browser.click(f"#budget-{made.iops[1]['iop']}")
    assert kept() == (0, made.iops[1]["span"])
    browser.click("#zoom-in")
    browser.click("#iops tbody tr:nth-child(3)")
    assert browser.view() == (0, made.iops[2]["span"])


@saved_only
def check_rows_lead_to_the_timeline_and_back(browser, made):
    def assert_shows(wait):
        start, width = browser.view()
        assert width < 10 * wait["timeout_lost"]
        assert start <= wait["wait_start"] <= start + width - wait["timeout_lost"]
        assert f"{wait['timeout_lost']:,} cycles from {wait['wait_start']:,}" in inspected()
        assert wait["insn"] in inspected()

    def inspected():
        return browser.text("#inspector")

    waits = made.timeouts["rows"]
    browser.open(made.page, "unit=cycles")
    browser.click("#timeouts tbody tr:nth-child(7) td:nth-child(3)")
    assert browser.is_in_view("#iop")
    assert_shows(waits[6])
    browser.click("#advice li:nth-child(3) a")
    advised = made.advice["rows"][2]["batch"]
    assert_shows(next(wait for wait in waits if wait["batch"] == advised))
    assert number(browser.text("#timeouts [aria-current=true]")) == advised
    browser.back()
    assert_shows(waits[6])

    browser.click("#inspector a:last-child")
    assert browser.text("#inspector b") == f"PBS: {waits[6]['insn']}"
    browser.click("#inspector a")
    assert f"batch {waits[6]['batch']}: {waits[6]['size']} PBS, timeout" in inspected()
    assert len(browser.texts("#inspector a")) == 1 + waits[6]["size"]


def check_each_row_of_the_critical_path_leads_to_a_segment_of_its_own(browser, made):
    rows = made.critical_path["rows"]
    named = {(row["kind"], row["operation"]) for row in rows}

    def row_of(leg):
        words = (leg["insn"] or "-").split()
        key = leg["kind"], words[0] if leg["kind"] == "service" else words[-1].removeprefix("Pbs")
        return key if key in named else (leg["kind"], None)

    browser.open(made.page, "unit=cycles&tab.explain=critical_path")
    assert "(the rest)" in browser.column("critical_path", "operation")
    seen = browser.run("return probes.followEach('#critical_path tbody a', '#inspector')")
    for row, text in zip(rows, seen, strict=True):
        own = [leg for leg in made.critical_segments["rows"]
               if row_of(leg) == (row["kind"], row["operation"])]
        leg = max(own, key=lambda leg: leg["duration"])
        assert len(own) == row["count"] and (leg["insn"] or leg["kind"]) in text.split("\n")[0]
        assert f"\n{leg['duration']:,} cycles from " in text, (row, text)


@saved_only
def check_whatever_names_an_iop_leads_to_it(browser, made):
    browser.open(made.page)
    browser.click("#iops tbody tr:nth-child(3) td:nth-child(4)")
    assert shown_iop(browser) == f"IOp {made.iops[2]['iop']}"
    browser.click(".tile a")
    assert shown_iop(browser) == f"IOp {made.iops[0]['iop']}"
    browser.click("#tab-fingerprints")
    browser.click("#fingerprints tbody tr:last-child a")
    groups = query("--file", made.trace, "iops", "--by", "fingerprint", "--sort", "sum")
    assert shown_iop(browser) == f"IOp {groups['rows'][-1]['slowest']}"


def check_a_shared_batch_is_one_that_each_iop_took(browser, made):
    explained = query("--file", made.trace, "explain", "--details", "--iop", "1")
    needed = sum(row["own"] > 0 for row in explained["sections"]["batches"]["rows"])
    assert needed > explained["totals"]["batches"], "none of its batches counts for another"

    browser.open(made.page, "iop=1")
    assert f"this one takes {needed} and" in browser.text("#advice-card")


def check_a_queued_iop_marks_the_work_of_others(browser, made):
    own = made.explained["totals"]["iop"]
    theirs = [leg for leg in made.critical_segments["rows"] if leg["iop"] != own]
    first = made.batches["rows"][0]
    assert first["own"] == 0

    browser.open(made.page, "unit=cycles&zoom=0-1500000")
    assert f"Queueing. {sum(leg['duration'] for leg in theirs):,} cy" in browser.text("#queueing")
    assert set(browser.texts("#queueing a")) == {f"IOp {leg['iop']}" for leg in theirs}
    browser.click_at(browser.drawn(f"IOp {first['iop']}'s batch 1:")[0])
    assert "none of its PBS is this IOp's" in browser.text("#inspector")
    browser.click_at(browser.drawn(f"IOp {first['iop']}")[0])
    assert "Critical path" in browser.text("#inspector")
    assert "queueing: this is another IOp's work" in browser.text("#inspector")
    browser.click("#inspector a")
    assert shown_iop(browser) == f"IOp {first['iop']}"
