// The token stays in this tab's storage, and travels only in a header.
const tokenKey = "slackgate-token";

export const hasToken = () => Boolean(sessionStorage.getItem(tokenKey));
export const setToken = (token) => sessionStorage.setItem(tokenKey, token);

/** Moves a link's token out of the address bar. */
export function adoptLinkToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", location.pathname);
}

async function request(path, options) {
  // A header holds bytes, and the token may be any text.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(tokenKey)));
  const response = await fetch(`api/${path}`, { ...options, headers: { Authorization: `Bearer ${token}` } });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw Object.assign(new Error(answer.error ?? `The server answered ${response.status}.`), { status: response.status });
}

export async function get(path, query = {}, signal = AbortSignal.timeout(15_000)) {
  const given = Object.entries(query).filter(([, value]) => value);
  return (await request(`${path}?${new URLSearchParams(given)}`, { signal })).json();
}

export const getText = async (path, signal) => (await request(path, { signal })).text();

export const post = async (path, body = {}, signal) => (await request(path, { method: "POST", body: JSON.stringify(body), signal })).json();

export const sinkPath = (sink, verb) => `sinks/${encodeURIComponent(sink)}/${verb}`;
