"""Searching a long table, and moving through it by keys."""
import statistics
import types

from selenium.webdriver.common.keys import Keys

from browser import number
from programs import mockup, page, query


def prepare():
    trace = mockup("long.bin", "--iops", "520", "--width", "4", "--jitter", "40")
    iops = query("--file", trace, "iops", "--sort", "span")["rows"]
    return types.SimpleNamespace(trace=trace, page=page("long", trace), iops=iops[:500],
                                 unlisted=iops[-1])


def footer(browser, table):
    names = [heading.get_attribute("data-column")
             for heading in browser.driver.find_elements("css selector", f"#{table} th")]
    return dict(zip(names, browser.texts(f"#{table} tfoot td")))


def check_an_iop_is_found_by_its_number(browser, made):
    hashed = next(iop for iop in range(10, 100) if str(iop) in made.iops[0]["fingerprint"]
                  and iop in (row["iop"] for row in made.iops))
    browser.open(made.page)
    for words in f"IOp {hashed}", f"iop#{hashed}":
        browser.search("iops", words)
        assert browser.numbers("iops", "iop") == [hashed], words
    browser.search("iops", f"{hashed}")
    assert browser.numbers("iops", "iop") == [hashed] + [
        row["iop"] for row in made.iops if row["iid"] == hashed != row["iop"]]
    browser.search("iops", "4")  # It is in every label too.
    assert browser.numbers("iops", "iop")[0] == 4 and len(browser.column("iops", "iop")) > 1
    browser.search("iops", made.iops[0]["fingerprint"][:6])
    assert set(browser.column("iops", "fingerprint")) == {made.iops[0]["fingerprint"]}

    browser.search("iops", f"IOp {made.unlisted['iop']}")
    browser.click("#iops-tables .note a")
    assert f"IOp {made.unlisted['iop']}" in browser.text("#iop h3")


def check_a_search_has_its_own_totals_and_its_own_address(browser, made):
    label = made.iops[0]["label"]
    found = [row for row in made.iops if row["label"] == label]
    browser.open(made.page, "unit=cycles&at=history-section")
    browser.search("iops", label.split()[0])
    totals = footer(browser, "iops")
    assert totals["iop"] == f"{len(found)} found"
    for name in "span", "instructions", "pbs", "batches", "timeouts":
        assert number(totals[name]) == sum(row[name] for row in found), name
    browser.open(made.page, browser.address(), width=390)
    assert browser.is_uncovered("#find-iops") and footer(browser, "iops") == totals

    opcodes = [row for row in query("--file", made.trace, "latency", "--by", "opcode")["rows"]
               if "PBS" in row["opcode"]]
    browser.open(made.page, "unit=cycles&find.opcodes=pbs")
    totals, count = footer(browser, "opcodes"), sum(row["count"] for row in opcodes)
    assert len(opcodes) > 1 and number(totals["count"]) == count and totals["p99"] == ""
    assert number(totals["max"]) == max(row["max"] for row in opcodes)
    assert number(totals["avg"]) == round(sum(row["sum"] for row in opcodes) / count)


def check_an_iop_stands_among_the_other_runs_of_its_program(browser, made):
    this = made.iops[19]
    runs = [row for row in made.iops if row["fingerprint"] == this["fingerprint"]]
    spans = sorted(row["span"] for row in runs)
    browser.open(made.page, f"unit=cycles&iop={this['iop']}")
    figures = map(number, browser.texts("#spread .figure"))
    shown = dict(zip(browser.texts("#spread .label"), figures))
    assert browser.text("#runs h3") == f"The {len(runs)} runs of its program"
    assert browser.text("#spread [aria-current=true] .label") == f"This run · IOp {this['iop']}"
    assert shown[f"This run · IOp {this['iop']}"] == this["span"] < spans[-1]
    assert list(shown.values()) == sorted(shown.values()) and min(shown.values()) == spans[0]
    assert shown[f"Median · IOp {runs[len(runs) // 2]['iop']}"] == statistics.median_low(spans)
    assert shown[f"Slowest · IOp {runs[0]['iop']}"] == spans[-1]

    browser.click("#runs .note a")
    assert footer(browser, "iops")["iop"] == f"{len(runs)} found" and browser.is_in_view("#iops")
    browser.click("#spread a:last-child")
    assert f"IOp {runs[0]['iop']} " in browser.text("#iop h3")


def check_tab_passes_a_table_in_one_step_and_arrows_move_in_it(browser, made):
    browser.open(made.page, height=500)
    assert browser.run("return [...document.querySelectorAll('.scroll *')]"
                       ".filter((node) => node.tabIndex >= 0).length") == 0
    browser.find("#all-iops").send_keys(Keys.ENTER)
    assert number(browser.focused().text) == made.iops[100]["iop"] and browser.is_uncovered()
    for keys, row in [([Keys.PAGE_UP] * 3, 70), ([Keys.UP], 69), ([Keys.END], 499),
                      ([Keys.PAGE_UP] * 2, 479), ([Keys.PAGE_DOWN, Keys.DOWN], 490)]:
        browser.press(*keys)
        assert number(browser.focused().text) == made.iops[row]["iop"] and browser.is_uncovered()
    browser.press(Keys.ENTER)
    browser.back()
    assert number(browser.focused().text) == made.iops[490]["iop"] and browser.is_uncovered()
    browser.press(Keys.HOME, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.ENTER, Keys.ENTER)
    assert browser.focused().text.startswith("span") and browser.is_uncovered()
    browser.press(Keys.DOWN, Keys.ENTER)
    quickest = next(row for row in made.iops if row["span"] == made.iops[-1]["span"])
    assert f"IOp {quickest['iop']} " in browser.text("#iop h3")

    browser.find("#tab-labels").send_keys(Keys.ENTER)
    browser.press(Keys.TAB, Keys.TAB, Keys.DOWN)
    assert browser.focused().text == browser.column("labels", "label")[0]
    browser.press(Keys.TAB)
    assert not browser.run("return document.getElementById('labels').contains(arguments[0])",
                           browser.focused())


def check_the_first_column_stays_in_view(browser, made):
    browser.open(made.page, "at=iops-tables", width=390)
    browser.find("#iops-tables .scroll").send_keys(Keys.DOWN, *[Keys.RIGHT] * 20)
    assert browser.run("return document.querySelector('#iops-tables .scroll').scrollLeft") > 300
    assert browser.is_uncovered("#iops tbody td") and browser.is_uncovered("#iops th")
    for _ in range(2):
        browser.press(*[Keys.LEFT] * 4)
        assert browser.is_uncovered()
