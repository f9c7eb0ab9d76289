// The control for the level. The page holds some levels in full; a plain tree can also be cut at any other.
{
  const parts = every("[data-part]"), held = new Map(data.levels.map((level) => [level.k, level])), free = state.freeLevels;
  data.levels[0].parts = Object.fromEntries(parts.map((part) => [part.dataset.part, part.innerHTML]));

  // The slider has a notch for each of the first levels and then ever fewer; the number box reaches any level.
  const notches = [];
  for (let k = free?.least; k < free?.most; k = Math.max(k + 1, Math.round(k * 1.04))) notches.push(k);
  const stops = [...new Set([...held.keys(), ...notches, ...(free ? [free.most] : [])])].sort((a, b) => a - b);

  function show(k, isFirstTime = false) {
    state.level = held.get(k) ?? free.at(k);
    for (const part of isFirstTime ? [] : parts) {
      const own = state.level.parts?.[part.dataset.part] ?? state.level.made?.[part.dataset.part]?.() ?? data.levels[0].parts[part.dataset.part];
      typeof own === "string" ? (part.innerHTML = own) : part.replaceChildren(...own);
    }
    for (const button of every("[data-level]")) {
      const other = Number(button.dataset.level), isHeld = held.has(other);
      button.hidden = other === k || !(isHeld || isInTheApp);
      button.onclick = () => (isHeld ? (choose(other), scrollTo(0, 0)) : tellTheApp(other, false));
    }
    element("k").value = element("slider").ariaValueText = k;
    element("slider").value = stops.findIndex((stop) => stop >= k);
    element("chosen").disabled = k === data.first;
    element("elsewhere").hidden = k === data.first || isInTheApp;
    element("elsewhere").textContent = `This page and its downloads now show ${counted(k, noun)}. The files beside it, with the model, are for ${data.first}.`;
    tell("level");
  }

  function choose(wanted) {
    const from = state.level.k, k = Math.min(Math.max(Math.round(wanted) || from, stops[0]), stops.at(-1));
    const onward = k > from ? stops.find((stop) => stop >= k) : stops.findLast((stop) => stop <= k);
    show(held.has(k) || free ? k : onward);
    tellTheApp();
  }

  element("level").hidden = stops.length < 2;
  Object.assign(element("k"), { min: stops[0], max: stops.at(-1), onchange: ({ target }) => choose(Number(target.value)) });
  Object.assign(element("slider"), { max: stops.length - 1, oninput: ({ target }) => show(stops[target.value]), onchange: () => tellTheApp() });
  element("chosen").onclick = () => choose(data.first);
  show(data.first, true);
}
