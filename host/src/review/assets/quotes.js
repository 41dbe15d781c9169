// What is selected in a note, its description or its diff becomes what its next comment is about.

/** @param {Node} node */
const quotableAround = (node) => (node instanceof Element ? node : node.parentElement)?.closest("[data-quotable]");

/** The selected words in `part`. A triple click selects on into whatever comes next.
 * @param {Range} selected @param {Element} part */
function wordsIn(selected, part) {
  const range = document.createRange();
  range.selectNodeContents(part);
  if (part.contains(selected.startContainer)) range.setStart(selected.startContainer, selected.startOffset);
  if (part.contains(selected.endContainer)) range.setEnd(selected.endContainer, selected.endOffset);
  const copy = range.cloneContents();
  for (const element of copy.querySelectorAll(".unquoted")) element.remove();
  const all = copy.textContent ?? "";
  // The old and the new words of a diff were never one text, so the old ones are quoted only by themselves.
  for (const element of copy.querySelectorAll("del")) if (part.closest(".diff")) element.remove();
  return (copy.textContent?.trim() || all).replace(/\s+/g, " ").trim();
}

document.addEventListener("selectionchange", () => {
  const selection = document.getSelection();
  if (!selection?.rangeCount || selection.isCollapsed) return;
  const range = selection.getRangeAt(0);
  const part = quotableAround(range.startContainer) ?? quotableAround(range.endContainer);
  const field = part?.closest(".item")?.querySelector("input[name=quote]");
  const words = part && wordsIn(range, part);
  if (words && field instanceof HTMLInputElement) {
    field.value = words;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

export {};
