"""What the page draws and suggests is true to the trace, whether it is saved or live."""
import json
import shlex

import programs
from browser import number
from programs import mockup, page, query, run


def prepare():
    return None


def check_timeouts_take_their_share_of_a_narrow_timeline(browser, made):
    trace = mockup("wide.bin", "--iops", "1", "--workload", "div", "--width", "32", "--no-flush")
    share = query("--file", trace, "explain")["rows"][1]["share"]
    browser.open(page("wide", trace), width=390)
    top = browser.drawn("PBS batches")[0][1] - browser.spot("#timeline", 0, 0)[1] + 10
    shown = browser.run("return probes.painted(...arguments)", "--timeout", 0, top, 23)
    assert share > 0.15 and abs(shown - share) < 0.03, (shown, share)


def check_an_iop_that_hangs_says_what_cannot_be_drawn(browser, made):
    trace = mockup("hung.bin", "--iops", "2", "--stall-after-iops", "1")
    issued = query("--file", trace, "iops")["rows"][1]["instructions"]
    retired = len(query("--file", trace, "instructions", "--iop", "1")["rows"])
    browser.open(page("hung", trace), "iop=1")
    assert browser.text("#untimed").startswith(f"{issued - retired} of its {issued} instructions")

    with open(trace, "rb") as whole, open("begun.bin", "wb") as begun:
        begun.write(whole.read(16 * 3))
    browser.open(page("begun", "begun.bin"), "iop=0")
    assert "cannot be drawn" in browser.text("#iop") and not browser.texts("#timeline")


def check_a_warning_about_one_card_stays_in_it(browser, made):
    trace = mockup("dump.bin", "--iops", "2")
    warning, = query("--file", trace, "throughput")["warnings"]
    browser.open(page("dump", trace))
    assert browser.texts(".warnings") == browser.texts(".card .warnings") == [warning["message"]]


def check_the_commands_give_the_times_of_the_page(browser, made):
    given = ["--freq-mhz", "312.5", "--batch-timeout", "20000", "--batch-capacity", "8"]
    trace = mockup("other.bin", "--iops", "1", "--workload", "cmp", "--no-flush", *given)
    for model in [], ["--params", "tuniform_64b_fast"]:
        path = page("other", trace, *given, "--threshold", "4000", *model, optimize="60s")
        browser.open(path, "unit=us")
        if programs.live:
            browser.click("#optimize")
        figures = browser.texts("#budget dd, #gain .figure")
        tuned = run(*shlex.split(browser.text("#gain .command")), "--format", "json").stdout
        for name, shown in zip(("before", "after"), figures[-2:]):
            assert abs(json.loads(tuned)["totals"][name] - number(shown)) < 0.001, (name, model)

    if programs.live:
        return
    browser.open(path, "iop=7")  # Only a saved page lacks timelines, and gives a command for them.
    words = shlex.split(browser.text("#iop .command").replace("--iop 7", "--iop 0"))
    assert "4000" in words
    run(*words, "--optimize-for", "60s")
    browser.open("iop7/index.html", "unit=us")
    assert browser.texts("#budget dd, #gain .figure") == figures
