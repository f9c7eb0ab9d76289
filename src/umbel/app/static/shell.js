// The server writes each pane's HTML. This puts it in place, and sends back what the user does.

// Changes only what differs, so that focus, open lists, scrolling and a loaded report all stay.
function patch(old, wanted) {
  const news = [...wanted.childNodes];
  while (old.childNodes.length > news.length) old.lastChild.remove();
  news.forEach((next, place) => {
    const now = old.childNodes[place];
    if (!now) return old.append(next);
    if (now.nodeName !== next.nodeName || now.dataset?.key !== next.dataset?.key) return now.replaceWith(next);
    if (now.nodeType !== Node.ELEMENT_NODE) return now.nodeValue === next.nodeValue || (now.nodeValue = next.nodeValue);
    for (const name of new Set([...now.getAttributeNames(), ...next.getAttributeNames()])) {
      if (name === "open" || now.getAttribute(name) === next.getAttribute(name)) continue;
      next.hasAttribute(name) ? now.setAttribute(name, next.getAttribute(name)) : now.removeAttribute(name);
    }
    const { value, checked } = next;
    patch(now, next);
    if (now.matches("input, select, textarea") && !now.isBeingTyped) Object.assign(now, { value, checked });
  });
}

function valueOf(control) {
  if (control.matches("div")) return [...control.querySelectorAll(":checked")].map((box) => box.value);
  return control.type === "checkbox" ? control.checked : control.value;
}

export function render({ model }) {
  const root = Object.assign(document.createElement("div"), { className: "app canvas", innerHTML: model.frame });
  const find = (selector) => root.querySelector(selector);
  find("#graph").append(model.get_child("graph"));
  for (const pane of ["bar", "settings", "output"]) {
    const show = () => patch(find(`#${pane}`), Object.assign(document.createElement("template"), { innerHTML: model[pane] }).content);
    model.on(pane, show);
    show();
  }

  root.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-action], [role=button][data-action]");
    if (button) model.send_msg({ ...button.dataset });
    if (target.closest("[data-enlarge]")) root.classList.toggle("enlarged");
    if (!target.closest(".menu summary")) find(".menu").open = false;
  });
  root.addEventListener("input", ({ target }) => (target.isBeingTyped = true));
  root.addEventListener("focusout", ({ target }) => (target.isBeingTyped = false));
  root.addEventListener("change", ({ target }) => {
    target.isBeingTyped = false;
    if (target.matches("[data-insert]")) {
      const lines = target.previousElementSibling;
      lines.value = `${lines.value.trim()}\n${target.value}`.trim();
      target.value = "";
      lines.focus();
      target = lines;
    }
    const control = target.closest("[data-action]");
    if (control) model.send_msg({ ...control.dataset, value: valueOf(control) });
  });

  const divider = find("#divider");
  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", ({ pointerId, clientY }) => {
    const graph = find("#graph");
    if (divider.hasPointerCapture(pointerId)) graph.style.height = `${clientY - graph.getBoundingClientRect().top}px`;
  });

  const palette = find("#palette");
  palette.addEventListener("dragstart", (event) => event.dataTransfer.setData(palette.dataset.dragged, event.target.dataset.step));
  palette.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.click());
  palette.addEventListener("click", ({ target }) => {
    const fit = () => find("#graph").firstChild.shadowRoot.querySelector(".react-flow__controls-fitview").click();
    if (target.closest("[data-step]")) setTimeout(fit, 500);
  });
  find(".upload input").addEventListener("change", async ({ target }) => {
    const body = new FormData();
    for (const file of target.files) body.append("upload", file);
    const answer = await fetch("upload", { method: "POST", body }).then((response) => response.text(), () => "The upload failed.");
    target.previousSibling.nodeValue = answer;
    target.value = "";
    model.send_msg({ action: "list_files" });
  });
  find("[type=search]").addEventListener("input", ({ target }) => {
    const words = target.value.toLowerCase().split(/\s+/);
    for (const step of palette.querySelectorAll("[data-step]")) {
      step.hidden = !words.every((word) => step.textContent.toLowerCase().includes(word));
    }
  });

  // A pressed handle focuses its node. Selecting that would redraw the graph while the connection is being dragged.
  let isConnecting = false;
  for (const kind of ["pointerup", "pointercancel"]) window.addEventListener(kind, () => (isConnecting = false), true);
  // React Flow's own reports of the selection can come late, and would undo the selection of a new node.
  for (const kind of ["pointerdown", "focusin"]) {
    root.addEventListener(kind, (event) => {
      const hit = event.composedPath().find((element) => element.matches?.(".react-flow__node, .react-flow__handle"));
      if (kind === "pointerdown") isConnecting = Boolean(hit?.matches(".react-flow__handle"));
      if (!isConnecting && hit?.matches(".react-flow__node")) model.send_msg({ action: "select", node: hit.dataset.id });
    }, true);
  }

  // React Flow would take Delete from anywhere on the page.
  let isInTheGraph = false;
  for (const kind of ["pointerdown", "focusin", "drop"]) {
    root.addEventListener(kind, (event) => (isInTheGraph = event.composedPath().includes(find("#graph"))), true);
  }
  document.body.addEventListener("keydown", (event) => ["Backspace", "Delete"].includes(event.key) && !isInTheGraph && event.stopPropagation());
  model.on("address", () => location.assign(model.address));

  window.addEventListener("keydown", (event) => {
    const focused = event.composedPath()[0];
    const action = { s: "save", y: "redo", z: event.shiftKey ? "redo" : "undo" }[event.key?.toLowerCase()];
    if (!action || !(event.ctrlKey || event.metaKey) || (action !== "save" && focused.isBeingTyped)) return;
    event.preventDefault();
    focused.blur?.();
    model.send_msg({ action });
  });
  // Text that is still being typed is sent when its field loses the focus.
  window.addEventListener("beforeunload", () => root.getRootNode().activeElement?.blur());
  window.addEventListener("umbel-lost", () => setTimeout(() => (find("#lost").hidden = false), 500));
  return root;
}
