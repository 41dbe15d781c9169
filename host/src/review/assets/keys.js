// Keys and text selection. Every page works without them.

const items = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".item"))];

/** @returns {Element | null} */
function current() {
  return document.activeElement?.closest(".item") ?? document.querySelector(".item.only");
}

/** @param {HTMLElement | undefined} item */
function show(item) {
  item?.focus({ preventScroll: true });
  item?.scrollIntoView({ block: "start" });
}

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("input, textarea, select")) {
    if (event.key === "Escape") /** @type {HTMLElement | null} */ (target.closest(".item"))?.focus();
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) target.closest("form")?.requestSubmit();
    return;
  }
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") {
    const index = items.indexOf(/** @type {HTMLElement} */ (current()));
    show(items[index < 0 ? 0 : index + (event.key === "j" ? 1 : -1)]);
    return;
  }
  // A held key would verify notes that nobody has seen.
  if (event.repeat || !/^[a-z/]$/.test(event.key)) return;
  const control = (event.key === "/" ? document : current())?.querySelector(`[data-key="${event.key}"]`);
  if (control instanceof HTMLElement) {
    event.preventDefault();
    const draft = control.closest("details.compose[open]")?.querySelector("textarea");
    if (draft) draft.focus();
    else if (control.matches("input, textarea")) control.focus();
    else control.click();
  }
});

for (const compose of /** @type {NodeListOf<HTMLDetailsElement>} */ (document.querySelectorAll("details.compose"))) {
  compose.addEventListener("toggle", () => compose.open && compose.querySelector("textarea")?.focus());
}

// What is selected in a note becomes what its next comment is about.
document.addEventListener("selectionchange", () => {
  const selection = document.getSelection();
  const prose = selection?.anchorNode?.parentElement?.closest(".prose");
  const quote = prose?.closest(".item")?.querySelector("input[name=quote]");
  if (selection && quote instanceof HTMLInputElement && prose?.contains(selection.focusNode)) {
    quote.value = selection.toString().replace(/\s+/g, " ").trim();
  }
});

// An action returns to its item's place, which the next item has taken.
if (location.hash.startsWith("#item-")) {
  const anchor = document.getElementById(location.hash.slice(1));
  show(items.find((item) => item.contains(anchor)) ?? items.at(-1));
}
