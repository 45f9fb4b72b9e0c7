// The report of several streams: each against the first, one at a time, as `with` says. Under
// --split, the two parts of one stream.

const comparedSides = data.split ? [{ name: "before" }, { name: "after" }] : streams;
const baseline = comparedSides[0];
const candidates = comparedSides.length > 1 ? comparedSides.slice(1) : comparedSides;
const sideNamed = (name) => candidates.find((one) => one.name === name);
const candidate = () => sideNamed(choice("with")) ?? firstCandidate();
const changeOf = (row) => (row?.ratio == null ? null : row.ratio - 1);
const toneOf = (change) => (change > 0 ? "costly" : change < 0 && "good");
const COUNTS = ["runs", "instructions", "pbs", "batches", "timeouts", "count"];

// The page opens on a run that failed the gate.
function firstCandidate() {
  return (firstCandidate.known ??= sideNamed(failedRuns()[0]) ?? candidates[0]);
}

// Under --on, a table of spans or of latencies has that figure beside its usual one.
const judgedFigure = (table, usual = "total") => (data.on in table.types ? data.on : usual);

// A row for each group, with the baseline's figure beside the candidate's. `figure` names that.
function paired(table, keyOf, figure = "total") {
  const type = table.types.total;
  const counted = COUNTS.filter((name) => name in table.types);
  const rows = wholeGroups(table, keyOf).map((group) => {
    const [before, after] = [baseline, candidate()].map(({ name }) =>
      group.find((row) => row.stream === name),
    );
    const [from, to] = [before?.[figure] ?? null, after?.[figure] ?? null];
    const both = from !== null && to !== null;

    return {
      ...group[0],
      ...after,
      before: from,
      after: to,
      delta: both ? to - from : null,
      change: both && from > 0 ? to / from - 1 : null,
      ...Object.fromEntries(counted.map((name) => [name, counts(before?.[name], after?.[name])])),
      sides: [before, after],
      status: after?.status ?? (both ? null : from === null ? "new" : "absent"),
    };
  });
  const weight = (row) => Math.abs(row.self_delta ?? row.delta ?? row.after ?? row.before);

  return {
    omitted: table.omitted,
    totals: {},
    types: {
      ...table.types,
      before: type,
      after: type,
      change: "change",
      status: "text",
      ...Object.fromEntries(counted.map((name) => [name, "counts"])),
    },
    rows: rows
      .filter((row) => row.before !== null || row.after !== null)
      .sort((a, b) => weight(b) - weight(a)),
  };
}

const CHANGE_COLUMNS = ["before", "after", "delta", "change", "status"];

function groupView(id, key, usual) {
  const table = ifKeyed(tableOf(data[id]), key);
  const keys = table.columns.slice(0, table.columns.indexOf("stream")); // Models add their track.
  const figure = judgedFigure(table, usual);
  const pairs = paired(table, (row) => JSON.stringify(keys.map((name) => row[name])), figure);
  const ofSpans = table.types.self_delta ? ["self_delta"] : [];
  const what = table.types.self_delta ? "a span's time" : "the latency";

  return {
    id,
    name: `By ${{ lut: "look-up table", batch_size: "batch size" }[key] ?? key}`,
    table: { ...pairs, columns: [...keys, ...CHANGE_COLUMNS, ...ofSpans, "count"] },
    remark:
      figure !== "total" &&
      `Before and after are the ${figure === "avg" ? "average" : figure} of ${what}.`,
  };
}

// The candidate's row of a section that has one figure for each stream.
function sectionTile(name, title, column) {
  const table = tableOf(data.compare, name);
  const row = table.rows.find(({ stream }) => stream === candidate().name);
  const show = (value) => time(value, table.types[column], row[column]);

  return (
    row?.ratio != null &&
    tile(
      title,
      signed(changeOf(row), percent),
      `${show(row[column] - row.delta)} to ${show(row[column])}`,
      toneOf(changeOf(row)),
    )
  );
}

function comparisonFigures(whole) {
  const figure = judgedFigure(whole);
  const isWhole = whole.columns[0] === "stream"; // Else its rows are groups, which have no sum.
  const [pair] = isWhole ? paired(whole, () => 0, figure).rows : [];
  const show = (value) => time(value, whole.types.total, pair?.before);
  const { matched, one_sided, measure } = whole.totals;
  const on = (title) => (data.on ? `${title}, ${data.on}` : title);
  const of = ({ name }) => (matched > 1 ? `${name}, summed over ${count(matched)} kinds` : name);

  return box(
    "overview",
    box(
      "tiles",
      gateTile(whole),
      isWhole && [
        tile(on("Before"), show(pair?.before), of(baseline)),
        tile(on("After"), show(pair?.after), of(candidate())),
        tile(
          on("Change"),
          signed(pair?.change, percent),
          pair?.delta == null ? "nothing to compare" : signed(pair.delta, show),
          toneOf(pair?.change),
        ),
      ],
      sectionTile("sum", on("All IOps together"), "total"),
      sectionTile("steps", on("A step"), "time"),
      matched != null && tile("Kinds of IOp", count(matched), `matched; ${count(one_sided)} not`),
      measure &&
        (figure === "total"
          ? tile("Measure", capital(measure), "of each stream")
          : tile(
              "Measure",
              figure,
              measure === "latency" ? "of the latency" : "of the spans' times",
            )),
    ),
    failuresCard(),
  );
}

function runsTable(whole) {
  const [first, ...others] = whole.columns.filter((name) => name !== "status" && !(name in PARTS));

  return tabbedTables("runs", "Choose the one to look at", [
    {
      id: "streams",
      name: "Streams",
      table: {
        ...whole,
        columns: [first, "gate", ...others],
        types: { ...whole.types, gate: "text" },
        rows: whole.rows.map((row) => ({ ...row, gate: verdictOn(row.stream) })),
      },
      links: { stream: (row) => row.stream !== baseline.name && { with: row.stream } },
      isCurrent: (row) => row.stream === candidate().name,
    },
  ]);
}

function comparisonReport() {
  const whole = tableOf(data.compare);

  return {
    title: data.split
      ? `${streams[0].name}: after against before`
      : candidates.length > 1
        ? `${count(candidates.length)} runs against ${baseline.name}`
        : `${candidates[0].name} against ${baseline.name}`,
    kind: "Comparison",
    figures: () => comparisonFigures(whole),
    sections: {
      Runs: candidates.length > 1 && runsTable(whole),
      Changes: live(() => (data.names ? spanChanges() : eventChanges(whole))),
    },
    omissions: [
      "Timelines; a report of one stream has them.",
      omittedFrom(data.compare, "iops") > 0 && "Some kinds of IOp, though the totals count them.",
      ...rowOmissions({
        names: "names",
        types: "types",
        categories: "categories",
        luts: "look-up tables",
      }),
    ],
  };
}
