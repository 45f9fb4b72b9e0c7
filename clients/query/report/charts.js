// Figures, bars and columns. A `series` maps each name to its colour.

function tile(label, figure, remark, costly) {
  const parts = [
    element("span", null, label),
    element("b", null, figure),
    element("span", null, remark),
  ];
  return element("div", { class: costly ? "tile costly" : "tile" }, parts);
}

function legend(series) {
  const entries = Object.entries(series).map(([name, shade]) =>
    element("span", null, element("i", { style: `background:${colour(shade)}` }), name),
  );
  return element("div", { class: "legend" }, entries);
}

// Each bar has a label, a figure, parts of {value, shade, tip}, and perhaps something to do.
function bars(items) {
  const length = (item) => sum(item.parts, (part) => part.value);
  const longest = greatest(items, length) || 1;

  return element(
    "div",
    { class: "bars" },
    items.map((item) => {
      const parts = item.parts
        .filter((part) => part.value > 0)
        .map((part) =>
          element(
            "i",
            {
              style: `flex:${(1000 * part.value) / length(item)};background:${colour(part.shade)}`,
              tip: part.tip,
            },
            item.parts.length > 1 && element("b", null, percent(part.value / length(item))),
          ),
        );

      return element(
        item.choose ? "button" : "div",
        item.choose && { type: "button", onclick: item.choose },
        element("span", { class: "label", title: item.label }, item.label),
        element(
          "span",
          { class: "stack", style: `width:${(100 * length(item)) / longest}%` },
          parts,
        ),
        element("span", { class: "figure" }, item.figure),
      );
    }),
  );
}

const PLOT = { height: 220, left: 58, top: 22, bottom: 36 };

function valueAxis(top, width, unit, y) {
  const step = Math.max(roundStep(top * unit.factor, 5), unit.whole ? 1 : 0);
  const marks = [shape("text", { x: PLOT.left - 8, y: 10, "text-anchor": "end" }, unit.name)];

  for (let value = 0; value <= top * unit.factor; value += step) {
    const at = Math.round(y(value / unit.factor)) + 0.5;
    marks.push(
      shape("line", { class: "rule", x1: PLOT.left, x2: width, y1: at, y2: at }),
      shape(
        "text",
        { x: PLOT.left - 8, y: at + 4, "text-anchor": "end" },
        number(value, stepDecimals(step)),
      ),
    );
  }
  return marks;
}

function columnShapes(group, centre, thickness, stacked, y) {
  let base = 0;

  return group.parts.map((part, i) => {
    const x = centre + thickness * (stacked ? -0.5 : i - group.parts.length / 2);
    const width = thickness > 4 ? thickness - 1.5 : thickness;
    const box = {
      x,
      width,
      y: y(base + part.value),
      height: y(0) - y(part.value),
      rx: Math.min(2, width / 4),
    };
    const whisker = part.max > part.min && {
      class: "whisker",
      x1: x + width / 2,
      x2: x + width / 2,
      y1: y(part.min),
      y2: y(part.max),
    };

    base += stacked ? part.value : 0;
    return shape(
      "g",
      { tip: part.tip },
      shape("rect", { ...box, fill: colour(part.shade) }),
      whisker && shape("line", whisker),
    );
  });
}

// Each group has a label and parts as a bar has them, which may add a `min` and a `max`.
// `unit` takes the greatest value, as unitFor does.
function columns(groups, { across, unit, stacked, width = 570 }) {
  const height = (group) =>
    stacked
      ? sum(group.parts, (part) => part.value)
      : greatest(group.parts, (part) => part.max ?? part.value);
  const top = greatest(groups, height) * 1.05 || 1;
  const floor = PLOT.height - PLOT.bottom;
  const y = (value) => floor - (value / top) * (floor - PLOT.top);
  const slot = (width - PLOT.left) / groups.length;
  const abreast = stacked ? 1 : greatest(groups, (group) => group.parts.length) || 1;
  const thickness = Math.min(44, (slot * (slot > 4 ? 0.78 : 1)) / abreast);
  const labelEvery = Math.ceil((8 * greatest(groups, (group) => group.label.length) + 12) / slot);

  return shape(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${width} ${PLOT.height}`,
      role: "img",
      "aria-label": `Columns by ${across}`,
    },
    valueAxis(top, width, unit(top), y),
    groups.map((group, i) => {
      const x = PLOT.left + slot * (i + 0.5);
      const label =
        i % labelEvery === 0 &&
        shape("text", { x, y: floor + 16, "text-anchor": "middle" }, group.label);
      return [columnShapes(group, x, thickness, stacked, y), label];
    }),
    shape(
      "text",
      { x: (width + PLOT.left) / 2, y: PLOT.height - 3, "text-anchor": "middle" },
      across,
    ),
  );
}
