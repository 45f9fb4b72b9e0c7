// What would make one IOp faster.

// The time that its critical path spends in other IOps' work, and whose that is.
function queueingOf(slices, explain) {
  const theirs = slices.segments.filter((_, i) => slices.path[i].foreign);

  return {
    time: tableOf(explain, "critical_path").totals.queued ?? sum(theirs, (one) => one.duration),
    iops: [...new Set(theirs.map((segment) => segment.iop))],
  };
}

function queueingNote(slices, explain) {
  const { time: queued, iops } = queueingOf(slices, explain);
  const { span } = slices.iop;

  return (
    queued > 0 &&
    element(
      "p",
      { id: "queueing", class: "callout" },
      element("b", null, "Queueing. "),
      `${time(queued, "cycles", span)} of the critical path, ${percent(queued / span)}, is the work of `,
      iops.length > 0 ? joined(iops.map(iopLink), ", ") : "other IOps",
      ", which ran at the same time. The budget counts their batches too.",
    )
  );
}

function adviceItem(row, slices, show) {
  const wait = slices.timeouts.find((timeout) => timeout.batch === row.batch)?.slice;
  const lead = slices.to(wait);
  const flush = row.saving !== null;
  const remarks = [
    `batch ${row.batch}`,
    row.index !== null && `no. ${row.index}`,
    row.index === null && row.occurrence > 0 && `occurrence ${row.occurrence}`,
  ];
  const content = [
    element(
      "b",
      { class: flush ? "good" : "costly" },
      show(flush ? -row.saving : row.timeout_lost),
    ),
    element(
      "span",
      null,
      flush ? "Add a flush to " : `${capital(row.action)}: `,
      code(row.insn ?? "its last PBS"),
    ),
    element("small", null, remarks.filter(Boolean).join(", ")),
  ];

  return withoutTabStops(
    element("li", null, lead ? link(lead, content) : element("div", null, content)),
  );
}

function adviceCard(slices, explain) {
  const { rows, totals, omitted } = tableOf(explain, "advice");
  const whole = tableOf(explain).totals;
  const { span } = slices.iop;
  const like = (value) => time(value, "cycles", span);
  const show = timesLike(
    rows.map((row) => row.timeout_lost),
    "cycles",
    span,
  );
  const saving =
    totals.saving > 0 &&
    `${plural(totals.flushes, "flush", "flushes")} would save ${like(totals.saving)}, ${percent(totals.saving / span)}`;
  const bound =
    whole.lower_bound > 0 &&
    `No schedule of its ${count(whole.live_pbs ?? whole.pbs)} live PBS takes fewer than ` +
      `${plural(whole.min_batches, "batch", "batches")} or ${like(whole.lower_bound)}; ` +
      `this one takes ${count(slices.batchCount)} and ${like(span)}.`;
  const nothing =
    whole.time == null
      ? "The trace does not hold enough of this IOp to advise on."
      : totals.saving == null
        ? "The events contradict the parameters, so there is no advice."
        : "No batch of its own lost time to a timeout.";
  const items = rows.slice(0, ROWS_AT_FIRST).map((row) => adviceItem(row, slices, show));
  const more = omitted + rows.length - items.length;

  return card(
    "Advice",
    saving && element("span", { class: "range" }, saving),
    rows.length > 0
      ? scroller("Advice", element("ol", { id: "advice", class: "advice" }, items))
      : element("p", { class: "lead" }, nothing),
    more > 0 && note(`${plural(more, "smaller piece", "smaller pieces")} of advice left out.`),
    bound && note(bound),
  );
}
