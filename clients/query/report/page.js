// Puts the report together, and again whenever the unit changes.

const FILE_KINDS = {
  "trace.json": "a timeline for Perfetto",
  "trace.sqlite": "tables for SQL",
  "trace.hpuc": "a capture, for --file",
  "stacks.folded": "stacks for a flame graph",
  "mantis.json": "for mantis",
};

const stream = tableOf(data.streams).rows[0];

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${number(bytes / 1000 ** power, power && 1)} ${["B", "kB", "MB", "GB"][power]}`;
}

function filesCard() {
  const lines = data.files.map(({ name, bytes, error }) => [
    error ? element("span", null, name) : element("a", { href: name }, name),
    element(
      "span",
      null,
      error ? `failed: ${visible(error)}` : (FILE_KINDS[name] ?? "a table for spreadsheets"),
    ),
    element("span", null, error ? "" : size(bytes)),
  ]);
  return (
    lines.length > 0 &&
    card("Files beside this page", null, element("div", { id: "files", class: "files" }, lines))
  );
}

function omissionsCard(omissions) {
  const lines = [
    data.filtered && "Whatever the filters of the command line exclude.",
    data.missing && `Whatever needs the raw events: ${visible(data.missing)}`,
    ...omissions,
    data.cut_texts > 0 && `The ends of ${plural(data.cut_texts, "very long name")}.`,
    data.warning_count > data.warnings.length &&
      `${plural(data.warning_count - data.warnings.length, "more warning")}.`,
  ].filter(Boolean);
  const items = (lines.length > 0 ? lines : ["Nothing."]).map((line) => element("li", null, line));

  return card(
    "Left out of this page",
    null,
    element("ul", { id: "omissions", class: "plain" }, items),
  );
}

function render() {
  const report = stream.record === "hpu" ? hpuReport(stream) : spanReport();
  const about = element("div", { class: "pair" }, omissionsCard(report.omissions), filesCard());
  const sections = Object.entries({ ...report.sections, About: about })
    .map(([title, content]) => [
      title,
      title.toLowerCase().replaceAll(" ", "-") + "-section",
      [content].flat().filter(Boolean),
    ])
    .filter(([, , content]) => content.length > 0);
  const facts = [
    report.kind,
    data.freq_mhz > 0 && `clock ${data.freq_mhz} MHz`,
    data.filtered && "filtered",
    `${new Date(data.made).toISOString().slice(0, 16).replace("T", " ")} UTC`,
    `hputrace ${data.version}`,
  ];
  const warnings = data.warnings.map((warning) => element("li", null, visible(warning)));
  const scrolled = scrollY;

  document
    .getElementById("contents")
    .replaceChildren(...sections.map(([title, id]) => element("a", { href: `#${id}` }, title)));
  document.getElementById("report").replaceChildren(
    element(
      "div",
      null,
      element("h1", null, stream.name),
      element("p", { class: "lead" }, facts.filter(Boolean).join(" · ")),
      report.figures,
      warnings.length > 0 && element("ul", { id: "warnings", class: "warnings" }, warnings),
      sections.map(([title, id, content]) =>
        element("section", { id }, element("h2", null, title), content),
      ),
    ),
  );
  scrollTo(scrollX, scrolled);
}

function offerUnits() {
  const choice = document.getElementById("unit");
  const cycles = stream.record !== "span";

  choice.hidden = cycles && !data.freq_mhz;
  fill(
    choice,
    { onchange: () => render((settings.unit = choice.value)) },
    ["auto", ...(cycles ? ["cycles"] : []), ...Object.keys(NANOSECONDS).reverse()].map((unit) =>
      element("option", { value: unit }, unit === "auto" ? "Unit: auto" : unit),
    ),
  );
}

function offerThemes() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const setDark = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    document.getElementById("timeline")?.dispatchEvent(new Event("recolour"));
  };

  setDark(preference.matches);
  preference.addEventListener("change", () => setDark(preference.matches));
  document
    .getElementById("theme")
    .addEventListener("click", () => setDark(document.documentElement.dataset.theme === "light"));
}

document.title = `${stream.name} · hputrace`;
offerThemes();
offerUnits();
render();
