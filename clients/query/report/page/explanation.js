// The tables of one IOp's explanation, whose rows lead to its timeline.

const THE_REST = "(the rest)";

// What `explain` divides a kind of segment by: the look-up table, or the opcode.
function operationOf({ kind, insn }) {
  if (kind === "service") return insn.split(" ")[0];
  return kind === "compute" || kind === "timeout" ? insn.split(" Pbs").at(-1) : null;
}

// A row sums many segments, and leads to the longest. Past the largest operations, one row has all
// the others of its kind.
function pathView(slices, explain) {
  const table = tableOf(explain, "critical_path");
  const named = new Set(table.rows.map((row) => `${row.kind} ${row.operation}`));
  const segments = grouped(slices.path, ({ segment }) => {
    const key = `${segment.kind} ${operationOf(segment)}`;
    return named.has(key) ? key : `${segment.kind} null`;
  });
  const rows = table.rows.map((row) => ({
    ...row,
    operation:
      row.operation ?? (["compute", "timeout", "service"].includes(row.kind) ? THE_REST : null),
    longest: greatestBy(
      segments.get(`${row.kind} ${row.operation}`) ?? [],
      (one) => one.end - one.start,
    ),
  }));

  return {
    id: "critical_path",
    name: "Critical path",
    table: { ...table, rows },
    hidden: table.totals.queued > 0 ? [] : ["queued"],
    headings: { queued: "of that, other IOps'" },
    links: { kind: (row) => slices.to(row.longest) },
    isCurrent: (row) => Boolean(row.longest) && row.longest.id === choice("pick"),
    remark: "A row leads to the longest of its segments.",
  };
}

function timeoutsView(slices, explain) {
  const table = tableOf(explain, "timeouts");
  const batchOf = (row) => row.slice?.batch ?? row.slice;
  const isPicked = (slice) =>
    slice?.id === choice("pick") ||
    slices.path[/^p(\d+)$/.exec(choice("pick"))?.[1]]?.wait === (slice ?? null);

  return {
    id: "timeouts",
    name: "Timeouts",
    table: {
      ...table,
      rows: slices.timeouts,
      columns: ["batch", "iop", "size", "wait_start", "timeout_lost", "insn", "index"].filter(
        (name) => name in table.types,
      ),
    },
    hidden: slices.timeouts.every((row) => row.iop === slices.iop.iop) ? ["iop"] : [],
    headings: { insn: "last PBS" },
    links: {
      batch: (row) => slices.to(row.slice),
      iop: (row) => row.iop !== slices.iop.iop && toIop(row.iop),
      insn: (row) => slices.to(batchOf(row)?.last),
    },
    isCurrent: (row) => isPicked(row.slice),
  };
}

function explanationTables(slices, explain) {
  const views = [
    timeoutsView(slices, explain),
    pathView(slices, explain),
    {
      id: "stalls",
      name: "Other boards",
      table: slices.stalls,
      headings: { reltime: "ended at" },
      links: { reltime: (row) => slices.to(row.slices.at(-1)) },
    },
    { id: "units", name: "Units", table: tableOf(explain, "units") },
  ];

  return tabbedTables(
    "explain",
    "Where its time went",
    views.map((view) => ({ ...view, like: slices.iop.span })),
  );
}
