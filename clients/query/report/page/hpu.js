// The report of one stream of HPU events.

// The stored batches say what was lost. For those that are gone, only the history can.
function lossTile(sizes, causes, ever) {
  const waited = causes.rows.filter((row) => row.cause === "timeout");
  const lost = sum(waited, (row) => row.timeout_lost);
  const whole = sum(waited, (row) => row.count) === sizes.timeout && sizes.count > 0;
  const lifetime = data.batch_size === null && ever.timeouts === sizes.timeout && ever.timeout_lost;
  const loss = (value, remark) =>
    tile("Lost to timeouts", time(value), remark, value > 0 && "costly");
  const ofAll = (value) =>
    loss(value, sizes.sum > 0 && `${percent(value / sizes.sum)} of batch latency`);

  if (whole) return lost === null ? loss(null, "their starts are not known") : ofAll(lost);
  if (lifetime) return ofAll(lifetime);
  // The answers about a stream that grows are from different moments.
  if (data.live && ever.timeout_lost != null) return loss(ever.timeout_lost, "from the history");
  return lost > 0 ? loss(lost, "in the stored batches alone") : loss(null, "not known");
}

const lacksEvents = () =>
  data.iops?.error || data.iops?.warnings.some(({ code }) => code === "pruned");

// Only the history counts what a range holds of pruned time.
const reachesPrunedTime = (iops, ever) =>
  data.filtered &&
  data.batch_size === null &&
  lacksEvents() &&
  ever.iops > (iops.totals.count ?? 0);

function hpuFigures(stream, iops, causes) {
  const ever = tableOf(data.history).totals;
  const past = reachesPrunedTime(iops, ever);
  const sizes = past
    ? { pbs: ever.pbs, count: ever.batches, fill: ever.fill, timeout: ever.timeouts }
    : tableOf(data.sizes).totals;
  const kept = [...timelines.values()]
    .map(({ row }) => row)
    .filter((row) => !data.live || row.iop === ever.slowest); // Others may lie outside the range.
  const slowest = greatestBy(
    [...kept, ...iops.rows, { iop: ever.slowest, span: ever.span_max }].filter(
      (iop) => iop.span != null,
    ),
    (iop) => iop.span,
  );
  const batches = plural(sizes.count, "batch", "batches");

  dependOn("#timelines"); // A pruned IOp has its label only there.
  return box(
    "tiles",
    tile(
      "IOps",
      count(past ? ever.iops : data.filtered ? iops.totals.count : stream.iops),
      past ? "from the history" : plural(tableOf(data.opcodes).totals.count, "instruction"),
    ),
    tile(
      "Slowest IOp",
      time(slowest?.span),
      slowest ? link(toIop(slowest.iop), nameOf(slowest)) : "none to show",
    ),
    tile(
      "PBS",
      count(sizes.pbs),
      `in ${batches}${data.batch_size === null ? "" : ` of size ${data.batch_size}`}`,
    ),
    tile(
      "Batch fill",
      percent(sizes.fill),
      sizes.count ? `${number(sizes.pbs / sizes.count, 1)} PBS a batch` : "no batches",
    ),
    tile(
      "Timed-out batches",
      count(sizes.timeout),
      sizes.count ? `${percent(sizes.timeout / sizes.count)} of batches` : "no batches",
      sizes.timeout > 0 && "costly",
    ),
    lossTile(sizes, causes, ever),
  );
}

const USES = {
  idle: "starved",
  timeout: "timeout",
  waiting: "filling",
  empty: "duration",
  useful: "work",
  unknown: "foreign",
};

function throughputCard() {
  const { rows, totals } = tableOf(data.throughput);
  const known = rows.filter((row) => row.share !== null);
  const parts = known.map((row) => ({
    value: row.share,
    shade: USES[row.part],
    tip: [row.part, percent(row.share)],
  }));
  const rate = totals.iops_per_second;
  const figure = `${number(rate, Math.max(1, decimalsFor(rate, 2)))} IOps/s`;

  return (
    known.length > 0 &&
    card(
      "What the time went to",
      legend(Object.fromEntries(known.map((row) => [row.part, USES[row.part]]))),
      bars([{ label: "Watched time", figure, parts }], "throughput"),
      element("p", { id: "limit", class: "note" }, totals.verdict),
      ownWarnings(data.throughput),
    )
  );
}

function iopTables(iops) {
  const byNumber = {
    links: { iop: (row) => toIop(row.iop) },
    isCurrent: (row) => row.iop === chosenIop(),
  };
  const groups = (id, key) => ({
    id,
    name: `By ${key}`,
    table: ifKeyed(tableOf(data[id]), key),
    links: { slowest: (row) => toIop(row.slowest) },
  });

  return tabbedTables("iops", "Span, from first event to SYNC", [
    {
      id: "iops",
      name: "Slowest first",
      table: iops,
      hidden: iops.rows.some((row) => row.wall_time) ? ["start"] : [],
      ...byNumber,
      toUnlisted: toIop,
    },
    groups("labels", "label"),
    groups("fingerprints", "fingerprint"),
    {
      id: "gains",
      name: "What could be won",
      table: gainTable(timelines),
      ...byNumber,
      remark: "Each saving compares two runs on the model. No board has run these programs.",
    },
  ]);
}

function hpuReport(stream) {
  const [iops, causes] = [tableOf(data.iops), tableOf(data.causes)];
  const total = iops.totals.count ?? 0;

  iops.omitted = total - iops.rows.length;
  return {
    title: stream.name,
    kind: `HPU scheduler trace · ${plural(stream.events, "event")}`,
    figures: () => box("overview", hpuFigures(stream, iops, causes), throughputCard()),
    sections: {
      History: historySection(),
      "Slowest IOps": slowestIops(),
      "PBS batches": batchesSection(causes),
      Instructions: tabbedTables("instructions", "Latency, from Issue to Retire", [
        { id: "opcodes", name: "By opcode", table: tableOf(data.opcodes) },
        { id: "luts", name: "By look-up table", table: tableOf(data.luts) },
      ]),
      IOps: iopTables(iops),
    },
    omissions: [
      !data.filtered &&
        total < stream.iops &&
        (!data.live || lacksEvents()) &&
        `${plural(stream.iops - total, "IOp")} whose events are not stored, except in the lifetime statistics.`,
      !data.live &&
        total > timelines.size &&
        `Timelines are drawn for ${count(timelines.size)} of ${count(total)} IOps.`,
      ...[...timelines.values()].flatMap(omissionsOf),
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
