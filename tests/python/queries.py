"""Scenarios for the queries of the Python package: queries.py NAME [PATH]..."""

import datetime
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import time

import hputrace

WORK = pathlib.Path(os.environ["HPUTRACE_SOCKET"]).parent


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def mockup(name, *options):
    run("hputrace-mockup", "--output", WORK / name, "--workload=add", "--iops=3", *options)
    return WORK / name


def raised(kind, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def coverage():
    commands = re.findall(r"^  ([a-z]+)  +[a-z]", run("hputrace-query", "--help"), re.M)
    assert len(commands) > 20
    methods = {name for name in vars(hputrace.Trace) if name[0] != "_"} - {"close"}
    assert set(commands) <= methods, set(commands) - methods
    assert all(getattr(hputrace.Trace, name).__doc__ for name in methods)
    commands = re.findall(r"^  ([a-z]+)  +[a-z]", run("hputrace-tune", "--help"), re.M)
    assert set(commands) == {name for name in vars(hputrace.Tuner) if name[0] != "_"}
    assert all(getattr(hputrace.Trace, name).__doc__ for name in commands)
    assert hputrace.__version__ in run("hputrace-query", "--version").split()


def files():
    path = mockup("-a b.bin")
    with hputrace.open(path) as trace:
        for name in "latency histogram batches iops instructions events explain top spans".split():
            table = getattr(trace, name)(unit="cycles")
            wanted = json.loads(
                run("hputrace-query", name, "--file", path, "--unit=cycles", "--format=json")
            )
            assert len(table) > 0 and table.rows == wanted["rows"], name
            assert (table.totals, table.warnings) == (wanted["totals"], wanted["warnings"]), name
            assert list(table.sections) == list(wanted.get("sections", [])), name
        assert trace.iops(iop=0).column("iop") == [0]
        memory = trace.summary(by=["type", "track"], type=["LD", "ST"])
        assert memory.column("track") == ["LD", "ST"]
        assert trace.sql("select count(*) as n from iops").rows == [{"n": 3}]
        assert "ld_cycles" in trace.calibrate(WORK / "params").column("parameter")
        trace.name(trace.iops().rows[0]["fingerprint"], "sum")
        assert trace.iops().column("label") == ["sum"] * 3
        assert sorted(trace.name().column("source")) == ["computed", "given"]
        trace.export(WORK / "t.json", to="chrome")
        assert json.loads((WORK / "t.json").read_text())["traceEvents"]
        assert "index.html" in repr(trace.report(WORK / "report", to=["csv", "chrome"]))
        assert "--stage" in str(raised(hputrace.UsageError, trace.iops, stage="issue"))
        raised(hputrace.UsageError, trace.summary, name=[])
    assert "closed" in str(raised(hputrace.Error, trace.iops))
    assert "absent.json" in str(raised(hputrace.Error, hputrace.open, WORK / "absent.json"))


def gate():
    with hputrace.open(mockup("a.bin"), mockup("b.bin", "--no-flush")) as both:
        assert "a.bin" in str(raised(hputrace.UsageError, both.iops))
        assert len(both.iops(stream="b.bin")) == 3
        error = raised(hputrace.Regression, both.compare, fail_above="2%")
        assert error.table.column("ratio")[-1] > 1.02
        assert both.compare("b.bin", "a.bin", fail_above="2%").column("ratio")[-1] < 1
        both.compare(fail_above="2%", min_change="1s")
    with hputrace.open(mockup("mix.bin", "--workload=mix", "--iops=12"), mockup("a.bin")) as both:
        assert "--allow-unjudged" in str(raised(hputrace.Error, both.compare, fail_above="2%"))
        both.compare(fail_above="2%", allow_unjudged=True)
        assert both.compare("a.bin", split="@1").column("stream") == ["before", "after"]


def tuning():
    def answer(*words):
        return json.loads(run("hputrace-tune", *words, "--format=json"))["rows"]

    path, tune = mockup("a.bin", "--width=8"), hputrace.tune
    add, fast, other = WORK / "-add.asm", WORK / "fast.hex", WORK / "other.asm"
    with hputrace.open(path) as trace:
        trace.convert(iop=1, output=add, operands="auto")
        trace.check(add, iop=1, operands="auto")
        sizes = trace.whatif(set={"batch_capacity": [8, 12], "freq_mhz": 300})
        assert sizes.column("batch_capacity") == [8, 12]
        assert sizes.rows == answer(
            "whatif", "--file", path, "--set=batch_capacity=8,12", "--set=freq_mhz=300"
        )
        assert trace.plan(fuse=[2, 3], boards=2, effort=0).rows == answer(
            "plan", "--file", path, "--fuse=2,3", "--boards=2", "--effort=0"
        )
    assert tune.run(add).totals["operation"] == "ADD 8"
    assert tune.run(add, inputs=[200, 100]).column("value") == ["44"]
    assert tune.optimize(add, output=fast, effort=0).totals["saving"] >= 0
    assert tune.check(add, fast).column("verdict") == ["same"]
    assert tune.fuse(add, add, output=WORK / "two.asm", effort=0).totals["speedup"] > 1
    other.write_text(add.read_text().replace("\nADD ", "\nSUB ", 1))
    error = raised(hputrace.Mismatch, tune.check, add, other)
    assert error.table.column("verdict") == ["slot differs"] and "slot differs" in str(error)
    raised(hputrace.UsageError, tune.convert, add, output="-")
    assert "absent.asm" in str(raised(hputrace.Error, tune.run, WORK / "absent.asm"))


def live():
    assert "no daemon" in str(raised(hputrace.Error, hputrace.connect, socket=WORK / "none"))
    run("hputrace-mockup", "--stream=one", "--iops=2", "--rate=max")
    run("hputrace-mockup", "--stream=two", "--iops=5", "--rate=max")
    trace, hour = hputrace.connect(stream="one"), datetime.timedelta(hours=1)
    assert (len(trace.iops()), len(hputrace.connect().iops())) == (2, 5)
    assert (len(trace.iops(since=hour)), len(trace.iops(until=hour))) == (2, 0)
    assert len(trace.iops(since=datetime.datetime.now() + hour)) == 0
    assert len(list(trace.watch(count=2, interval=datetime.timedelta(seconds=0.1)))) == 2
    raised(hputrace.UsageError, list, trace.watch(interval="soon"))
    assert hputrace.connect().convert(iop=4, output=WORK / "a.asm").column("iop") == [4]
    trace.delete("two")
    assert trace.streams().column("name") == ["one"]


def showing():
    name = "<script>$x$\x1b[2J"
    events = [{"name": f"{name}{n}", "ph": "X", "ts": n, "dur": 1, "tid": 1} for n in range(50)]
    (WORK / "p.json").write_text(json.dumps(events))
    with hputrace.open(WORK / "p.json") as trace:
        table = trace.summary()
    assert name + "0" in table.column("name")
    page, text = table._repr_html_(), repr(table)
    assert "<script" not in page and "&lt;script&gt;" in page and page.count("<tr>") == 41
    assert "\x1b" not in text + page and "and 10 more rows" in text and "sum (us)" in text


def leaving():
    tempfile.tempdir = tempfile.mkdtemp(dir=WORK)
    path = mockup("a.bin")
    hputrace.open(path).close()
    hputrace.open(path)
    raised(hputrace.Error, hputrace.open, path, WORK / "absent.json")
    assert not os.listdir(tempfile.tempdir)
    if os.fork() == 0:
        kept = hputrace.open(path)
        os.kill(os.getpid(), signal.SIGKILL if kept.iops() else signal.SIGTERM)
    assert os.wait()[1] == signal.SIGKILL
    while os.listdir(tempfile.tempdir):
        time.sleep(0.02)


def known_batches(path):
    with hputrace.open(path) as trace:
        frame = trace.latency(batch_size=True, unit="cycles").to_pandas()
    print(frame[["batch_size", "count", "min", "max", "sum"]].to_csv(index=False), end="")
    assert frame["sum"].dtype == "int64" and frame.attrs["units"]["sum"] == "cycles"


def frames():
    path = mockup("a", f"--first-cycle={2**60 + 1}", "--output-format=m", "--stall-after-iops=2")
    with hputrace.open(path) as trace:
        table = trace.iops(unit="cycles")
        frame = table.to_pandas()
        assert frame["span"].dtype == "Int64"
        assert frame["span"].isna().tolist() == [False, False, True]
        assert frame["span"][0] == table.rows[0]["span"] and frame["complete"].dtype == bool
        assert trace.iops().to_pandas()["span"].dtype == "float64"
        assert trace.events(unit="cycles").to_pandas()["timestamp"][0] == 2**60 + 1
        assert str(frame["wall_time"].dtype) == "datetime64[ns, UTC]"
        assert len(trace.history(step=datetime.timedelta(milliseconds=1)).to_pandas()) > 1
        parts = trace.throughput(unit="cycles")
        assert parts.to_pandas()["time"].sum() == parts.totals["time"] > 0
        assert list(trace.iops(iop=9).to_pandas().columns) == list(frame.columns)


globals()[sys.argv[1]](*sys.argv[2:])
