// Charts of columns. They are drawn at their true width, so that text keeps its size. A pointer, a
// finger or the arrow keys pick a column, and its figures show underneath.

const PLOT = { left: 50, top: 24, axis: 38 };

// Room for the labels of an axis that goes a little past this number.
const marginFor = (most) => Math.max(PLOT.left, 8 * number(most * 1.05).length + 8);

function valueAxis(plot) {
  const { unit, y } = plot;
  const step = Math.max(roundStep(plot.most * unit.factor, plot.height / 34), unit.whole ? 1 : 0);
  const marks = [shape("text", { x: 0, y: 12 }, plot.title ?? unit.name)];

  for (let i = 0; !plot.unscaled && i * step <= plot.most * unit.factor * (1 + 1e-9); i++) {
    const at = Math.round(y((i * step) / unit.factor)) + 0.5;
    const label = number(i * step, stepDecimals(step));

    marks.push(
      shape("line", { class: "rule", x1: plot.left, x2: "100%", y1: at, y2: at }),
      shape("text", { x: plot.left - 6, y: at + 4, "text-anchor": "end" }, label),
    );
  }
  return marks;
}

function columnShapes(group, centre, thickness, plot) {
  const { y, layout } = plot;
  const width = thickness > 4 ? thickness - 1.5 : thickness;
  let base = 0;

  return group.parts.map(({ value, shade, min, max }, i) => {
    const x = centre + thickness * (layout === "abreast" ? i - group.parts.length / 2 : -0.5);
    const size = { x, width, y: y(base + value), height: y(0) - y(value) };
    const middle = x + width / 2;

    base += layout === "stacked" ? value : 0;
    return [
      value != null && shape("rect", { ...size, fill: colour(shade) }),
      max > min &&
        shape("line", { class: "whisker", x1: middle, x2: middle, y1: y(min), y2: y(max) }),
    ];
  });
}

function plotShapes(groups, plot, width) {
  const slot = (width - plot.left) / groups.length;
  const abreast = plot.layout === "abreast" ? greatest(groups, (group) => group.parts.length) : 1;
  const thickness = Math.min(44, (slot * (slot > 4 ? 0.8 : 1)) / (abreast || 1));
  const labelWidth = 7.5 * greatest(groups, (group) => group.label.length);
  const labelEvery = Math.ceil((labelWidth + 12) / slot);
  const centred = (x, y, text) => shape("text", { x, y, "text-anchor": "middle" }, text);

  return [
    valueAxis(plot),
    groups.map((group, i) => {
      const x = plot.left + slot * (i + 0.5);
      const labelled = plot.across && i % labelEvery === 0 && x + labelWidth / 2 <= width;

      return [
        columnShapes(group, x, thickness, plot),
        labelled && centred(x, plot.y(0) + 16, group.label),
      ];
    }),
    plot.across && centred((width + plot.left) / 2, plot.height - 4, plot.across),
  ];
}

// Fills in what the options leave to the figures.
function settlePlot(groups, options) {
  const plot = { height: 220, layout: "stacked", ...options };
  const heightOf = (group) =>
    plot.layout === "stacked"
      ? sum(group.parts, (part) => part.value)
      : greatest(group.parts, (part) => part.max ?? part.value);
  const floor = plot.height - (plot.across ? PLOT.axis : 8);

  plot.most ??= greatest(groups, heightOf) * 1.05 || 1;
  plot.unit ??= unitFor(plot.type, plot.most);
  plot.left ??= marginFor(plot.most * plot.unit.factor);
  plot.y = (value) => floor - (value / plot.most) * (floor - PLOT.top);
  return plot;
}

// A group has a label, parts of {value, shade, min, max}, lines() of text, and perhaps a `lead` with
// a `leadName`. The options are:
//   id, height, across (the lower axis's name; without it there is none), title (the upper one's)
//   type of time, or else a unit as from unitFor; most (the top of the scale); left (its margin)
//   unscaled: the upper axis has no numbers
//   layout: "stacked", "abreast", or "overlaid"
//   readout: where the picked column's figures go, if not under this chart
//   cursors: an array, empty at first, that charts share so as to pick the same column
//   first: the column that is picked at first
function columns(groups, options) {
  const plot = settlePlot(groups, options);
  const readout = plot.readout ?? element("p", { class: "readout", "aria-live": "polite" });
  const cursor = shape("rect", { class: "cursor", y: PLOT.top, height: plot.y(0) - PLOT.top });
  const slot = () => Math.max(0, chart.clientWidth - plot.left) / groups.length;
  const key = `column.${readout.id || plot.id}`;
  const nameOf = (group) => group.lines()[0];
  const wanted = chosen.has(key) ? groups.findIndex((one) => nameOf(one) === chosen.get(key)) : -1;
  let picked = wanted < 0 ? (plot.first ?? 0) : wanted;
  const cursors = plot.cursors ?? [];
  let touched = false;

  function moveCursor(index) {
    picked = index;
    fill(cursor, { x: plot.left + picked * slot(), width: Math.max(2, slot()) }, []);
  }

  function pick(index) {
    const group = groups[(picked = Math.min(groups.length - 1, Math.max(0, index)))];
    const [title, ...lines] = group.lines();
    const lead = group.lead && link(group.lead, group.leadName);

    readout.replaceChildren(...joined([element("b", null, title), ...lines, lead], " · "));
    for (const follower of cursors) follower(picked);
  }

  // Where columns are thinner than a pointer is exact, the tallest one nearby is meant.
  function point(event) {
    const x = event.clientX - chart.getBoundingClientRect().left - plot.left;
    const reach = Math.floor((event.pointerType === "touch" ? 10 : 3) / slot());
    const under = Math.floor(x / slot());
    const near = groups.slice(Math.max(0, under - reach), Math.max(0, under + reach + 1));
    const tallest = greatestBy(near, (group) => greatest(group.parts, (part) => part.value));

    touched = event.pointerType === "touch";
    pick(tallest ? groups.indexOf(tallest) : under);
  }

  // The address has a column that was picked on purpose, not one that a mouse passes over.
  function keep(index) {
    pick(index);
    choose({ [key]: nameOf(groups[picked]) });
  }

  function enter() {
    keep(picked);
    if (groups[picked].lead) go(groups[picked].lead);
  }

  const keys = {
    ArrowLeft: () => keep(picked - 1),
    ArrowRight: () => keep(picked + 1),
    Home: () => keep(0),
    End: () => keep(groups.length),
    Enter: enter,
  };
  const chart = shape("svg", {
    id: plot.id,
    class: groups.some((group) => group.lead) ? "chart leads" : "chart",
    height: plot.height,
    tabindex: 0,
    role: "application",
    "aria-label": `${plot.title ?? plot.unit.name}. The arrow keys pick a column.`,
    onpointermove: point,
    onpointerdown: point,
    onclick: () => (touched ? keep(picked) : enter()), // A finger has no hover, so it reads first.
    onkeydown: (event) => onKeys(event, keys),
  });
  const holder = element("div", null, chart, !plot.readout && readout);

  new ResizeObserver(() => {
    if (chart.clientWidth <= plot.left) return;
    chart.replaceChildren();
    fill(chart, null, [cursor, plotShapes(groups, plot, chart.clientWidth)]);
    moveCursor(picked);
  }).observe(holder);
  cursors.push(moveCursor);
  pick(picked);
  return holder;
}
