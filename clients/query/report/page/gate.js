// The verdict of a comparison's gate, and the figures that it judged.

const FAILURES_SHOWN = 12;

// Of IOps, each kind is judged, and where they overlap their sum. Of spans, each row of the main
// table is, and the steps. Each becomes a row that says what it is.
function judgedRows() {
  const rowsOf = (section, figure, whatOf) => {
    const table = tableOf(data.compare, section);
    const [delta, change] = ["delta", "ratio"].map((name) =>
      `${figure}_${name}` in table.types ? `${figure}_${name}` : name,
    );

    return table.rows.map((row) => ({
      ...row,
      what: whatOf(row),
      type: table.types[figure],
      before: row[delta] === null ? null : row[figure] - row[delta],
      after: row[figure],
      change: row[change] === null ? null : row[change] - 1,
      isGroup: section === "main" || section === "iops",
      lead: section === "iops" && toKind(row),
    }));
  };
  const whole = tableOf(data.compare);
  const keys = whole.columns.slice(0, whole.columns.indexOf("stream"));
  const { measure } = whole.totals;
  const ofWhole = (row) =>
    keys.map((key) => row[key] ?? UNNAMED).join(" · ") ||
    (data.on && measure !== "latency" ? "a span" : `the ${measure}`);

  return [
    ...rowsOf("main", judgedFigure(whole), ofWhole),
    ...rowsOf("iops", "total", kindName),
    ...rowsOf("sum", "total", () => "all IOps together"),
    ...rowsOf("steps", "time", () => "a step"),
  ];
}

function failures() {
  const { absent } = tableOf(data.compare).totals;

  return judgedRows().filter(
    (row) => row.status === "regression" || (absent > 0 && row.status === "absent" && row.isGroup),
  );
}

const failedRuns = () => [...new Set(failures().map((row) => row.stream))];

// Null for the baseline, and where the gate's answer does not tell the runs apart.
function verdictOn(name) {
  const { regressions, incomplete } = tableOf(data.compare).totals;
  const rows = judgedRows().filter((row) => row.stream === name && row.isGroup && "status" in row);
  const judged = rows.filter((row) => ["same", "faster", "slower"].includes(row.status));
  const unjudged = rows.filter((row) => row.status === "absent" || row.status === null);

  if (failedRuns().includes(name)) return "fails";
  if (regressions == null || incomplete > 0 || name === baseline.name) return null;
  return judged.length === 0 ? "not judged" : unjudged.length > 0 ? "partly judged" : "passes";
}

function gateTile(whole) {
  const { regressions, judged, absent, incomplete } = whole.totals;
  const failed = regressions > 0 || absent > 0 || incomplete > 0;
  const runs = candidates.length > 1 ? failedRuns() : [];
  const reasons = [
    regressions != null &&
      `${count(regressions)} of ${count(judged)} grew by over ${percent(data.fail_above)}` +
        (data.on ? ` on ${data.on}` : ""),
    absent > 0 && `${count(absent)} absent`,
    incomplete > 0 && `${count(incomplete)} incomplete`,
    runs.length > 0 && `in ${runs.join(", ")}`,
  ];
  const verdict = reasons.filter(Boolean).join(", ");

  if (data.unjudged) return tile("Gate", "Cannot judge", "so it does not pass", "costly");
  return (
    (regressions != null || absent != null) &&
    tile("Gate", failed ? "Fails" : "Passes", verdict, failed ? "costly" : "good")
  );
}

function failuresCard() {
  if (data.unjudged)
    return card(
      "Why the gate cannot judge",
      null,
      element("p", { class: "verdict" }, capital(visible(data.unjudged))),
    );

  const rows = failures().sort((a, b) => (b.change ?? Infinity) - (a.change ?? Infinity) || 0);
  const bar = (row) => {
    const show = (value) => time(value, row.type, row.before);
    const words = [
      candidates.length > 1 && row.stream,
      row.what,
      data.on ?? (row.lead && "median"),
    ];

    return {
      label: words.filter(Boolean).join(" · "),
      parts: [{ value: row.change ?? 0, shade: "timeout" }],
      figure:
        row.status === "absent"
          ? "absent"
          : `${show(row.before)} to ${show(row.after)} · ${signed(row.change, percent)}`,
      lead: (row.lead || candidates.length > 1) && { ...row.lead, with: row.stream },
    };
  };

  return (
    rows.length > 0 &&
    card(
      "What failed the gate",
      null,
      bars(rows.slice(0, FAILURES_SHOWN).map(bar), "failures"),
      rows.length > FAILURES_SHOWN &&
        note(`And ${count(rows.length - FAILURES_SHOWN)} more, which the tables mark.`),
    )
  );
}
