// The live, searchable list of events.
import { get } from "./api.js";
import { showEvent } from "./detail.js";
import { byId, offer } from "./dom.js";
import { countOf, number } from "./format.js";
import { keepReachable, navigable, row } from "./rows.js";

const pageSize = 50;
const maxLiveRows = 500;
const typingPause = 200;
const placeholders = { q: "Search by words or event id", when: 'meta.type == "app_mention"' };

const list = navigable(byId("event-rows"));
const [search, mode, source, live] = ["search", "search-mode", "source", "live"].map(byId);

const eventRow = (event) => row({
  id: event.seq, time: event.time, job: event.source, tag: event.type || "record", where: event.channel ?? event.key, summary: event.summary,
  tone: event.source === "alerts" ? "warn" : null,
}, (button) => showEvent(event.seq, button));

function note(text, isError = false) {
  byId("event-note").className = isError ? "error" : "";
  if (byId("event-note").textContent !== text) byId("event-note").textContent = text;
}

/** The results of one filter. A new filter cancels whatever the old one still asks for. */
class Results {
  abort = new AbortController();
  filter = { [mode.value]: search.value.trim(), source: source.value };
  /** The newest Seq that was searched, and the one before which to go on. */
  head = null;
  before = 0;
  more = true;
  failure = "";
  refused = false;
  pending = 0;
  queue = Promise.resolve();

  get filtered() {
    return Object.values(this.filter).some(Boolean);
  }

  async page(query) {
    const page = await get("events", { ...this.filter, newest: true, limit: pageSize, ...query }, this.abort.signal);
    this.abort.signal.throwIfAborted();
    if (page.failure) this.failure = ` The expression failed on some, such as ${page.failure}`;
    return page;
  }

  /** Each request does a bounded amount of work, so a rare match takes several. */
  async older() {
    for (let found = 0; this.more && found < pageSize; ) {
      const page = await this.page({ before: this.before });
      if (this.head === null) list.replaceChildren();
      this.head ??= page.head;
      [this.before, this.more] = [page.cursor, page.more];
      list.append(...page.events.map(eventRow));
      keepReachable(list);
      found += page.events.length;
      if (this.more) note(`Searching… ${countOf(this.head - this.before, "event")} read.`);
    }
  }

  async newer() {
    const page = await this.page({ after: this.head });
    if (page.more) {
      // Too many came to join up with the rows on show, which someone may be reading.
      if (list.contains(document.activeElement) || list.parentElement.scrollTop > 0) return;
      list.replaceChildren();
      [this.before, this.more] = [page.cursor, true];
    }
    this.head = page.head;
    list.prepend(...page.events.map(eventRow));
    while (list.children.length > maxLiveRows && list.parentElement.scrollTop === 0) {
      list.lastElementChild.remove();
      [this.before, this.more] = [Number(list.lastElementChild.dataset.id), true];
    }
    keepReachable(list);
  }

  /** Runs one step at a time. */
  run(step) {
    this.pending++;
    this.queue = this.queue.then(step).then(() => this.report(), (error) => this.fail(error)).finally(() => this.pending--);
  }

  report() {
    const shown = list.children.length;
    byId("older-events").hidden = !this.more;
    byId("no-events").hidden = shown > 0 || this.filtered;
    note(this.filtered && !this.more ? `${shown ? countOf(shown, "event") : "No stored event"} found.${this.failure}` : this.failure);
  }

  fail(error) {
    if (this.abort.signal.aborted) return;
    this.refused = error.status === 400;
    if (this.refused) list.replaceChildren();
    byId("older-events").hidden = byId("no-events").hidden = true;
    note(error.message, true);
  }
}

let results;

function restart() {
  results?.abort.abort();
  const fresh = (results = new Results());
  list.parentElement.scrollTop = 0;
  fresh.run(() => fresh.older());
}

export function updateEvents(status) {
  byId("event-count").textContent = number(status.sources.reduce((sum, { stored }) => sum + stored, 0));
  offer(source, [["", "All sources"], ...status.sources.map(({ name }) => [name, name])]);
  const current = results;
  if (current?.pending || current?.refused) return;
  if (current?.head == null) restart();
  else if (live.ariaPressed === "true" && !byId("events").hidden) current.run(() => current.newer());
}

let typing;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(restart, typingPause);
});
search.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  list.querySelector("button")?.focus();
});
search.placeholder = placeholders[mode.value];
mode.addEventListener("change", () => {
  search.placeholder = placeholders[mode.value];
  restart();
});
source.addEventListener("change", restart);
live.addEventListener("click", () => (live.ariaPressed = String(live.ariaPressed !== "true")));
byId("older-events").addEventListener("click", () => results.run(results.older.bind(results)));
