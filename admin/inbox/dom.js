// Building blocks of the page. Text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

/** Sets attributes and children; "on…" adds a listener, and false or null is left out. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const iconPaths = { close: "m4 4 8 8m0-8-8 8", pause: "M5.5 3.5v9m5-9v9", play: "M5 3.2v9.6L12.5 8z" };

export const icon = (name) => svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: iconPaths[name] }));

export const pill = (tone, text) => html("span", { class: "pill", "data-tone": tone }, text);

/** Replaces a node's children only if they differ, which keeps focus and selected text. */
export function patch(node, ...children) {
  const fresh = html("div", {}, ...children).childNodes;
  const same = fresh.length === node.childNodes.length && [...fresh].every((child, i) => child.isEqualNode(node.childNodes[i]));
  if (!same) node.replaceChildren(...fresh);
}

/** Offers [value, label] pairs and keeps the choice, if it is still among them. */
export function offer(select, choices) {
  const chosen = select.value;
  patch(select, choices.map(([value, label]) => html("option", { value }, label)));
  if (select.value !== chosen && choices.some(([value]) => value === chosen)) select.value = chosen;
}

let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 6000);
}

/** Makes a listener that runs one at a time, and shows what it returns or throws. */
export function action(run) {
  let busy = false;
  return async (event) => {
    if (busy) return;
    busy = true;
    try {
      const message = await run(event);
      if (message) toast(message);
    } catch (error) {
      toast(error.message);
    }
    busy = false;
  };
}
