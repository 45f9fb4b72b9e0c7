// The keyboard's focus: it outlasts a redrawing, passes a table in one step, and is never covered.

// A way to find the node, or what replaces it: the id and the position of each of its ancestors.
function pathTo(node) {
  const path = [];

  for (; node?.parentElement && node !== document.body; node = node.parentElement)
    path.unshift({ id: node.id, position: [...node.parentElement.children].indexOf(node) });
  return path;
}

// Where the node is gone, the nearest thing around it takes the focus.
function focusPath(path) {
  const known = path.findLastIndex(({ id }) => id && document.getElementById(id));
  let node = known < 0 ? document.body : document.getElementById(path[known].id);

  for (const { position } of path.slice(known + 1)) {
    if (!node.children[position]) break;
    node = node.children[position];
  }
  node.closest("a, button, input, select, [tabindex]")?.focus({ preventScroll: true });
}

function keepingFocus(node, change) {
  const focused = document.activeElement;
  const path = node.contains(focused) && pathTo(focused);

  change();
  if (path && !focused.isConnected) focusPath(path);
}

// Scrolls it clear of the headings, the totals and the first column, which stay in place.
function uncover(cell) {
  if (!cell) return;

  const scroller = cell.closest(".scroll");
  const size = (selector) => scroller.querySelector(selector)?.getBoundingClientRect();
  const left = cell.cellIndex > 0 ? size("th").width : 0;
  const top = cell.closest("thead") ? 0 : (size("thead")?.height ?? 0);

  scroller.style.scrollPadding = `${top}px 0 ${size("tfoot")?.height ?? 0}px ${left}px`;
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function focusCell(cell) {
  const target = cell.querySelector("a, button") ?? cell;

  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  uncover(cell);
}

// For the rows of a `scroller`.
function withoutTabStops(row) {
  for (const control of row.querySelectorAll("a, button")) control.tabIndex = -1;
  return row;
}

const ROWS_A_PAGE = 10;

function moveAmongCells(event) {
  const rows = [...event.currentTarget.querySelectorAll("thead tr, tbody tr, li")];
  const cell = event.target.closest("th, td, li > *");
  const [y, x] = [rows.indexOf(cell?.parentElement), cell?.cellIndex ?? 0];
  const within = (items, index) => items[Math.max(0, Math.min(items.length - 1, index))];
  const to = (row, column) => () => focusCell(within(within(rows, row).children, column));
  const current = rows.findIndex((row) => row.getAttribute("aria-current") === "true");
  const first = current < 0 ? rows.findIndex((row) => !row.closest("thead")) : current;

  onKeys(event, {
    ArrowLeft: to(y, x - 1),
    ArrowRight: to(y, cell ? x + 1 : 0),
    ArrowUp: to(y - 1, x),
    ArrowDown: to(cell ? y + 1 : first, x),
    PageUp: to(y - ROWS_A_PAGE, x),
    PageDown: to(y + ROWS_A_PAGE, x),
    Home: to(0, x),
    End: to(Infinity, x),
    Enter: event.target === cell && (() => cell.click()),
  });
}

// A box for a table or a list. Tab stops at it once, and the arrow keys move inside it.
const scroller = (name, content) =>
  element(
    "div",
    {
      class: "scroll",
      tabindex: 0,
      role: "group",
      "aria-label": `${name}. The arrow keys move in it.`,
      onkeydown: moveAmongCells,
    },
    content,
  );
