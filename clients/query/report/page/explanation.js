// The tables of one IOp's explanation, whose rows lead to its timeline.

// A row of the critical path sums many segments, and leads to the longest.
function longestSegment(slices, { kind, unit, operation }) {
  const alike = slices.path.filter(({ segment }) => {
    const words = segment.insn?.split(" ") ?? [];
    return (
      segment.kind === kind &&
      (!operation || words[0] === operation || (unit === "PBS" && words.at(-1).endsWith(operation)))
    );
  });
  return greatestBy(alike, (slice) => slice.end - slice.start);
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
  const path = tableOf(explain, "critical_path");
  const views = [
    timeoutsView(slices, explain),
    {
      id: "critical_path",
      name: "Critical path",
      table: path,
      hidden: path.totals.queued > 0 ? [] : ["queued"],
      headings: { queued: "of that, other IOps'" },
      links: { kind: (row) => slices.to(longestSegment(slices, row)) },
      remark: "A row leads to the longest of its segments.",
    },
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
