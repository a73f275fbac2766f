// Keeps the ticket page live, and keeps the reviewer from acting on something that they have not seen.

import { seen, seenRevision, startComposer, streamDraft, takeDraft } from "./composer.js";
import { element, find, findAll, listen, on, repeat } from "./dom.js";
import { refresh, request } from "./pages.js";

const ticket = () => find("#ticket")?.dataset;
// A category chosen here, which goes with the next decision.
let category = null;
// A claim lasts while its holder has touched the page lately, even if they are now looking something up in another tab.
const PRESENT_FOR = 5 * 60 * 1000;
let touchedAt = Date.now();
const askPulse = (id) => request(`/tickets/${id}/pulse?present=${Date.now() - touchedAt < PRESENT_FOR}`, { method: "POST" });

function guard() {
  const wroteAgain = seen.asked !== Number(ticket().asked);
  const stale = wroteAgain || seenRevision().value !== ticket().revision;
  const warning = find("#stale");
  warning.hidden = !stale || !find("#actions");
  find("span", warning).textContent = wroteAgain
    ? "The customer wrote again. Read their message before you go on."
    : "Someone else has acted on this ticket. See what changed before you go on.";
  const { dataset } = find("button", warning);
  if (stale) Object.assign(dataset, { key: "y", meaning: "I have read what changed" });
  else delete dataset.key;
  for (const button of findAll("[data-revisioned]")) button.disabled = stale;
}

function showLatest() {
  findAll("#thread .message").at(-1).scrollIntoView({ block: "nearest" });
}

function leave() {
  if (ticket() && find("#actions")) request(`/tickets/${ticket().id}/leave`, { method: "POST", keepalive: true });
}

listen("arrived", () => {
  if (!ticket()) return;
  category = null;
  sessionStorage.lastTicket = ticket().id;
  startComposer();
  guard();
  const latest = findAll("#thread .customer").at(-1);
  if (latest !== find("#thread").firstElementChild) latest.scrollIntoView({ block: "start" });
});

listen("patched", ({ fresh, own }) => {
  if (!ticket()) return;
  const now = find("#ticket", fresh).dataset;
  const wroteAgain = now.asked !== ticket().asked;
  // The reviewer's own act, and the draft that they were waiting for, are no surprise.
  const expected = own || (ticket().status === "queued" && seenRevision().value === ticket().revision);
  Object.assign(ticket(), now);
  if (expected && !wroteAgain) seenRevision().value = now.revision;
  takeDraft(find("#decision textarea", fresh).defaultValue);
  if (own) category = null;
  if (category !== null && find("#category-hint")) {
    for (const select of findAll("[data-category]")) select.value = category;
    find("#category-hint").hidden = false;
  }
  guard();
  if (wroteAgain) showLatest();
});

on("click", "[data-acknowledge]", () => {
  seenRevision().value = ticket().revision;
  seen.asked = Number(ticket().asked);
  takeDraft(find("#decision textarea").defaultValue);
  guard();
});

on("change", "[data-category]", ({ value }) => {
  category = value;
  for (const select of findAll("[data-category]")) select.value = value;
  find("#category-hint").hidden = false;
});

for (const type of ["keydown", "pointermove", "pointerdown"]) addEventListener(type, () => (touchedAt = Date.now()));
setInterval(() => document.hidden && ticket() && askPulse(ticket().id), 20_000);
listen("leaving", leave);
addEventListener("pagehide", leave);

repeat(async () => {
  const id = ticket()?.id;
  if (!id) return 1000;
  const response = await askPulse(id);
  // Someone signed in again in another tab, and this page needs the new token.
  if (response.status === 403) await refresh();
  if (!response.ok) return 3000;
  const { pulse, progress } = await response.json();
  if (ticket()?.id !== id) return 0;
  if (pulse !== ticket().pulse) await refresh();
  else if (progress) {
    find(".steps")?.replaceChildren(...progress.steps.map((step) => element("li", {}, step)));
    streamDraft(progress.text);
  }
  return ticket()?.status === "queued" ? 150 : 1000;
});
