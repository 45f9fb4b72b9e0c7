// Utilisation and spans over time. A step leads to its slowest IOp.

const nanosecondsOf = (time, type, mhz = data.freq_mhz) =>
  type === "ns" ? time : Math.round((time * 1000) / mhz);
const stepNanoseconds = (steps) => nanosecondsOf(steps.totals.step, steps.types.step);

// For each step, its words on the axis; and what they have in common.
function stepTimes(steps) {
  const times = steps.rows.map((row) => row.time);

  if (steps.types.time !== "timestamp") {
    const step = stepNanoseconds(steps) / NANOSECONDS.s;
    const unit = unitFor("cycles", times.at(-1));
    const decimals = stepDecimals(step * data.freq_mhz * 1e6 * unit.factor);
    const labels = times.map((value) => number(value * unit.factor, decimals));

    return {
      labels,
      names: labels.map((label) => `${label} ${unit.name}`),
      across: `the trace's own clock, ${unit.name}`,
    };
  }

  const seconds = stepNanoseconds(steps) / NANOSECONDS.s;
  const end =
    seconds >= 86400 ? 10 : seconds >= 60 ? 16 : seconds >= 1 ? 19 : 20 + stepDecimals(seconds);
  const names = times.map((stamp) => stamp.slice(0, end).replace("T", " "));
  const oneDay = end > 10 && names[0].slice(0, 10) === names.at(-1).slice(0, 10);

  return {
    labels: names.map((name) => name.slice(oneDay ? 11 : 5)),
    names: names.map((name) => `${name} UTC`),
    across: `${oneDay ? names[0].slice(0, 10) : `from ${names[0].slice(0, 4)}`}, UTC`,
  };
}

function stepLength(nanoseconds) {
  const lengths = { d: 86400e9, h: 3600e9, min: 60e9, ...NANOSECONDS };
  const unit = Object.keys(lengths).find((name) => nanoseconds % lengths[name] === 0);

  return `${count(nanoseconds / lengths[unit])} ${unit}`;
}

function historyCard(steps) {
  const { labels, names, across } = stepTimes(steps);
  const slowest = greatestBy(steps.rows, (row) => row.span_max ?? -1);
  const show = (value) => time(value, "cycles", slowest.span_max);
  const groups = (partsOf) =>
    steps.rows.map((row, i) => ({
      label: labels[i],
      parts: partsOf(row),
      lines: () => [
        names[i],
        plural(row.iops, "IOp"),
        row.busy !== null && `${percent(row.busy)} busy`,
        row.watched < 1 && `${percent(row.watched)} watched`,
        row.span_max !== null && `median ${show(row.span_p50)}, longest ${show(row.span_max)}`,
        row.timeouts > 0 && plural(row.timeouts, "timeout"),
        row.lost > 0 && `${plural(row.lost, "event")} lost`,
      ],
      lead: row.slowest !== null && toIop(row.slowest),
      leadName: `IOp ${row.slowest}`,
    }));
  const unit = unitFor("cycles", slowest.span_max);
  const shared = {
    left: marginFor(slowest.span_max * unit.factor),
    first: steps.rows.indexOf(slowest),
    readout: element("p", { id: "history-readout", class: "readout", "aria-live": "polite" }),
    cursors: [],
  };
  const busy =
    steps.totals.busy !== null &&
    columns(
      groups((row) => [{ value: row.busy ?? 0, shade: "full" }]),
      {
        ...shared,
        id: "history-busy",
        height: 96,
        most: 1,
        title: "Busy, %",
        unit: { factor: 100 },
      },
    );
  const spans = columns(
    groups((row) => [
      { value: row.span_max, shade: "duration" },
      { value: row.span_p50, shade: "work" },
    ]),
    {
      ...shared,
      id: "history-span",
      height: 170,
      layout: "overlaid",
      title: `IOp span, ${unit.name}`,
      unit,
      across,
    },
  );

  return card(
    `In steps of ${stepLength(stepNanoseconds(steps))}`,
    legend({ ...(busy && { busy: "full" }), "median span": "work", "longest span": "duration" }),
    busy,
    spans,
    shared.readout,
    steps.types.time === "timestamp" &&
      tableOf(data.iops).rows.some((row) => row.wall_time === null) &&
      note("IOps that have no time of day are placed by when they reached the daemon."),
  );
}

function historySection() {
  const steps = tableOf(data.history);
  return steps.totals.iops > 1 && live(() => historyCard(steps));
}
