// What the lists of events and dead letters share: one stop for Tab, and arrow keys within.
import { byId, html } from "./dom.js";
import { plain, shortTime } from "./format.js";

/** Makes a row. `open` is given the row's button. */
export function row({ id, time, job, tag, tone, where, summary }, open) {
  const cell = (kind, text, extra) => html("span", { class: kind, ...extra }, plain(text ?? ""));
  const button = html("button", { tabindex: -1, onclick: () => open(button) },
    shortTime(time), cell("job", job), cell("tag", tag, { "data-tone": tone, title: tag }), cell("where", where), cell("summary", summary));
  return html("li", { "data-id": id }, button);
}

/** Makes sure that Tab reaches a list whose rows have changed. */
export function keepReachable(list) {
  if (!list.querySelector('[tabindex="0"]')) list.querySelector("button")?.setAttribute("tabindex", 0);
}

export function navigable(list) {
  list.addEventListener("focusin", ({ target }) => {
    list.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    target.tabIndex = 0;
  });
  list.addEventListener("keydown", (event) => {
    const { previousElementSibling: previous, nextElementSibling: next } = event.target.closest("li");
    const to = { ArrowUp: previous, k: previous, ArrowDown: next, j: next, Home: list.firstElementChild, End: list.lastElementChild }[event.key];
    if (!to || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    to.firstElementChild.focus();
    if (!byId("detail").hidden) to.firstElementChild.click();
  });
  return list;
}
