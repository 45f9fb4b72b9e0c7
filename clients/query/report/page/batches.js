// PBS batches by size and cause.

const CAUSES = { full: "full", flush: "work", timeout: "timeout" };

function batchCharts(causes) {
  const show = timesLike(causes.rows.map((row) => row.avg));
  const chart = (partOf, describe, options) =>
    columns(
      [...grouped(causes.rows, (row) => row.batch_size)].map(([size, rows]) => ({
        label: `${size}`,
        parts: rows.map((row) => ({ shade: CAUSES[row.cause], ...partOf(row) })),
        lines: () => [`Size ${size}`, ...rows.map((row) => `${row.cause}: ${describe(row)}`)],
      })),
      { across: "batch size", ...options },
    );

  return box(
    "pair",
    card(
      "Latency: average and range",
      legend(CAUSES),
      chart(
        (row) => ({ value: row.avg, min: row.min, max: row.max }),
        (row) => `${show(row.avg)} (${show.bare(row.min)} to ${show.bare(row.max)})`,
        {
          id: "latency-chart",
          layout: "abreast",
          unit: unitFor("cycles", typicalOf(causes.rows.map((row) => row.avg))),
        },
      ),
    ),
    card(
      "How many",
      legend(CAUSES),
      chart(
        (row) => ({ value: row.count }),
        (row) => count(row.count),
        { id: "count-chart", unit: { name: "batches", factor: 1, whole: true } },
      ),
    ),
  );
}

function batchesSection(causes) {
  const sizes = tableOf(data.sizes);

  return [
    data.batch_size !== null &&
      element(
        "p",
        { class: "callout" },
        sizes.rows.length > 0 ? "Only batches" : "There are no batches",
        ` of ${data.batch_size} PBS, which --batch-size asks for.`,
      ),
    data.live && causesNote(),
    causes.rows.length > 0 && live(() => batchCharts(causes)),
    tabbedTables("batches", "Latency", [
      { id: "sizes", name: "By size", table: sizes },
      { id: "causes", name: "By size and cause", table: causes },
    ]),
  ];
}
