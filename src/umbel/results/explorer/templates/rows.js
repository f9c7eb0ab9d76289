// The table of rows: searched, sorted, and narrowed to a cluster or to the selection.
const linkOr = (cell, ...shown) => (/^https?:\/\/\S+$/i.test(cell) ? make("a", { href: cell, target: "_blank", rel: "noopener noreferrer" }, ...shown) : make("bdi", {}, ...shown));
const searched = () => element("search").value.toLowerCase().split(/\s+/).filter(Boolean);

// The text, with these words marked in it.
function marked(text, words) {
  if (!words.length) return [text];
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|")})`, "i");
  return text.split(pattern).map((piece, index) => (index % 2 ? make("mark", {}, piece) : piece));
}

{
  const PAGE = 15, LONGEST = 70, table = element("rows"), order = data.rows.map((_, place) => place);
  const listed = data.columns.filter((column) => column.isListed).sort((a, b) => (b.name === data.id) - (a.name === data.id));
  let first = 0, columns, texts, sorting = { index: 0, sign: 1 };

  // A long cell shows the part that the search has found.
  function excerpt(text, words) {
    const found = Math.min(...words.map((word) => text.toLowerCase().indexOf(word)).filter((at) => at >= 0));
    const from = found > LONGEST - 20 && found < Infinity ? found - 25 : 0;
    return (from ? "…" : "") + cut(text.slice(from, from + LONGEST + 1), LONGEST);
  }

  function draw() {
    const words = searched(), only = element("only").value, { labels, results } = state.level;
    if (words.length) texts ??= data.rows.map((_, place) => data.columns.map((column) => textOf(column, place)).join("\n").toLowerCase());
    const found = order.filter((place) => (!only || labels[place] === +only) && (state.selected?.has(place) ?? true)
      && words.every((word) => texts[place].includes(word) || results.note[place].toLowerCase().includes(word)));
    table.tBodies[0].replaceChildren(...found.slice(first, first + PAGE).map((place) => {
      const opener = make("button", { ariaLabel: `Open row ${data.rows[place] + 1}` }, data.rows[place] + 1);
      const cells = columns.slice(2).map((column) => {
        const text = textOf(column, place);
        return make("td", { className: column.isAmount ? "n" : "" }, linkOr(text, ...marked(excerpt(text, words), words)));
      });
      const onclick = ({ target }) => target.closest("a") || openRow(place);
      return make("tr", { onclick }, make("td", { className: "n" }, opener), make("td", {}, labels[place] ? badge(labels[place]) : ""), ...cells);
    }));
    const last = Math.min(first + PAGE, found.length);
    element("count").textContent = found.length ? `${thousands(first + 1)} to ${thousands(last)} of ${thousands(found.length)}` : "No row matches";
    element("back").disabled = first === 0;
    element("on").disabled = last === found.length;
  }

  function show(from) {
    first = from;
    draw();
  }

  function sort() {
    const { index, sign } = sorting, column = columns[index] ?? columns[0], words = new Intl.Collator("en", { numeric: true });
    const values = column.isAmount ? numbersOf(column) : column.cells, isBlank = (place) => (column.isAmount ? isNaN(values[place]) : !values[place]);
    const compare = column.isAmount ? (a, b) => a - b : words.compare;
    order.sort((a, b) => isBlank(a) - isBlank(b) || sign * compare(values[a], values[b]) || a - b);
    [...table.tHead.rows[0].cells].forEach((cell, own) => (cell.ariaSort = own === index && index ? (sign > 0 ? "ascending" : "descending") : null));
    show(0);
  }

  on("level", () => {
    const { labels, results } = state.level, amounts = (name, numbers) => ({ name, isAmount: true, numbers });
    const filled = Object.entries(results).filter(([, cells]) => cells.some(Boolean)).map(([name, cells]) => ({ name, cells, isAmount: name !== "note" }));
    const [before, after] = [filled.slice(0, 1).filter((own) => own.isAmount), filled.filter((own, index) => index || !own.isAmount)];
    columns = [amounts("row", data.rows), amounts(noun, labels.map((label) => label || null)), ...before, ...listed, ...after.slice(-12)];
    table.tHead.replaceChildren(make("tr", {}, ...columns.map((column, index) => {
      const onclick = () => ((sorting = { index, sign: sorting.index === index ? -sorting.sign : 1 }), sort());
      return make("th", { className: column.isAmount && index !== 1 ? "n" : "" }, make("button", { onclick }, cut(column.name, 60)));
    })));
    element("only").value = "";
    sort();
  });
  on("level names", () => {
    const only = element("only"), { value } = only;
    only.replaceChildren(only.options[0], ...state.level.clusters.slice(0, 200).map(({ name }, index) => new Option(`${index + 1}: ${name}`, index + 1)));
    only.value = value;
  });
  on("selection", () => {
    for (const part of every("[data-clear], .selection")) part.hidden = !state.selected;
    for (const words of every(".selection b")) words.textContent = `${counted(state.selected?.size ?? 0, "row")} selected`;
    show(0);
  });
  for (const button of every("[data-clear]")) button.onclick = () => select(null);
  for (const button of every("[data-list]")) button.onclick = () => (element("rows-heading").focus(), element("rows-heading").scrollIntoView());
  element("search").oninput = element("only").onchange = () => show(0);
  element("back").onclick = () => show(first - PAGE);
  element("on").onclick = () => show(first + PAGE);
}
