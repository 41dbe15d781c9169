// A filter applies as soon as it is chosen, and keeps the focus on the page that follows.

const form = /** @type {HTMLFormElement | null} */ (document.querySelector("form.filters"));

form?.addEventListener("change", ({ target }) => {
  const field = /** @type {HTMLInputElement} */ (target);
  // A date changes with each digit of its year.
  if (field.type === "search" || (field.type === "date" && field.value.startsWith("0"))) return;
  form.action = `${location.pathname}#filter:${field.name}`;
  form.requestSubmit();
});

const chosen = location.hash.startsWith("#filter:") && form?.elements.namedItem(location.hash.split(":")[1]);
if (chosen instanceof HTMLElement) chosen.focus();

export {};
