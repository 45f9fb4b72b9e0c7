// The daemon's answers, unpacked. Users' text reaches the page only as text nodes, attribute values
// and canvas text, never as markup.

// A reading of a clock can be too large for a double, so it stays text until its origin is taken
// from it. Inside a string, the quotes that this looks for would be escaped.
const READINGS = ["timestamp", "start", "issued", "notified", "released"];
const LARGE_READING = new RegExp(`("(?:${READINGS.join("|")})": )(-?\\d{16,})(?=[,}])`, "g");
const parseAnswer = (text) => JSON.parse(text.replace(LARGE_READING, '$1"$2"'));

// Facts about the page. The answers of questions.js join them.
const data = parseAnswer(document.getElementById("data").textContent);

// Control characters and direction overrides are spelt out, as on a terminal.
function visible(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return { "\n": "\\n", "\t": "\\t" }[character] ?? (code.length > 2 ? "\\u" : "\\x") + code;
  });
}

// Cycles of an answer, as cycles of the page's clock. An old IOp may have run under another.
function retimerOf(answer) {
  const factor = data.freq_mhz && answer?.freq_mhz ? data.freq_mhz / answer.freq_mhz : 1;
  return factor === 1 ? (cycles) => cycles : (cycles) => Math.round(cycles * factor);
}

// The same answer, with the readings of the clock in its rows counted from `origin`.
const since = (origin, answer) => answer && { ...answer, origin: BigInt(origin ?? 0) };

// One table of an answer as `--format json` prints it. One that is missing is empty. The type of a
// time is its unit.
function tableOf(answer, section = "main") {
  const given = section === "main" ? answer : answer?.sections?.[section];
  const { title = "", columns = [], rows = [], totals = {}, total_units } = given ?? {};
  const types = { ...total_units };
  const retimed = retimerOf(answer);
  const valueOf = (name, value, origin) => {
    if (value === null) return null;
    if (types[name] !== "cycles" && types[name] !== "ns")
      return typeof value === "string" ? visible(value) : value;

    const own = Number(origin && READINGS.includes(name) ? BigInt(value) - origin : value);
    return types[name] === "cycles" ? retimed(own) : own;
  };
  const read = (values, origin) => {
    const row = {};
    for (const name in values) row[name] = valueOf(name, values[name], origin);
    return row;
  };

  for (const { name, type, unit } of columns) types[name] = unit ?? type;
  return {
    title: visible(title),
    columns: columns.map(({ name }) => name),
    types,
    rows: rows.map((row) => read(row, answer.origin)),
    totals: read(totals),
    omitted: omittedFrom(answer, section),
  };
}

const omittedFrom = (answer, section = "main") =>
  (section === "main" ? answer : answer?.sections?.[section])?.totals?.rows_left_out ?? 0;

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

// Those that the page is about. Each gets the rest of its row of `streams` when that is known.
const streams = (data.live ? [] : data.inputs).map((input) => ({
  ...input,
  name: visible(input.name),
}));
