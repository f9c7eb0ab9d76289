// The searchable table of rows. Cells are set as text, never as HTML.
(() => {
  const PAGE = 15, CLUSTER = 1;
  const element = (id) => document.getElementById(id);
  const { names, cells, colours } = JSON.parse(element("rows-data").textContent);
  const rows = cells.map((row) => ({ row, text: row.slice(CLUSTER + 1).join("\n").toLowerCase() }));
  const numeric = names.map((_, column) => column !== CLUSTER && cells.some((row) => row[column]) && cells.every((row) => !isNaN(row[column])));
  const table = element("rows"), header = table.tHead.insertRow();
  let first = 0;

  function draw() {
    const words = element("search").value.toLowerCase().split(/\s+/), only = element("only").value;
    const found = rows.filter(({ row, text }) => (!only || row[CLUSTER] === only) && words.every((word) => text.includes(word)));
    table.tBodies[0].replaceChildren();
    for (const { row } of found.slice(first, first + PAGE)) {
      const line = table.tBodies[0].insertRow();
      row.forEach((cell, column) => {
        const place = line.insertCell(), text = place.appendChild(document.createElement("span"));
        place.className = numeric[column] ? "n" : "";
        text.textContent = cell;
        if (column === CLUSTER && cell) Object.assign(text, { className: "badge", style: `background: ${colours[(cell - 1) % colours.length]}` });
      });
    }
    const last = Math.min(first + PAGE, found.length);
    element("count").textContent = found.length ? `${first + 1} to ${last} of ${found.length.toLocaleString("en")}` : "No row matches";
    element("back").disabled = first === 0;
    element("on").disabled = last === found.length;
  }

  function sortBy(column, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, words = new Intl.Collator("en", { numeric: true });
    const compare = numeric[column] ? (a, b) => a - b : words.compare;
    rows.sort(({ row: a }, { row: b }) => !a[column] - !b[column] || sign * compare(a[column], b[column]));
    for (const other of header.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    show(0);
  }

  function show(from) {
    first = from;
    draw();
  }

  names.forEach((name, column) => {
    const heading = header.appendChild(document.createElement("th"));
    Object.assign(heading, { textContent: name, className: numeric[column] ? "n" : "", onclick: () => sortBy(column, heading) });
  });
  element("search").oninput = element("only").onchange = () => show(0);
  element("back").onclick = () => show(first - PAGE);
  element("on").onclick = () => show(first + PAGE);
  // A hierarchy's slider gives each row, by its number, a new cluster.
  document.addEventListener("level", ({ detail: clusters }) => {
    for (const { row } of rows) row[CLUSTER] = String(clusters.get(row[0] - 1) ?? "");
    const present = [...new Set(clusters.values())].sort((a, b) => a - b).slice(0, 200), only = element("only");
    only.replaceChildren(only.options[0], ...present.map((cluster) => new Option(`Cluster ${cluster}`, cluster)));
    draw();
  });
  draw();
})();
