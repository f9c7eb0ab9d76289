// A horizontal dendrogram whose branches fold, so that it draws only a screenful or two. Titles are set as text.
{
  const TREE = data.own;
  const ROW = 22, WIDTH = innerWidth < 640 ? 110 : 300, AT_FIRST = 48, ALL_UP_TO = 120, ON_A_CLICK = 10, MOST_FOUND = 40;
  const leaves = TREE.titles.length, [svg, labels] = document.getElementById("dendrogram").children;
  const nodes = TREE.titles.map((title, id) => ({ title, link: TREE.links[id], size: 1, height: 0, children: [] }));
  TREE.merges.forEach(([first, other, height], merge) => {
    const children = [nodes[first], nodes[other]].sort((a, b) => b.size - a.size), [a, b] = children;
    const node = { children, words: TREE.words[merge], size: a.size + b.size };
    node.height = Math.max(height, a.height, b.height);
    a.parent = b.parent = node;
    nodes.push(node);
  });
  const root = nodes.at(-1), top = TREE.is_similarity ? ROW : 0;
  const colour = (node) => colourOf(node.cluster);
  const along = (height) => WIDTH - (WIDTH - 14) * (height / (root.height || 1)) ** (TREE.is_similarity ? 1 : 0.75);
  let marked = new Set();

  function shown(from) {
    const order = [], waiting = [from];
    while (waiting.length) {
      order.push(waiting.pop());
      if (order.at(-1).isOpen) waiting.push(...[...order.at(-1).children].reverse());
    }
    return order;
  }

  // Branches that hold several clusters open first, and then the loosest.
  function unfold(from, count) {
    const folded = shown(from).filter((node) => node.size > 1 && !node.isOpen);
    for (; count > 0 && folded.length; count--) {
      const next = folded.sort((a, b) => !a.cluster - !b.cluster || a.height - b.height).pop();
      next.isOpen = true;
      folded.push(...next.children.filter((node) => node.size > 1));
    }
  }

  function fold(from) {
    for (const node of shown(from)) node.isOpen = false;
  }

  function add(parent, name, attributes, text = "") {
    const element = parent.appendChild(parent === svg ? document.createElementNS(svg.namespaceURI, name) : document.createElement(name));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    element.textContent = text;
    return element;
  }

  function toggle(node) {
    node.isOpen ? fold(node) : unfold(node, node.size <= 2 * ON_A_CLICK ? node.size : ON_A_CLICK);
    draw();
  }

  function label(node) {
    const line = add(labels, "div", { class: marked.has(node) ? "marked" : "" });
    if (node.cluster) add(line, "span", { class: "badge", style: `background: ${colour(node)}` }, node.cluster);
    if (node.size > 1) {
      const button = add(line, "button", {}, node.size.toLocaleString("en"));
      add(button, "span", {}, ` ${node.words}`);
      button.onclick = () => toggle(node);
    } else {
      add(line, node.link ? "a" : "span", node.link ? { href: node.link, target: "_blank", rel: "noopener noreferrer" } : {}, node.title).title = node.title;
    }
  }

  function draw() {
    const order = shown(root), ends = order.filter((node) => !node.isOpen);
    svg.replaceChildren();
    labels.replaceChildren();
    labels.style.paddingTop = `${top}px`;
    svg.style.height = `${top + ROW * ends.length}px`;
    ends.forEach((node, row) => (node.y = top + ROW * (row + 0.5)));
    ends.forEach(label);
    for (let tick = 0; TREE.is_similarity && tick <= root.height; tick += (root.height > 0.5 ? 0.2 : 0.05) * (WIDTH < 300 ? 2 : 1)) {
      add(svg, "text", { x: along(tick), y: 12 }, +(1 - tick).toFixed(2));
      add(svg, "path", { d: `M${along(tick)} ${top - 4}v${ROW * ends.length + 4}`, stroke: "#eef0f3" });
    }
    for (const node of order.reverse()) {
      const x = along(node.height);
      if (node.isOpen) node.y = (node.children[0].y + node.children[1].y) / 2;
      else if (node.size > 1) add(svg, "path", { d: `M${x} ${node.y}L${WIDTH} ${node.y - 8}v16z`, fill: colour(node), opacity: 0.35 });
      for (const child of node.isOpen ? node.children : []) {
        add(svg, "path", { d: `M${x} ${node.y}V${child.y}H${along(child.height)}`, stroke: colour(child), fill: "none", "stroke-width": 1.4 });
      }
    }
    for (const node of order.filter((branch) => branch.size > 1)) {
      const dot = add(svg, "circle", { cx: along(node.height), cy: node.y, r: 3.5, stroke: colour(node), fill: node.isOpen ? "#fff" : colour(node) });
      dot.appendChild(document.createElementNS(svg.namespaceURI, "title")).textContent = `${node.size}: ${node.words}`;
      dot.onclick = () => toggle(node);
    }
  }

  function start(count) {
    fold(root);
    unfold(root, count);
  }

  const usual = leaves <= ALL_UP_TO ? leaves : AT_FIRST;
  document.getElementById("unfold").onclick = () => (unfold(root, AT_FIRST), draw());
  document.getElementById("fold").onclick = () => (start(Math.min(state.level.k - 1, ALL_UP_TO)), draw());
  document.getElementById("find").oninput = ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = words.length ? nodes.slice(0, leaves).filter(({ title }) => words.every((word) => title.toLowerCase().includes(word))) : [];
    marked = new Set(found.slice(0, MOST_FOUND));
    start(found.length && leaves > ALL_UP_TO ? 0 : usual);
    for (let node of marked) while ((node = node.parent)) node.isOpen = true;
    document.getElementById("found").textContent = words.length ? `${found.length} found${found.length > MOST_FOUND ? `, ${MOST_FOUND} marked` : ""}` : "";
    draw();
  };
  svg.parentNode.style.gridTemplateColumns = `${WIDTH + 6}px minmax(0, 1fr)`;
  on("level", () => {
    nodes.forEach((node, id) => {
      const [a, b] = node.children;
      node.cluster = a ? (a.cluster === b.cluster ? a.cluster : 0) : TREE.clusters[state.level.k][id];
    });
    start(usual);
    draw();
  });
}
