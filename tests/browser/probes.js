// Runs in the page before the page's own script. It measures what is on the screen, and knows
// nothing of that script. It also takes the machine's speed out of the checks.

window.probes = (() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const frame = () => new Promise(requestAnimationFrame);

  // A live page that polled by itself could redraw between two steps of a check, or take a slow
  // machine for an outage. So its tab is hidden, and its seconds pass only when a check says so.
  let hidden = true;
  const intervals = new Set();

  Object.defineProperty(document, "hidden", { get: () => hidden });
  window.setInterval = (action) => (intervals.add(action), action);
  window.clearInterval = (action) => intervals.delete(action);

  const asked = [];
  let unanswered = 0;
  const { fetch } = window;

  window.fetch = async (url, options) => {
    asked.push(url.split("/ask/")[1]);
    unanswered++;
    try {
      const reply = await fetch(url, options);
      const text = await reply.text();
      return { headers: reply.headers, text: async () => text };
    } finally {
      unanswered--;
    }
  };

  // The page is busy while it waits for answers.
  async function settle() {
    do await frame();
    while (unanswered > 0 || document.querySelector("[aria-busy=true]"));
    await frame();
  }

  const poll = () => void document.dispatchEvent(new Event("visibilitychange"));

  // [red, green, blue, alpha] from any colour of CSS.
  function parse(colour) {
    const pen = (parse.pen ??= new OffscreenCanvas(1, 1).getContext("2d"));

    pen.clearRect(0, 0, 1, 1);
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data];
  }

  const over = (top, below) => below.map((value, i) => value + ((top[i] - value) * top[3]) / 255);

  function backgroundOf(node) {
    const own = parse(getComputedStyle(node).backgroundColor);
    return own[3] === 255 ? own.slice(0, 3) : over(own, backgroundOf(node.parentElement));
  }

  // As WCAG 2 defines it.
  function contrast(...colours) {
    const linear = (value) =>
      value <= 10.3 ? value / 3294.6 : ((value + 14.025) / 269.025) ** 2.4;
    const [a, b] = colours
      .map((colour) => colour.map(linear))
      .map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05);
    return Math.max(a / b, b / a);
  }

  // Every text that is drawn on the timeline, until it is cleared.
  let written = [];
  let outlined = null;
  let sampling = false;
  const { fillText, strokeRect } = CanvasRenderingContext2D.prototype;
  const width = Object.getOwnPropertyDescriptor(HTMLCanvasElement.prototype, "width");

  Object.defineProperty(HTMLCanvasElement.prototype, "width", {
    ...width,
    set(value) {
      written = [];
      outlined = null;
      width.set.call(this, value);
    },
  });
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const length = this.measureText(text).width;
    const under = sampling && this.getImageData(x + length / 2, y, 1, 1).data;

    written.push({ text, x, y, length, under, ink: this.fillStyle, size: parseFloat(this.font) });
    fillText.call(this, text, x, y);
  };

  CanvasRenderingContext2D.prototype.strokeRect = function (...box) {
    outlined = box;
    strokeRect.call(this, ...box);
  };

  function canvasTexts() {
    const canvas = document.getElementById("timeline");

    if (!canvas) return [];
    sampling = true;
    canvas.dispatchEvent(new Event("recolour"));
    sampling = false;
    return written.map(({ text, x, length, under, ink, size }) => ({
      text,
      size,
      contrast: contrast(parse(ink), over(under, backgroundOf(canvas))),
      clipped: x + length > canvas.clientWidth,
    }));
  }

  // Only a narrow window may scroll a table sideways.
  function isClipped(node, box) {
    for (let outer = node; outer; outer = outer.parentElement) {
      const { overflowX } = getComputedStyle(outer);
      const edges = outer.getBoundingClientRect();
      const bounds = overflowX !== "visible" || outer.matches("body, .card, .tile");

      if (outer.matches(".scroll") && innerWidth < 1000) return false;
      if (bounds && (box.left < edges.left - 1 || box.right > edges.right + 1)) return true;
    }
    return false;
  }

  function pageTexts() {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const found = [];

    while (walker.nextNode()) {
      const [text, node] = [walker.currentNode.data, walker.currentNode.parentElement];
      const range = new Range();

      range.selectNode(walker.currentNode);
      const box = range.getBoundingClientRect();
      if (!text.trim() || box.width === 0) continue;

      const style = getComputedStyle(node);
      const drawn = node instanceof SVGElement;
      found.push({
        text,
        size: parseFloat(style.fontSize) * (drawn ? node.getScreenCTM().a : 1),
        contrast: contrast(parse(drawn ? style.fill : style.color), backgroundOf(node)),
        clipped: isClipped(node, box),
      });
    }
    return found;
  }

  function spot(selector, across, down) {
    const node = document.querySelector(selector);

    if (!node) throw new Error(`there is no ${selector}`);
    node.scrollIntoView({ block: "center", inline: "nearest" });

    const box = node.getClientRects()[0];
    return [box.left + across * box.width, box.top + down * box.height];
  }

  return {
    settle,
    spot,
    poll,
    showTab: () => ((hidden = false), poll()),
    passSecond: () => intervals.forEach((action) => action()),
    takeQuestions: () => asked.splice(0),

    // Whether each corner of its first line is in the window, with nothing over it.
    isUncovered(node) {
      const range = new Range();

      range.selectNodeContents(node);
      const { left, right, top, bottom } = range.getClientRects()[0] ?? node.getClientRects()[0];
      return [left + 3, right - 3].every((x) =>
        [top + 3, bottom - 3].every((y) => node.contains(document.elementFromPoint(x, y))),
      );
    },

    isPickOnScreen() {
      const canvas = document.getElementById("timeline");
      const { left, top } = canvas.getBoundingClientRect();
      const [x, y, wide, high] = outlined ?? [];

      return (
        !!outlined && document.elementFromPoint(left + x + wide / 2, top + y + high / 2) === canvas
      );
    },

    // The share of a band of the timeline, right of its names, that has this colour of the page.
    painted(shade, left, top, height) {
      const canvas = document.getElementById("timeline");
      const wanted = parse(getComputedStyle(canvas).getPropertyValue(shade));
      const { data } = canvas.getContext("2d").getImageData(left, top, canvas.width - left, height);
      let count = 0;

      for (let i = 0; i < data.length; i += 4)
        count += wanted.every((value, k) => Math.abs(value - data[i + k]) < 3) ? 1 : 0;
      return count / (data.length / 4);
    },

    column(id, name) {
      const table = document.getElementById(id);
      const { cellIndex } = table.querySelector(`th[data-column=${name}]`);
      return [...table.tBodies[0].rows].map((row) => row.cells[cellIndex].textContent);
    },

    drawn(part) {
      const [left, top] = spot("#timeline", 0, 0);
      return written
        .filter(({ text }) => text.includes(part))
        .map(({ text, x, y }) => [left + x + 2, top + y, text]);
    },

    tallest(chart) {
      spot(chart, 0, 0);

      const boxes = all(`${chart} rect[fill]`).map((column) => column.getBoundingClientRect());
      const { left, width, top } = boxes.sort((a, b) => b.height - a.height)[0];
      return [left + width / 2, top + 5];
    },

    // What `selector` says after each of the links is followed.
    followEach: (links, selector) =>
      all(links).map((link) => (link.click(), document.querySelector(selector).innerText)),

    hover(clientX, clientY) {
      const event = new PointerEvent("pointermove", { clientX, clientY, bubbles: true });

      document.elementFromPoint(clientX, clientY).dispatchEvent(event);
      return document.querySelector("#tip:not([hidden])")?.textContent ?? "";
    },

    legibility() {
      const texts = [...pageTexts(), ...canvasTexts()];
      const faults = texts.filter((one) => one.contrast < 4.5 || one.size < 12 || one.clipped);

      if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
      return {
        texts: texts.length,
        least: Math.min(...texts.map((one) => one.contrast)),
        faults: faults.slice(0, 5),
      };
    },

    everyText() {
      let text = `${document.title}\n${document.body.innerText}`;

      for (const { id } of all("#budgets a, .tabs button").reverse()) {
        const control = document.getElementById(id);
        const section = control?.closest("section");

        control?.click();
        text += `\n${section?.innerText}`;
      }
      return text;
    },
  };
})();
