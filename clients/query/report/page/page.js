// Puts the report together. A report has a title, a kind, figures(), sections and omissions. The
// live page adds a link `before` the contents, and `notices`.

const REPORTS = {
  cluster: clusterReport,
  comparison: comparisonReport,
  events: hpuReport,
  spans: spanReport,
};

const kindOf = (stream) => (stream.record === "hpu" ? "events" : "spans");

// Children that are there already stay as they are, with their focus and their scrolling.
function showIn(id, children) {
  const parent = document.getElementById(id);
  const wanted = children.filter(Boolean);

  keepingFocus(parent, () => {
    for (const child of [...parent.childNodes]) if (!wanted.includes(child)) child.remove();
    wanted.forEach(
      (child, i) => child.isConnected || parent.insertBefore(child, parent.children[i]),
    );
  });
}

function sectionOf({ title, id, content }) {
  const shown = document.getElementById(id);

  return content.every((node) => shown?.contains(node))
    ? shown
    : place(id, element("section", null, element("h2", null, title), content));
}

function render(report) {
  const about = box("pair", omissionsCard(report.omissions), filesCard());
  const sections = Object.entries({ ...report.sections, About: about })
    .map(([title, content]) => ({
      title,
      id: `${title.toLowerCase().replaceAll(" ", "-")}-section`,
      content: [content].flat(Infinity).filter(Boolean),
    }))
    .filter(({ content }) => content.length > 0);
  const facts = [
    report.kind,
    data.freq_mhz > 0 && `clock ${data.freq_mhz} MHz`,
    !data.live && (data.filtered || data.batch_size !== null) && "filtered",
    `${timeOfDay(new Date(data.made).toISOString()).slice(0, data.live ? 19 : 16)} UTC`,
    `hputrace ${data.version}`,
  ];

  document.title = `${report.title} · hputrace`;
  showIn("contents", [report.before, ...sections.map(({ title, id }) => link({ at: id }, title))]);
  showIn("report", [
    element("h1", { id: "title" }, report.title),
    element("p", { class: "lead" }, facts.filter(Boolean).join(" · ")),
    ...(report.notices ?? []),
    live(report.figures),
    warningList(data.warnings, "warnings"),
    ...sections.map(sectionOf),
  ]);
}

function offerUnits() {
  const menu = document.getElementById("unit");
  const cycles = streams.every((stream) => stream.record !== "span");
  const units = ["auto", ...(cycles ? ["cycles"] : []), "ns", "us", "ms", "s"];
  const names = { auto: "Unit: auto", us: "µs" };

  menu.hidden = cycles && !data.freq_mhz;
  menu.onchange = () => choose({ unit: menu.value === "auto" ? null : menu.value });
  menu.replaceChildren(
    ...units.map((unit) => element("option", { value: unit }, names[unit] ?? unit)),
  );
  follow(menu, () => (menu.value = units.includes(choice("unit")) ? choice("unit") : "auto"));
}

function offerThemes() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (choice("theme") ? choice("theme") === "dark" : preference.matches);
  const toggle = follow(document.getElementById("theme"), () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    document.getElementById("timeline")?.dispatchEvent(new Event("recolour"));
  });

  preference.addEventListener("change", toggle.refresh);
  toggle.addEventListener("click", () => choose({ theme: isDark() ? "light" : "dark" }));
}

async function showSaved() {
  const { rows } = tableOf(await ask("streams"));

  for (const stream of streams)
    Object.assign(stream, { ...rows.find((row) => row.name === stream.name), ...stream });

  const holds = (question) => question in data.answers;
  const kind = holds("cluster") ? "cluster" : holds("compare") ? "comparison" : kindOf(streams[0]);

  for (const [key, question] of Object.entries(QUESTIONS[kind])) data[key] = await ask(...question);
  if (kind === "events") await loadSavedTimelines();
  if (kind === "cluster")
    data.cluster = since(data.cluster.rows?.find((row) => row.start !== null)?.start, data.cluster);
  offerUnits();
  render(REPORTS[kind](streams[0]));
  showPlace();
  document.getElementById("report").removeAttribute("aria-busy");
}

offerThemes();
if (!data.live) showSaved();
