"""What only the live page does. The checks run in order, on one daemon and one server."""
import contextlib
import json
import os
import signal
import subprocess
import types
import urllib.parse

from selenium.webdriver.common.keys import Keys

from browser import number
from programs import query, run, serve, started

HOSTILE = "<img src=x id=injected> &'\"é"


def start_daemon():
    daemon = started("hputraced", "--data-dir", "live-data", "--stall-after", "100ms")
    while subprocess.run(["hputrace-query", "status"], capture_output=True).returncode != 0:
        assert daemon.poll() is None
    return daemon


def feed(stream, iops, *options):
    run("hputrace-mockup", "--stream", stream, "--iops", str(iops), "--rate", "max", *options)


def prepare():
    daemon = start_daemon()
    feed("board", 150, "--workload", "cmp", "--width", "8", "--no-flush")
    feed(HOSTILE, 1)
    with open("ops.json", "w") as profile:
        json.dump([{"name": HOSTILE, "ph": "X", "ts": 1, "dur": 5, "pid": 1, "tid": 1}], profile)
    run("hputrace-feed", "--stream", "ops", "ops.json")
    return types.SimpleNamespace(daemon=daemon, page=serve())


def choices(browser):
    return dict(urllib.parse.parse_qsl(browser.address()))


def wait_for(browser, words, selector="body"):
    def shows():
        browser.run("probes.poll(); return probes.settle()")
        return any(words in text for text in browser.texts(selector))

    browser.eventually(shows, words)


def check_the_list_leads_to_each_stream(browser, made):
    browser.open(made.page)
    names = browser.column("streams", "name")
    assert sorted(names) == sorted(["board", "ops", HOSTILE])
    browser.check_legible()
    for name, heading in (HOSTILE, "Slowest IOps"), ("ops", "Top operators"):
        browser.click(f"#streams tbody tr:nth-child({names.index(name) + 1}) a")
        assert browser.text("h1") == name == choices(browser)["stream"]
        assert heading in browser.texts("h2")
        browser.click("#to-streams")
        assert set(choices(browser)) <= {"at", "theme"}
    browser.open(made.page, "stream=ops")
    assert browser.column("top", "name") == [HOSTILE]
    browser.check_quiet()
    browser.open(made.page, "stream=<b>none")
    assert browser.text("h1") == "<b>none" and "no stream of this name" in browser.text()


def check_any_column_leads_to_its_timeline(browser, made):
    steps = query("history", "--stream", "board", "--since", "@0")["rows"]
    browser.open(made.page, "stream=board&since=@0&unit=cycles")
    browser.check_legible()
    for column in 7, len(steps) // 2:
        iop = steps[column]["slowest"]
        browser.run("probes.takeQuestions()")
        browser.find("#history-span").send_keys(Keys.HOME, *[Keys.RIGHT] * column, Keys.ENTER)
        browser.settle()
        assert browser.text("#iop h3").startswith(f"Timeline of IOp {iop} ")
        assert browser.is_in_view("#iop") and browser.drawn("PBS batches")
        # bench/serve.c times these.
        assert set(browser.run("return probes.takeQuestions()")) == {
            f"iops?stream=board&iop={iop}", f"explain?stream=board&details=true&iop={iop}",
            f"instructions?stream=board&iop={iop}"}

    browser.click("#slice-after")
    picked = browser.text("#inspector")
    browser.open(made.page, browser.address(), width=390)
    assert browser.text("#inspector") == picked and browser.is_in_view("#inspector")
    browser.check_legible()


def check_the_history_zooms_and_the_figures_follow(browser, made):
    def iops_in_range():
        ends = [f"--{end}={choices(browser)[end]}" for end in ("since", "until")]
        iops = query("iops", "--stream", "board", *ends)["totals"]["count"]
        assert number(browser.text(".tile b")) == iops
        return iops

    browser.open(made.page, "stream=board&since=@0")
    steps = query("history", "--stream", "board", "--since", "@0")
    start, end = browser.spot("#history-span", 0.3), browser.spot("#history-span", 0.6)
    browser.mouse("Pressed", start, button="left", buttons=1, clickCount=1)
    browser.mouse("Moved", end, button="left", buttons=1)
    browser.mouse("Released", end, button="left", clickCount=1)
    browser.settle()
    dragged = iops_in_range()
    assert 40 < dragged < 60 and int(choices(browser)["since"][1:]) % steps["totals"]["step"] == 0
    browser.click("#range-in")
    assert 0 < iops_in_range() < 4
    browser.back()
    assert iops_in_range() == dragged
    browser.click("#range-out")
    assert iops_in_range() == 150

    browser.click("#range-1d")
    assert "Only the last day" in browser.text("#range") and "UTC" in browser.text("#history")
    browser.open(made.page, "stream=board&since=2001-01-01T00:00:00Z&until=2001-01-02T00:00:00Z")
    assert browser.text(".tile b") == "0"
    browser.click("#range-later")
    assert choices(browser)["until"] == "2001-01-03T00:00:00.000001Z"
    browser.open(made.page, "stream=board&since=whenever")
    assert "'whenever' is not a date" in browser.text("#warnings")
    browser.click("#range a")
    assert browser.text(".tile b") == "150"


def check_an_iop_is_optimised_on_request(browser, made):
    browser.open(made.page, "stream=board&iop=77&unit=cycles")
    assert not browser.drawn("Model, optimised")
    browser.click("#optimize")
    assert browser.drawn("Model, optimised") and number(browser.text("#gain .good")) > 0
    assert "optimize --stream board --iop 77" in browser.text("#gain .command")


def check_many_batches_are_replayed_only_on_request(browser, made):
    browser.open(made.page, "stream=board")
    assert browser.texts("#count-chart") and not browser.texts("#causes-note")
    # So many would take too long to feed.
    browser.run("view.answers.sizes.totals.count = 200001; delete view.asked.causes; view.draw()")
    assert not browser.texts("#count-chart")
    browser.click("#ask-causes")
    assert browser.texts("#count-chart")


def check_a_tab_in_view_follows_a_running_mockup_by_itself(browser, made):
    def iops():
        return number(browser.text(".tile b"))

    feed("running", 1)
    browser.open(made.page, "stream=running")
    mockup = started("hputrace-mockup", "--stream", "running", "--gap", "20000000")
    browser.run("probes.showTab()")
    for _ in range(2):
        before = iops()
        browser.eventually(lambda: iops() > before, "no new IOp appears")
    mockup.kill()


def check_new_iops_and_incidents_leave_the_reader_in_place(browser, made):
    browser.open(made.page, "stream=board&iop=152")
    assert "It has not begun" in browser.text("#iop")
    browser.run("document.getElementById('iops').parentNode.scrollTop = 2000")
    feed("board", 5, "--workload", "add")
    wait_for(browser, "155", ".tile b")
    wait_for(browser, "Timeline of IOp 152 · ADD 16")
    assert browser.run("return document.getElementById('iops').parentNode.scrollTop") > 1500

    browser.click("#zoom-in")
    browser.search("iops", "ADD")
    zoom = browser.view()
    hung = started("hputrace-mockup", "--stream", "board", "--stall-after-iops", "2",
                   "--rate", "max", "--workload", "add")
    wait_for(browser, "stall", "#incidents")
    wait_for(browser, "158", ".tile b")
    wait_for(browser, "Stalled", "#trouble")
    wait_for(browser, "157", "#iops td:first-child")
    assert browser.view() == zoom and browser.focused().get_attribute("id") == "find-iops"
    hung.kill()
    hung.wait()

    browser.open(made.page, "stream=board")
    browser.click("#incidents tbody tr:last-child a")
    assert "Only from" in browser.text("#range") and browser.is_in_view("#history")
    assert browser.texts("#history-incidents rect[fill]")


def check_a_stopped_daemon_shows_as_such_and_the_page_recovers(browser, made):
    @contextlib.contextmanager
    def outage():
        browser.open(made.page, "stream=board&iop=9&pick=b1&at=iop")
        picked = browser.text("#inspector")
        yield
        wait_for(browser, "Timeline of IOp 9")
        assert browser.text("#inspector") == picked and browser.is_in_view("#inspector")

    def assert_no_figures():
        assert browser.text("h1") == "The daemon does not answer"
        assert not browser.texts(".tile, table, canvas, .chart")

    with outage():
        made.daemon.terminate()
        made.daemon.wait()
        wait_for(browser, "daemon", "h1")
        assert_no_figures()
        made.daemon = start_daemon()
    with outage():
        os.kill(made.daemon.pid, signal.SIGSTOP)
        os.waitpid(made.daemon.pid, os.WUNTRACED)
        browser.run("probes.poll()")
        browser.run("for (let i = 0; i < 5; i++) probes.passSecond()")
        assert_no_figures()
        os.kill(made.daemon.pid, signal.SIGCONT)


def check_a_pruned_iop_says_so(browser, made):
    browser.open(made.page, "stream=board&since=1d")
    run("hputrace-query", "prune", "board")
    wait_for(browser, "from the history", ".tile:first-child")
    totals = query("history", "--stream", "board", "--since", "1d")["totals"]
    figures = [number(text) for text in browser.texts(".tile b")]
    assert figures[::2] == [158, totals["pbs"], totals["timeouts"]] and all(figures), figures

    browser.open(made.page, "stream=board")
    browser.click_at(browser.run("return probes.tallest('#history-span')"))
    assert "Nothing is left of it to draw: its events have been pruned" in browser.text("#iop")
    assert browser.is_in_view("#iop") and not browser.texts("canvas")


def check_a_server_that_has_ended_leaves_no_figures(browser, made):
    server = started("hputrace-query", "serve", "ops", stdout=subprocess.PIPE)
    browser.open(server.stdout.readline().strip())
    assert browser.text("h1") == "ops"
    server.terminate()
    wait_for(browser, "The server is gone", "h1")
    assert not browser.texts(".tile, table")
