// The reply box. It is never replaced by an update, so typing, the caret and an input method go undisturbed.

import { element, find, findAll, listen, on } from "./dom.js";
import { forget, keep, recall } from "./kept.js";
import { request } from "./pages.js";

const box = () => find("#decision textarea");
const ticket = () => find("#ticket").dataset;
const isEdited = () => box().value !== box().defaultValue;
// What the reviewer had typed before they asked for something else.
let setAside = null;
// The revisions that the reviewer has seen: the customer's latest message's, and the ticket's.
export const seen = { asked: 0 };
export const seenRevision = () => find("#decision [name=revision]");

function paint(text = box().value) {
  const failed = findAll("[data-words]").map(({ dataset }) => dataset.words.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const pieces = failed.length ? text.split(new RegExp(`(${failed.join("|")})`)) : [text];
  find(".mirror").replaceChildren(...pieces.map((piece, n) => (n % 2 ? element("mark", {}, piece) : piece)), "\n");
}

function changed() {
  paint();
  if (isEdited() || setAside) keep(ticket().id, { text: isEdited() ? box().value : null, setAside, asked: seen.asked, revision: seenRevision().value });
  else forget(ticket().id);
  const swap = find("#swap");
  if (!swap) return;
  const offer = isEdited() ? box().defaultValue && ["Edited.", "Use the draft instead"] : setAside && ["", "Bring back what I typed"];
  swap.hidden = !offer;
  if (offer) [find("span", swap).textContent, find("button", swap).textContent] = offer;
}

function replaceText(text) {
  if (text === setAside) setAside = null;
  putAside();
  box().value = text;
  changed();
}

function putAside() {
  if (isEdited() && box().value && !setAside?.includes(box().value)) setAside = [setAside, box().value].filter(Boolean).join("\n\n");
}

export function startComposer() {
  const kept = recall(ticket().id);
  setAside = kept?.setAside ?? null;
  const typed = typeof kept?.text === "string" && !box().readOnly;
  seen.asked = typed ? kept.asked : Number(ticket().asked);
  if (typed) seenRevision().value = kept.revision;
  box().value = typed ? kept.text : box().defaultValue;
  changed();
}

export function takeDraft(text) {
  const typed = isEdited() ? box().value : null;
  if (box().defaultValue !== text) box().defaultValue = text;
  if (box().value !== (typed ?? text)) box().value = typed ?? text;
  find(".editor").classList.remove("streaming");
  changed();
}

export function streamDraft(text) {
  if (!text || box().value) return;
  find(".editor").classList.add("streaming");
  paint(text);
}

on("input", "#decision textarea", changed);
on("click", "[data-edit]", () => box().focus());
on("click", "[data-scratch]", () => (replaceText(""), box().focus()));
on("click", "[data-swap]", () => replaceText(isEdited() ? box().defaultValue : setAside));
on("click", "[data-attach]", () => find("#upload [type=file]").click());

on("click", "[data-words]", ({ dataset }) => {
  const start = box().value.indexOf(dataset.words);
  box().focus();
  if (start >= 0) box().setSelectionRange(start, start + dataset.words.length);
});

on("click", "[data-insert]", (button) => {
  button.closest("dialog")?.close();
  const { value, selectionStart, selectionEnd } = box();
  // A box that nobody has clicked into has its caret at the start, which is rarely where the text belongs.
  if (value && !selectionStart && !selectionEnd) box().setRangeText(`\n\n${button.dataset.insert}`, value.length, value.length, "end");
  else box().setRangeText(button.dataset.insert, selectionStart, selectionEnd, "end");
  box().focus();
  changed();
});

on("input", "[data-find-replies]", ({ value }) => {
  for (const reply of findAll("#saved [data-insert]")) reply.hidden = !reply.textContent.toLowerCase().includes(value.toLowerCase());
});
on("keydown", "[data-find-replies]", (_, event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  find("#saved [data-insert]:not([hidden])")?.click();
});

on("input", "[data-find-articles]", async (field) => {
  const words = field.value;
  const response = await request(`/articles/choices?${new URLSearchParams({ words, form: field.dataset.findArticles })}`);
  const found = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || field.value !== words) return;
  const picked = findAll("#article-choices :checked");
  const others = findAll("input", found).filter(({ value }) => !picked.some((one) => one.value === value));
  find("#article-choices").replaceChildren(...[...picked, ...others].map((one) => one.closest("label")));
});

listen("submitted", ({ form, button }) => {
  if (form.id !== "decision" || "keepsText" in button.dataset) return;
  // After a redraft or a closing the text stays at hand. Once sent, it is in the conversation.
  if (button.matches("[data-send]:not([data-redraft])")) setAside = null;
  else putAside();
  box().value = box().defaultValue;
  changed();
});
