// The picture: a dot for each row, on the axes and in the colours that the reader chooses.
{
  const { dots, names, axes, views } = data.picture, source = model("dots");
  const RAMP = ["#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39"], MOST_KEYS = 10, MOST_NAMED = 12;
  let view, isDrawing = false;

  function setAxis(axis, range, { label, ticks, values }) {
    const known = sortedNumbers(values), margin = 0.05 * (known.at(-1) - known[0]) || 0.5;
    const [start, end] = known.length ? [known[0] - margin, known.at(-1) + margin] : [0, 1];
    range.setv({ start, end, reset_start: start, reset_end: end });
    axis.axis_label = plainText(label);
    setTicks(axis, ticks);
  }

  function showView() {
    const [across, up] = ["across", "up"].map(element), own = views[element("show")?.value];
    if (own && across) across.value = up.value = "";
    if (!own) {
      across.value ||= up.value === "0" ? 1 : 0;
      up.value ||= across.value === "1" ? 0 : 1;
    }
    view = own ?? { x: axes[across.value], y: axes[up.value], caption: "Each column is in its own units.", ellipses: [] };
    setAxis(plots.picture.below[0], plots.picture.x_range, view.x);
    setAxis(plots.picture.left[0], plots.picture.y_range, view.y);
    draw();
  }

  // A colour for each of the page's rows, and the key to them.
  function colouring() {
    const column = data.columns[element("colour").value], { labels, clusters } = state.level;
    if (!column) {
      const keys = clusters.slice(0, 3 * MOST_NAMED).map(({ name }, index) => [badge(index + 1), clusters.length <= MOST_NAMED ? name : ""]);
      return { colours: null, keys: clusters.length > 1 ? keys : [], groups: labels };
    }
    const swatch = (colour) => make("i", { style: `background: ${colour}` });
    const counts = tally(column.cells.filter(Boolean));
    if (!column.isAmount || counts.length <= MOST_KEYS / 2) {
      const numbers = new Map(counts.slice(0, MOST_KEYS).map(([cell], index) => [cell, index + 1])), groups = column.cells.map((cell) => numbers.get(cell) ?? 0);
      const keys = [...numbers].map(([cell, number]) => [swatch(colourOf(number)), cut(textOf(column, column.cells.indexOf(cell)), 40)]);
      return { colours: groups.map(colourOf), groups, keys, rest: groups.includes(0) && [swatch(colourOf(0)), "other or blank"] };
    }
    const numbers = numbersOf(column), sorted = sortedNumbers(numbers);
    const ends = [...new Set(RAMP.map((_, step) => quantile(sorted, (step + 1) / RAMP.length)))];
    const tint = (step) => RAMP[Math.round((step * (RAMP.length - 1)) / Math.max(ends.length - 1, 1))] ?? colourOf(0);
    const groups = numbers.map((number) => ends.findIndex((end) => number <= end) + 1);
    const keys = ends.map((end, step) => [swatch(tint(step)), `up to ${amountText(column, end)}`]);
    return { colours: groups.map((group) => (group ? tint(group - 1) : colourOf(0))), groups, keys, rest: groups.includes(0) && [swatch(colourOf(0)), "blank"] };
  }

  function recolour() {
    const { colours, keys, groups, rest } = colouring();
    const choose = (number) => () => select(groups.flatMap((group, place) => (group === number ? [place] : [])));
    const buttons = keys.map(([mark, text], index) => make("button", { onclick: choose(index + 1), title: "Select these rows" }, mark, " ", make("bdi", {}, text)));
    element("legend").replaceChildren(...buttons, ...(rest ? [make("button", { onclick: choose(0) }, ...rest)] : []));
    state.colours = colours;
    tell("colours");
  }

  function draw() {
    const { labels, results, k } = state.level, [x, y] = [view.x, view.y].map(({ values }) => values.map((value) => value ?? NaN));
    const odd = dots.map((place) => !labels[place] || results.note[place].includes("unlike any")), size = dots.length < 1000 ? 7 : 4.5;
    const column = data.columns[element("colour").value];
    isDrawing = true;
    source.data = {
      x, y, name: names,
      colour: dots.map((place) => state.colours?.[place] ?? colourOf(labels[place])),
      group: dots.map((place) => (column ? cut(textOf(column, place), 60) : labels[place] ? `${labels[place]}: ${nameOf(labels[place])}` : `No ${noun}`)),
      marker: odd.map((isOdd) => (isOdd ? "x" : "circle")), size: odd.map((isOdd) => (isOdd ? 8 : size)), edge: odd.map(Number),
    };
    isDrawing = false;
    const ellipses = k === data.first && !state.colours ? view.ellipses : [];
    model("ellipses").data = { xs: ellipses.map((own) => own[1]), ys: ellipses.map((own) => own[2]), colour: ellipses.map((own) => colourOf(own[0])) };
    // Colours alone cannot tell many clusters apart.
    const numbered = state.colours || k < 2 || k > 60 ? [] : Array.from({ length: k }, (_, index) => index + 1);
    const middle = (values) => numbered.map((cluster) => quantile(sortedNumbers(values.filter((_, dot) => labels[dots[dot]] === cluster)), 0.5) ?? NaN);
    model("numbers").data = { x: middle(x), y: middle(y), text: numbered.map(String) };
    const blank = x.filter((value, dot) => isNaN(value + y[dot])).length;
    element("caption").textContent = [
      view.caption,
      ellipses.length && "Each ellipse holds about 90% of one component.",
      odd.some((isOdd, dot) => isOdd && !isNaN(x[dot] + y[dot])) && `A cross is a row that is unlike any ${noun}, or in none.`,
      (view.x.hasWild || view.y.hasWild) && "A wild value is drawn at the edge.",
      blank && `${counted(blank, "row")} cannot be placed here.`,
    ].filter(Boolean).join(" ");
  }

  source.selected.properties.indices.change.connect(() => isDrawing || select([...source.selected.indices].map((dot) => dots[dot]), source));
  on("selection", () => {
    if (state.selectedBy === source) return;
    isDrawing = true;
    source.selected.indices = dots.flatMap((place, dot) => (state.selected?.has(place) ? [dot] : []));
    isDrawing = false;
  });
  // A finger must still be able to scroll the page.
  const { toolbar } = plots.picture;
  if (matchMedia("(pointer: fine)").matches) toolbar.tools[0].active = true;

  data.columns.forEach((column, index) => {
    const isTelling = column.header && (column.isAmount || new Set(column.cells.slice(0, 500)).size <= Math.min(column.cells.length, 500) / 2);
    if (isTelling && element("colour").length < 200) element("colour").add(new Option(cut(column.name, 40), index));
  });
  element("colour").onchange = recolour;
  for (const control of ["show", "across", "up"].map(element).filter(Boolean)) {
    control.onchange = () => {
      if (control.id !== "show" && element("show")) element("show").value = "";
      showView();
    };
  }
  plots.picture.below[0].major_label_policy = new Bokeh.NoOverlap();
  showView();
  on("level names", recolour);
  on("colours", draw);
}
