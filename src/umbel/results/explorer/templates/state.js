// What the parts of the explorer share. Users' text is always set as text, never as HTML.
const element = (id) => document.getElementById(id);
const every = (selector) => [...document.querySelectorAll(selector)];
const make = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const thousands = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

const packed = Uint8Array.from(atob(element("explorer-data").textContent), (letter) => letter.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
const model = (name) => Bokeh.documents.map((page) => page.get_model_by_name(name)).find(Boolean);

const noun = data.noun.toLowerCase(), isInTheApp = location.hash === "#canvas" && parent !== window;
const colourOf = (cluster) => data.colours[cluster && ((cluster - 1) % (data.colours.length - 1)) + 1];
const badge = (cluster) => make("span", { className: "badge", style: `background: ${colourOf(cluster)}` }, cluster);

// `selected` and the like hold places among the page's rows, which may be a sample of the table's.
const state = { level: data.levels[0], selected: null, colours: null, freeLevels: null };
const listeners = { level: [], names: [], selection: [], colours: [] };
const on = (events, listener) => events.split(" ").forEach((event) => listeners[event].push(listener));
const tell = (event) => listeners[event].forEach((listener) => listener());
const nameOf = (cluster) => state.level.clusters[cluster - 1]?.name ?? "";

function select(places, by) {
  Object.assign(state, { selected: places?.length ? new Set(places) : null, selectedBy: by });
  tell("selection");
}

const columnNamed = (name) => data.columns.find((column) => column.name === name);
const numbersOf = (column) => (column.values ??= (column.numbers ?? column.cells).map((cell) => (cell === null || cell === "" ? NaN : Number(cell))));
const sortedNumbers = (numbers) => Float64Array.from(numbers.filter(Number.isFinite)).sort();
const quantile = (sorted, share) => sorted[Math.round(share * (sorted.length - 1))];

function textOf(column, place) {
  const cell = (column.shown ?? column.cells)[place];
  return column.isAmount && /^-?\d+\.\d{11,}$/.test(cell) ? String(+Number(cell).toPrecision(10)) : cell;
}

function amountText(column, value) {
  if (column.isDate) return new Date(value * 864e5).toISOString().slice(0, 10);
  return value.toLocaleString("en", Math.abs(value) < 1e4 ? { maximumSignificantDigits: 4, useGrouping: false } : { maximumFractionDigits: 0 });
}

// The values, each with its count, the commonest first.
function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}
