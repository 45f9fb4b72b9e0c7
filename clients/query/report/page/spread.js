// The other runs of an IOp's program, and where it stands among them.

// Each mark needs so many runs to differ from the next.
const SPREAD = [
  { name: "min", words: "Fastest", rank: 0, least: 2 },
  { name: "p50", words: "Median", rank: 50, least: 3 },
  { name: "p90", words: "90th percentile", rank: 90, least: 10 },
  { name: "p99", words: "99th percentile", rank: 99, least: 100 },
  { name: "max", words: "Slowest", rank: 100, least: 2 },
];

// Each scalar gives a program another fingerprint, so its label may be all that runs share.
function runsLike(iop) {
  const groupBy = (key) => {
    const group = tableOf(data[`${key}s`]).rows.find((row) => row[key] === iop[key]);
    return iop[key] != null && group?.count > 1 && { ...group, key };
  };
  return groupBy("fingerprint") || groupBy("label");
}

// The page lists the slowest runs, so it may have the very one of that rank. Else it has only the
// daemon's figure, which for a percentile is within 1%.
function markOf(group, listed, { name, words, rank }) {
  const run = listed[group.count - Math.max(1, Math.ceil((group.count * rank) / 100))];

  if (name === "max") return { words, span: group.max, iop: group.slowest };
  if (run) return { words, span: run.span, iop: run.iop };
  return { words: name === "min" ? words : `${words}, within 1%`, span: group[name] };
}

function standing(iop, group, median) {
  const change = iop.span / median - 1;

  if (group.min === group.max) return "All take the same time";
  return Math.abs(change) <= 0.01
    ? "This run is within 1% of the median"
    : `This run is ${percent(Math.abs(change))} ${change > 0 ? "longer" : "shorter"} than the median`;
}

function spreadCard(iop) {
  const group = iop?.complete && runsLike(iop);

  if (!group || group.p50 === null) return null;

  const { key } = group;
  const listed = tableOf(data.iops).rows.filter((row) => row[key] === iop[key] && row.complete);
  const { totals } = tableOf(data[`${key}s`]); // These count pruned runs too, which have no row.
  const ranked = totals.count + totals.incomplete === tableOf(data.iops).totals.count ? listed : [];
  const marks = SPREAD.filter(({ least }) => group.count >= least).map((mark) =>
    markOf(group, ranked, mark),
  );
  const alsoIs = marks.find((mark) => mark.iop === iop.iop)?.words.toLowerCase();
  const own = { ...iop, words: alsoIs ? `This run, the ${alsoIs}` : "This run" };
  const show = timesLike([group.min, group.max], "cycles", iop.span);
  const bar = (mark) => ({
    label: mark.iop == null ? mark.words : `${mark.words} · IOp ${mark.iop}`,
    figure: show(mark.span),
    parts: [{ value: mark.span, shade: mark === own ? "work" : "duration" }],
    lead: mark !== own && mark.iop != null && toIop(mark.iop),
    current: mark === own,
  });
  const all = [own, ...marks.filter((mark) => mark.iop !== iop.iop)];
  const median = markOf(group, ranked, SPREAD[1]).span;
  const which = key === "label" ? `labelled ${iop.label}` : "of its program";
  const search = { "tab.iops": "iops", "find.iops": `"${iop[key]}"`, at: "iops-tables" };
  const some = listed.length < group.count ? `the ${count(listed.length)} slowest` : "them";

  return place(
    "runs",
    card(
      `The ${plural(group.count, "run")} ${which}`,
      element("span", { class: "range" }, standing(iop, group, median)),
      bars(all.sort((a, b) => a.span - b.span).map(bar), "spread"),
      listed.length > 1 && note(link(search, `List ${some}`)),
    ),
  );
}
