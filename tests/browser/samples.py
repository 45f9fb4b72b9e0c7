"""The pages of other projects' traces, against their published figures."""
import types

from programs import page


def prepare(board, division, ascend):
    return types.SimpleNamespace(board=board, division=division, ascend=ascend)


def check_a_trace_from_a_board(browser, made):
    browser.open(page("board", made.board, optimize="60s"), "unit=cycles")
    text = browser.every_text()
    assert "885,461 cycles" in text  # 593,768 and 291,693.
    assert "2 flushes would save 199," in text and "698,776" in text
    assert "the model ran it in Issue order" in text and "cannot be drawn" not in text


def check_every_wait_of_the_division_names_one_instruction(browser, made):
    browser.open(page("division", made.division), "unit=cycles")
    assert "4,064,396 cycles" in browser.text() and "leaves out" not in browser.text()
    waits = list(zip(browser.numbers("timeouts", "wait_start"),
                     browser.numbers("timeouts", "timeout_lost"),
                     browser.column("timeouts", "insn")))
    assert len(waits) == 44
    browser.check_legible()

    gutter = browser.drawn("0 cycles")[0][0] - 7
    right = browser.spot("#timeline", 1)[0]
    tracks = {text: y for _, y, text in browser.drawn("")}
    for start, lost, instruction in waits:
        x = gutter + (right - gutter) * (start + lost / 2) / browser.view()[1]
        for track in "Critical path", "PBS batches":
            tip = browser.run("return probes.hover(...arguments)", x, tracks[track])
            assert f"s last PBS is {instruction}" in tip, (track, tip, instruction)


def check_an_ascend_profile(browser, made):
    browser.open(page("ascend", made.ascend), "unit=us")
    text = browser.every_text()
    assert "ForeachAddList" in text and "Step 50" in text and "8,873.7" in text
    browser.check_legible()
