// What the optimiser could win. Every saving is the model's run of one program less the model's run
// of another; the measured time is there only to show how far the model can be trusted.

const MODEL_RUNS = { before: "Model, as it is", after: "Model, optimised" };
const MODEL_TOLERANCE = 0.05;

const savingOf = (gain) => (gain?.after ? 1 - gain.after.span / gain.before.span : null);

function modelTracks(gain) {
  const slicesOf = (run) =>
    gain[run].rows.flatMap(([start, service, size, lost], i) => {
      const facts = () => ["on the model, not measured"];
      const batch = { id: `${run}${i}`, start, end: start + service, shade: "model", facts };
      const wait = { id: `${run}-w${i}`, start: start - lost, end: start, shade: "timeout", facts };

      return [
        { ...batch, label: `batch ${i}: ${size} PBS`, brief: `${size}` },
        ...(lost > 0 ? [{ ...wait, label: `batch ${i} waits for the timer`, brief: "wait" }] : []),
      ];
    });

  return gain?.after
    ? Object.entries(MODEL_RUNS).map(([run, name]) => ({ name, slices: slicesOf(run) }))
    : [];
}

function gainCaveats(iop, gain, queued) {
  const error = gain.before.span / iop.span - 1;
  const off =
    Math.abs(error) < 0.001
      ? "The model's run of the same program is within 0.1% of the measured one"
      : `The model's run of the same program is ${percent(Math.abs(error))} ${error < 0 ? "shorter" : "longer"} than the measured one`;

  return [
    queued
      ? `${off}; it runs the IOp alone, and this one shared the machine.`
      : Math.abs(error) > MODEL_TOLERANCE
        ? `${off}, so doubt the saving: the model may not be of this machine, which calibrate can fit and --params name.`
        : `${off}.`,
    !gain.own_order &&
      (gain.searched_iop === iop.iop
        ? "The trace hides the program's order, so the model ran it in Issue order."
        : `The trace hides the program's order, so the model ran it in Issue order, as IOp ${gain.searched_iop} had it.`),
    gain.dead > 0 && `It drops ${plural(gain.dead, "operation")} that no result needs.`,
    gain.cut_short && "The search ran out of time; the command does all of it.",
  ].filter(Boolean);
}

// A set of parameters has a clock of its own, and the page's times are on the stream's.
function optimizeCommand(iop, options = data.params ? ["--params", data.params] : []) {
  const clock = options.includes("--params") ? ["--set", `freq_mhz=${data.freq_mhz}`] : [];
  const input = [...inputOf(streams[0], ["--programs", "--type-from"]), "--iop", `${iop}`];

  return `hputrace-tune optimize ${shellWords([...input, ...options, ...clock, "-o", `iop${iop}.asm`])}`;
}

function gainCard({ iop, batchCount }, gain, queued) {
  const title = "What could be won";
  const searched = gain?.after && !gain.own_order ? gain.searched_iop : iop.iop;
  const optimize = (options) => command(optimizeCommand(searched, options));

  if (!gain) return null;
  if (gain.refused)
    return place(
      "gain",
      card(
        title,
        null,
        element("p", { class: "lead" }, `Not tried: ${visible(gain.refused)}.`),
        gain.only_here && optimize(),
      ),
    );

  const { before, after } = gain;
  const show = timesLike([iop.span, before.span, after.span], "cycles", iop.span);
  const bar = (label, value, batches, shade) => ({
    label,
    figure: `${show(value)}, ${plural(batches, "batch", "batches")}`,
    parts: [{ value, shade }],
  });
  const verdict =
    after.span < before.span
      ? [
          element(
            "b",
            { class: "good" },
            `${show(before.span - after.span)}, ${percent(savingOf(gain))}`,
          ),
          " on the model. No board has run this program.",
        ]
      : "This search found no program that is faster on the model.";

  return place(
    "gain",
    card(
      title,
      null,
      element("p", { class: "verdict" }, verdict),
      bars([
        bar("Measured", iop.span, batchCount, "work"),
        bar(MODEL_RUNS.before, before.span, before.batches, "model"),
        bar(MODEL_RUNS.after, after.span, after.batches, "model"),
      ]),
      note(gainCaveats(iop, gain, queued).join(" ")),
      after.span < before.span && [
        optimize(gain.options),
        note(
          "The file's head says whether it is safe to load, or needs ",
          code("--operands"),
          ".",
        ),
      ],
    ),
  );
}

function gainTable(timelines) {
  const rows = [...timelines.values()]
    .filter(({ gain }) => gain?.after)
    .map(({ row, gain }) => ({
      iop: row.iop,
      label: row.label,
      measured: row.span,
      model_as_it_is: gain.before.span,
      model_optimised: gain.after.span,
      saving: savingOf(gain),
    }));
  const times = { measured: "cycles", model_as_it_is: "cycles", model_optimised: "cycles" };

  return tableWith({ iop: "integer", label: "text", ...times, saving: "share" }, rows);
}
