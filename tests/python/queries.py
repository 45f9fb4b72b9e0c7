"""Scenarios for the queries of the Python package: queries.py NAME [PATH]..."""

import datetime
import json
import os
import pathlib
import pickle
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
    methods = {name for name in vars(hputrace.Trace) if name[0] != "_"} - {"close", "chunks"}
    assert set(commands) - methods == {"serve"}, set(commands) - methods  # It has no answer.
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
        assert str(frame["wall_time"].dt.tz) == "UTC"
        assert len(trace.history(step=datetime.timedelta(milliseconds=1)).to_pandas()) > 1
        parts = trace.throughput(unit="cycles")
        assert parts.to_pandas()["time"].sum() == parts.totals["time"] > 0
        assert list(trace.iops(iop=9).to_pandas().columns) == list(frame.columns)
    with hputrace.open(mockup("b", f"--first-cycle={2**61 + 1}", "--output-format=m")) as trace:
        times = trace.events(unit="ns", freq_mhz=250).to_pandas()["timestamp"]
        assert times.dtype == "uint64" and int(times[0]) == 2**63 + 4


def answers():
    """Tables with every kind of value, each beside the command line's JSON."""
    odd = mockup("odd", f"--first-cycle={2**60 + 1}", "--output-format=m", "--stall-after-iops=2")
    long = mockup("long.bin", "--workload=div", "--width=32", "--iops=1", "--jitter=3")
    event = '{"name": "n%d", "ph": "X", "ts": %d.%03d, "dur": %d}'
    events = [event % (n % 200, 1700000000123456 + n, n * 37 % 1000, n) for n in range(300)]
    (WORK / "epoch.json").write_text(f"[{','.join(events)}]")
    statement = (
        "with recursive t(n) as (select 0 union all select n + 1 from t where n < 9000) select -n,"
        " iif(n < 8000, n, n / 2.0) late, iif(n % 2, 'é' || n, n) mixed, null none, n * 1.0 whole,"
        " iif(n < 8000, null, printf('%0900d', n)) rare, printf('%0900d', n) long from t"
    )
    questions = {
        odd: ["events --unit=cycles", "events", "events --unit=ns", "iops", "iops --unit=cycles",
              "iops --iop=9", "latency --unit=cycles", "explain --iop=0", "calibrate"],
        long: ["instructions", "instructions --unit=ns", "events --unit=s --freq-mhz=333", "sql"],
        WORK / "epoch.json": ["spans", "spans --unit=ns", "spans --unit=s", "summary"],
    }
    for path, listed in questions.items():
        socket = (trace := hputrace.open(path))._socket
        for command, *flags in map(str.split, listed):
            operands = [statement] if command == "sql" else []
            options = dict(flag[2:].replace("-", "_").split("=") for flag in flags)
            words = [command, *operands, *flags, "--socket", socket, "--format=json"]
            wanted = json.loads(run("hputrace-query", *words))
            table = getattr(trace, command)(*operands, **options)
            yield table, wanted
            yield from zip(table.sections.values(), wanted.get("sections", {}).values())


def exact_rows():
    for table, wanted in answers():
        assert repr(table.rows) == repr(wanted["rows"]), table
        assert (table.columns, table.totals) == (wanted["columns"], wanted["totals"])
        assert len(table) == len(table.rows)
        assert pickle.loads(pickle.dumps(table)).rows == table.rows


def naive_series(pandas, column, rows):
    values = [row[column["name"]] for row in rows]
    known = [value for value in values if value is not None]
    kinds = set(map(type, known))
    if column["type"] == "timestamp":
        return pandas.to_datetime(pandas.Series(values, dtype=None if known else object), utc=True)
    real = column["type"] in ("number", "share") or column.get("unit") in ("us", "ms", "s")
    if kinds <= {int, float} and (real or float in kinds):
        return pandas.Series(values, dtype="float64")
    if kinds in ({int}, {bool}) and len(known) < len(values):
        return pandas.Series(values, dtype="Int64" if int in kinds else "boolean")
    return pandas.Series(values, dtype=None if known else object)


def exact_frames():
    import pandas

    for table, wanted in answers():
        naive = pandas.DataFrame(
            {each["name"]: naive_series(pandas, each, wanted["rows"]) for each in wanted["columns"]}
        )
        frame = table.to_pandas()
        pandas.testing.assert_frame_equal(frame, naive, check_exact=True)
        frame.iloc[:1] = frame.iloc[-1:].to_numpy()
        pandas.testing.assert_frame_equal(table.to_pandas(), naive, check_exact=True)


def typed_frames(method):
    def lists(table):
        frame = getattr(table, method)()
        return frame.to_pydict() if method == "to_arrow" else frame.to_dict(as_series=False)

    for table, wanted in answers():
        found = lists(table)
        assert list(found) == [column["name"] for column in wanted["columns"]]
        for column in wanted["columns"]:
            values = [row[column["name"]] for row in wanted["rows"]]
            cells = found[column["name"]]
            kind = {type(cell) for cell in cells} - {type(None)}
            assert len(kind) <= 1
            convert = kind.pop() if kind else None
            if convert is datetime.datetime:
                cells, convert = [c and f"{c:%Y-%m-%dT%H:%M:%S.%f}Z" for c in cells], str
            assert cells == [v if v is None else convert(v) for v in values], (table, column)
            assert convert is not str or column["type"] != "time"

    with hputrace.open(WORK / "odd") as trace:
        for unit in "cycles", "ns", "us":
            parts = [getattr(part, method)() for part in trace.chunks("iops", size=1, unit=unit)]
            assert len(parts) == 3 and all(part.schema == parts[0].schema for part in parts)
        assert lists(trace.events(unit="cycles"))["timestamp"][0] == 2**60 + 1


def chunks():
    with hputrace.open(mockup("a.bin", "--workload=div", "--width=32", "--iops=2")) as trace:
        whole = trace.instructions()
        for size in 999, len(whole) // 2, len(whole), len(whole) + 1:
            parts = list(trace.chunks("instructions", size=size))
            assert {len(part) for part in parts[:-1]} <= {size} and 0 < len(parts[-1]) <= size
            assert [row for part in parts for row in part] == whole.rows
            assert all(part.units == whole.units for part in parts)
        *_, last = trace.chunks("explain", size=2)
        assert (last.totals, repr(last.sections)) == (trace.explain().totals,
                                                      repr(trace.explain().sections))
        assert [len(part) for part in trace.chunks("iops", iop=9)] == [0]
        assert next(trace.chunks("sql", "select 1 as n")).rows == [{"n": 1}]
        assert len(next(trace.chunks("events", size=1))) == 1
        raised(hputrace.UsageError, trace.chunks, "events", size=0)
        raised(hputrace.UsageError, list, trace.chunks("events", stage="issue"))
        late = "select iif(timestamp < 99999999, 1, abs(-9223372036854775807 - 1)) from events"
        assert "overflow" in str(raised(hputrace.Error, list, trace.chunks("sql", late, size=9)))


globals()[sys.argv[1]](*sys.argv[2:])
