// What a search finds in a table, and the totals of that.

// Columns whose number says which thing a row is, and the word that people put before it.
const NUMBERED = {
  iop: "iop",
  slowest: "iop",
  iid: "iid",
  stream: "board",
  batch: "batch",
  batch_size: "size",
  place: "no",
  step: "step",
  epoch: "epoch",
  rank: "rank",
  device: "device",
};
const HASH_DIGITS = 4; // Fewer are in too many fingerprints to mean one.

// A term is a word, or a word for a numbered thing with its number: "IOp 196", "iid=3", "board2".
// A query in quotes is one whole name.
function termsOf(query) {
  if (/^".+"$/.test(query)) return [{ text: query.slice(1, -1).toLowerCase(), whole: true }];

  const nouns = [...new Set(Object.values(NUMBERED))].join("|");
  const term = new RegExp(
    `(${nouns})[\\s.:=#]*(\\d[\\d,]*)(?!\\S)|#?(\\d[\\d,]*)(?!\\S)|\\S+`,
    "g",
  );

  return [...query.toLowerCase().matchAll(term)].map(([text, noun, named, bare]) => ({
    text,
    noun,
    number: Number((named ?? bare)?.replaceAll(",", "")),
  }));
}

// A board's stream is called 2, fpga2 or run.2.
const numberIn = (value) => (typeof value === "string" ? Number(/\d+$/.exec(value)?.[0]) : value);

// For each row, 0 if the term is not in it, 1 if it is in a name, and more if it is the row's own
// name or number.
function scorer(table, { text, noun, number, whole }) {
  const numbered = table.columns.filter((name) =>
    noun ? NUMBERED[name] === noun : name in NUMBERED && name !== "slowest",
  );
  const texts = table.columns.filter((name) => table.types[name] === "text");
  const holds = (name, value) =>
    name === "fingerprint" && text.length < HASH_DIGITS ? false : value?.includes(text);

  return (row) => {
    const names = texts.map((name) => row[name]?.toLowerCase());
    const column = numbered.findIndex((name) => numberIn(row[name]) === number);

    if (column >= 0) return 2 + numbered.length - column;
    if (names.includes(text)) return 2;
    return !whole && texts.some((name, i) => holds(name, names[i])) ? 1 : 0;
  };
}

// The rows that have every term, the closest first.
function matching(table, query) {
  const scorers = termsOf(query).map((term) => scorer(table, term));

  return table.rows
    .map((row) => ({ row, scores: scorers.map((score) => score(row)) }))
    .filter(({ scores }) => scores.every(Boolean))
    .map(({ row, scores }) => ({ row, score: sum(scores, Number) }))
    .sort((a, b) => b.score - a.score)
    .map(({ row }) => row);
}

const SUMMED = new Set(
  `count sum self share time queued timeout_lost span instructions pbs batches timeouts incomplete
   full flush timeout duration samples computing communication overlapped free not_overlapped stage
   bubble stalled waiting`.split(/\s+/),
);

// What the rows do not tell, such as a percentile of them all, is left out.
function totalsOf(table, rows) {
  const total = (name) => sum(rows, (row) => row[name]);
  const extreme = (name, direction) => sorted(rows, { name, direction })[0];
  const rules = {
    min: () => extreme("min", 1).min,
    max: () => extreme("max", -1).max,
    slowest: () => extreme("max", -1).slowest,
    avg: () => ratio(total("sum"), total("count")),
  };

  return Object.fromEntries(
    table.columns
      .filter((name) => table.totals[name] != null)
      .map((name) => [name, SUMMED.has(name) ? total(name) : rules[name]?.()]),
  );
}
