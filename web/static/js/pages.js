// Navigation and live updates. Forms are posted by script, so that a refusal leaves the page and typed text alone.

import { announce, element, find, findAll, listen, on } from "./dom.js";
import { forget, keep, readKept } from "./kept.js";
import { offerChoice } from "./shown.js";
import { complain, show } from "./toasts.js";

// How long a post may go unanswered before the page asks what became of it, in milliseconds.
const POST_TIMEOUT = 15_000;

// Counts finished navigations. A refresh that began before the latest of them is for another page, and is dropped.
let navigations = 0;
let busy = false;
let undoWanted = false;
let arrivedAt = -Infinity;
// The post whose outcome this page does not know yet: its id, form and button, and the name that it is kept under.
let unanswered = null;
const shownAs = new WeakMap();

/** While this is true, a change on the server may be the user's own act. "answered" is announced when it ends. */
export const awaitingAnswer = () => unanswered !== null;

export async function request(url, options = {}) {
  const headers = { "x-csrf-token": find("#app").dataset.csrf, ...options.headers };
  const response = await fetch(url, { ...options, headers });
  if (response.status === 401 && !find("#signed-out")) {
    const href = `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;
    complain("Your sign-in has ended. What you typed is kept.", element("a", { id: "signed-out", href }, "Sign in"));
  }
  return response;
}

const parse = (text) => new DOMParser().parseFromString(text, "text/html");

/** Replaces the live parts of the page with those of `fresh`, and leaves alone those that have not changed.
 * `own` is true if the change comes from this user's own decision. */
export function patch(fresh, own = false) {
  announce("patching", { fresh, own });
  for (const part of findAll("[data-live]")) {
    const newer = fresh.getElementById(part.id);
    if (!newer || newer.outerHTML === shownAs.get(part)) continue;
    const focused = document.activeElement;
    // Replacing a menu would close it. The part catches up once the menu has lost the focus.
    if (!own && part.contains(focused) && focused.matches("select")) {
      focused.addEventListener("blur", refresh, { once: true });
      continue;
    }
    const same = part.contains(focused) && focused.dataset.key && `[data-key="${focused.dataset.key}"]`;
    shownAs.set(newer, newer.outerHTML);
    const opened = new Map(findAll("details", part).map((one) => [find("summary", one).textContent, one.open]));
    for (const one of findAll("details", newer)) one.open = opened.get(find("summary", one).textContent) ?? one.open;
    part.replaceWith(newer);
    if (same) find(same, newer)?.focus({ preventScroll: true });
  }
  find("#app").dataset.csrf = find("#app", fresh).dataset.csrf;
  announce("patched", { fresh, own });
}

export async function refresh() {
  const before = navigations;
  const response = await request(location.href, { headers: { "x-live": "1" } });
  const fresh = response.ok && parse(await response.text());
  if (fresh && !busy && navigations === before) patch(fresh);
}

export function arrive() {
  for (const part of findAll("[data-live]")) shownAs.set(part, part.outerHTML);
  // At phone width the navigation scrolls sideways.
  for (const link of findAll(".links [aria-current], .tabs [aria-current]")) link.closest(".links, .tabs").scrollLeft = link.offsetLeft - 80;
  unanswered = readUnanswered();
  announce("arrived");
  if (unanswered) setTimeout(resume);
}

function present(fresh, url, own) {
  if (!find("#app", fresh)) return location.assign(url);
  const ticket = find("#ticket")?.dataset.id;
  if (ticket && ticket === find("#ticket", fresh)?.dataset.id) {
    patch(fresh, own);
  } else {
    announce("leaving");
    const scrolled = url === location.href ? find("#main").scrollTop : 0;
    if (url !== location.href) history.pushState(null, "", url);
    document.title = fresh.title;
    find("#app").replaceWith(find("#app", fresh));
    find("#main").scrollTop = scrolled;
    (find("#main [autofocus]:not(dialog *)") ?? find("#main")).focus({ preventScroll: true });
    arrive();
    arrivedAt = performance.now();
  }
  for (const toast of findAll(".toast", fresh)) show(toast);
  announce("poll");
}

/** The whole answer to a request, or null if none came. */
async function exchange(url, options) {
  try {
    const response = await request(url, options);
    return { response, text: await response.text() };
  } catch {
    return null;
  }
}

/** A proxy's error, or a failure of the server's own, does not tell whether a post went through. */
function isFinal(answer) {
  if (!answer) return false;
  const { status, redirected } = answer.response;
  return redirected ? status <= 500 : status < 500 && status !== 202;
}

function causeOf(answer) {
  const explained = answer?.response.headers.get("content-type") === "application/json";
  if (explained) return JSON.parse(answer.text).detail;
  return answer?.response.status < 500 ? `The request was refused with status ${answer.response.status}.` : "The server did not answer.";
}

/** Asks until the server knows what became of a post. It returns the post's own answer, or 410 if nothing was done. */
async function pollOutcome(id, options) {
  let notice;
  for (let pause = 250; ; pause = Math.min(2 * pause, 3000)) {
    const answer = await exchange("/posts/outcome", { method: "POST", headers: { "x-post-id": id }, signal: AbortSignal.timeout(POST_TIMEOUT), ...options });
    if (isFinal(answer)) {
      notice?.remove();
      return answer;
    }
    const working = answer?.response.status === 202;
    if (!working && !notice?.isConnected) notice = complain(`${causeOf(answer)} What you typed is kept, and this page will find out whether it went through.`);
    await new Promise((wake) => setTimeout(wake, pause));
  }
}

async function send(id, url, body) {
  // An upload has no timeout, because a large file may take any time.
  const signal = body instanceof FormData ? null : AbortSignal.timeout(POST_TIMEOUT);
  const answer = await exchange(url, { method: "POST", body, headers: { "x-post-id": id }, signal });
  if (isFinal(answer)) return answer;
  const outcome = await pollOutcome(id);
  // If the server failed and nothing was done, its own explanation says more.
  return outcome.response.status === 410 && answer?.response.status === 500 ? answer : { ...outcome, asked: true };
}

/** Runs a visit or a post, unless another is still under way. */
async function navigate(step) {
  if (busy) return;
  busy = true;
  try {
    await step();
  } finally {
    busy = false;
    navigations += 1;
    if (undoWanted) find("[data-key=z]")?.click();
    undoWanted = false;
  }
}

async function visit(url, own) {
  const answer = await exchange(url);
  if (answer?.response.ok) present(parse(answer.text), answer.response.url, own);
  else if (answer?.response.status !== 401) complain(causeOf(answer));
}

/** Handles the final answer to the post in `unanswered`. */
async function conclude(answer) {
  const { response, text, asked } = answer;
  // A signed-out user cannot be told the outcome. The page asks again at the next post, or after they sign in.
  if (asked && [401, 403].includes(response.status)) return response.status === 403 && complain(causeOf(answer));
  const { form, button, name } = unanswered;
  forget(name);
  unanswered = null;
  const led = response.redirected || response.type === "opaqueredirect";
  if (response.ok || led) {
    if (document.activeElement.matches("select")) find("#main").focus({ preventScroll: true });
    announce("submitted", { form, button });
    find("dialog[open]")?.close();
    form.closest(".toast")?.remove();
    if (form.id !== "decision") form.reset();
    const own = "decision" in form.dataset;
    if (response.ok && text) present(parse(text), led ? response.url : location.href, own);
    else await visit(location.href, own);
  } else if (response.status !== 401) {
    if (response.headers.has("x-changed")) offerChoice(form, button, causeOf(answer), JSON.parse(response.headers.get("x-changed")));
    else complain(causeOf(answer));
    announce("refused", response);
  }
  announce("answered");
}

const openingTag = (part) => part?.cloneNode().outerHTML;
const keptPostName = () => `post ${location.pathname}`;

/** The post that was unanswered when this page was last left. Copies stand in for a form or button that is gone. */
function readUnanswered() {
  const kept = readKept(keptPostName());
  if (!kept) return null;
  const [copy, button] = [kept.form, kept.button].map((tag) => (tag ? parse(tag).body.firstElementChild : null));
  const form = findAll("form").find((one) => (copy.getAttribute("id") ? one.getAttribute("id") === copy.getAttribute("id") : openingTag(one) === kept.form));
  return { id: kept.id, form: form ?? copy, button, name: keptPostName() };
}

/** The user has chosen to be on this page, so the answer's toast is shown here and its redirect is not followed. */
const resume = () => navigate(async () => unanswered && conclude({ ...(await pollOutcome(unanswered.id, { redirect: "manual" })), asked: true }));

// If undo is pressed before the server has answered, remember it and undo once the answer is in.
listen("undo", () => (undoWanted = busy));

on("submit", "form[method=post]:not([data-download])", (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  if (button?.formMethod === "dialog") return;
  // The second click of a double click would land on the next ticket's button.
  if (button?.matches("[data-revisioned]") && performance.now() - arrivedAt < 300) return;
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const data = new FormData(form, button);
  const body = form.enctype.startsWith("multipart") ? data : new URLSearchParams(data);
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const id = crypto.getRandomValues(new BigUint64Array(2)).join("-");
  if ("inPlace" in form.dataset) {
    form.remove();
    return send(id, url, body).then((answer) => answer.response.ok || complain(causeOf(answer)));
  }
  if (unanswered) return resume();
  const done = navigate(async () => {
    unanswered = { id, form, button, name: keptPostName() };
    keep(unanswered.name, { id, form: openingTag(form), button: openingTag(button) });
    await conclude(await send(id, url, body));
  });
  if (!button?.dataset.slow || button.disabled) return;
  const label = button.textContent;
  Object.assign(button, { textContent: button.dataset.slow, disabled: true });
  done.finally(() => Object.assign(button, { textContent: label, disabled: false }));
});

on("click", "a[data-visit]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(() => visit(link.href));
});

addEventListener("popstate", () => location.hash || location.reload());
