"""Headless Chromium on a report's page, and what a reader does there."""
import contextlib
import json
import os
import pathlib
import shutil
import tempfile
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--disable-dev-shm-usage", "--disable-smooth-scrolling", "--disable-extensions",
         "--disable-default-apps",  # The rest spares processes: for each page, and for the omnibox.
         "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,"
         "SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup"]

PATIENCE_S = 120  # Only a check that fails waits so long.
PROBES = pathlib.Path(__file__).with_name("probes.js").read_text()


@contextlib.contextmanager
def started():
    with tempfile.TemporaryDirectory() as profile:
        browser = Browser(profile)
        with browser.driver:
            yield browser


class Browser:
    another = staticmethod(started)

    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.driver.set_script_timeout(PATIENCE_S)
        self.devtools("Page.addScriptToEvaluateOnNewDocument", source=PROBES)
        self.opened = set()
        self.loads = 0
        self.size = None

    def devtools(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def settle(self):
        self.run("return probes.settle()")

    def open(self, path, address="", width=1280, height=720):
        """Afresh, as someone to whom the address was sent."""
        self.loads += 1  # The query makes it a new document, though only the fragment differs.
        served = str(path).startswith("http:")
        url = f"{path if served else pathlib.Path(path).resolve().as_uri()}?{self.loads}"
        self.opened.add(url)
        if (width, height) != self.size:
            self.size = width, height
            self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                          deviceScaleFactor=1, mobile=False)
            self.devtools("Emulation.setTouchEmulationEnabled", enabled=width < 500)
        self.driver.get(f"{url}#{address}")
        self.settle()

    def address(self):
        self.settle()
        self.eventually(lambda: self.run("return unsaved === null"), "the address is not saved")
        return urllib.parse.urldefrag(self.driver.current_url).fragment

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map((node) => node.innerText ?? node.textContent)", selector)

    def text(self, selector="body"):
        found = self.texts(selector)
        assert found, f"there is no {selector}"
        return found[0]

    def column(self, table, name):
        return self.run("return probes.column(...arguments)", table, name)

    def numbers(self, table, name):
        return [number(text) for text in self.column(table, name)]

    def spot(self, selector, across=0.5, down=0.5):
        """Scrolls to it, and returns a point of the window in it."""
        return self.run("return probes.spot(...arguments)", selector, across, down)

    def mouse(self, kind, point, **more):
        self.devtools("Input.dispatchMouseEvent", type=f"mouse{kind}", x=point[0], y=point[1],
                      **more)

    def click_at(self, point):
        for kind in "Pressed", "Released":
            self.mouse(kind, point, button="left", clickCount=1)
        self.settle()

    def click(self, selector, *where):
        self.click_at(self.spot(selector, *where))

    def touch(self, *moments):
        """Each moment has a point for each finger."""
        for i, points in enumerate([*moments, []]):
            self.devtools("Input.dispatchTouchEvent",
                          type="touchEnd" if not points else "touchMove" if i else "touchStart",
                          touchPoints=[{"x": x, "y": y} for x, y in points])
        self.settle()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def set_unit(self, unit):
        Select(self.find("#unit")).select_by_value(unit)
        self.settle()

    def view(self):
        """The timeline's first moment and its width."""
        return tuple(self.run("const { from, width } = document.getElementById('timeline').dataset;"
                              "return [Number(from), Number(width)]"))

    def drawn(self, canvas_text):
        """Where the timeline shows each text that contains this, scrolled into view."""
        return self.run("return probes.drawn(arguments[0])", canvas_text)

    def is_in_view(self, selector):
        return self.run("const { top } = document.querySelector(arguments[0])"
                        ".getBoundingClientRect(); return top >= 0 && top < innerHeight", selector)

    def is_uncovered(self, selector=":focus"):
        return self.run("return probes.isUncovered(document.querySelector(arguments[0]))", selector)

    def focused(self):
        return self.driver.switch_to.active_element

    def search(self, table, words):
        self.find(f"#find-{table}").send_keys(Keys.CONTROL, "a", Keys.NULL, words or Keys.DELETE)
        self.settle()

    def back(self):
        before = self.address()
        self.driver.back()
        self.eventually(lambda: self.address() != before, "Back does nothing")
        self.settle()

    def eventually(self, condition, what):
        WebDriverWait(self.driver, PATIENCE_S, 0.02).until(lambda _: condition(), what)

    def every_text(self):
        """With each IOp of the budgets, and each tab."""
        return self.run("return probes.everyText()")

    def check_legible(self):
        """In both themes. Returns the least contrast."""
        least = 21
        for _ in range(2):
            found = self.run("return probes.legibility()")
            assert found["texts"] > 20 and not found["faults"], found
            least = min(least, found["least"])
            self.run("document.getElementById('theme').click()")
            self.settle()
        return least

    def check_quiet(self):
        """No request but for the pages themselves and the live one's questions, no message, no id
        twice, and no markup from a name."""
        log = self.driver.get_log("performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        requests = {(event["params"]["documentURL"], event["params"]["request"]["url"])
                    for event in events if event["method"] == "Network.requestWillBeSent"}
        others = {url for page, url in requests if page.startswith(("file:", "http:"))
                  and not (page.startswith("http:")
                           and url.startswith(f"{page.split('?')[0]}ask/"))}
        opened, self.opened = self.opened, set()
        assert others - {"data:,"} == opened, others
        # The one hint is about the probes' reading of pixels. The other is a question's error.
        messages = [entry for entry in self.driver.get_log("browser")
                    if "willReadFrequently" not in entry["message"]
                    and not (entry["source"] == "network" and "/ask/" in entry["message"])]
        assert not messages, messages
        ids = self.run("return [...document.querySelectorAll('[id]')].map((node) => node.id)")
        assert len(set(ids)) == len(ids), {name for name in ids if ids.count(name) > 1}
        assert len(self.texts("script")) == 2 and not self.texts("img, iframe, #injected")


def number(text):
    """The first in the text; None for a dash."""
    word = text.split()[0].rstrip("%,").replace(",", "").replace("−", "-")
    return None if word == "–" else float(word)
