// Tables that can be searched and sorted, and whose rows lead on.

const ROWS_AT_FIRST = 100;
const ROWS_WITHOUT_SEARCH = 20;
const COLUMNS_WITH_ROOM = 11;
const collator = new Intl.Collator("en", { numeric: true });

// The column's name, after a minus sign if the order descends.
function sortOf(id) {
  const sort = choice(`sort.${id}`) ?? "";
  return { name: sort.replace(/^-/, ""), direction: sort.startsWith("-") ? -1 : 1 };
}

// Unknown values come last in either direction.
function sorted(rows, { name, direction }) {
  return [...rows].sort((a, b) => {
    const [x, y] = [a[name], b[name]];
    if (x == null || y == null) return (x == null) - (y == null);
    return direction * (typeof x === "string" ? collator.compare(x, y) : x - y);
  });
}

function headingCell(id, form) {
  const sortBy = () => {
    const { name, direction } = sortOf(id);
    const descends = name === form.name ? direction > 0 : !form.classes;

    choose({ [`sort.${id}`]: (descends ? "-" : "") + form.name });
  };
  const heading = element(
    "th",
    { class: form.classes, scope: "col", "data-column": form.name },
    button(`${id}-by-${form.name}`, form.heading, sortBy, { tabindex: -1 }),
  );

  return follow(heading, () => {
    const { name, direction } = sortOf(id);

    if (name !== form.name) heading.removeAttribute("aria-sort");
    else heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  });
}

// A click anywhere in it follows its first link.
function bodyRow(row, forms, view) {
  const leads = forms.map((form) => row[form.name] != null && view.links?.[form.name]?.(row));
  const first = leads.find(Boolean);
  const line = element(
    "tr",
    first && { class: "leads", onclick: () => getSelection().isCollapsed && go(first) },
    forms.map((form, i) => cell(form, row[form.name], leads[i])),
  );

  withoutTabStops(line);
  return !view.isCurrent ? line : follow(line, () => markCurrent(line, view.isCurrent(row)));
}

function markCurrent(line, current) {
  line.setAttribute("aria-current", current);
  if (current) bringIntoItsBox(line);
}

// Leaves the page where it is.
function bringIntoItsBox(line) {
  const box = line?.closest(".scroll");

  if (box && Math.abs(line.offsetTop - box.scrollTop - 200) > 160)
    box.scrollTop = line.offsetTop - 100;
}

// Under a search, the totals are of the rows that it found.
function footerRow(table, forms, rows, searched) {
  const totals = searched && rows.length > 1 ? totalsOf(table, rows) : table.totals;
  const name = searched ? `${count(rows.length)} found` : "all";

  if (rows.length < 2 || !forms.slice(1).some((form) => totals[form.name] != null)) return null;

  const cells = forms.slice(1).map((form) => cell(form, totals[form.name], null, ""));
  return element("tr", null, element("td", { class: forms[0].classes }, name), cells);
}

function searchBox(id, rows) {
  const input = element("input", {
    id: `find-${id}`,
    type: "search",
    placeholder: `Search ${count(rows)} rows`,
    "aria-label": "Search this table",
    oninput: () => choose({ [`find.${id}`]: input.value || null }),
  });

  return follow(input, () => {
    const query = choice(`find.${id}`) ?? "";
    if (input.value !== query) input.value = query;
  });
}

// A search for an IOp that the table does not list still leads to it.
function unlistedIop(view, query, rows) {
  const [term, ...others] = termsOf(query);
  const iop = term?.number;
  const meant = others.length === 0 && iop >= 0 && (term.noun ?? "iop") === "iop";

  return (
    meant &&
    view.table.omitted > 0 &&
    view.toUnlisted &&
    !rows.some((row) => row.iop === iop) &&
    note(
      link(view.toUnlisted(iop), `IOp ${iop}`),
      " is not among these rows; the link leads to it.",
    )
  );
}

function tableView(view) {
  const { id, table } = view;
  const forms = table.columns
    .filter((name) => !view.hidden?.includes(name) && table.rows.some((row) => row[name] != null))
    .map((name) => columnForm(table, name, view));
  const query = () => choice(`find.${id}`)?.trim() ?? "";
  const found = () => (query() ? matching(table, query()) : table.rows);
  const limit = () => (choice(`all.${id}`) ? Infinity : ROWS_AT_FIRST);
  const body = live(() => {
    const sort = sortOf(id);
    const rows = table.columns.includes(sort.name) ? sorted(found(), sort) : found();

    return rows.slice(0, limit()).map((row) => bodyRow(row, forms, view));
  }, "tbody");
  const showAll = () => {
    choose({ [`all.${id}`]: 1 });
    focusCell(body.rows[ROWS_AT_FIRST].cells[0]);
  };
  const remarks = live(() => {
    const rows = found();

    return [
      rows.length < table.rows.length && note(`Rows that match: ${count(rows.length)}.`),
      unlistedIop(view, query(), rows),
      rows.length > limit() && note(button(`all-${id}`, `Show all ${count(rows.length)}`, showAll)),
      table.omitted > 0 &&
        note(`${plural(table.omitted, "more row")} left out${query() && ", and not searched"}.`),
    ];
  });
  const headings = forms.map((form) => headingCell(id, form));
  const grid = element(
    "table",
    {
      id,
      role: "grid",
      class: forms.length > COLUMNS_WITH_ROOM ? "tight" : null,
      style: `--first:${greatest(table.rows, (row) => row[forms[0].name]?.length)}ch`,
    },
    element("thead", null, element("tr", null, headings)),
    body,
    live(() => footerRow(table, forms, found(), query()), "tfoot"),
  );
  // Another search or order starts at the top.
  const frame = follow(scroller(view.name, grid), (node) => {
    query();
    sortOf(id);
    node.scrollTop = 0;
  });

  // Not if the table is only drawn anew, since the reader may have scrolled it.
  if (!chosen.has(`find.${id}`) && !document.getElementById(id))
    requestAnimationFrame(() => bringIntoItsBox(body.querySelector("[aria-current=true]")));
  return [frame, remarks, view.remark && note(view.remark)];
}

// One card for several tables, which is the place `ID-tables`. Empty ones get no tab. Each view has
// an id, a name and a table, and may have:
//   links      for a column, a function from a row to where its cell leads
//   isCurrent  a function that tells the row of what is chosen
//   toUnlisted a function from the number of an IOp that was left out to where that leads
//   headings   for a column, other words than its name
//   hidden     the columns to leave out
//   like       a time whose unit all its times take
//   remark     a sentence to go under it
function tabbedTables(id, title, views) {
  const offered = views.filter((view) => view.table.rows.length > 0);

  return (
    offered.length > 0 &&
    live(() => {
      const shown = offered.find((view) => view.id === choice(`tab.${id}`)) ?? offered[0];
      const tabs = offered.map((view) =>
        button(`tab-${view.id}`, view.name, () => choose({ [`tab.${id}`]: view.id }), {
          "aria-pressed": view === shown,
        }),
      );
      const rows = shown.table.rows.length;
      const searchable = rows > ROWS_WITHOUT_SEARCH || chosen.has(`find.${shown.id}`);
      const extras = [
        searchable && searchBox(shown.id, rows),
        tabs.length > 1 && box("group tabs", tabs),
      ];

      return place(`${id}-tables`, card(title, extras, tableView(shown)));
    })
  );
}

// A sentence for each answer that was cut. `subjects` says what the rows of each are.
function rowOmissions(subjects) {
  return Object.entries(subjects).map(([key, subject]) => {
    const [rows, omitted] = [data[key]?.rows, omittedFrom(data[key])];
    return (
      omitted > 0 &&
      `The table of ${subject} has the first ${count(rows.length)} of ${count(rows.length + omitted)} rows.`
    );
  });
}
