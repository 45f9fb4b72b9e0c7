// Puts the report together. A report has a title, a kind, figures(), sections and omissions.

function reportOfData() {
  if (data.cluster) return clusterReport();
  if (data.compare || data.split || streams.length > 1) return comparisonReport();
  return streams[0].record === "hpu" ? hpuReport(streams[0]) : spanReport(streams[0]);
}

function render(report) {
  const about = box("pair", omissionsCard(report.omissions), filesCard());
  const sections = Object.entries({ ...report.sections, About: about })
    .map(([title, content]) => ({
      title,
      id: `${title.toLowerCase().replaceAll(" ", "-")}-section`,
      content: [content].flat().filter(Boolean),
    }))
    .filter(({ content }) => content.length > 0);
  const facts = [
    report.kind,
    data.freq_mhz > 0 && `clock ${data.freq_mhz} MHz`,
    (data.filtered || data.batch_size !== null) && "filtered",
    `${timeOfDay(new Date(data.made).toISOString()).slice(0, 16)} UTC`,
    `hputrace ${data.version}`,
  ];

  document.title = `${report.title} · hputrace`;
  fill(document.getElementById("contents"), null, [
    sections.map(({ title, id }) => link({ at: id }, title)),
  ]);
  fill(document.getElementById("report"), null, [
    element("h1", null, report.title),
    element("p", { class: "lead" }, facts.filter(Boolean).join(" · ")),
    live(report.figures),
    warningList(data.warnings, "warnings"),
    sections.map(({ title, id, content }) =>
      place(id, element("section", null, element("h2", null, title), content)),
    ),
  ]);
}

function offerUnits() {
  const menu = document.getElementById("unit");
  const cycles = streams.every((stream) => stream.record !== "span");
  const units = ["auto", ...(cycles ? ["cycles"] : []), "ns", "us", "ms", "s"];
  const names = { auto: "Unit: auto", us: "µs" };

  menu.hidden = cycles && !data.freq_mhz;
  fill(menu, { onchange: () => choose({ unit: menu.value === "auto" ? null : menu.value }) }, [
    units.map((unit) => element("option", { value: unit }, names[unit] ?? unit)),
  ]);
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

offerThemes();
offerUnits();
render(reportOfData());
showPlace();
