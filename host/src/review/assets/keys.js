// The keys. Every page works without them.

const items = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".item"))];
/** The note or the commit, on a page that is about one. */
const only = document.querySelector(".item.only");
/** These keys change something, so they act only on what is on the screen. */
const ACTING_KEYS = ["v", "r", "u"];
/** This many pixels of what is above a button must be on the screen too. */
const CONTEXT = 120;

const focused = () => /** @type {HTMLElement | null | undefined} */ (document.activeElement?.closest(".item"));

/** @param {Element} element */
function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** @param {HTMLElement | null | undefined} item */
function show(item) {
  item?.focus({ preventScroll: true });
  item?.scrollIntoView({ block: "start" });
}

/** Goes on from the current item or, if the page has been scrolled away from it, starts with what is on the screen.
 * @param {number} step */
function move(step) {
  const current = focused() ?? only;
  if (current instanceof HTMLElement && isOnScreen(current)) show(items[items.indexOf(current) + step] ?? current);
  else show(items.find(isOnScreen) ?? items[0]);
}

/** @param {string} key */
function controlFor(key) {
  const selector = `[data-key="${key}"]`;
  if (key === "/" || key === "u") return document.querySelector(selector);
  const current = focused() ?? only;
  // On a note's page, a key that the note lacks is for its first open thread, and one that a thread lacks is for the note.
  return current?.querySelector(selector) ?? (current === only ? only && document : only)?.querySelector(selector);
}

/** Scrolls towards a button that can't be seen with its item, at most a screen at a time. Returns whether it had to.
 * @param {HTMLElement} button */
function scrollTowards(button) {
  const item = /** @type {HTMLElement | null} */ (button.closest(".item"));
  if (!item) return !button.checkVisibility();
  const { top, bottom } = button.getBoundingClientRect();
  if (!isOnScreen(item) || (top < CONTEXT && item.getBoundingClientRect().top < 0)) show(item);
  else if (bottom > innerHeight) scrollBy(0, Math.min(bottom - innerHeight + CONTEXT / 2, innerHeight - CONTEXT));
  else return false;
  return true;
}

/** @param {KeyboardEvent} event @param {HTMLElement} field */
function pressInField(event, field) {
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) field.closest("form")?.requestSubmit();
  if (event.key !== "Escape" || event.isComposing) return;
  field.blur();
  /** @type {HTMLElement | null} */ (field.closest(".item"))?.focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("input:not([type=checkbox]), textarea, select")) return pressInField(event, target);
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return move(event.key === "j" ? 1 : -1);
  // A held key would verify notes that nobody has seen.
  const control = !event.repeat && /^[a-z/]$/.test(event.key) && controlFor(event.key);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  const isPaused = document.body.getAnimations().length > 0 && event.key !== "u";
  if (ACTING_KEYS.includes(event.key) && (isPaused || scrollTowards(control))) return;

  const compose = /** @type {HTMLDetailsElement | null} */ (control.closest("details.compose"));
  if (compose) compose.open = true;
  const field = compose?.querySelector("textarea") ?? (control.matches("input, textarea") && control);
  if (field) field.focus();
  else control.click();
});

for (const summary of document.querySelectorAll("details.compose > summary")) {
  summary.addEventListener("click", () => setTimeout(() => summary.parentElement?.querySelector("textarea")?.focus()));
}

// The address names the current item, so that Back returns to it.
document.addEventListener("focusin", () => {
  const id = (focused()?.querySelector(".head[id]") ?? focused())?.id;
  if (id && !only) history.replaceState(null, "", `${location.pathname}${location.search}#${id}`);
});

// An action returns to its item's place, which the next item may have taken.
if (location.hash.startsWith("#item:")) {
  const anchor = document.getElementById(location.hash.slice(1));
  const item = items.find((item) => item.contains(anchor)) ?? items.at(-1);
  // The browser moves the focus to the anchor too, by the time that the page has loaded.
  show(item);
  addEventListener("load", () => focused() || item?.focus({ preventScroll: true }));
}

export {};
