// The list of streams, and what the live page shows when it has nothing to show.

// Leaves every choice behind but the unit and the theme. With null, it leads to the list.
function toStream(stream) {
  const left = [...chosen.keys()].filter((key) => key !== "unit" && key !== "theme");
  return { ...Object.fromEntries(left.map((key) => [key, null])), stream, at: "title" };
}

// The reader may have chosen more since the link was made.
function streamsLink() {
  const changes = toStream(null);
  const anchor = link(changes, "Streams", { id: "to-streams" });
  const renew = () => Object.assign(changes, toStream(null));

  for (const name of ["click", "pointerover", "focus"]) anchor.addEventListener(name, renew, true);
  return anchor;
}

const RECORDS = { hpu: "HPU events", span: "spans", "cycle-span": "spans" };

function ageOf(nanoseconds) {
  const lengths = { d: 86400e9, h: 3600e9, min: 60e9, s: 1e9 };
  const unit = Object.keys(lengths).find((name) => nanoseconds >= 2 * lengths[name]);

  return unit ? `${count(Math.floor(nanoseconds / lengths[unit]))} ${unit} ago` : "just now";
}

function streamsTable(listing) {
  const { unit } = listing.columns.find(({ name }) => name === "age");
  const rows = listing.rows.map((row) => ({
    ...row,
    name: visible(row.name),
    exactName: row.name,
    holds: RECORDS[row.record],
    records: row.events,
    last_written:
      data.of_files || row.age === null
        ? null
        : ageOf(nanosecondsOf(row.age, unit, listing.freq_mhz)),
  }));
  const texts = { name: "text", state: "text", holds: "text", last_written: "text" };
  const counts = { records: "integer", iops: "integer", timeouts: "integer", lost: "integer" };

  return tabbedTables("streams", "Choose one", [
    {
      id: "streams",
      name: "Streams",
      table: tableWith({ ...texts, ...counts }, rows),
      headings: { iops: "IOps" },
      links: { name: (row) => toStream(row.exactName) },
    },
  ]);
}

const TROUBLES = {
  stalled: "Stalled: the board has work, and logs nothing.",
  "feed-lost": "The feed is lost, so the board may have run more than this page shows.",
};

const troubleNote = ({ state }) =>
  TROUBLES[state] &&
  element(
    "p",
    { id: "trouble", class: "callout spaced" },
    element("b", { class: "costly" }, TROUBLES[state]),
    " ",
    link({ ...toRange(null, null), at: "incidents-tables" }, "Incidents"),
  );

function showPlain(title, lead, ...content) {
  document.title = `${title} · hputrace`;
  document.getElementById("unit").hidden = true;
  showIn("contents", [streamsLink()]);
  showIn("report", [
    element("h1", { id: "title" }, title),
    element("p", { class: "lead" }, lead),
    ...content,
  ]);
}

function showStreams(listing) {
  showPlain(
    "Streams",
    `${plural(listing.rows.length, "stream")} · hputrace ${data.version}`,
    box(
      "spaced",
      streamsTable(listing) ||
        card("None yet", null, note("A stream appears here as soon as a producer opens it.")),
    ),
  );
}

// No figure stays on the page, since none is known to be current.
function showOutage({ fault, message }) {
  const titles = { "no-server": "The server is gone", "no-daemon": "The daemon does not answer" };

  showPlain(
    titles[fault] ?? "The streams cannot be listed",
    `Since ${timeOfDay(new Date().toISOString()).slice(0, 19)} UTC`,
    element(
      "div",
      { id: "outage", class: "card spaced", role: "alert" },
      element("p", { class: "verdict costly" }, `${visible(message)}.`),
      note("This page keeps asking, and returns to where you were when it gets an answer."),
    ),
  );
}
