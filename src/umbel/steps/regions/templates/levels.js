// One slider recolours the maps, the dendrogram and the table.
(async () => {
  const element = (id) => document.getElementById(id);
  const { colours } = JSON.parse(element("rows-data").textContent);
  const colourOf = (cluster) => colours[(cluster - 1) % colours.length];
  await Promise.all(Object.entries(plots).map(([id, plot]) => Bokeh.embed.embed_item(plot, id)));
  const model = (name) => Bokeh.documents.map((page) => page.get_model_by_name(name)).find(Boolean);
  const sides = Object.entries({ own: explorer.levels, rival: explorer.rival }).filter(([, levels]) => levels);

  // The slider has a notch for each of the first levels and then ever fewer; the number box reaches any level.
  const notches = [];
  for (let k = explorer.least; k < explorer.most; k = Math.max(k + 1, Math.round(k * 1.04))) notches.push(k);
  const stops = [...new Set([...notches, explorer.chosen, explorer.most])].sort((a, b) => a - b);
  element("slider").max = stops.length - 1;

  // A branch keeps its colour when it splits, and the smaller part takes a new one.
  function clustersAt(k, splits, numbers) {
    let branch = 1;
    return splits.map((split) => {
      if (split <= k) branch = split;
      return numbers[branch] ?? branch;
    });
  }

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
    showLevel(Number(element("k").value));
  }

  function showLevel(k) {
    k = Math.min(Math.max(Math.round(k) || explorer.chosen, explorer.least), explorer.most);
    element("k").value = k;
    element("slider").value = stops.findIndex((stop) => stop >= k);
    element("slider").ariaValueText = k;
    element("elsewhere").hidden = element("chosen").disabled = k === explorer.chosen;
    for (const [side, { places, splits, numbers, silhouettes }] of sides) {
      let clusters = [];
      clustersAt(k, splits, numbers).forEach((cluster, leaf) => (clusters[places[leaf]] = cluster));
      if (side === "own") {
        if (k === explorer.chosen) clusters = explorer.clusters;
        document.dispatchEvent(new CustomEvent("level", { detail: new Map(explorer.rows.map((row, place) => [row, clusters[place]])) }));
      }
      const { source, order, data } = shown[side], cluster = order.map((place) => clusters[place]);
      source.data = { ...data, cluster, colour: cluster.map(colourOf) };
      const score = side === "own" && k === explorer.chosen ? chosenScore : silhouettes[k];
      element(`${side}-score`).textContent = score == null ? "" : `silhouette ${score.toFixed(3)}`;
    }
    const tree = explorer.dendrogram, leaves = clustersAt(k, tree.splits, explorer.levels.numbers), links = model("links");
    links.data = { ...links.data, colour: tree.levels.map((level, link) => (level <= k ? "#b4bbc2" : colourOf(leaves[tree.first_leaves[link]]))) };
    model("cut").location = tree.cut_heights[k] ?? 0;
    model("level").location = k;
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

  element("slider").oninput = () => showLevel(stops[element("slider").value]);
  element("k").onchange = () => showLevel(Number(element("k").value));
  element("chosen").onclick = () => showLevel(explorer.chosen);
  if (element("view")) element("view").onchange = showView;
  element("k").value = explorer.chosen;
  showView();
  showLabels();
  document.body.dataset.ready = "";
})();
