// An element with data-key is clicked or focused by that key, and listed by `?`.

import { announce, element, find, findAll, on } from "./dom.js";

const TYPING = "textarea, select, input:not([type=checkbox])";
const ALWAYS = [["Ctrl ↵", "Send what you are typing"], ["Esc", "Leave a field or dialog"]];
// Milliseconds without a key press before a key may decide a ticket. This stops double taps and stray typing.
const PAUSE_BEFORE_DECIDING = 400;
let prefix = "";
let lastKeyAt = -Infinity;

/** An open dialog has the keyboard to itself. */
function reachable() {
  const dialog = find("dialog[open]");
  return findAll("[data-key]", dialog ?? document).filter((target) => dialog || !target.closest("dialog"));
}

function listKeys() {
  const meanings = new Map(reachable().map(({ dataset }) => [dataset.key, dataset.meaning]));
  const ordered = [...meanings].sort(([a], [b]) => a.includes(" ") - b.includes(" "));
  const shown = ordered.map(([keys, meaning]) => [keys.toUpperCase().split(" "), meaning]);
  const rows = [...shown, ...ALWAYS.map(([keys, meaning]) => [[keys], meaning])].map(([keys, meaning]) =>
    element("div", {}, element("dt", {}, meaning), element("dd", {}, ...keys.map((key) => element("kbd", {}, key)))),
  );
  find("#keys dl").replaceChildren(...rows);
}

function press(target) {
  if (target.closest(".bulk[hidden]")) return;
  if (target.dataset.key === "a" && find(".editor").getBoundingClientRect().top > innerHeight - 120) {
    return find("#decision").scrollIntoView({ block: "start" });
  }
  if (!target.matches(TYPING)) return target.click();
  target.focus();
  if (target.matches("select")) target.showPicker?.();
}

document.addEventListener("keydown", (event) => {
  // Safari reports the key that ends a composition only by the code 229.
  if (event.isComposing || event.keyCode === 229 || event.defaultPrevented) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    const within = event.target.closest("dialog") ?? (event.target.matches(TYPING) && event.target.closest("form"));
    if (!within) return;
    if (!event.repeat) find("[data-send]", within)?.click();
    return event.preventDefault();
  }
  if (event.target.matches(TYPING)) {
    if (event.key === "Escape" && !event.target.closest("dialog")) find("#main").focus({ preventScroll: true });
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1) return;

  const keys = prefix + event.key.toLowerCase();
  prefix = keys === "g" ? "g " : "";
  const target = reachable().find(({ dataset }) => dataset.key === keys);
  const hasty = event.timeStamp - lastKeyAt < PAUSE_BEFORE_DECIDING;
  lastKeyAt = keys === "y" ? -Infinity : event.timeStamp;
  if (keys === "z") announce("undo");
  if (!target || (hasty && "revisioned" in target.dataset)) return;
  event.preventDefault();
  // A key held down may move through a list, but must never approve one ticket after another.
  if (!event.repeat || ["up", "down"].includes(target.dataset.move)) press(target);
});

on("click", "[data-open]", ({ dataset }) => {
  if (dataset.open === "keys") listKeys();
  const dialog = document.getElementById(dataset.open);
  find(".note.bad", dialog)?.remove();
  dialog.showModal();
});
on("click", "[data-dismiss]", (button) => button.closest("dialog").close());
on("change", "[data-submit]", (field) => field.form.requestSubmit());
on("focusin", "[data-secret]", (field) => field.select());
