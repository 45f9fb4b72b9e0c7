// How each column of a table is headed and shown.

const isTime = (type) => type === "cycles" || type === "ns";

// All times of a table share a unit, so that it can be read across as well as down. Only those of
// another order of size have their own: sums beside averages, and readings of a clock.
function familyOf(table, name) {
  if (["start", "notified", "released"].includes(name)) return "readings";
  return table.columns.includes("avg") && ["sum", "self", "timeout_lost"].includes(name)
    ? "sums"
    : "others";
}

function timeForm(table, name, like) {
  const type = table.types[name];
  const valuesOf = (column) => table.rows.map((row) => row[column]);
  const family = table.columns.filter(
    (other) => table.types[other] === type && familyOf(table, other) === familyOf(table, name),
  );
  const show = timesLike(valuesOf(name), type, like ?? typicalOf(family.flatMap(valuesOf)));

  return { unit: show.unit, show: show.bare };
}

// A cell of the type "counts". It sorts by the change.
const counts = (before, after) =>
  before == null && after == null ? null : { before, after, valueOf: () => after - before };

function countsText({ before, after }) {
  const show = (value) => (value == null ? UNKNOWN : number(value, value % 1 ? 1 : 0));
  return before === after ? show(before) : `${show(before)} → ${show(after)}`;
}

function formOfType(table, name, like) {
  const type = table.types[name];

  if (isTime(type)) return timeForm(table, name, like);
  if (type === "timestamp") return { unit: "UTC", show: timeOfDay };
  if (type === "boolean") return { show: (value) => (value ? "yes" : "no") };
  if (type === "change") return { show: (value) => signed(value, percent) };
  if (type === "sentence") return { classes: "text long", show: (value) => value };
  if (type === "counts") return { show: countsText };
  if (type === "share")
    return {
      show: (value) => [
        percent(value),
        element("i", { class: "meter", style: `--share:${value * 100}%` }),
      ],
    };
  if (type === "integer" && name in NUMBERED) return { show: String };
  if (type !== "text") return { show: (value) => number(value, type === "number" ? 3 : 0) };

  const short = shortener(table.rows.map((row) => row[name]));
  const long = table.rows.some((row) => row[name]?.length > 44);
  return {
    classes: long ? "text long" : "text",
    show: (value, linked) => (linked ? short(value) : foldedName(value, short(value))),
  };
}

// `view` is as for tabbedTables.
function columnForm(table, name, view) {
  const form = formOfType(table, name, view.like);
  const heading = view.headings?.[name] ?? name.replaceAll("_", " ");

  return { ...form, name, heading: form.unit ? `${heading} (${form.unit})` : heading };
}

function cell(form, value, changes, absent = UNKNOWN) {
  const content = value == null ? absent : linkIf(changes, form.show(value, changes));
  return element("td", { class: form.classes }, content);
}
