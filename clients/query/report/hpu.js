// The sections of an HPU stream's report.

const PARTS = { compute: "work", timeout: "timeout", filling: "filling", starved: "starved" };
const CAUSES = { full: "full", flush: "work", timeout: "timeout" };
const UNITS = { PBS: "work", ALU: "alu", LD: "ld", ST: "st", UNKNOWN: "starved" };
const SEGMENTS = { compute: "critical", service: "critical", read: "critical", timeout: "timeout" };

let chosenIop = 0;

function hpuFigures(stream, iops, causes) {
  const sizes = tableOf(data.sizes).totals;
  const opcodes = tableOf(data.opcodes).totals;
  const slowest = iops.rows.find((iop) => iop.span !== null);
  const stored = sum(causes.rows, (row) => row.count);
  const lost = stored > 0 ? sum(causes.rows, (row) => row.timeout_lost) : null;
  const basis = stored < sizes.count ? "in stored batches" : "of batch latency";
  const batchTime = sum(causes.rows, (row) => row.sum);

  return element(
    "div",
    { class: "tiles" },
    tile(
      "IOps",
      count(data.filtered ? iops.totals.count : stream.iops),
      plural(opcodes.count, "instruction"),
    ),
    tile("Slowest IOp", time(slowest?.span), slowest ? nameOf(slowest) : "none to show"),
    tile("PBS", count(sizes.pbs), `in ${plural(sizes.count, "batch", "batches")}`),
    tile(
      "Batch fill",
      percent(sizes.fill),
      sizes.count ? `${number(sizes.pbs / sizes.count, 1)} PBS a batch` : "no batches",
    ),
    tile(
      "Timed-out batches",
      count(sizes.timeout),
      `${percent(sizes.timeout / sizes.count)} of batches`,
      sizes.timeout > 0,
    ),
    tile(
      "Lost to timeouts",
      time(lost),
      stored > 0 ? `${percent(lost / batchTime)} ${basis}` : "no batch is stored",
      lost > 0,
    ),
  );
}

const nameOf = (iop) => `IOp ${iop.iop}${iop.label ? ` · ${iop.label}` : ""}`;

function batchTrack(batches) {
  return batches.rows
    .filter((batch) => batch.start !== null)
    .flatMap((batch) => {
      const { start, size, cause } = batch;
      const tip = () => [
        batch.timeout_lost > 0 && `after waiting ${time(batch.timeout_lost)} for the timer`,
      ];
      const work = {
        start,
        end: start + batch.service,
        shade: cause === "full" ? "full" : "work",
        label: `${size} PBS, ${cause}`,
        brief: `${size}`,
        tip,
      };
      const wait = {
        start: start - batch.timeout_lost,
        end: start,
        shade: "timeout",
        label: "timeout wait",
        brief: "wait",
        tip: () => [],
      };

      return batch.timeout_lost > 0 ? [wait, work] : [work];
    });
}

function tracksOf(shown) {
  const segments = tableOf(shown.explain, "critical_segments").rows;
  const onPath = new Set(
    segments
      .filter((segment) => segment.kind in SEGMENTS)
      .map((segment) => `${segment.issued} ${segment.insn}`),
  );
  const path = segments.map(({ start, duration, kind, insn }) => ({
    start,
    end: start + duration,
    shade: SEGMENTS[kind] ?? "starved",
    label: insn ? `${kind}: ${insn}` : kind,
    brief: kind,
    tip: () => [],
  }));
  const units = Object.keys(UNITS).map((name) => ({
    name,
    room: name === "PBS" ? 180 : 60,
    slices: [],
  }));

  for (const { reltime, latency, opcode, args, unit } of tableOf(shown.instructions).rows) {
    const label = args ? `${opcode} ${args}` : opcode;
    const critical = path.length > 0 ? onPath.has(`${reltime - latency} ${label}`) : undefined;
    const tip = () => [critical && "on the critical path"];

    if (latency !== null && reltime !== null)
      units
        .find((track) => track.name === unit)
        ?.slices.push({
          start: reltime - latency,
          end: reltime,
          shade: UNITS[unit],
          label,
          brief: opcode,
          critical,
          tip,
        });
  }
  return [
    { name: "Critical path", slices: path },
    { name: "PBS batches", slices: batchTrack(tableOf(shown.batches)) },
    ...units,
  ];
}

// What of this IOp did not fit on the page.
function omissionsOf(shown) {
  return [
    [tableOf(shown.instructions), "instruction"],
    [tableOf(shown.batches), "PBS batch", "PBS batches"],
    [
      tableOf(shown.explain, "critical_segments"),
      "segment of the critical path",
      "segments of the critical path",
    ],
  ]
    .filter(([table]) => table.omitted > 0)
    .map(
      ([table, one, many]) =>
        `The timeline of IOp ${shown.iop} leaves out its last ${plural(table.omitted, one, many)}.`,
    );
}

function timelineCard(iop, shown) {
  const tracks = tracksOf(shown);
  const timeline = new Timeline(
    tracks,
    iop.span ?? greatest(tracks, (track) => greatest(track.slices, (slice) => slice.end)),
  );
  const key = element(
    "div",
    { class: "key" },
    note("Scroll to zoom, drag to pan, double-click a slice to fit it."),
    legend({ "on the critical path": "critical", "timeout wait": "timeout", "full batch": "full" }),
  );

  return card(
    `Timeline of ${nameOf(iop)}`,
    timeline.controls(),
    timeline.canvas,
    key,
    omissionsOf(shown).map(note),
  );
}

function adviceItem(row) {
  const which = element("code", null, row.insn ?? "its last PBS");
  const remarks = [
    row.index !== null && `no. ${row.index}`,
    row.index === null && row.occurrence > 0 && `occurrence ${row.occurrence}`,
  ];
  const flush = row.saving !== null;
  const action = row.action[0].toUpperCase() + row.action.slice(1);
  const words = [flush ? "Add a flush to " : `${action}: `, which];

  return element(
    "li",
    null,
    element(
      "b",
      { class: flush ? null : "costly" },
      flush ? `−${time(row.saving)}` : time(row.timeout_lost),
    ),
    element("span", null, words),
    element("small", null, remarks.filter(Boolean).join(", ")),
  );
}

function adviceCard(iop, explain) {
  const { rows, totals, omitted } = tableOf(explain, "advice");
  const whole = tableOf(explain).totals;
  const saving =
    totals.saving > 0 &&
    element(
      "span",
      { class: "range" },
      `${plural(totals.flushes, "flush", "flushes")} would save ${time(totals.saving)}, ${percent(totals.saving / iop.span)}`,
    );
  const bound =
    whole.lower_bound > 0 &&
    `No schedule of its ${count(whole.live_pbs)} live PBS takes fewer than ` +
      `${plural(whole.min_batches, "batch", "batches")} or ${time(whole.lower_bound)}; this one takes ${count(whole.batches)} and ${time(iop.span)}.`;
  const nothing =
    whole.time == null
      ? "The trace does not hold enough of this IOp to advise on."
      : totals.saving == null
        ? "The events contradict the parameters, so there is no advice."
        : "No batch of its own lost time to a timeout.";

  return card(
    "Advice",
    saving,
    rows.length > 0
      ? element("ol", { id: "advice", class: "advice" }, rows.map(adviceItem))
      : element("p", { class: "lead" }, nothing),
    omitted > 0 &&
      note(`${plural(omitted, "smaller piece", "smaller pieces")} of advice left out.`),
    bound && note(bound),
  );
}

function iopDetails(iop, shown) {
  if (shown.unexplained)
    return [timelineCard(iop, shown), card("Not explained", null, note(shown.unexplained))];

  const tables = tabbedTables("Where its time went", [
    ["critical_path", "Critical path", tableOf(shown.explain, "critical_path")],
    ["units", "Units", tableOf(shown.explain, "units")],
    ["timeouts", "Timeouts", tableOf(shown.explain, "timeouts")],
  ]);
  return [
    timelineCard(iop, shown),
    element("div", { class: "pair" }, adviceCard(iop, shown.explain), tables || null),
  ];
}

function slowestIops(iops) {
  const details = element("div");
  const budgets = bars(
    (data.timelines ?? []).map((shown, i) => {
      const iop = iops.rows[i];
      const parts = tableOf(shown.explain).rows.map((row) => ({
        value: row.time,
        shade: PARTS[row.part] ?? "starved",
        tip: [row.part, `${time(row.time)}, ${percent(row.share)}`],
      }));
      const choose = (event) => {
        chosenIop = i;
        pressOnly(event.currentTarget);
        details.replaceChildren(...iopDetails(iop, shown));
      };

      return {
        label: nameOf(iop),
        figure: iop.complete ? time(iop.span) : "incomplete",
        parts,
        choose,
      };
    }),
  );

  budgets.id = "budgets";
  budgets.children[chosenIop]?.click();
  return (
    budgets.children.length > 0 && [
      card("Time budget of the PBS unit", legend(PARTS), budgets),
      details,
    ]
  );
}

function batchCharts(causes) {
  const sizes = [...new Set(causes.rows.map((row) => row.batch_size))];
  const chart = (part, options) =>
    columns(
      sizes.map((size) => ({
        label: `${size}`,
        parts: causes.rows
          .filter((row) => row.batch_size === size)
          .map((row) => ({
            shade: CAUSES[row.cause],
            tip: [
              `${size} PBS, ${row.cause}`,
              plural(row.count, "batch", "batches"),
              `${time(row.avg)} on average`,
              `${time(row.min)} to ${time(row.max)}`,
            ],
            ...part(row),
          })),
      })),
      { across: "batch size", ...options },
    );

  return (
    sizes.length > 0 &&
    element(
      "div",
      { class: "pair" },
      card(
        "Latency: average and range",
        legend(CAUSES),
        chart((row) => ({ value: row.avg, min: row.min, max: row.max }), {
          unit: (top) => unitFor("cycles", top),
        }),
      ),
      card(
        "How many",
        legend(CAUSES),
        chart((row) => ({ value: row.count }), {
          stacked: true,
          unit: () => ({ name: "batches", factor: 1, whole: true }),
        }),
      ),
    )
  );
}

function hpuReport(stream) {
  const [iops, causes] = [tableOf(data.iops), tableOf(data.causes)];
  const shown = data.timelines ?? [];
  const total = iops.totals.count ?? 0;
  const groups = (answer, key) => {
    const table = tableOf(answer);
    return table.rows.some((row) => row[key] !== null) ? table : tableOf(null);
  };

  iops.omitted = total - iops.rows.length;
  return {
    kind: `HPU scheduler trace · ${plural(stream.events, "event")}`,
    figures: hpuFigures(stream, iops, causes),
    sections: {
      "Slowest IOps": slowestIops(iops),
      "PBS batches": [
        batchCharts(causes),
        tabbedTables("Latency", [
          ["sizes", "By size", tableOf(data.sizes)],
          ["causes", "By size and cause", causes],
        ]),
      ],
      Instructions: tabbedTables("Latency, from Issue to Retire", [
        ["opcodes", "By opcode", tableOf(data.opcodes)],
        ["luts", "By look-up table", tableOf(data.luts)],
      ]),
      IOps: tabbedTables("Span, from first event to SYNC", [
        ["iops", "Slowest first", iops],
        ["labels", "By label", groups(data.labels, "label")],
        ["fingerprints", "By fingerprint", groups(data.fingerprints, "fingerprint")],
      ]),
    },
    omissions: [
      !data.filtered &&
        total < stream.iops &&
        `${plural(stream.iops - total, "IOp")} whose events are not stored, except in the lifetime statistics.`,
      total > shown.length &&
        `Timelines are drawn for the ${count(shown.length)} slowest of ${count(total)} IOps.`,
      ...shown.flatMap(omissionsOf),
      iops.omitted > 0 && `The table of IOps lists the ${count(iops.rows.length)} slowest.`,
      ...rowOmissions({
        causes: "batch sizes and causes",
        sizes: "batch sizes",
        luts: "look-up tables",
        labels: "labels",
        fingerprints: "fingerprints",
      }),
    ],
  };
}
