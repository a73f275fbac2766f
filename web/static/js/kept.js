// What someone has typed stays in this browser until it is sent, they sign out, or a week has passed.

import { find, findAll, listen, on } from "./dom.js";
import { complain } from "./toasts.js";

const WEEK = 7 * 24 * 3600 * 1000;
const place = (name) => `kept ${find("#app").dataset.user} ${name}`;
const places = () => Object.keys(localStorage).filter((key) => key.startsWith("kept "));

export const recall = (name) => JSON.parse(localStorage.getItem(place(name)));
export const keep = (name, value) => localStorage.setItem(place(name), JSON.stringify({ ...value, at: Date.now() }));
export const forget = (name) => localStorage.removeItem(place(name));

for (const key of places()) if (JSON.parse(localStorage[key]).at < Date.now() - WEEK) localStorage.removeItem(key);

on("input", "[data-keep]", (field) => keep(field.dataset.keep, { text: field.value, from: field.defaultValue }));

listen("arrived", () => {
  for (const field of findAll("[data-keep]")) {
    const kept = recall(field.dataset.keep);
    if (!kept || kept.text === field.defaultValue) continue;
    field.value = kept.text;
    if (kept.from !== field.defaultValue) complain("Your unsaved text is back, but someone has saved another since. Saving replaces theirs.");
  }
});

listen("submitted", ({ form, button }) => {
  if (button && "keepsText" in button.dataset) return;
  for (const field of form.elements) if (field.dataset.keep) forget(field.dataset.keep);
  if ("signOut" in form.dataset) for (const key of places()) if (key.startsWith(place(""))) localStorage.removeItem(key);
});
