// The reply box. Its text area is never replaced by an update, so typing, the caret and an input method go undisturbed.

import { announce, element, find, findAll, listen, on } from "./dom.js";
import { forget, keep, readKept } from "./kept.js";
import { request } from "./pages.js";
import { box, drafted, read, write } from "./reply.js";

// The text may mention the files and the action, so editing any of the three detaches all of them from the draft.
const BODY = ["text", "files", "action", "origin"];
const CHOICES = ["category", "to"];

const ticket = () => find("#ticket").dataset;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
// The parts of the reply that the reviewer has edited. The other parts follow the draft.
let own = {};
// Replies that the reviewer wrote and then replaced, as by a redraft. The latest is last.
let setAside = [];
// How many files have just been uploaded, and the ids of those that the page offered before.
let upload = null;
let filesBefore = {};
// What the reviewer has seen: the revision of the customer's latest message, and the parts that their reply has lost.
export const seen = { asked: 0, lost: [] };
export const seenRevision = () => find("#decision [name=revision]");
export const isEdited = () => "text" in own;

function markFailedWords(text = box().value) {
  const failed = findAll("[data-words]").map(({ dataset }) => dataset.words.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const pieces = failed.length ? text.split(new RegExp(`(${failed.join("|")})`)) : [text];
  find(".mirror").replaceChildren(...pieces.map((piece, n) => (n % 2 ? element("mark", {}, piece) : piece)), "\n");
}

/** Call this only after the reviewer's own act. Otherwise a second tab would store a reply that the first has sent. */
export function remember() {
  if (Object.keys(own).length || setAside.length) keep(ticket().id, { own, setAside, asked: seen.asked, revision: seenRevision().value });
  else forget(ticket().id);
}

function showSwapButtons() {
  markFailedWords();
  const hint = find("#category-hint");
  if (hint) hint.hidden = read().category === hint.dataset.current;
  if (!find("#swap")) return;
  find("[data-use-draft]").parentElement.hidden = !(isEdited() && drafted().text);
  find("[data-bring-back]").hidden = !setAside.length;
  find("#swap").hidden = !find("#swap > :not([hidden])");
}

/** Records the reviewer's latest edit. */
export function changed() {
  const [now, draft] = [read(), drafted()];
  const edited = BODY.some((part) => part !== "origin" && !same(now[part], draft[part]));
  for (const part of [...BODY, ...CHOICES.filter((choice) => now[choice] !== undefined)]) {
    if (BODY.includes(part) ? edited : now[part] !== draft[part]) own[part] = now[part];
    else delete own[part];
  }
  remember();
  showSwapButtons();
}

function show() {
  seen.lost = [...new Set([...seen.lost, ...write({ ...drafted(), ...own })])];
  showSwapButtons();
}

// A reply that has come back to review is a person's work too.
const ownReply = () => (isEdited() || "byStaff" in find("#draft-state").dataset ? [{ ...read(), ...own }] : []);

function replaceReply(parts) {
  own = { ...parts };
  find("#confirmations")?.replaceChildren();
  show();
  changed();
  announce("replaced");
}

/** Replaces the reply, and keeps what was typed so that it can be brought back. */
function putAsideFor(parts) {
  setAside = [...setAside.filter((one) => !same([one], ownReply())), ...ownReply()];
  replaceReply(parts);
}

/** The reply saved in this browser. An earlier release saved the text and the action under separate names. */
function keptReply() {
  const kept = readKept(ticket().id) ?? { own: {}, setAside: [] };
  if (kept.own) return kept;
  const { values } = readKept(`action ${ticket().id}`) ?? {};
  const whole = (text) => ({ text, files: drafted().files, action: values?.tool ? values : {} });
  return { ...kept, own: kept.text === null ? {} : whole(kept.text), setAside: kept.setAside ? [whole(kept.setAside)] : [] };
}

export function startComposer() {
  const kept = box().readOnly ? { own: {}, setAside: [] } : keptReply();
  ({ own, setAside } = kept);
  Object.assign(seen, { asked: isEdited() ? kept.asked : Number(ticket().asked), lost: [] });
  if (isEdited()) seenRevision().value = kept.revision;
  upload = null;
  show();
}

/** Takes the draft's text from an update of the page. `sameDraft` says that the ticket's revision is unchanged. */
export function takeDraft(text, sameDraft) {
  if (box().defaultValue !== text) box().defaultValue = text;
  find(".editor").classList.remove("streaming");
  const offered = findAll("#files [name=files]");
  if (sameDraft && !isEdited()) seen.lost.push(...Object.keys(filesBefore).filter((id) => !offered.some(({ value }) => value === id)).map((id) => filesBefore[id]));
  show();
  if (!upload) return;
  for (const tick of offered.filter(({ value }) => !upload.before.includes(value)).slice(-upload.count)) tick.checked = true;
  upload = null;
  changed();
}

export function streamDraft(text) {
  if (!text || box().value) return;
  find(".editor").classList.add("streaming");
  markFailedWords(text);
}

listen("patching", () => find("#ticket") && (filesBefore = read().files));

on("input", "#decision", changed);
on("change", "[data-category]", ({ value }) => {
  for (const select of findAll("[data-category]")) select.value = value;
  changed();
});
on("click", "[data-edit]", () => box().focus());
on("click", "[data-scratch]", () => {
  const { category, to } = read();
  putAsideFor({ ...drafted(), category, to, text: "" });
  box().focus();
});
on("click", "[data-use-draft]", () => putAsideFor({}));
on("click", "[data-put-back]", ({ dataset }) => (putAsideFor(JSON.parse(dataset.putBack)), box().focus()));
on("click", "[data-bring-back]", () => {
  const latest = setAside.pop();
  setAside.unshift(...ownReply());
  replaceReply(latest);
});
on("click", "[data-attach]", () => find("#upload [type=file]").click());
on("click", "[data-remove-file]", (button) => {
  find("[name=files]", button.parentElement).checked = false;
  changed();
});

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
  const count = form.id === "upload" && form.elements.uploads.files.length;
  if (count) upload = { count, before: findAll("#files [name=files]").map(({ value }) => value) };
  if (form.id !== "decision") return;
  if ("keepsText" in button.dataset) {
    // An action that has been run by itself must not run again with the reply.
    if ("acts" in button.dataset && isEdited()) own.action = {};
    return remember();
  }
  // After a redraft or a closing, the typed reply can be brought back. A sent reply is in the conversation instead.
  setAside = button.matches("[data-send]:not([data-redraft])") ? [] : [...setAside, ...ownReply()];
  own = {};
  seen.lost = [];
  find("#confirmations").replaceChildren();
  remember();
  show();
});

// The reviewer can overrule some refusals by ticking a box. That holds only for this reply and this action.
listen("refused", ({ headers }) => {
  for (const [name, value] of new URLSearchParams((find("#confirmations") && headers.get("x-unless")) ?? "")) {
    if (findAll(`#decision [type=checkbox][name=${name}]`).some((tick) => tick.value === value)) continue;
    const words = name === "known" ? "Send it, though its article has changed" : "Send it, though it names other amounts than the action";
    const tick = element("label", { className: "tick" }, element("input", { type: "checkbox", name, value }), words);
    find("#confirmations").append(element("p", { className: "note bad" }, tick));
  }
});
on("input", "#action", () => find("#confirmations [name=other_amounts]")?.closest("p").remove());
