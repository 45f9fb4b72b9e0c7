"""Opens a report in headless Chromium and uses it. Run by tests/e2e/report_page.c.

    report.py PAGE [--zoom] [--sort TABLE] [--unit UNIT]

It fails on any console message or request, and prints the text of the page and all its tabs.
"""
import argparse
import json
import os
import pathlib
import shutil
import tempfile

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--disable-dev-shm-usage", "--window-size=1280,1100"]

PIXELS_OF = """
    const canvas = document.getElementById("timeline");
    const wanted = getComputedStyle(canvas).getPropertyValue(arguments[0]);
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(wanted.substr(at, 2), 16));
    let found = 0;
    for (let i = 0; i < pixels.length; i += 4)
        found += pixels[i] === red && pixels[i + 1] === green && pixels[i + 2] === blue;
    return found;"""


def open_browser(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + [f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def reveal(browser, selector):
    found = find(browser, selector)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
    return found


def eventually(browser, condition, what):
    WebDriverWait(browser, 30, 0.02).until(lambda _: condition(), what)


def view(browser):
    canvas = find(browser, "#timeline")
    return float(canvas.get_attribute("data-from")), float(canvas.get_attribute("data-width"))


def check_zoom(browser):
    def picture():
        return browser.execute_script("return document.getElementById('timeline').toDataURL()")

    def marked():
        return browser.execute_script(PIXELS_OF, "--critical")

    canvas = reveal(browser, "#timeline")
    eventually(browser, lambda: marked() > 0, "the critical path is not drawn")
    _, whole = view(browser)
    before, with_instructions = picture(), marked()

    find(browser, "#zoom-in").click()
    assert view(browser) == (whole / 4, whole / 2), view(browser)
    eventually(browser, lambda: picture() != before, "zooming does not redraw")

    ActionChains(browser, 0).drag_and_drop_by_offset(canvas, -100, 0).perform()
    eventually(browser, lambda: view(browser)[0] > whole / 4, "dragging does not pan")
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -300).perform()
    eventually(browser, lambda: view(browser)[1] < whole / 4, "the wheel does not zoom")

    find(browser, "#zoom-all").click()
    assert view(browser) == (0, whole), view(browser)
    eventually(browser, lambda: picture() == before, "Fit does not restore the picture")
    find(browser, "#mark").click()
    assert marked() < with_instructions, "no instruction is marked as critical"


def column(browser, table, name):
    texts = browser.execute_script("""
        const table = document.getElementById(arguments[0]);
        const index = table.querySelector(`th[data-column=${arguments[1]}]`).cellIndex;
        return [...table.tBodies[0].rows].map((row) => row.cells[index].textContent);""",
                                   table, name)
    return [float(text.replace(",", "")) for text in texts]


def check_sort(browser, table):
    for descending in True, False:
        reveal(browser, f"#{table} th[data-column=avg] button").click()
        averages = column(browser, table, "avg")
        assert averages == sorted(averages, reverse=descending), averages
        assert averages[0] != averages[-1], "the table shows nothing about order"


def check_theme(browser):
    def background():
        return find(browser, "body").value_of_css_property("background-color")

    before = background()
    find(browser, "#theme").click()
    assert background() != before


def every_text(browser):
    return browser.execute_script("""
        let text = document.title;
        for (const tab of document.querySelectorAll("#budgets button, [data-table]")) {
            tab.click();
            text += "\\n" + (tab.closest("section") ?? document.createElement("p")).innerText;
        }
        return text + "\\n" + document.body.innerText;""")


def check_quiet(browser, url):
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"].startswith(url)]
    assert [other for other in requests if other != "data:,"] == [url], requests
    messages = [entry for entry in browser.get_log("browser") if "willReadFrequently"
                not in entry["message"]]  # That hint is about this test's reading of pixels.
    assert not messages, messages
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 2
    assert not browser.find_elements(By.CSS_SELECTOR, "img, iframe, #injected")


def use(browser, arguments):
    url = pathlib.Path(arguments.page).resolve().as_uri()
    browser.get(url)
    if arguments.zoom:
        check_zoom(browser)
    if arguments.sort:
        check_sort(browser, arguments.sort)
    check_theme(browser)
    if arguments.unit:
        Select(find(browser, "#unit")).select_by_value(arguments.unit)
    print(every_text(browser))
    check_quiet(browser, url)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("page")
    parser.add_argument("--zoom", action="store_true")
    parser.add_argument("--sort", metavar="TABLE")
    parser.add_argument("--unit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as profile, open_browser(profile) as browser:
        use(browser, arguments)


if __name__ == "__main__":
    main()
