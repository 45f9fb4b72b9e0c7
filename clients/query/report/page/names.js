// Shortens long names, such as those of kernels, so that no two look alike: each keeps its start,
// and the pieces in which it parts from the others.

const NAME_WHOLE = 64; // Up to this many characters, nothing is cut.
const NAME_START = 32;
const NAME_CONTEXT = 12; // Kept on each side of a difference.

// The first place from `from` on at which they are not all the same. They are all different.
function firstDifference(names, from) {
  let at = from;

  while (names.every(({ letters }) => letters[at] === names[0].letters[at])) at++;
  return at;
}

// Returns a function from each of the names to its short form.
function shortener(names) {
  const distinct = [...new Set(names)].filter((name) => name?.length > NAME_WHOLE);
  const short = new Map();
  // All of a group are the same up to `from`, which is shown so; `start` to `end` is shown next.
  const work = [
    {
      group: distinct.map((name) => ({ name, letters: [...name] })),
      shown: "",
      start: 0,
      end: NAME_START,
    },
  ];

  for (const { group, shown, start, end } of work)
    for (const [piece, alike] of grouped(group, (one) => one.letters.slice(start, end).join(""))) {
      if (alike.length === 1) {
        const rest = alike[0].letters.slice(end);
        const cut = rest.length > 2 * NAME_CONTEXT;

        short.set(
          alike[0].name,
          shown + piece + (cut ? ["…", ...rest.slice(-NAME_CONTEXT)] : rest).join(""),
        );
        continue;
      }

      const differ = firstDifference(alike, end);
      const skips = differ - end > 2 * NAME_CONTEXT;
      work.push({
        group: alike,
        shown: shown + piece + (skips ? "…" : ""),
        start: skips ? differ - NAME_CONTEXT : end,
        end: differ + NAME_CONTEXT,
      });
    }
  return (name) => short.get(name) ?? name;
}

// The short form, which opens to the whole name.
function foldedName(name, short) {
  if (short === name) return name;

  const toggle = (event) => {
    const open = folded.getAttribute("aria-expanded") === "false";

    event.stopPropagation();
    folded.setAttribute("aria-expanded", open);
    folded.textContent = open ? name : short;
  };
  const folded = button(null, short, toggle, {
    class: "name",
    title: name,
    "aria-expanded": false,
  });
  return folded;
}
