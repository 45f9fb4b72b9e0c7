"""The year of tests/support/year.c: 5 IOps an hour, mostly pruned, and a slow one in January."""
from selenium.webdriver.common.keys import Keys

import programs
from browser import number

IOPS = 365 * 24 * 5
SPIKE = (11 * 24 + 3) * 5


def prepare():
    return programs.page("year", "--stream", "board")


def check_the_spike_leads_to_an_instruction_though_its_month_is_pruned(browser, page):
    browser.open(page, f"iop={IOPS - 1}")
    assert number(browser.text(".tile b")) == IOPS
    assert browser.text(".tile a") == f"IOp {SPIKE} · ADD 8"
    assert browser.text("#throughput .figure") == "0.0014 IOps/s"
    assert {"2024-12-26", "UTC"} < set(browser.texts("#history-span text"))
    if programs.live:
        for iops in 7 * 24 * 5, 3 * 5, 5:
            browser.click("#range-in")
            assert number(browser.text(".tile b")) == iops
        assert "2025-01-12 03:00" in browser.text("#range")
        browser.open(page, f"since=2025-01-01T00:00:00Z&until=2025-02-01T00:00:00Z&iop={IOPS - 1}")
        assert "2025, UTC" in browser.texts("#history-span text")

    browser.click_at(browser.run("return probes.tallest('#history-span')"))
    assert browser.text("#iop h3") == f"Timeline of IOp {SPIKE} · ADD 8"
    browser.press(Keys.RIGHT, *[Keys.DOWN] * 5, Keys.ENTER)
    assert browser.text("#inspector b").startswith("ST: ") and browser.view()[1] < 100_000
