// The daemon's answers, unpacked. Users' text reaches the page only as text nodes, attribute values
// and canvas text, never as markup.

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
      row[column] =
        ["text", "timestamp"].includes(type) && cells[i] !== null ? strings[cells[i]] : cells[i];
    });
    return row;
  });
  return table;
}

// A table of the page's own making. `types` gives its columns.
const tableWith = (types, rows) => ({ columns: Object.keys(types), types, rows, totals: {} });

// The table, unless no row has a value in this column.
const ifKeyed = (table, key) =>
  table.rows.some((row) => row[key] != null) ? table : tableOf(null);

function grouped(items, keyOf) {
  const groups = new Map();

  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// The rows of each key. Where the table was cut, its last group may lack some, and is left out.
function wholeGroups(table, keyOf) {
  const groups = [...grouped(table.rows, keyOf).values()];
  return table.omitted > 0 ? groups.slice(0, -1) : groups;
}

// Null, not 0, if every value is unknown.
function sum(items, valueOf) {
  const known = items.map(valueOf).filter((value) => value != null);
  return known.length === 0 && items.length > 0 ? null : known.reduce((a, b) => a + b, 0);
}

const greatest = (items, valueOf) =>
  items.reduce((most, item) => Math.max(most, valueOf(item) ?? 0), 0);
const greatestBy = (items, valueOf) =>
  items.reduce((best, item) => (valueOf(item) > valueOf(best) ? item : best), items[0]);
const ratio = (part, whole) => (part == null || !whole ? null : part / whole);

const streams = data.inputs.map(({ name, options }) => ({
  ...tableOf(data.streams).rows.find((row) => row.name === visible(name)),
  name: visible(name),
  options,
}));
