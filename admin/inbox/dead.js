// The list of dead letters.
import { get } from "./api.js";
import { closeDetail, retry, showLetter } from "./detail.js";
import { action, byId, offer } from "./dom.js";
import { number } from "./format.js";
import { keepReachable, navigable, row } from "./rows.js";

/** The most that one request returns. `slackgate dead list --all` has no limit. */
const maxShown = 1000;
const reloadEvery = 5000;
const list = navigable(byId("dead-rows"));
const owner = byId("owner");

const letterRow = (letter) => row({
  id: letter.id, time: letter.time, job: letter.sink ?? letter.source, tag: letter.cause, tone: "bad",
  where: letter.event?.type ?? letter.position, summary: letter.event?.summary ?? letter.detail,
}, (button) => showLetter(letter.id, button));

function ownerQuery() {
  const [kind, name] = owner.value.split("/");
  return name ? { [kind]: name } : {};
}

let shownLimit = 50;
let latest;

/** Rows that are still dead letters stay the same elements, and so keep the focus. */
async function load() {
  const mine = (latest = Symbol());
  const page = await get("dead", { ...ownerQuery(), newest: true, limit: shownLimit });
  if (mine !== latest) return;
  const wanted = new Set(page.letters.map(({ id }) => String(id)));
  for (const item of [...list.children]) if (!wanted.has(item.dataset.id)) item.remove();
  for (const [i, letter] of page.letters.entries()) {
    if (list.children[i]?.dataset.id !== String(letter.id)) list.insertBefore(letterRow(letter), list.children[i] ?? null);
  }
  keepReachable(list);
  byId("no-dead").hidden = wanted.size > 0;
  byId("retry-all").disabled = wanted.size === 0;
  byId("older-dead").hidden = !page.more || shownLimit === maxShown;
}

let loading = false;
let loaded = { counts: "", at: 0 };

export async function updateDead(status) {
  const owners = [...status.sinks, ...status.sources].filter((job) => job.dead_letters > 0);
  const total = owners.reduce((sum, job) => sum + job.dead_letters, 0);
  byId("dead-count").textContent = number(total);
  byId("dead-count").dataset.tone = total ? "bad" : "none";
  offer(owner, [["", "All sinks and sources"], ...owners.map((job) => [job.id, `${job.name} (${job.kind})`])]);
  // Finding one job's letters among another's million can be work, so it is not done at each poll.
  const counts = owners.map((job) => job.id + job.dead_letters).join();
  if (loading || byId("dead").hidden || (counts === loaded.counts && Date.now() - loaded.at < reloadEvery)) return;
  [loading, loaded] = [true, { counts, at: Date.now() }];
  await load().catch(() => {}); // the header shows a lost connection, and the next poll tries again
  loading = false;
}

byId("dead-tab").addEventListener("click", action(load));
owner.addEventListener("change", action(load));
byId("older-dead").addEventListener("click", action(() => {
  shownLimit = Math.min(2 * shownLimit, maxShown);
  return load();
}));
byId("retry-all").addEventListener("click", action(async () => {
  const result = await retry({ all: true, ...ownerQuery() });
  closeDetail();
  await load();
  return result;
}));
