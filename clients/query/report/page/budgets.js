// The time budgets of the slowest IOps, by which one of them is chosen.

const PARTS = { compute: "work", timeout: "timeout", filling: "filling", starved: "starved" };
const BUDGET_BARS = 8;

// The three slowest, and then the slowest of each program, so that one does not fill the list.
function listedIops() {
  const all = [...timelines.values()];
  const kinds = grouped(all, ({ row }) => row.fingerprint ?? row.iop);
  const wanted = [...all.slice(0, 3), ...[...kinds.values()].map(([first]) => first)];
  const listed = all.length <= BUDGET_BARS ? all : [...new Set(wanted)].slice(0, BUDGET_BARS);

  return all.filter((shown) => listed.includes(shown) || shown.row.iop === chosenIop());
}

function budgetBars() {
  const listed = listedIops();
  const show = timesLike(listed.map(({ row }) => row.span));

  return bars(
    listed.map(({ row, explain }) => {
      const known = tableOf(explain).rows.filter((part) => part.time !== null);
      const parts = known.map((part) => ({
        value: part.time,
        shade: PARTS[part.part] ?? "starved",
        tip: [part.part, `${show(part.time)}, ${percent(part.share)}`],
      }));

      return {
        id: `budget-${row.iop}`,
        label: nameOf(row),
        figure: row.complete ? show(row.span) : "incomplete",
        parts: parts.length > 0 ? parts : [{ value: row.span, shade: "line", tip: ["no budget"] }],
        lead: { ...toIop(row.iop), at: null },
        current: row.iop === chosenIop(),
      };
    }),
    "budgets",
  );
}

function budgetTimes({ row, explain }) {
  const { rows } = tableOf(explain);
  const show = timesLike(
    rows.map((part) => part.time),
    "cycles",
    row.span,
  );
  const item = (part) =>
    element(
      "div",
      null,
      element("dt", null, swatch(PARTS[part.part] ?? "starved"), part.part),
      element("dd", null, show(part.time), " ", element("small", null, percent(part.share))),
    );

  return element("dl", { id: "budget", class: "budget" }, rows.map(item));
}
