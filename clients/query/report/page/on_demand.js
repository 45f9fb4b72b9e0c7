// The live page fetches an IOp when it is chosen, and optimises it when asked to.

const TIMELINES_KEPT = 24;

function showFirst(iop) {
  firstIop = iop;
  refreshReaders(["#first"]);
}

class IopFetcher {
  constructor(view) {
    this.view = view;
    this.fetches = new Map(); // By number, the oldest first: a promise.
    this.failures = new Map(); // By number: an error.
    this.listed = new Set(); // Those that the budgets need.
  }

  fetch(iop) {
    if (!this.fetches.has(iop)) this.fetches.set(iop, this.fetchAnew(iop));
    return this.fetches.get(iop);
  }

  async fetchAnew(iop) {
    const shown = await askTimeline(iop);

    if (this.view.closed) return;
    if (isOutage(shown.error)) return noteOutage(shown.error);
    if (shown.error) this.failures.set(iop, shown.error);
    else keepTimeline(shown);
    this.forgetOldest();
    refreshReaders(["#timelines", `#iop ${iop}`]);
  }

  forget(iop) {
    for (const known of [this.fetches, this.failures, timelines]) known.delete(iop);
  }

  forgetOldest() {
    const spare = [...this.fetches.keys()].filter(
      (iop) => !this.listed.has(iop) && iop !== chosenIop() && iop !== firstIop,
    );
    for (const iop of spare.slice(0, -TIMELINES_KEPT)) this.forget(iop);
  }

  // The slowest, then the next two and the slowest of each main program, as the budgets list them.
  async fetchSlowest() {
    const firsts = (answer, column, most) =>
      (answer?.rows ?? []).slice(0, most).map((row) => row[column]);
    const wanted = [
      data.history?.totals?.slowest,
      ...firsts(data.iops, "iop", 3),
      ...firsts(data.fingerprints, "slowest", BUDGET_BARS - 3),
    ];

    this.listed = new Set(wanted.filter((iop) => iop != null));
    for (const iop of this.listed) {
      if (firstIop === null) showFirst(iop);
      await this.fetch(iop);
      if (this.view.closed) return;
      if (timelines.has(iop) && this.failures.has(firstIop)) showFirst(iop);
    }
  }

  // The chosen IOp may have begun, or run on, since it was fetched.
  async renewChosen() {
    const iop = chosenIop();
    const [shown, failure] = [timelines.get(iop), this.failures.get(iop)];

    if (this.renewing || (shown ? shown.row.complete : !failure || failure.fault === "pruned"))
      return;
    this.renewing = true;

    const { rows } = await ask("iops", { iop });
    const same = JSON.stringify(rows) === JSON.stringify(shown?.iop.rows);
    if (!this.view.closed && rows?.length > 0 && !same && failure?.fault !== "limit" && isCalm()) {
      this.failures.delete(iop);
      await this.fetchAnew(iop);
    }
    this.renewing = false;
  }
}

function failureWords(number, { fault, message }) {
  const { iops } = streams[0];

  if (fault === "pruned")
    return "Nothing is left of it to draw: its events have been pruned, or were never recorded. The history still counts it.";
  if (fault === "not-begun")
    return `It has not begun. The stream has had ${plural(iops, "IOp")}, numbered from 0.`;
  return `It cannot be drawn: ${visible(message)}.`;
}

// What stands in for a timeline until it has come, or if it cannot.
function awaitedIop(number) {
  const failure = view.iops.failures.get(number);
  const words = failure ? failureWords(number, failure) : "Fetching its timeline…";
  const content = card(`IOp ${number}`, null, element("p", { class: "lead" }, words));

  view.iops.fetch(number);
  return place("iop", fill(content, failure ? null : { "aria-busy": true }, []));
}

function optimizeCard(shown) {
  const optimize = async () => {
    const asking = view;

    if (shown.optimizing) return;
    shown.optimizing = true;
    refreshReaders(["#gain"]);

    const gain = await ask("optimize", { iop: shown.row.iop });
    if (asking.closed) return;
    Object.assign(shown, { optimizing: false, notOptimized: gain.error?.message });
    if (gain.error) return refreshReaders(["#gain"]);
    Object.assign(shown, { gain: retimedGain(gain), slices: null });
    refreshReaders([`#iop ${shown.row.iop}`]);
    view.draw();
  };

  dependOn("#gain");
  return place(
    "gain",
    card(
      "What could be won",
      null,
      element(
        "p",
        { class: "verdict" },
        "The optimiser can look for a faster program with the same results, on the model.",
      ),
      button("optimize", shown.optimizing ? "Searching…" : "Optimise this IOp", optimize, {
        "aria-busy": Boolean(shown.optimizing),
      }),
      shown.notOptimized && note(`Not tried: ${visible(shown.notOptimized)}.`),
    ),
  );
}
