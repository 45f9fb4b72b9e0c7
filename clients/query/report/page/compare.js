// The report of several streams: each against the first, one at a time, as `with` says. Under
// --split, the two parts of one stream.

const CHANGE_BARS = 12;

const comparedSides = data.split ? [{ name: "before" }, { name: "after" }] : streams;
const baseline = comparedSides[0];
const candidates = comparedSides.length > 1 ? comparedSides.slice(1) : comparedSides;
const candidate = () => candidates.find((one) => one.name === choice("with")) ?? candidates[0];
const changeOf = (row) => (row?.ratio == null ? null : row.ratio - 1);
const toneOf = (change) => (change > 0 ? "costly" : change < 0 && "good");

// A row for each group, with the baseline's figure beside the candidate's. `figure` names that.
function paired(table, keyOf, figure = "total") {
  const type = table.types.total;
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
      count_before: before?.count ?? null,
      count_after: after?.count ?? null,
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
      count_before: table.types.count,
      count_after: table.types.count,
    },
    rows: rows
      .filter((row) => row.before !== null || row.after !== null)
      .sort((a, b) => weight(b) - weight(a)),
  };
}

const CHANGE_COLUMNS = ["before", "after", "delta", "change", "status"];
const SPAN_CHANGE_COLUMNS = ["self_delta", "count_before", "count_after"];

function groupView(id, key, figure, remark) {
  const table = ifKeyed(tableOf(data[id]), key);
  const keys = table.columns.slice(0, table.columns.indexOf("stream")); // Models add their track.
  const pairs = paired(table, (row) => JSON.stringify(keys.map((name) => row[name])), figure);
  const ofSpans = table.types.self_delta ? SPAN_CHANGE_COLUMNS : [];

  return {
    id,
    name: `By ${{ lut: "look-up table", batch_size: "batch size" }[key] ?? key}`,
    table: { ...pairs, columns: [...keys, ...CHANGE_COLUMNS, ...ofSpans] },
    remark,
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
  const type = whole.types.total;
  const isWhole = whole.columns[0] === "stream"; // Else its rows are groups, which have no sum.
  const rowOf = ({ name }) => whole.rows.find((row) => row.stream === name);
  const [before, after] = [rowOf(baseline), rowOf(candidate())];
  const show = (value) => time(value, type, before?.total);
  const { regressions, judged, absent, incomplete, matched, one_sided, measure } = whole.totals;
  const failed = regressions > 0 || absent > 0 || incomplete > 0;
  const verdict = [
    regressions != null &&
      `${count(regressions)} of ${count(judged)} grew by over ${percent(data.fail_above)}`,
    absent > 0 && `${count(absent)} absent`,
    incomplete > 0 && `${count(incomplete)} incomplete`,
  ];

  return box(
    "tiles",
    isWhole && tile("Before", show(before?.total), baseline.name),
    isWhole && tile("After", show(after?.total), candidate().name),
    isWhole &&
      tile(
        "Change",
        signed(changeOf(after), percent),
        after?.delta == null ? "nothing to compare" : signed(after.delta, show),
        toneOf(changeOf(after)),
      ),
    sectionTile("sum", "All IOps together", "total"),
    sectionTile("steps", "A step", "time"),
    matched != null && tile("Kinds of IOp", count(matched), `matched; ${count(one_sided)} not`),
    measure &&
      tile("Measure", capital(measure), data.on ? `judged on ${data.on}` : "of each stream"),
    (regressions != null || absent != null) &&
      tile(
        "Gate",
        failed ? "Fails" : "Passes",
        verdict.filter(Boolean).join(", "),
        failed ? "costly" : "good",
      ),
    data.unjudged && tile("Gate", "Cannot judge", visible(data.unjudged), "costly"),
  );
}

const kindKey = (row) => `${row.place ?? row.label ?? row.fingerprint}`;
const kindName = (row) =>
  [row.place != null && `No. ${row.place}`, row.label ?? row.fingerprint]
    .filter(Boolean)
    .join(" · ");
const toKind = (row) => ({ kind: kindKey(row), at: "parts" });

// Spans go by their self time, so that one slower operator does not show again in its parents.
function largestChanges(table, { nameOf, leadOf, isCurrent }) {
  const deltaOf = (row) => row.self_delta ?? row.delta;
  const rows = table.rows.filter(deltaOf).slice(0, CHANGE_BARS);
  const short = shortener(table.rows.map(nameOf));
  const show = timesLike(rows.map(deltaOf), table.types.delta);
  const extentOf = (row) =>
    ({ new: "new", absent: "gone" })[row.status] ??
    signed(row.self == null ? row.change : ratio(row.self_delta, row.self - row.self_delta), percent);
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
      changeBars(names.map(bar)),
      note(`These parts of the time budget add up to ${signed(row.delta, show)}.`),
    ),
  );
}

function eventChanges(whole) {
  const all = tableOf(data.compare, "iops");
  const kinds = paired(all, kindKey);
  const isCurrent = (row) => kindKey(row) === choice("kind");
  const averages = "Before and after are averages of the latency.";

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
        table: { ...kinds, columns: ["place", "label", "fingerprint", "runs", ...CHANGE_COLUMNS] },
        links: { place: toKind, label: toKind, fingerprint: toKind },
        isCurrent,
        remark: `${all.title}. Those that both have add up to the figures at the top.`,
      },
      groupView("sizes", "batch_size", "avg", averages),
      groupView("opcodes", "opcode", "avg", averages),
      groupView("luts", "lut", "avg", averages),
    ]),
  ];
}

function spanChanges() {
  const names = groupView("names", "name");
  const leadOf = (row) => ({ "tab.changes": "names", "find.names": row.name, at: "changes-tables" });
  const tables = tabbedTables("changes", "Every change", [
    names,
    groupView("types", "type"),
    groupView("categories", "category"),
  ]);

  return [
    live(() => largestChanges(names.table, { nameOf: (row) => row.name ?? UNNAMED, leadOf })),
    tables,
  ];
}

function comparisonReport() {
  const whole = tableOf(data.compare);
  const others = { id: "streams", name: "Streams", table: whole };

  return {
    title: data.split
      ? `${streams[0].name}: after against before`
      : candidates.length > 1
        ? `${count(candidates.length)} runs against ${baseline.name}`
        : `${candidates[0].name} against ${baseline.name}`,
    kind: "Comparison",
    figures: () => comparisonFigures(whole),
    sections: {
      Runs:
        candidates.length > 1 &&
        tabbedTables("runs", "Choose the one to look at", [
          {
            ...others,
            links: { stream: (row) => row.stream !== baseline.name && { with: row.stream } },
            isCurrent: (row) => row.stream === candidate().name,
          },
        ]),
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
