// The maps follow the level, the colours and the selection.
{
  const sides = Object.entries({ own: explorer.levels, rival: explorer.rival }).filter(([, levels]) => levels);
  const listed = explorer.rows.map((row) => placeOfRow.get(row));
  let isDrawing = false;

  function outline(rings) {
    const xs = [], ys = [];
    for (const ring of rings) {
      if (xs.length) xs.push(NaN), ys.push(NaN);
      for (let i = 0, x = 0, y = 0; i < ring.length; i += 2) xs.push((x += ring[i])), ys.push((y += ring[i + 1]));
    }
    return [xs, ys];
  }

  const shown = {};
  function showView() {
    const view = explorer.views[element("view")?.value];
    const outlines = view?.rings.map(outline);
    for (const [side, { places }] of sides) {
      const included = new Set(places), areas = view ? view.order.filter((place) => included.has(place)) : [];
      // A sample's areas would leave holes, so it is drawn as points.
      const asAreas = view && places.length === explorer.rows.length;
      const order = asAreas ? areas : [...places].sort((a, b) => a - b), name = order.map((place) => explorer.names[place]);
      const data = asAreas
        ? { name, xs: order.map((place) => outlines[place][0]), ys: order.map((place) => outlines[place][1]) }
        : { name, x: order.map((place) => explorer.x[place]), y: order.map((place) => explorer.y[place]) };
      const [source, unused] = (asAreas ? ["areas", "dots"] : ["dots", "areas"]).map((kind) => model(`${side}-${kind}`));
      unused.clear();
      // Cells alone do not show where anything is.
      const marked = asAreas && view.name !== "Map" && places.length <= 3000 ? order : [];
      model(`${side}-sites`).data = { x: marked.map((place) => explorer.x[place]), y: marked.map((place) => explorer.y[place]) };
      shown[side] = { source, order, data };
    }
  }

  function draw() {
    const { k } = state.level, own = clustersOfPlaces(k);
    for (const [side, levels] of sides) {
      const clusters = side === "own" ? own : likeOurs(cutAt(k, levels), own), { source, order, data } = shown[side];
      const tint = (place) => (state.colours && side === "own" ? state.colours[listed[place]] ?? colourOf(0) : colourOf(clusters[place]));
      source.data = { ...data, cluster: order.map((place) => clusters[place]), colour: order.map(tint) };
      const score = side === "own" && !explorer.cuts_freely ? null : levels.silhouettes[k];
      element(`${side}-score`).textContent = score == null ? "" : `silhouette ${score.toFixed(3)}`;
    }
    const keys = element("legend") ? [...element("legend").children] : [];
    element("map-legend").replaceChildren(...keys.map((key) => Object.assign(key.cloneNode(true), { onclick: key.onclick })));
    showSelection();
  }

  function showSelection() {
    isDrawing = true;
    for (const { source, order } of Object.values(shown)) {
      if (source !== state.selectedBy) source.selected.indices = order.flatMap((place, index) => (state.selected?.has(listed[place]) ? [index] : []));
    }
    isDrawing = false;
  }

  for (const [side] of sides) {
    for (const source of ["areas", "dots"].map((kind) => model(`${side}-${kind}`))) {
      const chosen = () => [...source.selected.indices].map((index) => listed[shown[side].order[index]]).filter((place) => place !== undefined);
      source.selected.properties.indices.change.connect(() => isDrawing || source !== shown[side].source || select(chosen(), source));
    }
  }

  // The most prominent places in view get a label, as far as those do not touch.
  const map = model("own-map"), MOST_IN_VIEW = 250, LINE = 15, LETTER = 6.2;
  function showLabels() {
    const { x_range: across, y_range: up } = map, boxes = [], chosen = [];
    const scale = Bokeh.index.get_one(map).frame.bbox.width / (across.end - across.start);
    const isInView = (place) => across.start < explorer.x[place] && explorer.x[place] < across.end && up.start < explorer.y[place] && explorer.y[place] < up.end;
    const inView = explorer.labelled.filter(isInView);
    for (const place of inView.length <= MOST_IN_VIEW ? inView : []) {
      const box = { x: explorer.x[place] * scale, y: explorer.y[place] * scale, width: LETTER * explorer.names[place].length + 6 };
      if (boxes.some(({ x, y, width }) => Math.abs(x - box.x) < (width + box.width) / 2 && Math.abs(y - box.y) < LINE)) continue;
      boxes.push(box), chosen.push(place);
    }
    const labels = model("labels"), column = (values) => chosen.map((place) => values[place]);
    if (`${labels.data.x}` !== `${column(explorer.x)}`) labels.data = { x: column(explorer.x), y: column(explorer.y), name: column(explorer.names) };
  }
  let pending;
  for (const range of [map.x_range, map.y_range]) range.change.connect(() => (clearTimeout(pending), (pending = setTimeout(showLabels, 80))));

  if (element("map-colour")) {
    const [ours, theirs] = ["map-colour", "colour"].map(element);
    ours.append(...[...theirs.options].map((option) => option.cloneNode(true)));
    ours.onchange = () => ((theirs.value = ours.value), theirs.onchange());
    on("colours", () => (ours.value = theirs.value));
  }
  if (explorer.rival) element("rival").onchange = ({ target }) => (element("rival-title").hidden = !(model("rival-map").visible = target.checked));
  element("view").onchange = () => (showView(), draw());
  if (!matchMedia("(pointer: fine)").matches) map.toolbar.tools[0].active = false;
  if (innerWidth < 640) for (const [side] of sides) model(`${side}-map`).height = 300;
  showView();
  showLabels();
  on(data.picture ? "colours" : "level", draw);
  on("selection", showSelection);
}
