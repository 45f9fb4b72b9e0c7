// The report of one stream of spans.

const DEVICE_TIME = { computing: "work", "communication alone": "filling", free: "starved" };
const TOP_BARS = 15;
const MOST_STEP_BARS = 12;

const UNNAMED = "(unnamed)";
const toName = (name) => ({ "tab.names": "top", "find.top": name, at: "names-tables" });

function stragglerWords(run, type) {
  if (run.straggler === null) return `of ${plural(run.ranks, "rank")}`;

  const cause = { computing: ": it computes longer", idle: ": its device is idle longer" };
  return (
    `${time(run.straggler_by, type)} a step, late in ${run.straggler_steps} of ` +
    `${plural(run.compared_steps, "step")}${cause[run.straggler_cause] ?? ""}`
  );
}

function spanFigures(names, steps, short) {
  const type = names.types.self;
  const [whole, run, first] = [names.totals, steps.totals, names.rows[0]];
  const rate =
    run.samples_per_second != null
      ? `${number(run.samples_per_second, 1)} samples a second`
      : `${time(run.batch_avg, type)} on average`;

  return box(
    "tiles",
    tile("Spans", count(whole.count), plural(whole.operators, "name")),
    tile("Self time", time(whole.count > 0 ? whole.self : null, type), "over all tracks"),
    first &&
      tile(
        "Most expensive",
        percent(first.share),
        link(toName(first.name), short(first.name) ?? UNNAMED),
      ),
    whole.latency != null &&
      tile("Model latency", time(whole.latency, names.types.latency), plural(whole.inferences, "inference")),
    steps.rows.length > 0 && tile("Steps", count(run.batches), rate),
    run.ranks > 1 &&
      hasSeveralSites(steps) &&
      tile(
        "Straggler",
        run.straggler === null ? "None" : `Rank ${run.straggler}`,
        link({ step: null, at: "side-by-side" }, stragglerWords(run, type)),
        run.straggler !== null && "costly",
      ),
    run.stage > 0 &&
      tile(
        "Device computing",
        percent(ratio(run.computing, run.stage)),
        `${percent(ratio(run.free, run.stage))} free`,
      ),
    run.epochs > 0 && tile("Epochs", count(run.epochs), `${time(run.epoch_avg, type)} on average`),
  );
}

function topBars(names, short) {
  const rows = names.rows.slice(0, TOP_BARS);
  const show = timesLike(
    rows.map((row) => row.self),
    names.types.self,
  );
  const bar = (row) => {
    const tip = [
      row.name ?? UNNAMED,
      `${plural(row.count, "call")}, ${show(row.avg)} on average`,
      `${show(row.sum)} with children`,
    ];

    return {
      label: short(row.name) ?? UNNAMED,
      figure: `${show(row.self)} · ${percent(row.share)}`,
      parts: [{ value: row.self, shade: "work", tip }],
      lead: toName(row.name),
    };
  };

  return card("Most self time", null, bars(rows.map(bar), "top-bars"));
}

// A row of `steps` as a bar or a column. Where it has no device tasks, only its duration is known.
function stepItem(row, label, show) {
  const times = row.computing != null && [row.computing, row.not_overlapped, row.free];
  const parts = times
    ? Object.entries(DEVICE_TIME).map(([name, shade], i) => ({ name, shade, value: times[i] }))
    : [{ name: "duration", shade: "duration", value: row.duration }];
  const lines = parts.map((part) => `${part.name}: ${show(part.value)}`);

  return {
    label,
    figure: show(sum(parts, (part) => part.value)),
    parts: parts.map((part, i) => ({ ...part, tip: [label, lines[i]] })),
    lines: () => [label, ...lines],
  };
}

const stepName = (step) => (step === null ? "All" : `Step ${step}`);

// Where ranks or devices share a step, the one that took longest stands for it.
function stepChart(steps) {
  const type = steps.types.duration;
  const several = hasSeveralSites(steps);
  const rows = several
    ? wholeGroups(steps, stepKey).map((group) => greatestBy(group, (row) => row.duration))
    : steps.rows;
  const show = timesLike(
    rows.map((row) => row.duration),
    type,
  );
  const onDevice = rows.some((row) => row.computing != null);
  const items = rows.map((row) => ({
    ...stepItem(row, stepName(row.step), show),
    ...(several && { lead: toStep(row), leadName: "Show its ranks" }),
  }));
  const chart =
    items.length <= MOST_STEP_BARS
      ? bars(items)
      : columns(
          items.map((item, i) => ({ ...item, label: `${rows[i].step ?? ""}` })),
          { id: "step-chart", across: "step", type },
        );
  const title = onDevice ? "Time on the device" : "Duration";

  return card(
    several ? `${title}, where it was longest` : title,
    onDevice && legend(DEVICE_TIME),
    chart,
  );
}

function spanReport(stream) {
  const [names, steps] = [tableOf(data.top), tableOf(data.steps)];
  const short = shortener(names.rows.map((row) => row.name));
  const groups = (id, key) => ({ id, name: `By ${key}`, table: ifKeyed(tableOf(data[id]), key) });
  const statistics = tabbedTables("names", "Statistics", [
    { id: "top", name: "By name", table: names },
    groups("types", "type"),
    groups("categories", "category"),
    groups("tracks", "track"),
  ]);

  return {
    title: stream.name,
    kind: "Span profile",
    figures: () => spanFigures(names, steps, short),
    sections: {
      Ranks: ranksSection(steps),
      "Top operators": [names.rows.length > 0 && live(() => topBars(names, short)), statistics],
      Steps: [
        steps.rows.length > 0 && live(() => stepChart(steps)),
        tabbedTables("steps", "Statistics", [
          {
            id: "steps",
            name: "By step",
            table: steps,
            links: hasSeveralSites(steps) ? { step: toStep } : {},
          },
          { id: "epochs", name: "By epoch", table: tableOf(data.epochs) },
        ]),
      ],
    },
    omissions: [
      "Single spans are not drawn; a Chrome export has them all.",
      ...rowOmissions({
        top: "names",
        types: "types",
        categories: "categories",
        tracks: "tracks",
        steps: "steps",
        epochs: "epochs",
      }),
    ],
  };
}
