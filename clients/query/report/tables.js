// Sortable tables.

const ROWS_AT_FIRST = 100;
const isTime = (type) => type === "cycles" || type === "ns";
const collator = new Intl.Collator("en", { numeric: true });

// A whole column shares a unit and its decimals, so that it can be read downwards. These columns
// share theirs with the average, to be read across.
const SPREAD = ["min", "p50", "p90", "p99", "max"];
function columnForm(table, name) {
  const type = table.types[name];
  const form = { name, type, heading: name.replaceAll("_", " "), show: String };

  if (isTime(type)) {
    const model = SPREAD.includes(name) && "avg" in table.types ? "avg" : name;
    const sizes = table.rows
      .map((row) => Math.abs(row[model]))
      .filter(Boolean)
      .sort((a, b) => a - b);
    const unit = unitFor(type, sizes[sizes.length >> 1] ?? 0);
    const needed = decimalsFor((sizes[0] ?? 0) * unit.factor) - 2;
    const decimals = unit.whole ? 0 : Math.min(6, Math.max(3, needed));

    form.heading += ` (${unit.name})`;
    form.show = (value) => number(value * unit.factor, decimals);
  } else if (type === "share") {
    form.show = (value) => [
      percent(value),
      element("i", { class: "meter", style: `--share:${value * 100}%` }),
    ];
  } else if (type === "boolean") {
    form.show = (value) => (value ? "yes" : "no");
  } else if (type !== "text") {
    form.show = (value) => number(value, type === "number" ? 2 : 0);
  }
  return form;
}

function cell(form, value, absent) {
  const attributes = form.type === "text" ? { class: "text", title: value } : null;
  return element("td", attributes, value == null ? absent : form.show(value));
}

// Unknown values come last in either direction.
function comparing(form, direction) {
  return (a, b) => {
    const [x, y] = [a[form.name], b[form.name]];
    if (x === null || y === null) return (x === null) - (y === null);
    return direction * (form.type === "text" ? collator.compare(x, y) : x - y);
  };
}

function footer(table, forms) {
  if (table.rows.length < 2 || !forms.slice(1).some((form) => table.totals[form.name] != null))
    return null;

  const label = element("td", { class: forms[0].type === "text" ? "text" : null }, "all");
  const cells = forms.slice(1).map((form) => cell(form, table.totals[form.name], ""));
  return element("tfoot", null, element("tr", null, label, cells));
}

function sortableTable(table, id) {
  const known = table.columns.filter((name) => table.rows.some((row) => row[name] !== null));
  const forms = known.map((name) => columnForm(table, name));
  const rows = [...table.rows];
  const body = element("tbody");
  const more = element(
    "button",
    { type: "button", onclick: () => showRows(true) },
    `Show all ${count(rows.length)}`,
  );
  const moreLine = note(more);

  function showRows(all) {
    const shown = all ? rows : rows.slice(0, ROWS_AT_FIRST);
    moreLine.hidden = shown.length === rows.length;
    body.replaceChildren();
    for (const row of shown)
      body.append(
        element(
          "tr",
          null,
          forms.map((form) => cell(form, row[form.name], "–")),
        ),
      );
  }

  function sortBy(form, heading) {
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : form.type === "text";

    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    rows.sort(comparing(form, ascending ? 1 : -1));
    showRows(moreLine.hidden);
  }

  const headings = forms.map((form) =>
    element(
      "th",
      {
        class: form.type === "text" ? "text" : null,
        "data-column": form.name,
        onclick: (event) => sortBy(form, event.currentTarget),
      },
      element("button", { type: "button" }, form.heading),
    ),
  );

  if (rows.length === 0) return note("Nothing to list.");
  showRows(false);
  const grid = element(
    "table",
    { id },
    element("thead", null, element("tr", null, headings)),
    body,
    footer(table, forms),
  );
  const omission = table.omitted > 0 && note(`${plural(table.omitted, "more row")} left out.`);
  return element("div", null, element("div", { class: "scroll" }, grid), moreLine, omission);
}

// One card for several tables, each given as [id, name, table]. Empty ones get no tab.
function tabbedTables(title, choices) {
  const offered = choices.filter(([, , table]) => table.rows.length > 0);
  const place = element("div");
  const tabs = offered.map(([id, name, table]) => {
    const choose = (event) => {
      pressOnly(event.currentTarget);
      place.replaceChildren(sortableTable(table, id));
    };
    return element("button", { type: "button", "data-table": id, onclick: choose }, name);
  });
  const group = element("div", { class: "group" }, tabs);

  tabs[0]?.click();
  return tabs.length > 0 && card(title, tabs.length > 1 && group, place);
}

// A sentence for each answer that was cut. `subjects` says what the rows of each are.
function rowOmissions(subjects) {
  return Object.entries(subjects).map(([key, subject]) => {
    const { rows, omitted } = data[key]?.main ?? {};
    return (
      omitted > 0 &&
      `The table of ${subject} has the first ${count(rows.length)} of ${count(rows.length + omitted)} rows.`
    );
  });
}
