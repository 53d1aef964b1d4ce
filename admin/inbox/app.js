// Signs in, and keeps every part of the page up to date.
import { adoptLinkToken, get, hasToken, setToken } from "./api.js";
import { updateDead } from "./dead.js";
import { closeDetail, updateDetail } from "./detail.js";
import { byId } from "./dom.js";
import { updateEvents } from "./events.js";
import { updateFlow } from "./flow.js";
import { age, countOf, gibibytes } from "./format.js";
import { updateReplay } from "./replay.js";

const pollEvery = 1000;

function showHealth(tone, text) {
  const health = byId("health");
  health.hidden = false;
  health.dataset.tone = tone;
  if (health.textContent !== text) health.textContent = text;
}

function updateHeader(status) {
  const jobs = [...status.sources, ...status.routes, ...status.sinks, status.disk];
  const failed = jobs.filter((job) => job.state === "FAILED").length;
  const unwell = jobs.filter((job) => job.state !== "RUNNING" && job.state !== "REMOVED").length;
  if (failed) showHealth("bad", `${countOf(failed, "job")} failed`);
  else if (unwell) showHealth("warn", `${countOf(unwell, "job")} to look at`);
  else showHealth("good", "All running");
  byId("cluster").textContent = status.cluster_id;
  byId("about").textContent = `${status.version} · up ${age(status.started, status.time)} · ${gibibytes(status.disk.free_bytes)} free`;
  document.title = `${failed ? `(${failed}) ` : ""}${status.cluster_id} · slackgate`;
}

function showSignIn(error) {
  setToken("");
  byId("app").hidden = byId("health").hidden = true;
  byId("sign-in").hidden = false;
  byId("sign-in-error").textContent = error;
  byId("sign-in").elements.token.focus();
}

async function refresh() {
  let status;
  try {
    status = await get("status");
  } catch (error) {
    if (error.status === 401) return showSignIn("That is not this server's token.");
    byId("app").classList.add("stale");
    return showHealth("bad", "No connection");
  }
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  byId("app").classList.remove("stale");
  for (const update of [updateHeader, updateFlow, updateReplay, updateEvents, updateDead, updateDetail]) update(status);
}

async function poll() {
  try {
    if (hasToken() && !document.hidden) await refresh();
  } finally {
    setTimeout(poll, pollEvery);
  }
}

const tabs = [byId("events-tab"), byId("dead-tab")];

function selectTab(selected) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === selected);
    tab.tabIndex = tab === selected ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== selected;
  }
}

for (const [i, tab] of tabs.entries()) {
  tab.addEventListener("click", () => selectTab(tab));
  tab.addEventListener("keydown", ({ key }) => {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return;
    selectTab(tabs[1 - i]);
    tabs[1 - i].focus();
  });
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("replay").open) return;
  if (event.key === "Escape") closeDetail();
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    closeDetail();
    selectTab(tabs[0]);
    byId("search").focus();
  }
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(event.target.elements.token.value.trim());
  event.target.reset();
  refresh();
});

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("slackgate-theme") ?? "system";
byId("theme").addEventListener("click", () => {
  const { theme } = root.dataset;
  const dark = theme === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : theme === "dark";
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("slackgate-theme", root.dataset.theme);
});

addEventListener("hashchange", adoptLinkToken);
adoptLinkToken();
selectTab(tabs[0]);
if (!hasToken()) showSignIn("");
poll();
