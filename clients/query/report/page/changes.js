// What changed between the baseline and the candidate: the largest changes, the one that is picked,
// and the tables of them all.

const CHANGE_BARS = 12;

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
