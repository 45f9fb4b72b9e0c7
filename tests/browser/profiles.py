"""The page of a profile, and that of a comparison."""
import base64
import json
import os
import random
import shlex
import types
import urllib.parse

from selenium.webdriver.common.keys import Keys

from browser import number
from programs import mockup, page, query, run

CASES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "cases", "gate")
KERNEL = "void cutlass::Kernel<" + "gemm::Shape<128, 128>, " * 6 + "{}, " + "Layout, " * 12 + "{}>"


def profile(path, durations):
    events, now = [], 0
    for name, duration in durations.items():
        events.append({"ph": "X", "name": name, "ts": now, "dur": duration, "pid": 1, "tid": 1})
        now += duration
    with open(path, "w") as file:
        json.dump(events, file)
    return path


def prepare(hostile, *names):
    kernels = {KERNEL.format(kind, side): 9000 - 10 * i for i, (kind, side) in enumerate(
        (kind, side) for kind in ("half", "float") for side in ("left, Tail, Tail", "right"))}
    durations = kernels | {f"op_{i:04}x": 5000 - i for i in range(5, 1365)}
    return types.SimpleNamespace(hostile=hostile, names=names, durations=durations,
                                 page=page("names", profile("old.json", durations)))


def check_hostile_names_stay_text_in_the_address_too(browser, made):
    path = page("hostile", made.hostile)
    browser.open(path)
    text = browser.every_text()
    assert all(name in text for name in made.names), text
    assert "<b id=injected>'.json · hputrace" in text

    for name in made.names[:3]:
        browser.open(path)
        browser.click(f"#top-bars a:nth-child({browser.texts('#top-bars .label').index(name) + 1})")
        address = browser.address()
        assert urllib.parse.parse_qs(address)["find.top"] == [name]
        assert not set(address) & set("<>\"' "), address
        browser.open(path, address)
        assert browser.column("top", "name") == [name] and browser.is_in_view("#names-tables")


def check_search_finds_any_name(browser, made):
    browser.open(made.page)
    assert "op_0151x" not in browser.text()
    for name in "op_0151x", "op_1364x":
        browser.find("#find-top").clear()
        browser.find("#find-top").send_keys(name.upper())
        assert browser.column("top", "name") == [name]


def check_long_names_are_cut_where_they_are_alike(browser, made):
    for width in 1280, 390:
        browser.open(made.page, width=width)
        for shown in browser.column("top", "name")[:4], browser.texts("#top-bars .label")[:4]:
            assert [("half" in name, "left" in name) for name in shown] == [
                (True, True), (True, False), (False, True), (False, False)], shown
            assert max(map(len, shown)) < 110
        browser.check_legible()
    browser.click("#top button.name")
    assert browser.column("top", "name")[0] == next(iter(made.durations))


def check_the_page_stays_small_whatever_the_names(browser, made):
    # Noise cannot be compressed, and a mark takes six bytes of JSON.
    names = [base64.b64encode(random.Random(i).randbytes(690)).decode() + "<" * 90
             for i in range(3000)]
    browser.open(page("long", profile("long.json", dict.fromkeys(names, 1))))
    assert "of 3,000 rows" in browser.text("#omissions")


def write_ranks(directory, steps):
    """Four ranks. Rank 2 computes 30 us longer than rank 0, but in step 3 rank 1 takes 90 more."""
    os.mkdir(directory)
    for rank in range(4):
        events = []
        for step in range(1, steps + 1):
            work = 500 + (90 if (rank, step) == (1, 3) else (0, 5, 30, 10)[rank])
            ready = 590 if step == 3 else 530
            spans = [(f"ProfilerStep#{step}", "user_annotation", 1, 0, ready + 200 + (rank == 0)),
                     ("gemm", "kernel", 0, 10, work),
                     ("ncclKernel_AllReduce", "kernel", 0, work + 60, ready - work + 100)]
            events += [{"ph": "X", "name": name, "cat": category, "pid": pid, "tid": 7,
                        "ts": 1000 * step + start, "dur": duration}
                       for name, category, pid, start, duration in spans]
        with open(f"{directory}/rank{rank}.pt.trace.json", "w") as file:
            json.dump({"distributedInfo": {"rank": rank}, "traceEvents": events}, file)
    return directory


def check_ranks_stand_side_by_side_with_the_straggler(browser, made):
    def bars():
        marked = [i for i, label in enumerate(browser.texts("#rank-bars .label"))
                  if "straggler" in label]
        return [number(text) for text in browser.texts("#rank-bars .figure")], marked

    path = page("job", write_ranks("ranks", 20))
    browser.open(path, "unit=us")
    assert "Straggler\nRank 2" in browser.text(".tiles")
    assert bars() == ([14680, 14660, 14660, 14660], [2])
    assert browser.numbers("ranks", "computing") == [10000, 10185, 10600, 10200]
    tiles = " ".join(browser.text(".tiles").split())
    assert "25.00 µs a step, late in 20 of 20 steps: it computes" in tiles, tiles
    assert browser.numbers("ranks", "times_late") == [0, 1, 19, 0]
    assert browser.numbers("ranks", "times_slowest") == [20, 0, 0, 0]
    browser.check_legible()
    browser.click("#tab-work")
    assert browser.numbers("work", "sum") == [12660] * 4

    browser.find("#lag-chart").send_keys(Keys.RIGHT, Keys.RIGHT)
    assert "Step 3 · rank 1 is late by 80.000" in browser.text("#lag-chart + .readout")
    browser.press(Keys.ENTER)
    browser.open(path, browser.address(), width=390)
    assert bars() == ([791, 790, 790, 790], [1]) and browser.is_in_view("#side-by-side")
    browser.check_legible()


def check_one_process_on_one_device_has_no_ranks(browser, made):
    events = [{"ph": "X", "name": name, "cat": category, "pid": pid, "ts": start, "dur": 5}
              for name, category, pid, start in [("ProfilerStep#1", "user_annotation", 70, 0),
                                                 ("ProfilerStep#2", "user_annotation", 70, 10),
                                                 ("gemm", "kernel", 0, 10)]]
    with open("one.json", "w") as file:
        json.dump(events, file)
    browser.open(page("one", "one.json"))
    assert "Side by side" not in browser.text("body") and "Step 2" in browser.text("body")


def check_two_profiles_are_compared(browser, made):
    changed = made.durations | {"op_0700x": 4300 + 900, "op_0005x": 4995 - 400, "fresh": 7}
    browser.open(page("profiles", "old.json", profile("new.json", changed),
                      "--exclude-category", "no such"), "unit=us")
    assert browser.text("h1") == "new against old"
    assert browser.texts("#changes .label") == ["op_0700x", "op_0005x", "fresh"]
    assert [number(text) for text in browser.texts("#changes .figure")] == [900, -400, 7]
    assert browser.texts("#changes .figure")[2].endswith("new")
    assert "+507.000 µs" in browser.text(".tiles")
    assert browser.column("names", "status")[2] == "new"
    assert browser.column("names", "count")[:3] == ["1", "1", "0 → 1"]
    browser.click("#changes a")
    assert [number(text) for text in browser.texts("#name .figure")] == [4300, 5200]
    assert "--exclude-category 'no such'" in browser.text("#name .command")
    listed = run(*shlex.split(browser.texts("#name .command")[1]), "--format", "json").stdout
    assert [(row["name"], row["duration"]) for row in json.loads(listed)["rows"]] == [
        ("op_0700x", 5200)]
    browser.click("#name a")
    assert browser.numbers("names", "before") + browser.numbers("names", "after") == [4300, 5200]


def check_the_gate_shows_the_figure_that_it_judged_and_the_run_that_failed(browser, made):
    def calls(path, durations):
        with open(path, "w") as file:
            json.dump([{"ph": "X", "name": "step", "ts": 1000 * i, "dur": duration, "pid": 1}
                       for i, duration in enumerate(durations)], file)
        return path

    # The last is faster in sum, and has a longer tail.
    runs = [calls("base.json", [100] * 50), calls("level.json", [100] * 50),
            calls("tail.json", [50] * 48 + [200] * 2)]
    path = page("tail", *runs, "--fail-above", "2%", "--on", "p99", status=3)
    browser.open(path, "unit=us")
    tiles = dict(zip(browser.texts(".tile span:first-child"), browser.texts(".tile b")))
    assert tiles["Gate"] == "Fails" and browser.text(".tile").endswith("on p99, in tail")
    assert [number(tiles[f"{name}, p99"]) for name in ("Before", "After", "Change")] == [
        100, 200, 100]
    assert browser.texts("#failures .label") == ["tail · a span · p99"]
    assert browser.numbers("names", "after") == [200]
    assert dict(zip(browser.column("streams", "stream"), browser.column("streams", "gate"))) == {
        "base": "–", "level": "passes", "tail": "fails"}
    browser.check_legible()


def check_the_gate_shows_steps_a_split_and_what_it_cannot_judge(browser, made):
    def case(name):
        return os.path.join(CASES, name)

    browser.open(page("steps", case("step-time/before.json"), case("step-time/after.json"),
                      "--fail-above", "2%", status=3))
    assert "A step" in browser.text(".tiles") and "+50" in browser.text(".tiles")
    browser.open(page("queued", case("queued/before.bin"), case("queued/after.bin")))
    assert "All IOps together" in browser.text(".tiles")
    assert browser.texts("#parts .label")[-1] == "overlap"
    browser.open(page("split", case("step-time/after.json"), "--split", "@1790000000001500000"))
    assert browser.text("h1") == "after.json: after against before"
    assert browser.column("names", "count") == ["1 → 2"] * 3
    browser.open(page("unjudged", mockup("twelve.bin", "--iops", "12"),
                      mockup("two.bin", "--iops", "2"), "--fail-above", "2%", status=1))
    assert "Cannot judge" in browser.text(".tiles") and "pairs with" in browser.text(".verdict")
    assert browser.column("kinds", "status").count("absent") == 10
    browser.check_legible()


def check_two_traces_are_compared_and_judged(browser, made):
    traces = [mockup("flushed.bin", "--iops", "3"), mockup("bare.bin", "--iops", "3", "--no-flush"),
              mockup("same.bin", "--iops", "3")]
    iops = [query("--file", trace, "iops")["rows"] for trace in traces]
    deltas = {old["label"]: new["span"] - old["span"] for old, new in zip(*iops[:2])}
    path = page("traces", *traces, "--fail-above", "2%", status=3)

    browser.open(path, "unit=cycles")
    assert dict(zip(browser.column("kinds", "name"),
                    browser.numbers("kinds", "delta"))) == deltas
    assert number(browser.texts(".tile span:last-child")[3]) == sum(deltas.values())
    assert browser.texts(".tile span:last-child")[1] == "flushed, summed over 3 kinds"
    assert "Fails" in browser.text(".tile") and browser.text(".tile").endswith(", in bare")
    browser.click("#changes a")
    assert sum(map(number, browser.texts("#parts .figure"))) == max(deltas.values(), key=abs)
    old, new = max(zip(*iops[:2]), key=lambda pair: pair[1]["span"] - pair[0]["span"])
    timeouts = f"{old['timeouts']} → {new['timeouts']}"
    assert timeouts == browser.texts("#counts dd")[-1] == browser.column("kinds", "timeouts")[0]
    run(*shlex.split(browser.texts("#parts .command")[1]), "--optimize-for", "0s")
    browser.check_legible()
    browser.click("#streams tbody tr:last-child")
    assert browser.numbers("kinds", "delta") == [0, 0, 0]
    browser.open("after/index.html", "unit=cycles")
    assert browser.text("#budgets .figure") == f"{new['span']:,} cycles"
    browser.open(path, width=390)
    browser.check_legible()


def check_a_pair_by_order_names_both_programs(browser, made):
    traces = [mockup(f"{name}.bin", "--iops", "1", "--workload", name, "--width", "8")
              for name in ("add", "mul")]
    browser.open(page("ordered", *traces, "--pair", "order"))
    assert browser.column("kinds", "name") == ["No. 0 · ADD 8 → MUL 8"]
