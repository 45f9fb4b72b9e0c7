// The sections of a span stream's report.

const DEVICE_TIME = { computing: "work", "communication alone": "filling", free: "starved" };
const TOP_BARS = 15;
const MOST_STEP_BARS = 12;

function spanFigures(top, steps) {
  const type = top.types.self;
  const [whole, run, first] = [top.totals, steps.totals, top.rows[0]];
  const rate =
    run.samples_per_second != null
      ? `${number(run.samples_per_second, 1)} samples a second`
      : `${time(run.batch_avg, type)} on average`;

  return element(
    "div",
    { class: "tiles" },
    tile("Spans", count(whole.count), plural(whole.operators, "name")),
    tile("Self time", time(whole.self, type), "over all tracks"),
    first && tile("Most expensive", percent(first.share), first.name ?? "(unnamed)"),
    whole.latency != null &&
      tile("Model latency", time(whole.latency, "ns"), plural(whole.inferences, "inference")),
    steps.rows.length > 0 && tile("Steps", count(run.batches), rate),
    run.stage > 0 &&
      tile(
        "Device computing",
        percent(run.computing / run.stage),
        `${percent(run.free / run.stage)} free`,
      ),
    run.epochs > 0 && tile("Epochs", count(run.epochs), `${time(run.epoch_avg, type)} on average`),
  );
}

function topBars(top) {
  const type = top.types.self;

  return (
    top.rows.length > 0 &&
    card(
      "Most self time",
      null,
      bars(
        top.rows.slice(0, TOP_BARS).map((row) => {
          const label = row.name ?? "(unnamed)";
          const tip = [
            label,
            `${plural(row.count, "call")}, ${time(row.avg, type)} on average`,
            `${time(row.sum, type)} with children`,
          ];

          return {
            label,
            figure: `${time(row.self, type)} · ${percent(row.share)}`,
            parts: [{ value: row.self, shade: "work", tip }],
          };
        }),
      ),
    )
  );
}

function stepChart(steps) {
  const type = steps.types.duration;
  const onDevice = steps.rows.some((row) => row.computing != null);
  const items = steps.rows.map((row) => {
    const label = row.step === null ? "All" : `Step ${row.step}`;
    const times = onDevice ? [row.computing, row.not_overlapped, row.free] : [row.duration];
    const parts = Object.entries(DEVICE_TIME)
      .slice(0, times.length)
      .map(([name, shade], i) => ({
        value: times[i] ?? 0,
        shade,
        tip: [label, `${onDevice ? name : "duration"}: ${time(times[i], type)}`],
      }));

    return {
      label,
      step: row.step,
      figure: time(
        sum(parts, (part) => part.value),
        type,
      ),
      parts,
    };
  });
  const chart =
    items.length <= MOST_STEP_BARS
      ? bars(items)
      : columns(
          items.map((item) => ({ ...item, label: `${item.step ?? ""}` })),
          { across: "step", stacked: true, width: 1150, unit: (top) => unitFor(type, top) },
        );

  return (
    items.length > 0 &&
    card(onDevice ? "Time on the device" : "Duration", onDevice && legend(DEVICE_TIME), chart)
  );
}

function spanReport() {
  const [top, steps] = [tableOf(data.top), tableOf(data.steps)];
  const grouped = (id, key) => {
    const table = tableOf(data[id]);
    return [id, `By ${key}`, table.rows.some((row) => row[key] !== null) ? table : tableOf(null)];
  };

  return {
    kind: "Span profile",
    figures: spanFigures(top, steps),
    sections: {
      "Top operators": [
        topBars(top),
        tabbedTables("Statistics", [
          ["top", "By name", top],
          grouped("types", "type"),
          grouped("categories", "category"),
          grouped("tracks", "track"),
        ]),
      ],
      Steps: [
        stepChart(steps),
        tabbedTables("Statistics", [
          ["steps", "By step", steps],
          ["epochs", "By epoch", tableOf(data.epochs)],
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
