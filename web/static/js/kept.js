// Typed text stays in this browser until it is sent, the user signs out, or a week has passed. `data-keep` gives the
// name to store it under. On a form it covers every field, and on a field only that field.

import { element, find, findAll, listen, on } from "./dom.js";
import { amendShown, shownBy } from "./shown.js";

const WEEK = 7 * 24 * 3600 * 1000;
const storageKey = (name) => `kept ${find("#app").dataset.user} ${name}`;
const storageKeys = () => Object.keys(localStorage).filter((key) => key.startsWith("kept "));

export const readKept = (name) => JSON.parse(localStorage.getItem(storageKey(name)));
export const keep = (name, value) => localStorage.setItem(storageKey(name), JSON.stringify({ ...value, at: Date.now() }));
export const forget = (name) => localStorage.removeItem(storageKey(name));

for (const key of storageKeys()) if (JSON.parse(localStorage[key]).at < Date.now() - WEEK) localStorage.removeItem(key);

const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const keepable = (form) => [...form.elements].filter((field) => field.name && field.matches("textarea, select, input:not([type=hidden], [type=password], [type=file])"));
// Checkboxes and radio buttons may share a name.
const nameOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
const valueOf = (field) => (isTick(field) ? field.checked : field.value);

function defaultOf(field) {
  if (field.matches("select")) return (find("option[selected]", field) ?? field.options[0])?.value ?? "";
  return isTick(field) ? field.defaultChecked : field.defaultValue;
}

/** Stores the changed fields with their original digests, so that a later save still notices a colleague's change. */
function keepForm(form) {
  const changed = keepable(form).filter((field) => valueOf(field) !== defaultOf(field));
  if (!changed.length) return forget(form.dataset.keep);
  const shown = Object.entries(shownBy(form)).filter(([name]) => changed.some((field) => field.name === name));
  keep(form.dataset.keep, { values: Object.fromEntries(changed.map((field) => [nameOf(field), valueOf(field)])), shown: Object.fromEntries(shown) });
}

function restoreForm(form, { values = {}, shown = {} }) {
  const unsaved = keepable(form).filter((field) => nameOf(field) in values && values[nameOf(field)] !== defaultOf(field));
  if (!unsaved.length) return forget(form.dataset.keep);
  const fresh = shownBy(form);
  for (const field of unsaved) {
    field[isTick(field) ? "checked" : "value"] = values[nameOf(field)];
    if (field.name in shown) amendShown(form, { [field.name]: shown[field.name] });
  }
  const discard = element("button", { type: "button" }, "Discard them");
  const note = element("p", { className: "note warn", role: "status" }, element("span", {}, "Your unsaved changes are back."), discard);
  discard.onclick = () => {
    form.reset();
    amendShown(form, fresh);
    forget(form.dataset.keep);
    note.remove();
  };
  note.style.cssText = "width: 100%; margin-bottom: 8px";
  form.prepend(note);
  form.closest("details")?.setAttribute("open", "");
}

on("input", "form[data-keep]", keepForm);
on("input", "[data-keep]:not(form)", (field) => keep(field.dataset.keep, { text: field.value }));

listen("arrived", () => {
  for (const part of findAll("[data-keep]")) {
    const kept = readKept(part.dataset.keep);
    if (kept && part.matches("form")) restoreForm(part, kept);
    else if (kept) part.value = kept.text;
  }
});

listen("submitted", ({ form, button }) => {
  if (button && "keepsText" in button.dataset) return;
  for (const part of [form, ...form.elements]) if (part.dataset.keep) forget(part.dataset.keep);
  // A backtest's report saves what was typed into a form on another page.
  if (form.dataset.forgets) forget(form.dataset.forgets);
  if ("signOut" in form.dataset) for (const key of storageKeys()) if (key.startsWith(storageKey(""))) localStorage.removeItem(key);
});
