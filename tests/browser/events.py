"""What the page of an HPU stream says. The daemon has `hpu`, with hostile labels, and `pruned`."""
import shlex
import types

from selenium.webdriver.common.keys import Keys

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

    browser.open(page("compared", "hpu", "hpu"))
    row = browser.column("kinds", "name").index(made.names[0])
    browser.click(f"#kinds tbody tr:nth-child({row + 1}) a")
    assert not set(browser.address()) & set("<>\"' ")
    browser.open("compared/index.html", browser.address())
    assert browser.text("#parts h3").endswith(made.names[0])


def check_a_spike_of_the_history_leads_to_its_iop(browser, made):
    for name, workload, width in ("quick.hex", "add", "4"), ("slow.hex", "div", "8"):
        run("hputrace-mockup", "--save-program", name, "--workload", workload, "--width", width)
    programs = [f"--program={'slow' if i == 41 else 'quick'}.hex" for i in range(70)]
    trace = mockup("spike.bin", "--iops", "70", *programs)
    run("hputrace-mockup", "--stream", "spike", "--iops", "70", *programs)

    for subject in ["--file", trace], ["--stream", "spike"]:
        steps = query("history", *subject)["rows"]
        spike = next(i for i, step in enumerate(steps) if step["slowest"] == 41)
        other = next(step for step in reversed(steps) if step["slowest"] not in (None, 41))
        browser.open(page("history", *subject), "unit=cycles&iop=0")
        assert browser.texts("h2")[0] == "History"
        assert f"longest {steps[spike]['span_max']:,} cycles" in browser.text("#history-readout")
        busy = browser.text("#history-readout").split("% busy")[0].split()[-1]
        assert abs(number(busy) - 100 * steps[spike]["busy"]) < 0.051
        browser.click_at(browser.run("return probes.tallest('#history-span')"))
        assert browser.text("#iop h3").startswith("Timeline of IOp 41")
        assert browser.is_in_view("#iop")

        browser.find("#history-busy").send_keys(
            Keys.END, *[Keys.LEFT] * (len(steps) - 1 - steps.index(other)), Keys.ENTER)
        assert f"IOp {other['slowest']}" in browser.text("#iop h3")
    browser.check_legible()
    browser.open("history/index.html", width=390)
    browser.check_legible()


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
    assert browser.text("#iop h3").split(" · ")[0] == f"Timeline of IOp {last}"


def check_a_clock_too_large_for_a_double_changes_no_time(browser, made):
    seen = []
    for first in 0, 2 ** 60 + 1:
        run("hputrace-mockup", "--stream", f"from {first}", "--iops", "1", "--rate", "max",
            "--first-cycle", str(first))
        browser.open(page("late", "--stream", f"from {first}"), "unit=cycles&pick=p9")
        seen.append([browser.text("#inspector"), browser.texts("#inspector a")])
    assert seen[0] == seen[1] and seen[0][1], seen


def check_an_unknown_time_is_never_zero(browser, made):
    # With so long a timeout, no batch that timed out has a possible start.
    browser.open(page("unknown", made.trace, "--batch-timeout", "900000"))
    assert browser.texts(".tile b")[-1] == "–"
    assert all(number(text) is None for text in browser.texts("#budget dd"))


def check_a_pruned_stream_keeps_its_figures(browser, made):
    batches = query("--file", mockup("five.bin", "--iops", "5"), "batches")["totals"]
    browser.open(page("pruned", "--stream", "pruned"), "unit=cycles")
    assert number(browser.texts(".tile b")[-1]) == batches["timeout_lost"] > 0
    assert "5 IOps whose events are not stored" in browser.text()


def check_a_huge_iop_stays_small_and_says_what_is_left_out(browser, made):
    browser.open(page("huge", mockup("huge.bin", "--iops", "1", "--workload", "div",
                                     "--width", "128"), optimize="1ns"))
    assert len(browser.drawn("PBS")) == 2, "the batches or the instructions are missing"
    assert "The timeline of IOp 0 leaves out its last " in browser.text("#omissions")


def check_no_other_iop_is_cut_to_fit(browser, made):
    with open("chain.asm", "w") as file:  # Its explanation is far larger than its instructions.
        file.write("LD R0 @0\n" + "PBS R0 R0 PbsNone\n" * 1500 + "ST @1 R0\n")
    browser.open(page("chains", mockup("chains.bin", "--iops", "16", "--program", "chain.asm",
                                       "--jitter", "100")))
    assert " of 16 IOps." in browser.text("#omissions")
    assert "leaves out" not in browser.text("#omissions")
