// The replay dialog. It counts first, so that nobody sends more than they meant to.
import { post, sinkPath } from "./api.js";
import { byId, offer, toast } from "./dom.js";
import { countOf, number } from "./format.js";

const dialog = byId("replay");
const form = dialog.querySelector("form");
const [submit, note] = [byId("submit-replay"), byId("replay-note")];

let counted = false;
let counting = new AbortController();

function show(text, isError = false) {
  note.textContent = text;
  note.className = isError ? "error" : "";
}

function forgetCount() {
  counting.abort();
  counting = new AbortController();
  counted = false;
  submit.textContent = "Count events";
  show("");
}

function request() {
  const { since, until, when, interactive } = form.elements;
  const instant = ({ value }) => (value ? new Date(value).toISOString() : undefined);
  return { since: instant(since), until: instant(until), when: when.value.trim(), interactive: interactive.checked };
}

async function count(sink) {
  show("Counting…");
  const { matched, total } = await post(sinkPath(sink, "replay"), { ...request(), dry_run: true }, counting.signal);
  show(`${number(matched)} of ${countOf(total, "stored event")} would go to ${sink}.`);
  counted = matched > 0;
  if (counted) submit.textContent = `Replay ${countOf(matched, "event")}`;
}

async function start(sink) {
  counted = false;
  await post(sinkPath(sink, "replay"), request());
  dialog.close();
  toast(`Replaying to ${sink}.`);
}

form.addEventListener("input", forgetCount);
dialog.addEventListener("close", forgetCount);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  (counted ? start : count)(form.elements.sink.value).catch((error) => {
    if (error.name === "AbortError") return;
    forgetCount();
    show(error.message, true);
  });
});

byId("cancel-replay").addEventListener("click", () => dialog.close());
byId("open-replay").addEventListener("click", () => {
  const hourAgo = new Date(Date.now() - 3_600_000);
  // The field takes local time, and toISOString gives UTC.
  form.elements.since.value = new Date(hourAgo - hourAgo.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  forgetCount();
  dialog.showModal();
});

export function updateReplay({ sinks }) {
  offer(form.elements.sink, sinks.filter(({ state }) => state !== "REMOVED").map(({ name }) => [name, name]));
}
