// Keeps what is typed into a form until the server has confirmed it, through other actions, refusals and restarts.

/** @typedef {{label: string, page: string, values: Record<string, string>}} Draft */

const side = /** @type {HTMLElement | null} */ (document.querySelector("[data-workspace]"));
const prefix = `draft ${side?.dataset.workspace} `;

/** @param {string} key @returns {Draft | null} */
const load = (key) => JSON.parse(localStorage.getItem(key) ?? "null");

/** @param {HTMLInputElement} marker The hidden field that names the form's draft. */
function watch(marker) {
  const form = /** @type {HTMLFormElement} */ (marker.form);
  const key = prefix + marker.value;
  // An edit is based on one version of its note, which must come back with it.
  const isEditor = form.matches(".editor");
  const kept = isEditor ? "[name=text], input[name=version]" : "[name=text], [name=quote]";
  const fields = [.../** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll(kept))];
  const text = /** @type {HTMLInputElement} */ (form.querySelector("[name=text]"));
  const isUnsaved = form.hasAttribute("data-unsaved");

  const save = () => {
    if (!isUnsaved && text.value === text.defaultValue) return localStorage.removeItem(key);
    const values = Object.fromEntries(fields.map((field) => [field.name, field.value]));
    localStorage.setItem(key, JSON.stringify({ label: marker.dataset.label, page: marker.dataset.page, values }));
  };
  const restore = () => {
    const draft = load(key);
    for (const field of fields) field.value = draft?.values[field.name] ?? field.defaultValue;
    if (draft) form.closest("details")?.setAttribute("open", "");
  };
  // After Back, the browser would put its own older copy of the text into the form.
  form.autocomplete = "off";
  form.addEventListener("input", save);
  // Every tab with this form shows the one draft, so that none overwrites text that it hasn't shown.
  addEventListener("storage", (event) => event.key === key && (event.newValue || !isEditor) && restore());
  form.querySelector("[data-discard]")?.addEventListener("click", (event) => {
    if (!load(key) || confirm("Discard what you have typed?")) localStorage.removeItem(key);
    else event.preventDefault();
  });

  if (isUnsaved) save();
  else restore();
  return key;
}

/** Points to a draft whose form isn't on this page. Its text is here too, since its note may be gone.
 * @param {HTMLElement} list @param {string} key @param {Draft} draft */
function remind(list, key, { label, page, values }) {
  const link = Object.assign(document.createElement("a"), { href: page, textContent: label });
  const text = Object.assign(document.createElement("textarea"), { value: values.text, readOnly: true, rows: 2 });
  const discard = Object.assign(document.createElement("button"), { textContent: "Discard" });
  const entry = document.createElement("div");
  text.ariaLabel = label;
  discard.addEventListener("click", () => {
    localStorage.removeItem(key);
    entry.remove();
    list.hidden = !list.querySelector("div");
  });
  entry.append(link, text, discard);
  list.append(entry);
  list.hidden = false;
}

if (side) {
  const notice = /** @type {HTMLElement | null} */ (document.querySelector("[data-sent]"));
  if (notice) localStorage.removeItem(prefix + notice.dataset.sent);
  const markers = /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("input[name=draft]"));
  const onThisPage = [...markers].map(watch);
  const list = /** @type {HTMLElement} */ (side.querySelector(".unsent"));
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix) && !onThisPage.includes(key))) {
    remind(list, key, /** @type {Draft} */ (load(key)));
  }
}

export {};
