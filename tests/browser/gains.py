"""What could be won."""
import shlex

from browser import number
from programs import mockup, page, query, run


def prepare():
    return None


def check_what_could_be_won_is_what_the_command_writes(browser, made):
    trace = mockup("it's slow.bin", "--iops", "1", "--workload", "div", "--width", "8",
                   "--params", "tuniform_64b_fast")
    measured = query("--file", trace, "iops")["rows"][0]["span"]
    browser.open(page("gain", trace, optimize="60s"), "unit=cycles")
    shown, before, after = map(number, browser.texts("#gain .figure"))
    assert shown == measured != before and after < before
    assert number(browser.text("#gain .verdict")) == before - after
    assert "doubt the saving" in browser.text("#gain")

    run(*shlex.split(browser.text("#gain .command")))
    again = mockup("again.bin", "--iops", "1", "--program", "iop0.asm")
    assert abs(query("--file", again, "iops")["rows"][0]["span"] - after) < 50
    batches = query("--file", again, "batches")["rows"]
    browser.open("gain/index.html", "unit=cycles&pick=after3")
    assert f"batch 3: {batches[3]['size']} PBS" in browser.text("#inspector b")
    assert abs(number(browser.text("#inspector p").split("from")[1]) - batches[3]["start"]) < 50
    rows = {text: y for _, y, text in browser.drawn("")}
    assert rows["PBS batches"] < rows["Model, as it is"] < rows["Model, optimised"] < rows["PBS"]
    browser.check_legible()


def check_the_model_can_be_of_another_machine(browser, made):
    params = ["--params", "tuniform_64b_fast"]
    trace = mockup("fast.bin", "--iops", "1", "--workload", "cmp", *params)
    browser.open(page("fast", trace, *params, optimize="60s"))
    assert "within 0.1% of the measured one" in browser.text("#gain")


def check_the_search_keeps_to_its_time(browser, made):
    browser.open(page("hurried", mockup("two.bin", "--iops", "2"), optimize="1ns"))
    text = browser.every_text()
    assert "The search ran out of time" in text and "used up the time" in text
