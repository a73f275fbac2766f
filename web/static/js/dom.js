export const find = (selector, within = document) => within.querySelector(selector);
export const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Children that are strings stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Listens on the document, because pages and their parts are replaced while the script runs. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export const announce = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));
export const listen = (name, handle) => document.addEventListener(name, (event) => handle(event.detail));

/** Calls `step` again and again while the tab is visible. It returns the milliseconds until the next call. */
export function repeat(step) {
  let timer;
  let running = false;
  async function tick() {
    if (running) return;
    running = true;
    clearTimeout(timer);
    const wait = document.hidden ? 1000 : await step().catch(() => 3000);
    running = false;
    timer = setTimeout(tick, wait);
  }
  document.addEventListener("visibilitychange", tick);
  listen("poll", tick);
  timer = setTimeout(tick, 100);
}
