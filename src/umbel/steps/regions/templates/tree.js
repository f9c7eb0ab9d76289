// A hierarchy's tree follows the level, and gives the levels that the page does not hold.
const explorer = data.own, placeOfRow = new Map(data.rows.map((row, place) => [row, place]));

// Each place's cluster, numbered as the step numbers them: the largest first, and of equals the one with the earlier row.
function cutAt(k, { places, splits }) {
  const branches = [], clusters = [];
  places.forEach((place, leaf) => (splits[leaf] <= k || !leaf ? branches.push([place]) : branches.at(-1).push(place)));
  const firsts = new Map(branches.map((branch) => [branch, branch.reduce((a, b) => Math.min(a, b))]));
  branches.sort((a, b) => b.length - a.length || firsts.get(a) - firsts.get(b));
  branches.forEach((branch, index) => branch.forEach((place) => (clusters[place] = index + 1)));
  return clusters;
}

const clustersOfPlaces = (k) => explorer.clusters[k] ?? cutAt(k, explorer.levels);

// Other clusters of the same places, each with the number of the one of ours that it overlaps most.
function likeOurs(theirs, ours) {
  const numbers = new Map(), taken = new Set();
  for (const [pair] of tally(theirs.flatMap((cluster, place) => [`${cluster} ${ours[place]}`]))) {
    const [cluster, own] = pair.split(" ").map(Number);
    if (!numbers.has(cluster) && !taken.has(own)) numbers.set(cluster, own), taken.add(own);
  }
  let spare = 1;
  for (const cluster of new Set(theirs.filter(Boolean))) {
    while (taken.has(spare)) spare++;
    if (!numbers.has(cluster)) numbers.set(cluster, spare), taken.add(spare);
  }
  return theirs.map((cluster) => numbers.get(cluster));
}

on("level", () => {
  const { k } = state.level, tree = explorer.dendrogram, { places, splits } = explorer.levels, links = model("links");
  const own = clustersOfPlaces(k), clusters = explorer.cuts_freely ? own : likeOurs(cutAt(k, explorer.levels), own);
  const ofBranch = new Map(splits.map((split, leaf) => [split, clusters[places[leaf]]]));
  const leaves = tree.splits.map((split) => ofBranch.get(split) ?? 0);
  links.data = { ...links.data, colour: tree.levels.map((level, link) => (level <= k ? "#b4bbc2" : colourOf(leaves[tree.first_leaves[link]]))) };
  model("cut").data = { y: [tree.cut_heights[k] ?? 0] };
  model("level").data = { x: [k] };
});

// A level that was not described in advance has its sizes and medians, which the page works out from its rows.
function freeLevel(k) {
  const MOST_SHOWN = 30, first = data.levels[0], labels = data.rows.map(() => 0);
  const members = Array.from({ length: k }, () => []);
  cutAt(k, explorer.levels).forEach((cluster, place) => {
    labels[placeOfRow.get(explorer.rows[place])] = cluster;
    members[cluster - 1].push(placeOfRow.get(explorer.rows[place]));
  });
  const shown = members.slice(0, MOST_SHOWN), more = k > MOST_SHOWN ? ` The ${MOST_SHOWN} largest are shown.` : "";
  const named = (number) => { const made = make("bdi", { className: "name" }); made.dataset.name = number; return made; };
  const table = (className, headings, rows) => make("div", { className: "scroll" }, make("table", { className },
    make("thead", {}, make("tr", {}, ...headings.map((cell) => make("th", {}, ...cell)))), make("tbody", {}, ...rows.map((cells) => make("tr", {}, ...cells)))));

  function usual({ name, isCategory }, places) {
    const column = columnNamed(name);
    if (isCategory) return tally(places.map((place) => textOf(column, place))).map(([cell, count]) => `${cut(cell, 24) || "blank"} (${Math.round((100 * count) / places.length)}%)`)[0];
    const median = quantile(sortedNumbers(places.map((place) => numbersOf(column)[place])), 0.5);
    return median === undefined ? "blank" : amountText(column, median);
  }

  const made = {
    headline: () => [
      make("h1", {}, `The tree is cut into ${counted(k, noun)}.`),
      make("p", { className: "lead" }, `Rules and full profiles are ready for ${data.levels.map((level) => level.k).sort((a, b) => a - b).join(", ")} ${noun}s. A run with this number gives its own.`),
    ],
    clusters: () => [
      table("small fit", [[data.noun], ["Rows"], ["Name"]], shown.map((places, index) =>
        [make("td", {}, badge(index + 1)), make("td", { className: "n" }, thousands(places.length)), make("td", {}, make("b", { className: "nameable" }, named(index + 1)))])),
      make("p", { className: "soft" }, more),
    ],
    profiles: () => [
      make("h2", {}, "Profiles"),
      make("p", { className: "soft" }, `Each measurement's median, and each category's commonest value.${more}`),
      table("profiles small", [["Column"], ...shown.map((_, index) => [badge(index + 1)]), ["All rows"]], first.used.map((column) =>
        [make("th", {}, cut(column.name, 60)), ...[...shown, members.flat()].map((places) => make("td", {}, usual(column, places)))])),
    ],
    method: () => [],
  };
  const clusters = members.map((_, index) => ({ name: `${data.noun} ${index + 1}`, words: [] }));
  return { k, labels, clusters, made, given: {}, used: first.used, results: first.results };
}

if (explorer.cuts_freely && data.csv) state.freeLevels = { least: explorer.least, most: explorer.most, at: freeLevel };
