// The other runs of an IOp's program, and where it stands among them.

const SPREAD = {
  min: "Fastest",
  p50: "Median",
  p90: "90th percentile",
  p99: "99th percentile",
  max: "Slowest",
};
const PERCENTILE_ERROR = 0.01;

// Each scalar gives a program another fingerprint, so its label may be all that runs share.
function runsLike(iop) {
  const groupBy = (key) => {
    const group = tableOf(data[`${key}s`]).rows.find((row) => row[key] === iop[key]);
    return iop[key] != null && group?.count > 1 && { ...group, key };
  };
  return groupBy("fingerprint") || groupBy("label");
}

// Another run that takes this long, if the page lists one. One that it draws is the best.
function runTaking(span, listed) {
  const near = listed.filter((row) => Math.abs(row.span - span) <= span * PERCENTILE_ERROR);
  const drawn = near.filter((row) => timelines.has(row.iop));

  return greatestBy(drawn.length > 0 ? drawn : near, (row) => -Math.abs(row.span - span))?.iop;
}

function standing(iop, group) {
  const change = iop.span / group.p50 - 1;

  return Math.abs(change) <= PERCENTILE_ERROR
    ? "This run is within 1% of the median"
    : `This run is ${percent(Math.abs(change))} ${change > 0 ? "longer" : "shorter"} than the median`;
}

function spreadCard(iop) {
  const group = iop?.complete && runsLike(iop);

  if (!group || group.p50 === null) return null;

  const { key } = group;
  const listed = tableOf(data.iops).rows.filter((row) => row[key] === iop[key] && row.complete);
  const others = listed.filter((row) => row.iop !== iop.iop);
  const show = timesLike([group.min, group.max], "cycles", iop.span);
  const bar = (label, value, shade) => ({ label, figure: show(value), parts: [{ value, shade }] });
  const marks = Object.entries(SPREAD)
    .filter(([name]) => group.count >= ({ p50: 3, p90: 10, p99: 100 }[name] ?? 0))
    .map(([name, words]) => {
      const run = name === "max" ? group.slowest : runTaking(group[name], others);
      const leads = run != null && run !== iop.iop;

      return {
        ...bar(leads ? `${words} · IOp ${run}` : words, group[name], "duration"),
        lead: leads && toIop(run),
      };
    });
  const shorter = marks.filter(({ parts }) => parts[0].value <= iop.span).length;
  const search = { "tab.iops": "iops", "find.iops": `"${iop[key]}"`, at: "iops-tables" };

  marks.splice(shorter, 0, {
    ...bar(`This run · IOp ${iop.iop}`, iop.span, "work"),
    current: true,
  });
  return place(
    "runs",
    card(
      `The ${plural(group.count, "run")} ${key === "label" ? `labelled ${iop.label}` : "of its program"}`,
      element("span", { class: "range" }, standing(iop, group)),
      bars(marks, "spread"),
      others.length > 0 &&
        note(
          link(
            search,
            listed.length < group.count ? `List the ${count(listed.length)} slowest` : "List them",
          ),
        ),
    ),
  );
}
