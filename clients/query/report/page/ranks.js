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
const hasSeveralSites = (steps) => grouped(steps.rows, siteName).size > 1;

function rankRows(rows) {
  return [...grouped(rows, siteName).values()].map((own) => {
    const slowest = own.filter((row) => row.rank != null && row.slowest_rank === row.rank);

    return {
      rank: own[0].rank,
      device: own[0].device,
      steps: own.length,
      ...Object.fromEntries(RANK_TIMES.map((name) => [name, sum(own, (row) => row[name])])),
      times_slowest: own[0].slowest_rank === undefined ? null : slowest.length,
      slowest_by: slowest.length > 0 ? sum(slowest, (row) => row.slowest_by) : null,
    };
  });
}

// The bar is the step's whole duration, since that is what makes a straggler.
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
  const straggler = one ? one[0].slowest_rank : steps.totals.straggler;
  const show = timesLike(
    rows.map((row) => row.duration),
    steps.types.duration,
  );
  const longest = new Set(
    sorted(rows, { name: "duration", direction: -1 }).slice(0, MOST_RANK_BARS),
  );
  const drawn = rows.filter((row) => longest.has(row));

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
    drawn.length < rows.length && note(`The ${drawn.length} longest; the table has them all.`),
  );
}

function lagChart(steps, groups) {
  const type = steps.types.duration;
  const show = timesLike(
    groups.map(([row]) => row.slowest_by),
    type,
  );
  const column = ([row]) => ({
    label: `${row.step ?? ""}`,
    parts: [
      {
        value: row.slowest_by,
        shade: row.slowest_rank === steps.totals.straggler ? "timeout" : "starved",
      },
    ],
    lines: () => [
      stepName(row.step),
      row.slowest_rank === null
        ? "no rank is the slowest"
        : `rank ${row.slowest_rank} is the slowest, by ${show(row.slowest_by)}`,
    ],
    lead: toStep(row),
    leadName: "Show its ranks",
  });

  return card(
    "The slowest rank's lag behind the quickest",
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
    times_slowest: "integer",
    slowest_by: type,
  };

  return [
    place(
      "side-by-side",
      live(() => sideBySide(steps, groups)),
    ),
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
