// Takes a link round the nodes in its way. Across them it would hide their ports, and behind them seem to join them.
// panel-reactflow has no working edge that does this, so the paths that it draws are replaced.
function routeLinks(graphOf) {
  const graph = graphOf(), REACH = 22, CLEAR = 14, LANE = 8, CORNER = 8;
  if (!graph) return setTimeout(routeLinks, 100, graphOf);
  const drawn = new WeakMap(); // for each path, React Flow's own course and ours

  function rounded(points) {
    const toward = ([x, y], [otherX, otherY]) => {
      const share = Math.min(0.5, CORNER / (Math.hypot(otherX - x, otherY - y) || 1));
      return [x + (otherX - x) * share, y + (otherY - y) * share];
    };
    const corners = points.slice(1, -1).map((corner, index) => `L${toward(corner, points[index])} Q${corner} ${toward(corner, points[index + 2])}`);
    return `M${points[0]} ${corners.join(" ")} L${points.at(-1)}`;
  }

  function detour(course, boxes, lanes) {
    const [fromX, fromY, , , , , toX, toY] = course.match(/-?[\d.]+(?:e-?\d+)?/g).map(Number);
    const [left, right] = [fromX + REACH, toX - REACH].sort((a, b) => a - b), [top, bottom] = [fromY, toY].sort((a, b) => a - b);
    const between = boxes.filter((box) => box.right > left && box.left < right);
    const isBlocked = toX < fromX || (toX - fromX > 2 * REACH && between.some((box) => box.bottom > top && box.top < bottom));
    if (!isBlocked) return course;
    const isFree = (y) => between.every((box) => y <= box.top - CLEAR || y >= box.bottom + CLEAR)
      && lanes.every((lane) => lane.right < left || lane.left > right || Math.abs(lane.y - y) >= LANE);
    const steps = Array.from({ length: lanes.length + 1 }, (_, step) => CLEAR + step * LANE);
    const heights = between.flatMap((box) => steps.flatMap((gap) => [box.bottom + gap, box.top - gap]));
    const [y = fromY] = heights.filter(isFree).sort((a, b) => Math.abs(a - fromY) + Math.abs(a - toY) - Math.abs(b - fromY) - Math.abs(b - toY));
    lanes.push({ left, right, y });
    return rounded([[fromX, fromY], [fromX + REACH, fromY], [fromX + REACH, y], [toX - REACH, y], [toX - REACH, toY], [toX, toY]]);
  }

  function route() {
    const lanes = [], boxes = [...graph.querySelectorAll(".react-flow__node.step")].map((node) => {
      const { e: left, f: top } = new DOMMatrix(node.style.transform);
      return { left, top, right: left + node.offsetWidth, bottom: top + node.offsetHeight };
    });
    for (const edge of graph.querySelectorAll(".react-flow__edge")) {
      const paths = [...edge.querySelectorAll("path")], now = paths[0].getAttribute("d"), last = drawn.get(paths[0]);
      const theirs = now === last?.ours ? last.theirs : now, ours = detour(theirs, boxes, lanes);
      drawn.set(paths[0], { theirs, ours });
      for (const path of paths) if (path.getAttribute("d") !== ours) path.setAttribute("d", ours);
    }
    changes.takeRecords();
  }

  const changes = new MutationObserver(route);
  changes.observe(graph, { subtree: true, childList: true, attributeFilter: ["d", "style"] });
  route();
}
