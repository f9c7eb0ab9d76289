// The server has the one selection, and each gesture in the graph is one message, and so one step to undo.
function followGestures(root, model, inGraph) {
  const positions = () => new Map(inGraph(".react-flow__node.step").map((node) => [node.dataset.id, node.style.transform]));
  const onceDrawn = (then) => requestAnimationFrame(() => requestAnimationFrame(then));
  const hitBy = (event) => event.composedPath().find((part) => part.matches?.(".react-flow__handle, .react-flow__node.step, .react-flow__edge, .react-flow__pane"));
  let before = null, isPressed = false;

  function choose(hit) {
    if (hit?.matches(".react-flow__node")) model.send_msg({ action: "select", node: hit.dataset.id });
    if (hit?.matches(".react-flow__edge")) model.send_msg({ action: "select_link", value: hit.dataset.id });
  }

  function finishMoving() {
    const from = before;
    before = null;
    if (from) onceDrawn(() => {
      const moved = [...positions()].filter(([name, place]) => from.has(name) && from.get(name) !== place);
      const places = moved.map(([name, place]) => [name, new DOMMatrix(place)]).map(([name, { e, f }]) => [name, [e, f]]);
      if (moved.length) model.send_msg({ action: "move", positions: Object.fromEntries(places) });
    });
  }

  root.addEventListener("pointerdown", (event) => {
    const hit = hitBy(event);
    isPressed = true;
    if (!hit || hit.matches(".react-flow__handle")) return; // To select now would redraw the graph under the new link.
    if (!hit.matches(".react-flow__edge")) before = positions();
    if (!event.shiftKey) choose(hit);
    window.addEventListener("pointerup", (released) => {
      const isStill = Math.hypot(released.clientX - event.clientX, released.clientY - event.clientY) < 3;
      if (!event.shiftKey) return isStill && hit.matches(".react-flow__pane") && onceDrawn(() => model.send_msg({ action: "narrow" }));
      onceDrawn(() => {
        const others = inGraph(".react-flow__node.step.selected").map((node) => node.dataset.id);
        model.send_msg({ action: "select", node: others.includes(hit.dataset.id) ? hit.dataset.id : others[0], others });
      });
    }, { once: true, capture: true });
  }, true);
  for (const kind of ["pointerup", "pointercancel"]) window.addEventListener(kind, () => ((isPressed = false), finishMoving()), true);
  root.addEventListener("focusin", (event) => isPressed || choose(hitBy(event)), true);
  root.addEventListener("keydown", (event) => event.key?.startsWith("Arrow") && hitBy(event) && (before ??= positions()), true);
  root.addEventListener("keyup", ({ key }) => key?.startsWith("Arrow") && finishMoving(), true);

  // Delete is for the graph if that, or a step that was just added to it, was the last thing touched.
  let isInTheGraph = false;
  for (const kind of ["pointerdown", "focusin", "drop"]) {
    root.addEventListener(kind, (event) => (isInTheGraph = event.composedPath().some((part) => part.matches?.("#graph, [data-step]"))), true);
  }
  window.addEventListener("keydown", (event) => {
    const isTyping = event.composedPath()[0].matches?.("input, textarea, select");
    if (["Backspace", "Delete"].includes(event.key) && isInTheGraph && !isTyping && !event.repeat) model.send_msg({ action: "remove" });
  });

  // React Flow can miss an update, which would leave a node "running" after its run.
  let missed = null;
  setInterval(() => {
    const drawn = inGraph(".react-flow__node").some((node) => Number(node.style.getPropertyValue("--turn")) === model.turn);
    if (!drawn && missed === model.turn && !document.hidden && !isPressed) model.send_msg({ action: "redraw" });
    missed = drawn ? null : model.turn;
  }, 700);
}
