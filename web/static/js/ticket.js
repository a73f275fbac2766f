// Keeps the ticket page live, and keeps the reviewer from acting on something that they have not seen.

import { changed, isEdited, remember, seen, seenRevision, startComposer, streamDraft, takeDraft } from "./composer.js";
import { element, find, findAll, listen, on, repeat } from "./dom.js";
import { forget } from "./kept.js";
import { awaitingAnswer, refresh, request } from "./pages.js";

const ticket = () => find("#ticket")?.dataset;
const seenMode = () => find("#decision [name=shadow]");
// The ticket stays reserved for this long after the reviewer's last input, even while they are in another tab.
const PRESENT_FOR = 5 * 60 * 1000;
let touchedAt = Date.now();
const askPulse = (id) => request(`/tickets/${id}/pulse?present=${Date.now() - touchedAt < PRESENT_FOR}`, { method: "POST" });

function whatChanged() {
  const now = ticket();
  if (seen.asked !== Number(now.asked)) return "The customer wrote again. Read their message before you go on.";
  if (seenRevision().value !== now.revision && now.answerer === "assistant") return "The assistant has answered meanwhile. Read its reply before you send another.";
  if (seenMode().value !== now.shadow) return now.shadow === "true" ? "Shadow mode has been turned on. What you approve is not sent." : "Shadow mode has ended. What you approve is now sent to the customer.";
  if (seenRevision().value !== now.revision && find(`[data-unsent="${now.id}"]`)) return "Your earlier reply has come back. See why before you go on.";
  if (seenRevision().value !== now.revision) return "Someone else has acted on this ticket. See what changed before you go on.";
  return seen.lost.length ? `No longer part of this reply, because it was removed or sent: ${seen.lost.join(", ")}.` : "";
}

function warnIfStale() {
  if (!ticket()) return;
  // Until a post has been answered, a change may be the reviewer's own act.
  const change = awaitingAnswer() ? "" : whatChanged();
  const [warning, stale] = [find("#stale"), Boolean(change)];
  warning.hidden = !stale || !find("#actions");
  find("span", warning).textContent = change;
  for (const field of findAll("[data-seen-revision]")) field.value = field.defaultValue = seenRevision().value;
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
  sessionStorage.lastTicket = ticket().id;
  startComposer();
  warnIfStale();
  const latest = findAll("#thread .customer").at(-1);
  if (latest !== find("#thread").firstElementChild) latest.scrollIntoView({ block: "start" });
});

listen("patched", ({ fresh, own }) => {
  if (!ticket()) return;
  const now = find("#ticket", fresh).dataset;
  const wroteAgain = now.asked !== ticket().asked;
  const wasBusy = ["queued", "sending"].includes(ticket().status) && seenRevision().value === ticket().revision;
  // The draft that the reviewer was waiting for needs no warning. A reply that leaves while they are typing does.
  const awaited = wasBusy && (!isEdited() || (now.status === "review" && now.revision - ticket().revision === 1));
  const sameDraft = now.revision === ticket().revision;
  Object.assign(ticket(), now);
  if ((own || awaited) && !wroteAgain) seenRevision().value = now.revision;
  takeDraft(find("#decision textarea", fresh).defaultValue, sameDraft);
  if (own) remember();
  warnIfStale();
  if (wroteAgain) showLatest();
});

on("click", "[data-acknowledge]", () => {
  seenRevision().value = ticket().revision;
  seenMode().value = ticket().shadow;
  Object.assign(seen, { asked: Number(ticket().asked), lost: [] });
  changed();
  warnIfStale();
});

for (const name of ["answered", "replaced"]) listen(name, warnIfStale);
// The server may know of a change that this page has not shown yet.
listen("refused", ({ status }) => status === 409 && ticket() && setTimeout(refresh));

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
  if (response.status === 404 && ticket()?.id === id) {
    // The ticket was erased, so neither this page nor this browser may keep its words.
    for (const name of [id, `note ${id}`, `instruction ${id}`]) forget(name);
    location.reload();
  }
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
