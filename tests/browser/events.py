"""What the page of an HPU stream says. The daemon has `hpu`, with hostile labels, and `pruned`."""
import shlex
import types

from browser import number
from programs import mockup, page, query, run


def prepare(*names):
    trace = mockup("division.bin", "--iops", "1", "--workload", "div", "--width", "8", "--no-flush")
    return types.SimpleNamespace(names=names, trace=trace)


def check_hostile_labels_stay_text(browser, made):
    browser.open(page("hostile", "--stream", "hpu"))
    browser.check_legible()
    text = browser.every_text()
    assert all(name in text for name in made.names), text


def check_the_model_can_be_of_another_machine(browser, made):
    params = ["--params", "tuniform_64b_fast"]
    trace = mockup("fast.bin", "--iops", "1", "--workload", "cmp", *params)
    browser.open(page("fast", trace, *params, optimize="60s"))
    assert "within 0.1% of the measured one" in browser.text("#gain")


def check_the_search_keeps_to_its_time(browser, made):
    browser.open(page("hurried", mockup("two.bin", "--iops", "2"), optimize="1ns"))
    text = browser.every_text()
    assert "The search ran out of time" in text and "used up the time" in text


def check_batch_size_narrows_the_batch_figures(browser, made):
    size = query("--file", made.trace, "latency", "--batch-size", "1")["rows"][0]
    browser.open(page("ones", made.trace, "--batch-size", "1"))
    assert browser.numbers("sizes", "count") == [size["count"]]
    assert f"in {size['count']} batches of size 1" in browser.text(".tiles")
    assert "ADD" in browser.column("opcodes", "opcode") and browser.drawn("PBS batches")


def check_an_iop_without_a_timeline_leads_to_a_command(browser, made):
    trace = mockup("many.bin", "--iops", "60", "--workload", "add", "--width", "4")
    browser.open(page("many", trace))
    assert "Timelines are drawn for 48 of 60 IOps." in browser.text("#omissions")
    last = browser.column("iops", "iop")[-1]
    browser.click("#iops tbody tr:last-child")
    run(*shlex.split(browser.text("#iop .command")))
    browser.open(f"iop{last}/index.html")
    assert browser.text("#iop h3") == f"Timeline of IOp {last}"


def check_an_unknown_time_is_never_zero(browser, made):
    # With so long a timeout, no batch that timed out has a possible start.
    browser.open(page("unknown", made.trace, "--batch-timeout", "900000"))
    assert browser.texts(".tile b")[-1] == "–"
    assert all(number(text) is None for text in browser.texts("#budget dd"))

    browser.open(page("pruned", "--stream", "pruned"))
    assert browser.texts(".tile b")[-1] == "–" and "no batch is stored" in browser.text()
    assert "5 IOps whose events are not stored" in browser.text()


def check_a_huge_iop_stays_small_and_says_what_is_left_out(browser, made):
    browser.open(page("huge", mockup("huge.bin", "--iops", "1", "--workload", "div",
                                     "--width", "128"), optimize="1ns"))
    assert len(browser.drawn("PBS")) == 2, "the batches or the instructions are missing"
    assert "The timeline of IOp 0 leaves out its last " in browser.text("#omissions")
