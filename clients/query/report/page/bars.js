// Bars that lie down.

function barPart(part, whole, showsShare) {
  const paint = `background:${colour(part.shade)};color:var(--on-${part.shade},var(--on-bright))`;

  return element(
    "i",
    { style: `flex:${(1000 * part.value) / whole};${paint}`, tip: part.tip ?? [] },
    showsShare && element("b", null, percent(part.value / whole)),
  );
}

function barRow(item, middle) {
  const content = [
    element("span", { class: "label" }, item.label),
    middle,
    element("span", { class: "figure" }, item.figure),
  ];

  return item.lead
    ? link(item.lead, content, { id: item.id, "aria-current": item.current })
    : element("div", { "aria-current": item.current }, content);
}

// Each has a label, a figure and parts of {value, shade, tip}. With a `lead` it is a link, which
// may have an `id` and be `current`.
function bars(items, id) {
  const lengthOf = (item) => sum(item.parts, (part) => part.value) ?? 0;
  const longest = greatest(items, lengthOf) || 1;
  const stack = (item) =>
    element(
      "span",
      { class: "stack", style: `width:${(100 * lengthOf(item)) / longest}%` },
      item.parts
        .filter((part) => part.value > 0)
        .map((part) => barPart(part, lengthOf(item), item.parts.length > 1)),
    );

  return element(
    "div",
    { id, class: "bars" },
    items.map((item) => barRow(item, stack(item))),
  );
}

// The same, but each has a `value`, which goes left or right from the middle. More is worse.
function changeBars(items, id) {
  const longest = greatest(items, (item) => Math.abs(item.value)) || 1;
  const bar = ({ value }) => {
    const width = (50 * Math.abs(value)) / longest;
    const style = `margin-left:${value < 0 ? 50 - width : 50}%;width:${width}%`;

    return element(
      "span",
      { class: "change" },
      Boolean(value) &&
        element("i", { style: `${style};background:${colour(value < 0 ? "full" : "timeout")}` }),
    );
  };

  return element(
    "div",
    { id, class: "bars" },
    items.map((item) => barRow(item, bar(item))),
  );
}
