// The data, and how figures and elements are made of it. Users' text reaches the page only as text
// nodes, attribute values and canvas text, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);

// Control characters and direction overrides are spelt out, as on a terminal.
function visible(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return { "\n": "\\n", "\t": "\\t" }[character] ?? (code.length > 2 ? "\\u" : "\\x") + code;
  });
}

const strings = data.strings.map(visible);

// Unpacks a table of page_data.h. One that is missing is empty.
function tableOf(answer, name = "main") {
  const packed = answer?.[name] ?? { columns: [], rows: [], totals: [], omitted: 0 };
  const table = {
    title: visible(packed.title ?? ""),
    omitted: packed.omitted,
    types: {},
    totals: {},
  };

  table.columns = packed.columns.map(([column]) => column);
  for (const [column, type, value] of [...packed.totals, ...packed.columns]) {
    table.types[column] = type;
    if (value !== undefined) table.totals[column] = value;
  }
  table.rows = packed.rows.map((cells) => {
    const row = {};
    packed.columns.forEach(([column, type], i) => {
      row[column] = type === "text" && cells[i] !== null ? strings[cells[i]] : cells[i];
    });
    return row;
  });
  return table;
}

const NANOSECONDS = { s: 1e9, ms: 1e6, µs: 1e3, ns: 1 };
const settings = { unit: "auto" };
const formatters = [];

function number(value, decimals = 0) {
  formatters[decimals] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
  return formatters[decimals].format(value);
}

// How to show times of this type, of which `typical` is one.
function unitFor(type, typical) {
  const nanoseconds = type === "ns" ? 1 : 1000 / data.freq_mhz;

  if (type === "cycles" && (settings.unit === "cycles" || !data.freq_mhz))
    return { name: "cycles", factor: 1, whole: true };

  const fitting = Object.keys(NANOSECONDS).find(
    (name) => typical * nanoseconds >= NANOSECONDS[name],
  );
  const name = settings.unit in NANOSECONDS ? settings.unit : (fitting ?? (typical ? "ns" : "µs"));
  return { name, factor: nanoseconds / NANOSECONDS[name], whole: name === "ns" };
}

// Enough for four significant digits.
function decimalsFor(value) {
  return value ? Math.min(9, Math.max(0, 3 - Math.floor(Math.log10(Math.abs(value))))) : 0;
}

function time(value, type = "cycles") {
  if (value == null) return "–";
  const unit = unitFor(type, Math.abs(value));
  const scaled = value * unit.factor;
  return `${number(scaled, unit.whole ? 0 : decimalsFor(scaled))} ${unit.name}`;
}

const percent = (share) => (Number.isFinite(share) ? `${number(share * 100, 1)}%` : "–");
const count = (value) => (value == null ? "–" : number(value));
const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
const greatest = (items, value) =>
  items.reduce((most, item) => Math.max(most, value(item) ?? 0), 0);
const colour = (name) => `var(--${name})`;

// A round distance that cuts `length` into at most `most` parts.
function roundStep(length, most) {
  const power = 10 ** Math.floor(Math.log10(length / most));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step * most >= length);
}

const stepDecimals = (step) => Math.min(12, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name === "tip") node.addEventListener("pointermove", (event) => showTip(event, value));
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity))
    if (child != null && child !== false) node.append(child);
  return node;
}

const element = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => element("p", { class: "note" }, text);

function card(title, extras, ...content) {
  const header = element("header", null, element("h3", null, title), extras);
  return element("div", { class: "card" }, header, content);
}

function pressOnly(button) {
  for (const other of button.parentNode.children)
    other.setAttribute("aria-pressed", other === button);
}

const tip = document.getElementById("tip");

function showTip(event, lines) {
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = false;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight - 4)}px`;
}

// These run before any element's own listener, which may show it again.
for (const name of ["pointermove", "pointerleave", "scroll"])
  document.addEventListener(name, () => (tip.hidden = true), true);
