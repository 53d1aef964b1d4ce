import { html } from "./dom.js";

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

export const number = (n) => whole.format(n);
export const countOf = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const perSecond = (rate) => `${compact.format(rate)}/s`;
export const fullTime = (text) => full.format(new Date(text));
export const gibibytes = (bytes) => `${(bytes / 2 ** 30).toFixed(1)} GiB`;

export function age(since, now) {
  const seconds = Math.max(0, (new Date(now) - new Date(since)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function shortTime(text) {
  const time = new Date(text);
  const today = time.toDateString() === new Date().toDateString();
  return html("time", { datetime: text, title: fullTime(text) }, (today ? clock : day).format(time));
}

/** Spells out the characters that would reorder the text around them. */
export const plain = (text) => text.replace(/\p{Bidi_Control}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Shows the `commands` in one of the server's own sentences as code. */
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

const maxShown = 100_000;
const maxIndent = 16;
const jsonToken = /("(?:[^"\\]|\\.)*")(:)?|\{\}|\[\]|[{}[\],]|[^"{}[\],\s]+|".*/gs;

/** Indents and colours compact JSON. It works on the text, so numbers keep every digit. */
export function jsonBlock(text) {
  const block = html("pre");
  const span = (kind, content) => html("span", { class: `json-${kind}` }, plain(content));
  let depth = 0;
  const newLine = (deeper = 0) => "\n" + "  ".repeat(Math.min((depth += deeper), maxIndent));
  for (const [token, string, colon] of text.slice(0, maxShown).matchAll(jsonToken)) {
    if (colon) block.append(span("key", string), ": ");
    else if (string) block.append(span("string", JSON.stringify(JSON.parse(string))));
    else if (token[0] === '"') block.append(span("string", token));
    else if (token === "{" || token === "[") block.append(token, newLine(1));
    else if (token === "}" || token === "]") block.append(newLine(-1), token);
    else if (token === ",") block.append(token, newLine());
    else block.append(span("literal", token));
  }
  if (text.length > maxShown) block.append("\n… cut short here; Copy takes all of it.");
  return block;
}
