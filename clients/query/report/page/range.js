// The range of history that the live page is about. `since` and `until` are as on the command line.

const RECENT = { "10m": "10 min", "1h": "Hour", "1d": "Day", "7d": "Week", "365d": "Year" };
const LEAST_DRAG = 6; // Pixels.

// The IOp that was chosen may lie outside it.
const toRange = (since, until) => ({ since, until, iop: null, pick: null, zoom: null });

// From one moment of the axis to just before another.
const toMoments = (axis, from, to) =>
  toRange(axis.spell(Math.max(0, from)), axis.spell(Math.max(0, from, to - 1)));
const toSteps = (axis, first, last = first) =>
  toMoments(axis, axis.starts[first], axis.starts[last] + axis.step);

function rangeWords({ since, until }) {
  const words = (end) => visible(end.replace(/^(\d{4}-.{5})T(.*?)(\.0*|\.9*)?Z$/, "$1 $2 UTC"));

  if (/^\d+[a-z]+$/.test(since) && !until)
    return `the last ${RECENT[since]?.toLowerCase() ?? since}`;
  return [since && `from ${words(since)}`, until && `until ${words(until)}`]
    .filter(Boolean)
    .join(" ");
}

const rangeNote = (range) =>
  (range.since || range.until) &&
  element(
    "p",
    { id: "range", class: "callout spaced" },
    `Only ${rangeWords(range)}. `,
    link(toRange(null, null), "Show all of the stream"),
  );

// The ends that the address asks for, as far as they can be read here; else those of the steps.
function shownMoments(axis) {
  const from = axis.read(choice("since")) ?? axis.starts[0];
  const until = axis.read(choice("until"));

  return [from, until === null ? axis.starts.at(-1) + axis.step : until + 1];
}

function rangeControls(axis) {
  const isRecent = (age) => choice("since") === age && choice("until") === null;
  const recent = (age, label) =>
    button(`range-${age ?? "all"}`, label, () => go(toRange(age, null)), {
      "aria-pressed": isRecent(age),
    });
  const [from, to] = shownMoments(axis);
  const move = (id, label, before, after) =>
    button(`range-${id}`, label, () =>
      go(toMoments(axis, from + before * (to - from), to + after * (to - from))),
    );

  return box(
    "range-controls",
    box(
      "group",
      !data.of_files && Object.entries(RECENT).map(([age, label]) => recent(age, label)),
      recent(null, "All"),
    ),
    !isRecent(null) &&
      to > from &&
      box(
        "group",
        move("earlier", "‹ Earlier", -1, -1),
        move("out", "Zoom out", -2, 2),
        move("later", "Later ›", 1, 1),
      ),
  );
}

// Dragging a mouse across the charts zooms to those steps. `left` is the charts' margin.
function zoomableByDrag(charts, axis, left) {
  const band = element("div", { class: "band", hidden: "" });
  const holder = box("zoomable", charts, band);
  const xOf = (event) => event.clientX - holder.getBoundingClientRect().left;
  const within = (x) => Math.max(left, Math.min(holder.clientWidth - 1, x));
  const stepAt = (x) => Math.floor(((x - left) / (holder.clientWidth - left)) * axis.starts.length);
  const endsOf = (event) => [began, xOf(event)].map(within).sort((a, b) => a - b);
  let began = null;

  return fill(
    holder,
    {
      onpointerdown: (event) =>
        (began = event.pointerType === "mouse" && event.button === 0 ? xOf(event) : null),
      onpointermove: (event) => {
        if (began === null || !event.buttons || Math.abs(xOf(event) - began) < LEAST_DRAG) return;

        const [from, to] = endsOf(event);
        holder.setPointerCapture(event.pointerId); // The charts then get no click.
        band.hidden = false;
        band.style.cssText = `left:${from}px;width:${to - from}px`;
      },
      onpointerup: (event) => {
        if (!band.hidden) go(toSteps(axis, ...endsOf(event).map(stepAt)));
        band.hidden = true;
        began = null;
      },
    },
    [],
  );
}
