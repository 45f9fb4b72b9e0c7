// The IOps whose timelines the page has.

// By number, the slowest first. Each has its `row` of `iops`, and the answers about it.
const timelines = new Map();

// The one to show until another is chosen.
let firstIop = null;

// The section that shows them. It outlasts a redrawing of the live page, and so does what the reader
// is doing in it.
let iopSection = null;

function forgetTimelines() {
  timelines.clear();
  firstIop = iopSection = null;
}

function keepTimeline(shown) {
  const all = [...timelines.set(shown.row.iop, shown).values()];

  timelines.clear();
  for (const one of all.sort((a, b) => b.row.span - a.row.span)) timelines.set(one.row.iop, one);
}

// With the model's runs on the page's clock.
function retimedGain(gain) {
  const retimed = retimerOf(gain);
  const runOf = (run) => ({
    ...run,
    span: retimed(run.span),
    rows: run.rows.map((row) => row.map((value, i) => (i === 2 ? value : retimed(value)))),
  });

  return gain?.after ? { ...gain, before: runOf(gain.before), after: runOf(gain.after) } : gain;
}

function whyUnlisted(iop, { error }) {
  if (error && error.fault !== "no-capture") return error;
  return { fault: iop < streams[0].iops ? "pruned" : "not-begun" };
}

// Gives { error } if it cannot be drawn. Without explain's section of batches, only those that count
// for this IOp can be had.
async function askTimeline(iop) {
  const [listed, explain, instructions] = await Promise.all([
    ask("iops", { iop }),
    ask("explain", { details: true, iop }),
    ask("instructions", { iop }),
  ]);
  const error = listed.rows?.length > 0 ? instructions.error : whyUnlisted(iop, listed);
  const passing = ["busy", "no-daemon", "no-server"].includes(explain.error?.fault);

  if (error || passing) return { error: error ?? explain.error };

  const origin = listed.rows[0].start;
  const batches = explain.sections?.batches ? null : await ask("batches", { iop });

  return {
    iop: since(origin, listed),
    row: tableOf(since(origin, listed)).rows[0],
    explain: since(origin, explain),
    unexplained: explain.error?.message,
    batches: since(origin, batches),
    instructions: since(origin, instructions),
    gain: data.live ? null : retimedGain(await ask("optimize", { iop })),
  };
}

// Where no IOp is stored, the history still names one.
async function loadSavedTimelines() {
  (await Promise.all(data.drawn.map(askTimeline))).filter(({ row }) => row).forEach(keepTimeline);
  firstIop = timelines.keys().next().value ?? tableOf(data.history).totals.slowest;
}
