// The server writes each pane's HTML. This puts it in place, and sends back what the user does.

// Changes only what differs, so that focus, open lists, scrolling and a loaded report all stay.
function patch(old, wanted) {
  const news = [...wanted.childNodes];
  while (old.childNodes.length > news.length) old.lastChild.remove();
  news.forEach((next, place) => {
    const now = old.childNodes[place];
    next.wasAskedOpen = next.open;
    if (!now) return old.append(next);
    if (now.nodeName !== next.nodeName || now.dataset?.key !== next.dataset?.key) return now.replaceWith(next);
    if (now.nodeType !== Node.ELEMENT_NODE) return now.nodeValue === next.nodeValue || (now.nodeValue = next.nodeValue);
    // A tick stays until the server says something new of it. This may be its answer to an earlier edit.
    const keepsTick = now.type === "checkbox" && now.defaultChecked === next.defaultChecked && now.value === next.value;
    for (const name of new Set([...now.getAttributeNames(), ...next.getAttributeNames()])) {
      if (name === "open" || now.getAttribute(name) === next.getAttribute(name)) continue;
      next.hasAttribute(name) ? now.setAttribute(name, next.getAttribute(name)) : now.removeAttribute(name);
    }
    if (next.open && !now.wasAskedOpen) now.open = true;
    now.wasAskedOpen = next.open;
    const { value, checked } = next;
    patch(now, next);
    if (now.matches("input, select, textarea") && !now.isBeingTyped && !keepsTick) Object.assign(now, { value, checked });
  });
}

function valueOf(control) {
  if (control.matches("div")) {
    // A new tick goes last, and the others keep their order.
    const ticked = [...control.querySelectorAll(":checked")].map((box) => box.value);
    const order = [...new Set([...JSON.parse(control.dataset.order).filter((value) => ticked.includes(value)), ...ticked])];
    control.dataset.order = JSON.stringify(order);
    return order;
  }
  return control.type === "checkbox" ? control.checked : control.value;
}

export function render({ model }) {
  const root = Object.assign(document.createElement("div"), { className: "app canvas", innerHTML: model.frame });
  const find = (selector) => root.querySelector(selector);
  const inGraph = (selector) => [...(find("#graph").firstChild?.shadowRoot?.querySelectorAll(selector) ?? [])];
  let isConnected = true;
  find("#graph").append(model.get_child("graph"));
  for (const pane of ["bar", "settings", "output"]) {
    const show = () => patch(find(`#${pane}`), Object.assign(document.createElement("template"), { innerHTML: model[pane] }).content);
    model.on(pane, show);
    show();
  }

  root.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-action], [role=button][data-action]");
    if (button) model.send_msg({ ...button.dataset });
    if (target.dataset.shift) shift(target);
    if (target.closest("[data-enlarge]")) root.classList.toggle("enlarged");
    if (!target.closest(".menu summary")) find(".menu").open = false;
  });
  let typed = "";
  root.addEventListener("input", ({ target }) => {
    target.isBeingTyped = true;
    if (!target.matches("textarea[data-option], input[data-option]:not([type=checkbox])")) return;
    typed = target.value;
    model.send_msg({ action: "type", nodeKey: target.dataset.nodeKey, option: target.dataset.option, value: typed });
  });
  root.addEventListener("focusout", ({ target }) => (target.isBeingTyped = false));
  root.addEventListener("change", ({ target }) => {
    target.isBeingTyped = false;
    if (target.matches("[data-insert]")) target = insert(target);
    const control = target.closest("[data-action]");
    if (control) send(control);
    if (isConnected) typed = "";
  });

  function send(control) {
    const value = valueOf(control), { order, ...details } = control.dataset;
    model.send_msg({ ...details, value });
  }

  // In an expression a name goes where the cursor was, and otherwise on a line of its own.
  function insert(list) {
    const field = list.closest(".field").querySelector("[data-option]");
    if (list.dataset.insert === "inline") field.setRangeText(list.value, field.selectionStart, field.selectionEnd, "end");
    else field.value = `${field.value.trim()}\n${list.value}`.trim();
    list.value = "";
    field.focus();
    return field;
  }

  function shift(button) {
    const control = button.closest(".field").querySelector("[data-order]"), order = JSON.parse(control.dataset.order);
    const lines = [...button.closest("ol").children], from = lines.indexOf(button.closest("li")), to = from + Number(button.dataset.shift);
    if (!lines[to]) return;
    order.splice(to, 0, ...order.splice(from, 1));
    control.dataset.order = JSON.stringify(order);
    lines[to].querySelector(`[data-shift="${button.dataset.shift}"]`).focus();
    send(control);
  }

  // A report has an origin of its own, and may ask for nothing but a level and names.
  window.addEventListener("message", ({ source, data }) => {
    if (source !== find("#output iframe")?.contentWindow || !data?.names) return;
    const names = Object.fromEntries(Object.entries(data.names).map(([number, name]) => [number, String(name)]));
    model.send_msg({ action: "explore", k: Number.isInteger(data.k) ? data.k : null, names, is_shown: data.isShown === true });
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
    const fit = () => inGraph(".react-flow__controls-fitview")[0].click();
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

  followGestures(root, model, inGraph);
  routeLinks(() => find("#graph").firstChild?.shadowRoot);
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
  window.addEventListener("umbel-lost", () => {
    isConnected = false;
    setTimeout(async () => {
      const isRunning = await fetch("./").then((response) => response.ok, () => false);
      root.getRootNode().activeElement?.blur();
      find("#lost textarea").value = typed;
      const shown = { "#lost": true, "#lost .typed": typed, "#lost .running": isRunning, "#lost .stopped": !isRunning };
      for (const [selector, isShown] of Object.entries(shown)) find(selector).hidden = !isShown;
    }, 500);
  });
  return root;
}
