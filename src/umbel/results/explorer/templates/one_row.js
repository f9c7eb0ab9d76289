// One row in full, and what in it speaks for and against its cluster.
function openRow(place) {
  const NEAR = 0.1, TELLING = Math.log(1.5), MOST_FOR = 5, MOST_AGAINST = 3;
  const { labels, results, clusters, used } = state.level, label = labels[place], cluster = clusters[label - 1];
  const inside = (values) => values.filter((_, other) => labels[other] === label), outside = (values) => values.filter((_, other) => labels[other] && labels[other] !== label);
  const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`);

  // The weight is the log of how much commoner such a value is in the row's cluster than in the others.
  function evidenceOf({ name, isCategory }) {
    const column = columnNamed(name);
    if (!column || (column.isAmount ? isNaN(numbersOf(column)[place]) : !column.cells[place])) return [];
    const values = isCategory ? column.cells : numbersOf(column), own = values[place];
    let isNear = (value) => value === own, usual = (side) => `${percent(side.filter(isNear).length / side.length)} have it`;
    if (!isCategory) {
      const sorted = sortedNumbers(values), share = (sorted.indexOf(own) + sorted.lastIndexOf(own)) / 2 / (sorted.length - 1 || 1);
      const [low, high] = [Math.max(share - NEAR, 0), Math.min(share + NEAR, 1)].map((end) => quantile(sorted, end));
      isNear = (value) => low <= value && value <= high;
      usual = (side) => [...new Set([0.25, 0.75].map((end) => amountText(column, quantile(sortedNumbers(side), end))))].join(" to ");
    }
    const sides = [inside(values), outside(values)].map((side) => (isCategory ? side : side.filter(Number.isFinite)));
    if (sides.some((side) => !side.length)) return [];
    const [ours, theirs] = sides.map((side) => (side.filter(isNear).length + 0.5) / (side.length + 1));
    return [{ weight: Math.log(ours / theirs), cells: [name, textOf(column, place), ...sides.map(usual)] }];
  }

  function compared(title, lines) {
    const heading = make("tr", {}, ...[title, "This row", `Its ${noun}`, "The others"].map((text) => make("th", {}, text)));
    const rows = lines.map(({ cells }) => make("tr", {}, ...cells.map((text) => make("td", {}, make("bdi", {}, cut(text, 60))))));
    return lines.length ? [make("table", { className: "small" }, make("thead", {}, heading), make("tbody", {}, ...rows))] : [];
  }

  const why = [], note = results.note[place], chance = results.probability?.[place];
  const whole = data.columns.filter((column) => !column.isAmount).map((column) => column.cells[place]).join("\n").toLowerCase();
  const tokens = new Set(whole.split(/[^\p{L}\p{N}+#]+/u));
  const words = (cluster?.words ?? []).filter((word) => tokens.has(word.toLowerCase()) || +columnNamed(word)?.cells[place] || (/[^\0-\u024f]/.test(word) && whole.includes(word.toLowerCase())));
  if (cluster) why.push(make("p", {}, `It is in ${noun} `, badge(label), " ", make("b", {}, make("bdi", {}, cluster.name)), chance ? `, with a probability of ${percent(+chance)}.` : "."));
  else why.push(make("p", {}, `It is in no ${noun}.`));
  if (note) why.push(make("p", { className: "warn" }, `Note: ${note}.`));
  if (cluster?.words.length) {
    why.push(make("p", {}, words.length ? `It has these of the words that set the ${noun} apart: ${words.join(", ")}.` : `It has none of the ${noun}'s ten most telling words, so its other words or its meaning placed it.`));
  } else if (cluster && clusters.length > 1) {
    const evidence = used.flatMap(evidenceOf).sort((a, b) => b.weight - a.weight);
    const pros = evidence.filter(({ weight }) => weight > TELLING).slice(0, MOST_FOR), cons = evidence.filter(({ weight }) => weight < -TELLING).reverse().slice(0, MOST_AGAINST);
    why.push(...compared("Speaks for it", pros), ...compared("Speaks against it", cons));
    const reading = pros.length + cons.length ? "A range is the middle half of those rows. Each column is judged alone here, though the method weighs them together." : "No single column sets it apart: the columns placed it together.";
    why.push(make("p", { className: "soft" }, reading, noun === "region" ? " A region must be connected, so a place can also be in it because of its neighbours." : ""));
  }
  const cells = data.columns.map((column) => {
    const text = textOf(column, place), value = linkOr(text, ...marked(text, searched()));
    return make("tr", {}, make("th", {}, make("bdi", {}, column.name)), make("td", {}, value));
  });
  const dialog = element("row"), name = data.id && textOf(columnNamed(data.id), place);
  element("row-title").textContent = `Row ${thousands(data.rows[place] + 1)}${name ? `: ${cut(name, 80)}` : ""}`;
  dialog.lastChild.replaceChildren(...why, make("h3", {}, "The whole row"), make("table", { className: "small whole" }, make("tbody", {}, ...cells)));
  dialog.showModal();
  dialog.scrollTop = 0;
}
element("row").onclick = ({ target, offsetX, offsetY }) => target === element("row") && (offsetX < 0 || offsetY < 0 || offsetX > target.offsetWidth || offsetY > target.offsetHeight) && target.close();
