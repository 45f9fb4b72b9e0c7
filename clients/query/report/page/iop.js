// The IOp that `iop` names: its budget, its timeline, and what follows from them.

function chosenIop() {
  const wanted = choice("iop");

  if (/^\d{1,15}$/.test(wanted)) return Number(wanted);
  dependOn("#first");
  return firstIop;
}

// What of this IOp did not fit on the page.
function omissionsOf(shown) {
  const cutFrom = (run) => (run ? run.batches - run.rows.length : 0);

  return [
    [omittedFrom(shown.instructions), "instruction"],
    [
      omittedFrom(shown.batches) + omittedFrom(shown.explain, "batches"),
      "PBS batch",
      "PBS batches",
    ],
    [
      omittedFrom(shown.explain, "critical_segments"),
      "segment of the critical path",
      "segments of the critical path",
    ],
    [
      cutFrom(shown.gain?.before) + cutFrom(shown.gain?.after),
      "batch of the model",
      "batches of the model",
    ],
  ]
    .filter(([omitted]) => omitted > 0)
    .map((what) => `The timeline of IOp ${shown.row.iop} leaves out its last ${plural(...what)}.`);
}

const warningsOf = (shown) => ownWarnings(shown.explain, shown.batches, shown.instructions);

// An instruction is drawn from its Issue to its Retire, so one that lacks either cannot be.
function untimedNote({ row, instructions }, slices) {
  const untimed = row.instructions - slices.instructions.length - omittedFrom(instructions);
  const reason = instructions.error
    ? `: ${visible(instructions.error.message)}`
    : ", for lack of a Retire in the trace.";

  return (
    untimed > 0 &&
    element(
      "p",
      { id: "untimed", class: "callout" },
      `${count(untimed)} of its ${plural(row.instructions, "instruction")} cannot be drawn${reason}`,
    )
  );
}

function timelineCard(shown, slices) {
  const { row, gain } = shown;

  if (slices.tracks.every((track) => track.slices.length === 0))
    return card(
      nameOf(row),
      null,
      untimedNote(shown, slices) || note("The trace has no batch and no instruction of it."),
      warningsOf(shown),
    );

  const ends = slices.tracks.map((track) => greatest(track.slices, (slice) => slice.end));
  const length = Math.max(row.span ?? Math.max(...ends), gain?.before?.span ?? 0);
  const timeline = new Timeline(slices.tracks, length);
  const toggle = () => choose({ path: choice("path") === "off" ? null : "off" });
  const mark = follow(
    button("mark", "Critical path", toggle, { title: "Fade what is not on it" }),
    (node) => node.setAttribute("aria-pressed", choice("path") !== "off"),
  );
  const shared = slices.tracks.some((track) => track.slices.some((slice) => slice.foreign));

  return card(
    `Timeline of ${nameOf(row)}`,
    timeline.controls(mark),
    live(() => [budgetTimes(shown), queueingNote(slices, shown.explain)]),
    untimedNote(shown, slices),
    timeline.withInspector(),
    legend({
      "on the critical path": "critical",
      wait: "timeout",
      "full batch": "full",
      "other batch": "work",
      ...(shared && { "another IOp's work": "foreign" }),
      ...(slices.stalls.rows.length > 0 && { "stalled for another board": "filling" }),
      ...(gain?.after && { "batch on the model": "model" }),
    }),
    omissionsOf(shown).map((line) => note(line)),
    warningsOf(shown),
  );
}

// An IOp that the page names, but has no room to draw.
function undrawnIop(number) {
  const row = tableOf(data.iops).rows.find((iop) => iop.iop === number);
  const facts = row && [
    `span ${time(row.span)}`,
    plural(row.instructions, "instruction"),
    plural(row.batches, "batch", "batches"),
    plural(row.timeouts, "timeout"),
  ];

  const content = card(
    nameOf(row ?? { iop: number }),
    null,
    facts && element("p", { class: "verdict" }, facts.join(" · ")),
    element(
      "p",
      { class: "lead" },
      "This page has no timeline of it. If its events are stored, this writes one:",
    ),
    command(iopReportCommand(streams[0], number)),
  );

  return [place("iop", content), spreadCard(row)];
}

function iopView() {
  const shown = timelines.get(chosenIop());

  dependOn(`#iop ${chosenIop()}`);
  if (chosenIop() == null) return note("There is none in this range.");
  if (!shown) return data.live ? awaitedIop(chosenIop()) : live(() => undrawnIop(chosenIop()));
  if (data.live) chosen.set("iop", shown.row.iop); // Another may be the slowest tomorrow.

  const slices = (shown.slices ??= new IopSlices(shown));
  const queued = slices.batches.some((batch) => batch.iop !== shown.row.iop);
  const advice = () =>
    shown.unexplained
      ? card("Not explained", null, note(visible(shown.unexplained)))
      : adviceCard(slices, shown.explain);

  return [
    place("iop", timelineCard(shown, slices)),
    live(() =>
      box(
        "pair",
        advice(),
        data.live && !shown.gain
          ? optimizeCard(shown)
          : gainCard(slices, shown.gain, queued || queueingOf(slices, shown.explain).time > 0),
      ),
    ),
    live(() => (dependOn("#answers"), spreadCard(shown.row))),
    explanationTables(slices, shown.explain),
  ];
}

function budgetsCard() {
  dependOn("#timelines");
  return (
    timelines.size > 0 &&
    card(
      "Time budget of the PBS unit",
      legend(PARTS),
      live(budgetBars),
      timelines.size > BUDGET_BARS &&
        note("The three slowest, then the slowest of each program. The table of IOps has more."),
    )
  );
}

const slowestIops = () =>
  (data.live ? streams[0].iops > 0 : firstIop != null) &&
  (iopSection ??= [live(budgetsCard), live(iopView)]);
