// The report of a cluster: its boards on one axis, with their waits for each other.

const boardIop = (row) => `${row.stream}/${row.iop}`;
const iidName = (row) => (row.iid === null ? `IOp ${row.iop}` : `iid ${row.iid}`);
const toSlice = (slice, around = 1) =>
  slice && { pick: slice.id, zoom: zoomOn(slice.frame ?? slice, around), at: "boards" };

// Gives each row of IOps and of waits that has a place on the common clock its `slice`.
class ClusterSlices {
  constructor(iops, waits) {
    const placed = iops.rows.filter((row) => row.start !== null && row.span !== null);
    const origin = placed.reduce((least, row) => Math.min(least, row.start), Infinity);

    for (const row of [...iops.rows, ...waits.rows])
      for (const name of ["start", "notified", "released"])
        if (row[name] != null) row[name] -= origin;
    this.length = greatest(placed, (row) => row.start + row.span);
    this.byBoardIop = new Map(placed.map((row) => [boardIop(row), row]));
    this.joinBoards(iops.rows);
    placed.forEach((row, i) => (row.slice = this.iopSlice(row, i)));
    waits.rows.forEach((row, i) => {
      row.slices = this.waitSlices(row, i);
      row.slice = row.slices.at(-1);
    });
    this.tracks = streams.flatMap(({ name }) => {
      const slicesOf = ({ rows }) =>
        rows
          .filter((row) => row.stream === name && row.slice)
          .flatMap((row) => row.slices ?? row.slice);

      return [
        { name: `Board ${name}`, slices: slicesOf(iops) },
        { name: "its waits", title: `Board ${name}`, slices: slicesOf(waits) },
      ];
    });
  }

  // The rows of one IOp on all its boards are adjacent; an iid comes again once it has wrapped.
  joinBoards(rows) {
    let joint = [];

    for (const row of rows) {
      const same = ({ iid, stream }) => iid !== null && iid === row.iid && stream !== row.stream;

      if (!joint.every(same)) joint = [];
      joint.push(row);
      row.joint = joint;
    }
  }

  iopSlice(row, i) {
    const placed = row.joint.filter((other) => this.byBoardIop.has(boardIop(other)));
    const board = streams.find(({ name }) => name === row.stream);

    return {
      id: `i${i}`,
      start: row.start,
      end: row.start + row.span,
      frame: {
        start: Math.min(...placed.map((other) => other.start)),
        end: Math.max(...placed.map((other) => other.start + other.span)),
      },
      shade: row.straggler ? "critical" : "work",
      label: `${iidName(row)}: ${count(row.pbs)} PBS${row.straggler ? ", last to finish" : ""}`,
      brief: `${row.iid ?? row.iop}`,
      facts: (show) => [
        `IOp ${row.iop} of this board`,
        `waiting ${show(row.waiting)}`,
        row.uncertainty > 0 && `placed within ${show(row.uncertainty)}`,
      ],
      links: () => [
        ...placed
          .filter((other) => other !== row)
          .map((other) => link(toSlice(other.slice, 0.05), `on board ${other.stream}`)),
        code(iopReportCommand(board, row.iop)),
      ],
    };
  }

  waitSlices(row, i) {
    const own = this.byBoardIop.get(boardIop(row));
    const sender = own?.joint.find((other) => other.stream === row.from);

    if (!own || row.start === null) return [];
    return stallSlices(i, row.start + row.stalled, row, {
      facts: (show) => [
        row.flag !== null && `flag ${row.flag}`,
        row.notified !== null && `notified at ${show(row.notified)}`,
      ],
      links: () => [
        link(toSlice(own.slice, 0.05), `in ${iidName(row)}`),
        sender?.slice && link(toSlice(sender.slice, 0.05), `on board ${sender.stream}`),
      ],
    });
  }
}

// A board is named only if it would still lead with all the untraced waiting going to the next.
function awaitedMost(boards, waiting) {
  const [first, second] = [...boards].sort((a, b) => b.awaited - a.awaited);
  const untraced = waiting - sum(boards, (row) => row.awaited);

  if (!(waiting > 0)) return "on all boards";
  if (first.awaited > second.awaited + untraced) return `most of all for board ${first.stream}`;
  return untraced > 0 ? `${percent(untraced / waiting)} of it has no known cause` : "on all boards";
}

function clusterFigures(iops, boards) {
  const { totals } = iops;
  const waiting = sum(boards.rows, (row) => row.waiting);
  const slowest = boards.rows.find((row) => row.stream === visible(totals.slowest ?? ""));

  return box(
    "tiles",
    tile("Boards", count(streams.length), plural(totals.iops, "IOp")),
    tile("Balance", percent(totals.balance), "of an even share of the PBS"),
    tile("Waiting", time(waiting), awaitedMost(boards.rows, waiting), waiting > 0 && "costly"),
    tile(
      "Slow board",
      slowest ? `Board ${slowest.stream}` : "None",
      slowest ? `its batches take ${percent(slowest.slowdown)} longer` : "is seen to be slow",
      slowest && "costly",
    ),
    tile("Uncertainty", time(totals.max_uncertainty), "of the common clock, at most"),
  );
}

function boardsCard(slices, iops) {
  const timeline = new Timeline(slices.tracks, slices.length);
  const unplaced = iops.rows.filter((row) => !row.slice).length;

  return card(
    "On the common clock",
    timeline.controls(),
    timeline.withInspector(),
    legend({
      IOp: "work",
      "last to finish": "critical",
      "stalled, with work in the pool": "filling",
      "waits for another board": "timeout",
    }),
    note("The alignment has been tried on the model alone, never on a real cluster."),
    unplaced > 0 && note(`Not drawn, for lack of a start or an end: ${plural(unplaced, "IOp")}.`),
  );
}

function clusterReport() {
  const [iops, boards, waits] = ["main", "boards", "waits"].map((name) =>
    tableOf(data.cluster, name),
  );
  const slices = new ClusterSlices(iops, waits);
  const leading = (lead) => ({
    links: { iid: lead, iop: lead },
    isCurrent: (row) => Boolean(row.slice) && row.slice.id === choice("pick"),
  });

  return {
    title: `Boards ${streams.map(({ name }) => name).join(", ")}`,
    kind: "Cluster",
    figures: () => boards.rows.length > 0 && clusterFigures(iops, boards),
    sections: {
      Boards: [
        slices.length > 0 && place("boards", boardsCard(slices, iops)),
        tabbedTables("boards", "Each board", [
          {
            id: "board-sums",
            name: "Boards",
            table: boards,
            headings: { stream: "board", last: "times last" },
          },
        ]),
      ],
      IOps: tabbedTables("cluster", "Each IOp on each board", [
        {
          id: "iops",
          name: "IOps",
          table: { ...iops, totals: {} },
          headings: { stream: "board" },
          ...leading((row) => toSlice(row.slice, 0.05)),
        },
        {
          id: "waits",
          name: "Waits",
          table: waits,
          hidden: ["reltime"],
          headings: { stream: "board" },
          ...leading((row) => toSlice(row.slice)),
        },
      ]),
    },
    omissions: [
      "Batches and instructions; a report of one board has them.",
      iops.omitted > 0 && `All but the first ${count(iops.rows.length)} rows of IOps.`,
      waits.omitted > 0 &&
        `All but the first ${count(waits.rows.length)} waits, on the timeline too.`,
    ],
  };
}
