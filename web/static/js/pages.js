// Forms are posted from here, so that a refusal leaves the page, and what was typed into it, as it was.

import { announce, element, find, findAll, listen, on } from "./dom.js";
import { complain, show } from "./toasts.js";

// Counts the user's finished moves. A background answer that was asked for before the latest one is of another page.
let moves = 0;
let busy = false;
let undoWanted = false;
let arrivedAt = -Infinity;
const shownAs = new WeakMap();

export async function request(url, options = {}) {
  const headers = { "x-csrf-token": find("#app").dataset.csrf, ...options.headers };
  const response = await fetch(url, { ...options, headers });
  if (response.status === 401 && !find("#signed-out")) {
    const href = `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;
    complain("Your sign-in has ended. What you typed is kept.", element("a", { id: "signed-out", href }, "Sign in"));
  }
  return response;
}

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** Replaces the live parts of the page with those of `fresh`, and leaves alone those that have not changed. */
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
  const before = moves;
  const response = await request(location.href, { headers: { "x-live": "1" } });
  const fresh = response.ok && (await parse(response));
  if (fresh && !busy && moves === before) patch(fresh);
}

export function arrive() {
  for (const part of findAll("[data-live]")) shownAs.set(part, part.outerHTML);
  // At phone width the navigation scrolls sideways.
  for (const link of findAll(".links [aria-current], .tabs [aria-current]")) link.closest(".links, .tabs").scrollLeft = link.offsetLeft - 80;
  announce("arrived");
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

async function go(url, options, { succeeded, own } = {}) {
  if (busy) return;
  busy = true;
  try {
    const response = await request(url, options);
    if (response.ok) {
      const fresh = await parse(response);
      succeeded?.();
      present(fresh, response.redirected || !options ? response.url : location.href, own);
    } else if (response.status !== 401) {
      complain((await response.json()).detail);
      announce("refused", response);
    }
  } catch {
    complain("The server did not answer. What you typed is kept.");
  } finally {
    busy = false;
    moves += 1;
    if (undoWanted) find("[data-key=z]")?.click();
    undoWanted = false;
  }
}

// Regret can be quicker than the server.
listen("undo", () => (undoWanted = busy));

on("submit", "form[method=post]:not([data-download])", (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  if (button?.formMethod === "dialog") return;
  // The second click of a double click lands on the next ticket's button.
  if (button?.matches("[data-revisioned]") && performance.now() - arrivedAt < 300) return;
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const data = new FormData(form, button);
  const body = form.enctype.startsWith("multipart") ? data : new URLSearchParams(data);
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if ("inPlace" in form.dataset) {
    form.remove();
    return request(url, { method: "POST", body }).then(async (answer) => answer.ok || complain((await answer.json()).detail));
  }
  const succeeded = () => {
    if (document.activeElement.matches("select")) find("#main").focus({ preventScroll: true });
    announce("submitted", { form, button });
    find("dialog[open]")?.close();
    form.closest(".toast")?.remove();
    if (form.id !== "decision") form.reset();
  };
  const done = go(url, { method: "POST", body }, { succeeded, own: "decision" in form.dataset });
  if (!button?.dataset.slow || button.disabled) return;
  const label = button.textContent;
  Object.assign(button, { textContent: button.dataset.slow, disabled: true });
  done.finally(() => Object.assign(button, { textContent: label, disabled: false }));
});

on("click", "a[data-visit]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});

addEventListener("popstate", () => location.hash || location.reload());
