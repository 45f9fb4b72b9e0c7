// The live page. It asks for the list of streams every second, which also tells it whether the
// daemon is there, and asks its other questions again when their stream has changed.

const POLL_MS = 1000;
const SILENT_SECONDS = 5; // After which an unanswered poll is an outage.
const GATHER_MS = 400; // Answers that come within this are drawn together.
const CALM_MS = 1500; // Nothing is redrawn until the reader has paused for so long.
const DRIFT_MS = 10000; // How often an answer is renewed that changes with the time alone.
const REST = 9; // A question rests this many times as long as it took.
const AT_ONCE = 2; // A browser has six connections, and the rest are for the poll and for IOps.
// This question reads every stored event of the range. The page does not wait for it, and past so
// many batches asks it only on request.
const REPLAYED = "causes";
const REPLAYED_BATCHES = 200000;

const givenClock = data.freq_mhz;
const report = document.getElementById("report");
let listing = null;
let outage = null;
let view = null;

// One range of one stream.
class StreamView {
  constructor(row, range) {
    Object.assign(this, { row, range, answers: {}, asked: {}, running: 0 });
    this.questions = QUESTIONS[kindOf(row)];
    this.ending = new AbortController();
    this.iops = new IopFetcher(this);
    forgetTimelines();
  }

  get closed() {
    return this.ending.signal.aborted;
  }

  // All of an IOp is wanted, though the range may hold only a part.
  ask(command, options) {
    const scope = { stream: this.row.name, ...("iop" in options ? null : this.range) };
    return askServer(command, { ...scope, ...options }, this.ending.signal);
  }

  // It differs whenever the answer may.
  versionOf(key) {
    const { events, state, stored_bytes, lost } = this.row;
    const slides = Object.values(this.range).some((end) => end && !/^@|Z$/.test(end));
    const drifts = slides || (state !== "closed" && ["history", "throughput"].includes(key));

    return [events, state, stored_bytes, lost, drifts && Math.floor(Date.now() / DRIFT_MS)].join();
  }

  holdsBackReplay() {
    return !this.wantsReplay && this.answers.sizes?.totals?.count > REPLAYED_BATCHES;
  }

  wanted() {
    const waits = !this.answers.sizes || this.holdsBackReplay();
    return Object.keys(this.questions).filter((key) => key !== REPLAYED || !waits);
  }

  askWhatIsDue() {
    for (const key of this.wanted()) {
      const { version, restsUntil = 0 } = this.asked[key] ?? {};

      if (
        this.running < AT_ONCE &&
        version !== this.versionOf(key) &&
        restsUntil <= performance.now()
      )
        this.renew(key);
    }
  }

  async renew(key) {
    const began = performance.now();
    const asked = (this.asked[key] = { version: this.versionOf(key), restsUntil: Infinity });

    this.running++;

    const answer = await ask(...this.questions[key]);
    const took = performance.now() - began;
    if (this.closed) return;
    if (isOutage(answer.error)) return noteOutage(answer.error);
    this.running--;
    asked.restsUntil = performance.now() + REST * took;
    if (answer.error?.fault === "busy")
      this.asked[key] = { restsUntil: performance.now() + POLL_MS };
    else this.keep(key, answer);
    this.askWhatIsDue();
    if (this.running === 0) this.drawWhenCalm();
    else this.timer ??= setTimeout(() => this.drawWhenCalm(), GATHER_MS);
  }

  keep(key, answer) {
    this.undrawn ||= JSON.stringify(answer) !== JSON.stringify(this.answers[key]);
    this.answers[key] = answer;
  }

  lacks() {
    return this.wanted().filter((key) => !this.answers[key]);
  }

  // The reader waits for first answers, and only a drag would be spoilt by them.
  drawWhenCalm() {
    const worth = this.answers.history || this.lacks().length === 0;

    clearTimeout(this.timer);
    this.timer = null;
    if (!this.closed && this.undrawn && worth && (this.whole ? isCalm() : !pressed)) this.draw();
  }

  // Only now do the answers replace those that the page shows.
  becomeData() {
    const { row, range } = this;

    if (this.holdsBackReplay()) delete this.answers[REPLAYED];

    const messages = Object.entries(this.answers).flatMap(([key, answer]) =>
      messagesOf(key, answer),
    );

    for (const key of Object.values(QUESTIONS).flatMap(Object.keys)) data[key] = this.answers[key];
    Object.assign(data, {
      made: Date.now(),
      freq_mhz: givenClock || (row.freq_mhz ?? 0),
      filtered: Boolean(range.since || range.until),
      warnings: [...new Set(messages)],
      batch_size: null,
      files: [],
    });
    streams.splice(0, 1, { ...row, ...inputFor(row.name), name: visible(row.name) });
    if (!this.drawn) offerUnits();
  }

  // Over a long history the tables take a while, and the history and its IOps do not wait for them.
  contents() {
    const whole = REPORTS[kindOf(this.row)](streams[0]);
    const { History, "Slowest IOps": iops } = whole.sections;

    if (this.lacks().every((key) => key === REPLAYED)) return whole;
    return {
      ...whole,
      figures: () => box("card spaced awaited", note("Adding up the figures…")),
      sections: { History, "Slowest IOps": iops },
      omissions: ["The answers that have yet to come."],
    };
  }

  async draw() {
    this.becomeData();

    const contents = this.contents();
    keepingPositions(() =>
      render({
        ...contents,
        kind: joined([!data.of_files && this.row.state, contents.kind], " · ").join(""),
        before: streamsLink(),
        notices: [kindOf(this.row) === "events" && troubleNote(this.row), rangeNote(this.range)],
      }),
    );
    refreshReaders(["#answers"]);
    report.classList.remove("outdated");
    if (!this.drawn) returnToView();
    Object.assign(this, { drawn: true, undrawn: false, whole: this.lacks().length === 0 });

    const { whole } = this;
    await this.iops.fetchSlowest();
    if (whole && !this.closed) report.removeAttribute("aria-busy");
  }
}

function causesNote() {
  const request = () => {
    Object.assign(view, { wantsReplay: true, whole: false });
    view.askWhatIsDue();
    view.draw();
  };
  const words = "To tell these batches by their cause, the daemon reads every event of the range. ";

  return (
    !data[REPLAYED] &&
    element(
      "p",
      { id: "causes-note", class: "callout" },
      words,
      view.holdsBackReplay() ? button("ask-causes", "Read them", request) : "It is at work.",
    )
  );
}

// The page asks whatever might have an answer, and leaves out what has none.
function messagesOf(key, { error, warnings }) {
  const matters = ({ code }) => key === "top" || !["empty", "several-models"].includes(code);

  if (error) return error.fault === "no-capture" ? [] : [error.message];
  if (key === "throughput") return []; // They are true of its card alone, which shows them.
  return warnings.filter(matters).map(({ message }) => message);
}

// The input without a name stands for any stream of the daemon's.
function inputFor(name) {
  const input = data.inputs.find((one) => one.name === name) ?? data.inputs.at(-1);
  return { ...input, options: input.options.map((word) => (word === "" ? name : word)) };
}

let pressed = false;
let lastAct = -Infinity;
let lastMove = null;

const isCalm = () =>
  !pressed && performance.now() - lastAct > CALM_MS && getSelection().type !== "Range";

for (const name of ["pointerdown", "pointerup", "pointercancel", "keydown", "wheel", "touchmove"])
  addEventListener(name, () => (lastAct = performance.now()), { capture: true, passive: true });
for (const name of ["pointerdown", "pointerup", "pointercancel", "pointermove"])
  addEventListener(name, (event) => (pressed = event.buttons > 0), true);
addEventListener("pointermove", (event) => (lastMove = event), true);
addEventListener("keydown", () => (lastMove = null), true);

// A redrawing keeps how far each table is scrolled, the caret, and the column under the mouse.
function keepingPositions(redraw) {
  const scrolled = [...report.querySelectorAll(".scroll > [id]")].map(({ id, parentNode }) => ({
    id,
    left: parentNode.scrollLeft,
    top: parentNode.scrollTop,
  }));
  const { selectionStart, selectionEnd } = document.activeElement;
  const chart = lastMove?.pointerType === "mouse" && report.querySelector(".chart:hover")?.id;

  redraw();
  for (const { id, left, top } of scrolled)
    document.getElementById(id)?.parentNode.scrollTo(left, top);
  if (selectionStart != null)
    document.activeElement.setSelectionRange?.(selectionStart, selectionEnd);
  if (!chart) return;

  const { clientX, clientY, pointerType } = lastMove;
  const move = new PointerEvent("pointermove", { clientX, clientY, pointerType });
  document.getElementById(chart)?.dispatchEvent(move);
}

// After a change of range the reader stays where they are, and else goes where the address says.
let blank = true;
function returnToView() {
  if (blank) showPlace();
  blank = false;
}

function closeView() {
  view?.ending.abort();
  view = null;
}

function showWithoutView(show) {
  closeView();
  keepingPositions(show);
  if (!blank) showPlace(null); // The page has shrunk, and the address must keep its place.
  blank = true;
  report.classList.remove("outdated");
  report.removeAttribute("aria-busy");
}

function noteOutage(error) {
  if (outage?.message !== error.message) showWithoutView(() => showOutage(error));
  outage = error;
}

// A stream that has fewer records than before was deleted, and another has its name.
function showStream(row, range) {
  const same = view?.row.name === row.name && view.row.events <= row.events;

  if (!same || JSON.stringify(range) !== JSON.stringify(view.range)) {
    if (!same) showWithoutView(() => showPlain(visible(row.name), "Asking the daemon…"));
    closeView();
    view = new StreamView(row, range);
    report.classList.toggle("outdated", same);
    report.setAttribute("aria-busy", true);
  }
  view.undrawn ||= row.state !== view.row.state;
  view.row = row;
  view.askWhatIsDue();
}

function showWhatIsChosen() {
  const name = choice("stream");
  const range = { since: choice("since") || null, until: choice("until") || null };
  const row = listing?.rows.find((stream) => stream.name === name);

  if (outage || !listing) return;
  if (row) showStream(row, range);
  else if (name === null) showWithoutView(() => showStreams(listing));
  else showWithoutView(() => showPlain(visible(name), "The daemon has no stream of this name."));
}

// It counts ticks, so that time in which the page itself was busy is not held against the daemon.
function timeSilence() {
  const silent = { fault: "no-daemon", message: `No answer has come for ${SILENT_SECONDS} s` };
  let seconds = 0;

  return setInterval(() => ++seconds === SILENT_SECONDS && noteOutage(outage ?? silent), 1000);
}

let silence = null;

async function poll() {
  silence ??= timeSilence();

  const answer = await askServer("streams", {});
  const returns = outage || !listing;
  if (answer.error?.fault === "busy") return;
  clearInterval(silence);
  silence = null;
  if (answer.error) return noteOutage(answer.error);
  if (!listing && answer.rows.length === 1 && !chosen.has("stream")) {
    chosen.set("stream", answer.rows[0].name);
    history.replaceState(history.state, "", `#${chosen}`);
  }
  [listing, outage] = [answer, null];
  if (returns || view || isCalm()) showWhatIsChosen();
  view?.drawWhenCalm();
  if (view?.drawn) view.iops.renewChosen();
}

// A hidden tab asks nothing.
async function followDaemon() {
  const pause = () =>
    new Promise((resolve) => {
      document.onvisibilitychange = resolve;
      if (!document.hidden) setTimeout(resolve, POLL_MS);
    });

  follow(document.getElementById("contents"), showWhatIsChosen);
  for (;;) {
    await poll();
    await pause();
  }
}

followDaemon();
