// What went wrong, and when.

const INCIDENTS = {
  stall: "timeout",
  loss: "critical",
  reset: "alu",
  "sync-collision": "filling",
  parameters: "ld",
  unwatched: "starved",
};

// For each step of the history, the incidents that reach into it. One that has a time of day and no
// duration still lasts.
function incidentsByStep(axis) {
  const { rows, types } = tableOf(data.incidents);
  const placed = (types.time === "timestamp") === axis.dated ? rows : [];
  const extents = placed
    .filter((row) => row.time !== null)
    .map((row) => {
      const from = axis.momentOf(row.time);
      const lasts = row.duration === null ? Infinity : nanosecondsOf(row.duration, types.duration);

      return { row, from, to: from + (axis.dated ? lasts / 1000 : 0) };
    });

  return axis.starts.map((start) =>
    extents
      .filter(({ from, to }) => from < start + axis.step && (to > start || from >= start))
      .map(({ row }) => row),
  );
}

const byKind = (incidents) => [...grouped(incidents, (row) => row.kind)];
const incidentWords = (incidents) =>
  byKind(incidents).map(([kind, { length }]) => (length > 1 ? `${kind} × ${length}` : kind));

// Each kind that a step had takes an equal part of its column.
const incidentParts = (incidents) =>
  byKind(incidents).map(([kind], _, { length }) => ({
    value: 1 / length,
    shade: INCIDENTS[kind] ?? "starved",
  }));

function incidentsTable() {
  const table = tableOf(data.incidents);
  const around = (row) => {
    const axis = table.types.time === "timestamp" ? DAY_AXIS : CLOCK_AXIS;
    const from = axis.momentOf(row.time);
    const lasts = nanosecondsOf(row.duration ?? 0, table.types.duration) / 1000;
    const margin = axis.dated ? Math.max(lasts, 1e6) : 1e6 * data.freq_mhz;

    return { ...toMoments(axis, from - margin, from + lasts + margin), at: "history" };
  };

  return tabbedTables("incidents", "Incidents", [
    {
      id: "incidents",
      name: "Incidents",
      table: {
        ...table,
        columns: [...new Set(["time", "kind", ...table.columns])],
        types: { ...table.types, detail: "sentence" },
        rows: table.rows.reverse(),
        totals: {},
      },
      links: { ...(data.live && { time: around }), iop: (row) => toIop(row.iop) },
    },
  ]);
}
