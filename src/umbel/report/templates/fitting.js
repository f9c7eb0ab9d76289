// Fits any page to a narrow screen, a keyboard and paper.
{
  for (const table of document.querySelectorAll("main table:not(.scroll table)")) {
    const box = Object.assign(document.createElement("div"), { className: "scroll" });
    table.replaceWith(box);
    box.append(table);
  }

  // What is wider than its box says so, and takes the focus so that the arrow keys scroll it.
  const sizes = new ResizeObserver((changes) => {
    for (const box of new Set(changes.map(({ target }) => target.closest(".scroll")).filter(Boolean))) {
      const isWide = box.scrollWidth > box.clientWidth + 1, hint = box.previousElementSibling?.matches(".sideways") && box.previousElementSibling;
      isWide || box.scrollHeight > box.clientHeight + 1 ? (box.tabIndex = 0) : box.removeAttribute("tabindex");
      if (isWide && !hint) box.before(Object.assign(document.createElement("div"), { className: "sideways", textContent: "Scroll sideways for more →" }));
      if (hint && !isWide) hint.remove();
    }
  });
  const watch = () => document.querySelectorAll(".scroll, .scroll > *").forEach((box) => sizes.observe(box));
  for (const part of document.querySelectorAll("[data-part]")) new MutationObserver(watch).observe(part, { childList: true });
  watch();
  if (innerWidth < 640) document.querySelectorAll("details.roomy").forEach((section) => (section.open = false));

  // Paper cannot scroll, so a wide table is printed smaller.
  const PAPER = 700;
  addEventListener("beforeprint", () => {
    for (const table of document.querySelectorAll(".scroll > :not(#rows)")) {
      const { width } = table.style;
      table.style.width = "min-content";
      table.style.setProperty("--on-paper", Math.min(1, PAPER / table.scrollWidth));
      table.style.width = width;
    }
  });
}
