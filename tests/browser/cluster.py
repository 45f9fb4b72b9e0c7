"""The page of a cluster, in which board 1 waits for a slow board 0."""
import shlex
import types

from browser import number
from programs import mockup, page, query, run

PROGRAMS = ["""LD R0 TS[0].0
PBS_F R1 R0 PbsMsgOnly
PBS_F R1 R1 PbsMsgOnly
ST TH.0 R1
NOTIFY N1 F1 TH.0
""", """LD_B2B F1 TH.0
LD R1 TS[0].1
PBS_F R1 R1 PbsMsgOnly
WAIT F1 TH.0
LD R0 TH.0
ADD R0 R0 R1
PBS_F R0 R0 PbsMsgOnly
ST TD[0].0 R0
"""]


def prepare():
    for board, program in enumerate(PROGRAMS):
        with open(f"pair_v{board}.asm", "w") as file:
            file.write(program)
    boards = mockup("run", "--cluster", "pair", "--iops", "3", "--set", "0:batch_floor=291847")
    answer = query("cluster", boards)
    return types.SimpleNamespace(page=page("boards", "--cluster", boards), iops=answer["rows"],
                                 waits=answer["sections"]["waits"]["rows"])


def check_the_boards_share_an_axis_and_a_wait_names_its_cause(browser, made):
    origin = min(row["start"] for row in made.iops)
    wait = made.waits[1]
    browser.open(made.page, "unit=cycles")
    assert browser.numbers("iops", "start") == [row["start"] - origin for row in made.iops]
    assert "Slow board\nBoard 0" in browser.text(".tiles")
    tracks = {text: y for _, y, text in browser.drawn("Board ")}
    assert [y for _, y, _ in browser.drawn("last to finish")] == [tracks["Board 1"]] * 3
    browser.check_legible()

    browser.click("#tab-waits")
    browser.click("#waits tbody tr:nth-child(2)")
    assert browser.is_in_view("#boards")
    assert browser.text("#inspector b") == "Board 1: waits for board 0"
    begins = wait["start"] + wait["stalled"] - wait["waiting"] - origin
    assert f"{wait['waiting']:,} cycles from {begins:,} cycles · flag 1" in browser.text(
        "#inspector")

    browser.click("#inspector a:last-child")
    assert browser.text("#inspector b").startswith(f"Board 0: iid {wait['iid']}: 2 PBS")
    browser.open(made.page, browser.address(), width=390)
    browser.check_legible()


def check_a_board_is_blamed_only_if_the_untraced_waiting_could_not_change_that(browser, made):
    browser.open(made.page)
    assert "most of all for board 0" in browser.text(".tiles")

    # Board 1 waits for one batch of board 0, and then for three of boards 2 and 3, which are alike.
    batch = "PBS_F R0 R0 PbsMsgOnly\n"
    sources = [f"LD R0 TS[0].0\n{batch}NOTIFY N1 F1\n",
               "LD R0 TS[0].0\nWAIT F1\nLD R0 TS[0].1\nWAIT F2\nWAIT F3\nLD R0 TS[0].2\n",
               *(f"LD R0 TS[0].0\n{4 * batch}NOTIFY N1 F{flag}\n" for flag in (2, 3))]
    for board, program in enumerate(sources):
        with open(f"four_v{board}.asm", "w") as file:
            file.write(program)
    boards = mockup("four", "--cluster", "four", "--iops", "2")
    rows = query("cluster", boards)["sections"]["boards"]["rows"]
    assert 0 < sum(row["awaited"] for row in rows) < rows[1]["waiting"] / 2
    browser.open(page("untraced", "--cluster", boards))
    assert "most of all" not in browser.text(".tiles")
    assert "of it has no known cause" in browser.text(".tiles")


def check_boards_and_iids_are_found_by_name(browser, made):
    browser.open(made.page, "find.iops=")
    for words, key, value in ("board 1", "stream", "1"), ("iid 2", "iid", 2):
        browser.search("iops", words)
        wanted = [row for row in made.iops if row[key] == value]
        assert browser.numbers("iops", "iop") == [row["iop"] for row in wanted] != []
    browser.search("iops", "IID=2 board0")
    assert browser.column("iops", "stream") + browser.column("iops", "iid") == ["0", "2"]


def check_a_board_that_waits_shows_its_waits_however_thin(browser, made):
    boards = mockup("many-boards", "--cluster", "pair", "--iops", "500", "--gap", "1000")
    answer = query("cluster", boards)
    starts = [row["start"] for row in answer["rows"]]
    length = max(row["start"] + row["span"] for row in answer["rows"]) - min(starts)
    waits = [row for row in answer["sections"]["waits"]["rows"] if row["stream"] == "1"]
    browser.open(page("thin", "--cluster", boards), width=390)
    top = browser.drawn("its waits")[-1][1] - browser.spot("#timeline", 0, 0)[1] + 10
    for shade, time in [("--timeout", sum(row["waiting"] for row in waits)),
                        ("--filling", sum(row["stalled"] - row["waiting"] for row in waits))]:
        shown = browser.run("return probes.painted(...arguments)", shade, 0, top, 23)
        assert time / length > 0.1 and abs(shown - time / length) < 0.04, (shown, time / length)


def check_an_iop_leads_to_its_own_board_with_the_wait(browser, made):
    browser.open(made.page)
    browser.click("#iops tbody tr:last-child")
    run(*shlex.split(browser.text("#inspector code")))
    browser.open("iop2/index.html", "unit=cycles&tab.explain=stalls")
    assert not browser.texts("#untimed")
    browser.click("#stalls tbody tr")
    assert number(browser.text("#inspector p")) == made.waits[2]["waiting"]
