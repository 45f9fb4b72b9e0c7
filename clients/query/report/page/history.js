// Utilisation, spans and incidents over time. A step leads to its slowest IOp.

const nanosecondsOf = (time, type, mhz = data.freq_mhz) =>
  type === "ns" ? time : Math.round((time * 1000) / mhz);
const stepNanoseconds = (steps) => nanosecondsOf(steps.totals.step, steps.types.step);

// Moments are microseconds since 1970, or else cycles. `spell` and `read` are for an end of a range.
const DAY_AXIS = {
  dated: true,
  momentOf: (stamp) =>
    Date.parse(`${stamp.slice(0, 19)}Z`) * 1000 + Math.round(`0${stamp.slice(19, -1)}` * 1e6),
  spell: (moment) =>
    new Date(Math.floor(moment / 1000))
      .toISOString()
      .replace("Z", `${Math.floor(moment % 1000)}Z`.padStart(4, "0")),
  read: (end) => (/^\d{4}-\d\d-\d\dT[\d:]{8}(\.\d+)?Z$/.test(end) ? DAY_AXIS.momentOf(end) : null),
};
const CLOCK_AXIS = {
  dated: false,
  momentOf: (cycles) => cycles,
  spell: (moment) => `@${BigInt(Math.ceil(moment))}`,
  read: (end) => (/^@\d+$/.test(end) ? Number(end.slice(1)) : null),
};

// With the start of each step, and their length.
function axisOf(steps) {
  const axis = steps.types.time === "timestamp" ? DAY_AXIS : CLOCK_AXIS;
  const step = (stepNanoseconds(steps) / 1000) * (axis.dated ? 1 : data.freq_mhz);

  return { ...axis, step, starts: steps.rows.map((row) => axis.momentOf(row.time)) };
}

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
  const isCommon = (length) => end > length && names.at(-1).startsWith(names[0].slice(0, length));
  const common = names[0].slice(0, [10, 4].find(isCommon) ?? 0); // The day, the year or nothing.

  return {
    labels: names.map((name) => (common ? name.slice(common.length + 1) : name)),
    names: names.map((name) => `${name} UTC`),
    across: common ? `${common}, UTC` : "UTC",
  };
}

function stepLength(nanoseconds) {
  const lengths = { d: 86400e9, h: 3600e9, min: 60e9, ...NANOSECONDS };
  const unit = Object.keys(lengths).find((name) => nanoseconds % lengths[name] === 0);

  return `${count(nanoseconds / lengths[unit])} ${unit}`;
}

function historyCard(steps) {
  const axis = axisOf(steps);
  const incidents = incidentsByStep(axis);
  const { labels, names, across } = stepTimes(steps);
  const slowest = greatestBy(steps.rows, (row) => row.span_max ?? -1);
  const show = (value) => time(value, "cycles", slowest.span_max);
  const groups = (partsOf) =>
    steps.rows.map((row, i) => ({
      label: labels[i],
      parts: partsOf(row, i),
      lines: () => [
        names[i],
        plural(row.iops, "IOp"),
        row.busy !== null && `${percent(row.busy)} busy`,
        row.watched < 0.9995 && `${percent(row.watched)} watched`,
        row.span_max !== null && `median ${show(row.span_p50)}, longest ${show(row.span_max)}`,
        row.timeouts > 0 && plural(row.timeouts, "timeout"),
        row.lost > 0 && `${plural(row.lost, "event")} lost`,
        ...incidentWords(incidents[i]).map((words) => element("span", { class: "costly" }, words)),
        data.live && steps.rows.length > 1 && link(toSteps(axis, i), "Zoom in", { id: "range-in" }),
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
  const kinds = byKind(incidents.flat()).map(([kind]) => [kind, INCIDENTS[kind] ?? "starved"]);
  const troubles =
    kinds.length > 0 &&
    columns(
      groups((_, i) => incidentParts(incidents[i])),
      {
        ...shared,
        id: "history-incidents",
        height: 48,
        most: 1,
        title: "Incidents",
        unit: { factor: 1 },
        unscaled: true,
      },
    );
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

  const charts = [troubles, busy, spans];

  return card(
    `In steps of ${stepLength(stepNanoseconds(steps))}`,
    legend({
      ...Object.fromEntries(kinds),
      ...(busy && { busy: "full" }),
      "median span": "work",
      "longest span": "duration",
    }),
    data.live ? [rangeControls(axis), zoomableByDrag(charts, axis, shared.left)] : charts,
    shared.readout,
    steps.types.time === "timestamp" &&
      tableOf(data.iops).rows.some((row) => row.wall_time === null) &&
      note("IOps that have no time of day are placed by when they reached the daemon."),
  );
}

function emptyHistory() {
  const reason = data.history?.error?.message;
  const axis = choice("since")?.startsWith("@") ? CLOCK_AXIS : DAY_AXIS;

  return card(
    "No history",
    null,
    rangeControls({ ...axis, starts: [] }),
    element("p", { class: "lead" }, reason ? `${visible(reason)}.` : "No IOp ran in this time."),
  );
}

// The live page always has it, since it is where a range is chosen.
function historySection() {
  const steps = tableOf(data.history);
  const drawn = steps.rows.length > 0 && (data.live || steps.totals.iops > 1);

  return [
    (drawn || data.live) &&
      live(() => place("history", drawn ? historyCard(steps) : emptyHistory())),
    incidentsTable(),
  ];
}
