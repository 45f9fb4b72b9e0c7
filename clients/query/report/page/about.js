// The page's last section: what it leaves out, and the files beside it.

const FILE_KINDS = {
  "trace.json": "a timeline for Perfetto",
  "trace.sqlite": "tables for SQL",
  "trace.hpuc": "a capture, for --file",
  "stacks.folded": "stacks for a flame graph",
  "mantis.json": "for mantis",
};

function fileSize(bytes) {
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
    element("span", null, error ? "" : fileSize(bytes)),
  ]);
  return (
    lines.length > 0 &&
    card("Files beside this page", null, element("div", { id: "files", class: "files" }, lines))
  );
}

function omissionsCard(omissions) {
  const missing = answers().find(({ error }) => error?.fault === "no-capture")?.error.message;
  const tables = answers().flatMap((answer) => [answer, ...Object.values(answer.sections ?? {})]);
  const lines = [
    data.filtered &&
      (data.live
        ? "Whatever lies outside the range."
        : "Whatever the filters of the command line exclude."),
    missing && `Whatever needs the raw events: ${visible(missing)}`,
    ...omissions,
    data.files_left_out && `The files ${data.files_left_out} to the command.`,
    tables.some(({ totals }) => totals?.texts_cut) && "The ends of very long names.",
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
