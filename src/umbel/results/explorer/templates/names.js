// On the canvas, clusters are named in place. The level and the names go to the app, which saves them in the workflow.
let hasLeftFirstLevel = false;
function tellTheApp(k = state.level.k, isShown = true) {
  hasLeftFirstLevel ||= k !== data.first;
  if (isInTheApp) parent.postMessage({ k: hasLeftFirstLevel ? k : null, names: isShown ? state.level.given : {}, isShown }, "*");
}

{
  const LONGEST = 100;
  // A result that was stored keeps its page, in which only the names are changed.
  for (const name of every("[data-name]")) state.level.clusters[name.dataset.name - 1].name = name.textContent;

  function rename(field, number) {
    const name = field.value.trim().replace(/\s+/g, " ") || nameOf(number);
    const twin = state.level.clusters.findIndex((other, index) => index + 1 !== number && other.name.toLowerCase() === name.toLowerCase());
    field.setCustomValidity(twin < 0 ? "" : `${data.noun} ${twin + 1} has that name.`);
    if (!field.reportValidity() || (field.value = name) === nameOf(number)) return;
    state.level.clusters[number - 1].name = state.level.given[number] = name;
    tell("names");
    tellTheApp();
  }

  on("level names", () => every("[data-name]").forEach((name) => (name.textContent = nameOf(name.dataset.name))));
  on("level", () => {
    for (const name of isInTheApp ? every("[data-part=clusters] .nameable > [data-name]") : []) {
      const number = Number(name.dataset.name), ariaLabel = `The name of ${noun} ${number}`;
      const field = make("input", { className: "naming", value: nameOf(number), maxLength: LONGEST, dir: "auto", ariaLabel, title: "Type a name" });
      field.onchange = () => rename(field, number);
      name.replaceWith(field);
    }
  });
}
