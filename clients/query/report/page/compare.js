// The report of several streams: each against the first, one at a time, as `with` says. Under
// --split, the two parts of one stream.

const CHANGE_BARS = 12;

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

  return box(
    "overview",
    box(
      "tiles",
      gateTile(whole),
      isWhole && [
        tile(on("Before"), show(pair?.before), baseline.name),
        tile(on("After"), show(pair?.after), candidate().name),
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

const kindKey = (row) => `${row.place ?? row.label ?? row.fingerprint}`;
const toKind = (row) => ({ kind: kindKey(row), at: "parts" });

// A program that has no label goes by its size, and by enough of its fingerprint to find it.
function programName(row) {
  const size = row.pbs == null ? "Program" : `${count(row.pbs)} PBS`;
  return row.label ?? `${size}, ${row.fingerprint?.slice(0, 8) ?? "no fingerprint"}`;
}

// Of a row of `iops`, or of a pair of them. A pair by order may be of two programs.
function kindName(row) {
  const ran = (row.sides ?? [row]).filter((side) => side?.runs > 0);
  const names = new Set((ran.length > 0 ? ran : [row]).map(programName));

  return (row.place == null ? "" : `No. ${row.place} · `) + [...names].join(" → ");
}

// Spans go by their self time, so that one slower operator does not show again in its parents.
function largestChanges(table, { nameOf, leadOf, isCurrent }) {
  const deltaOf = (row) => row.self_delta ?? row.delta;
  const rows = table.rows.filter(deltaOf).slice(0, CHANGE_BARS);
  const short = shortener(table.rows.map(nameOf));
  const show = timesLike(rows.map(deltaOf), table.types.delta);
  const extentOf = (row) =>
    ({ new: "new", absent: "gone" })[row.status] ??
    signed(
      row.self == null ? row.change : ratio(row.self_delta, row.self - row.self_delta),
      percent,
    );
  const bar = (row) => ({
    label: short(nameOf(row)),
    value: deltaOf(row),
    figure: `${signed(deltaOf(row), show)} · ${extentOf(row)}`,
    lead: leadOf(row),
    current: isCurrent?.(row),
  });

  return card(
    table.types.self_delta ? "Largest changes in self time" : "Largest changes",
    legend({ faster: "full", slower: "timeout" }),
    rows.length > 0
      ? changeBars(rows.map(bar), "changes")
      : element("p", { class: "lead" }, "Nothing that both have has changed."),
    table.omitted > 0 && note("Of those that the page has room for."),
  );
}

function countsList(row, names) {
  const item = (name) =>
    element(
      "div",
      null,
      element("dt", null, name === "pbs" ? "PBS" : name),
      element("dd", null, countsText(row[name])),
    );
  return element(
    "dl",
    { id: "counts", class: "budget" },
    names.filter((name) => row[name]).map(item),
  );
}

const streamOf = (side) => (data.split ? streams[0] : side);

// Each side's run has a timeline in a report of its own.
function furtherRuns(kind) {
  const commands = [baseline, candidate()].map((side, i) => {
    const iop = kind.sides[i]?.iop;
    return iop != null && command(iopReportCommand(streamOf(side), iop, i ? "after" : "before"));
  });
  return [note("To see these runs on a timeline, with advice:"), commands];
}

// The change of one kind of IOp, or of all, by the states of the PBS unit.
function partsCard(whole, kinds) {
  const kind = kinds.rows.find((row) => kindKey(row) === choice("kind"));
  const row = kind ?? whole.rows.find(({ stream }) => stream === candidate().name) ?? {};
  const names = [...Object.keys(PARTS), "overlap"].filter((name) => whole.types[`${name}_delta`]);
  const show = timesLike(
    names.map((name) => row[`${name}_delta`]),
    whole.types.total,
    row.delta || undefined,
  );
  const bar = (name) => ({
    label: name,
    value: row[`${name}_delta`],
    figure: signed(row[`${name}_delta`], show),
  });

  return place(
    "parts",
    card(
      `Where the change lies: ${kind ? kindName(kind) : "all matched IOps"}`,
      kind && link({ kind: null }, "All IOps"),
      kind && countsList(kind, COUNTS),
      row.delta != null && [
        changeBars(names.map(bar)),
        note(`These parts of the time budget add up to ${signed(row.delta, show)}.`),
      ],
      kind ? furtherRuns(kind) : note("Pick an IOp for its counts and its runs."),
    ),
  );
}

function eventChanges(whole) {
  const all = tableOf(data.compare, "iops");
  const kinds = paired(all, kindKey);
  const isCurrent = (row) => kindKey(row) === choice("kind");
  const changed = COUNTS.filter((name) => name === "runs" || kinds.rows.some((row) => +row[name]));
  const table = {
    ...kinds,
    columns: ["name", "place", ...CHANGE_COLUMNS, ...changed, "fingerprint"],
    types: { ...kinds.types, name: "text" },
    rows: kinds.rows.map((row) => ({ ...row, name: kindName(row) })),
  };

  return [
    kinds.rows.length > 0 &&
      live(() =>
        box(
          "pair",
          largestChanges(kinds, { nameOf: kindName, leadOf: toKind, isCurrent }),
          partsCard(whole, kinds),
        ),
      ),
    tabbedTables("changes", "Every change", [
      {
        id: "kinds",
        name: "By IOp",
        table,
        hidden: ["place"],
        links: { name: toKind },
        isCurrent,
        remark: `${all.title}. Those that both have add up to the figures at the top.`,
      },
      groupView("sizes", "batch_size", "avg"),
      groupView("opcodes", "opcode", "avg"),
      groupView("luts", "lut", "avg"),
    ]),
  ];
}

// The page has no single spans, so it gives the command that lists the longest of each side.
function nameCard(names) {
  const row = names.rows.find((one) => (one.name ?? UNNAMED) === choice("name"));

  if (!row) return null;

  const selves = row.sides.map((side) => side?.self);
  const show = timesLike(selves, names.types.self);
  const bar = (side, i) => ({
    label: side.name,
    figure: `${show(selves[i])} self time`,
    parts: [{ value: selves[i] ?? 0, shade: i ? "work" : "duration" }],
  });
  const longest = [
    ...(data.filters ?? []),
    "--name",
    row.name,
    "--sort",
    "duration",
    "--limit",
    "10",
  ];
  const listing = (side, i) =>
    row.sides[i]?.count > 0 &&
    command(`hputrace-query spans ${shellWords([...inputOf(side), ...longest])}`);
  const canBeTyped = row.name && !/\\|…$/.test(row.name) && !data.split;

  return place(
    "name",
    card(
      shortener([row.name])(row.name) ?? UNNAMED,
      link(
        { "tab.changes": "names", "find.names": `"${row.name}"`, at: "changes-tables" },
        "Its row",
      ),
      countsList(row, ["count"]),
      bars([baseline, candidate()].map(bar)),
      canBeTyped && [note("To list its longest spans:"), [baseline, candidate()].map(listing)],
    ),
  );
}

function spanChanges() {
  const names = groupView("names", "name");
  const nameOf = (row) => row.name ?? UNNAMED;
  const leadOf = (row) => ({ name: nameOf(row), at: "name" });
  const isCurrent = (row) => nameOf(row) === choice("name");

  return [
    live(() =>
      box(
        "pair",
        largestChanges(names.table, { nameOf, leadOf, isCurrent }),
        nameCard(names.table),
      ),
    ),
    tabbedTables("changes", "Every change", [
      { ...names, links: { name: leadOf }, isCurrent },
      groupView("types", "type"),
      groupView("categories", "category"),
    ]),
  ];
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
