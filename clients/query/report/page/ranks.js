// The ranks and devices of a distributed job, side by side: in all steps, or in the one that `step`
// names.

const RANK_TIMES = ["duration", "computing", "communication", "not_overlapped", "free"];
const MOST_RANK_BARS = 64;

const stepKey = (row) => `${row.epoch ?? ""}.${row.step ?? ""}`;
const toStep = (row) => ({ step: stepKey(row), at: "side-by-side" });
const siteName = ({ rank, device }) =>
  capital(
    [rank != null && `rank ${rank}`, device != null && `device ${device}`]
      .filter(Boolean)
      .join(" · ") || "no rank",
  );
// A step without device tasks has no device, which does not make it another one.
const hasSeveralSites = (steps) =>
  ["rank", "device"].some(
    (key) => new Set(steps.rows.map((row) => row[key]).filter((value) => value != null)).size > 1,
  );

function rankRows(rows) {
  const devices = new Map(
    rows.filter((row) => row.device != null).map((row) => [row.rank, row.device]),
  );
  const placed = rows.map((row) => ({
    ...row,
    device: row.device ?? devices.get(row.rank) ?? null,
  }));

  return [...grouped(placed, siteName).values()].map((own) => {
    const late = own.filter((row) => row.rank != null && row.late_rank === row.rank);
    const slowest = own.filter((row) => row.rank != null && row.slowest_rank === row.rank);

    return {
      rank: own[0].rank,
      device: own[0].device,
      steps: own.length,
      ...Object.fromEntries(RANK_TIMES.map((name) => [name, sum(own, (row) => row[name])])),
      times_late: own[0].late_rank === undefined ? null : late.length,
      late_by: late.length > 0 ? sum(late, (row) => row.late_by) : null,
      times_slowest: own[0].slowest_rank === undefined ? null : slowest.length,
      slowest_by: slowest.length > 0 ? sum(slowest, (row) => row.slowest_by) : null,
    };
  });
}

// The bar is the step's whole duration, in which a straggler has the least communication.
function rankBar(row, straggler, show) {
  const item = stepItem(row, siteName(row), show);
  const rest = row.duration - sum(item.parts, (part) => part.value);
  const marked = straggler != null && row.rank === straggler;

  return {
    label: [item.label, marked && element("b", { class: "costly" }, " straggler")],
    figure: show(row.duration),
    parts: [
      ...item.parts,
      ...(rest > 0
        ? [{ value: rest, shade: "duration", tip: ["no device tasks", show(rest)] }]
        : []),
    ],
  };
}

function sideBySide(steps, groups) {
  const one = groups.find(([row]) => stepKey(row) === choice("step"));
  const rows = rankRows(one ?? groups.flat());
  const straggler = one ? one[0].late_rank : steps.totals.straggler;
  const show = timesLike(
    rows.map((row) => row.duration),
    steps.types.duration,
  );
  const longest = new Set(
    sorted(rows, { name: "duration", direction: -1 }).slice(0, MOST_RANK_BARS),
  );
  const drawn = rows.filter((row) => longest.has(row) || row.rank === (straggler ?? -1));

  return card(
    `Side by side: ${one ? stepName(one[0].step).toLowerCase() : plural(groups.length, "step")}`,
    [
      one && link({ step: null }, "All steps"),
      legend({ ...DEVICE_TIME, "rest of the step": "duration" }),
    ],
    bars(
      drawn.map((row) => rankBar(row, straggler, show)),
      "rank-bars",
    ),
    drawn.length < rows.length &&
      note(`The ${MOST_RANK_BARS} longest, and any straggler; the table has them all.`),
  );
}

function lagChart(steps, groups) {
  const type = steps.types.duration;
  const show = timesLike(
    groups.map(([row]) => row.late_by ?? 0),
    type,
  );
  const column = ([row]) => ({
    label: `${row.step ?? ""}`,
    parts: [
      {
        value: row.late_by ?? 0,
        shade: row.late_rank === steps.totals.straggler ? "timeout" : "starved",
      },
    ],
    lines: () => [
      stepName(row.step),
      row.late_rank === null
        ? "no rank is late"
        : `rank ${row.late_rank} is late by ${show(row.late_by)}`,
    ],
    lead: toStep(row),
    leadName: "Show its ranks",
  });

  return card(
    "How long the others waited for the latest rank",
    legend({ [`rank ${steps.totals.straggler}`]: "timeout", "another rank": "starved" }),
    columns(groups.map(column), { id: "lag-chart", across: "step", height: 180, type }),
  );
}

function ranksSection(steps) {
  const work = tableOf(data.ranks);
  const workView = { id: "work", name: "Their spans", table: work };

  if (!hasSeveralSites(steps))
    return (
      grouped(work.rows, (row) => row.rank).size > 1 &&
      tabbedTables("ranks", "Their spans", [workView])
    );

  const groups = wholeGroups(steps, stepKey);
  const type = steps.types.duration;
  const types = {
    rank: "integer",
    device: "integer",
    steps: "integer",
    ...Object.fromEntries(RANK_TIMES.map((name) => [name, type])),
    times_late: "integer",
    late_by: type,
    times_slowest: "integer",
    slowest_by: type,
  };

  return [
    live(() => place("side-by-side", sideBySide(steps, groups))),
    groups.length > 1 && steps.totals.straggler != null && live(() => lagChart(steps, groups)),
    tabbedTables("ranks", "Sums", [
      {
        id: "ranks",
        name: plural(groups.length, "step"),
        table: tableWith(types, rankRows(groups.flat())),
      },
      workView,
    ]),
  ];
}
