// What every page shares. Nodes are only ever built from elements and text: no string is parsed as markup.

const REFRESH_MS = 2000;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(([key, each]) => node.style.setProperty(key, each));
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, children);
}

/** An element, as in `h("p.note", { role: "status" }, "text")`. The attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces a node's children. Lists are flattened, and what is false or absent is left out. */
export function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

export const count = (number) => Math.round(number).toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;
export const money = (cost) => (cost > 0 && cost < 0.0001 ? "<\u00a00.0001" : cost.toFixed(cost < 0.1 ? 4 : 2));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const clock = (secs) => `${Math.floor(secs / 60)}:${String(secs % 60).padStart(2, "0")}`;

export const heading = (title, text, ...aside) => h("header.page", h("div", h("h1", title), h("p.muted", text)), aside);
export const card = (title, note, ...body) => h("section.card", h("header", h("h2", title), h("p.muted", note)), body);
export const empty = (...text) => h("p.empty", text);
export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, text);
export const figure = (label, value, note) => h("div", h("dt", label), h("dd", value), h("dd.muted", note));
export const bar = (share, tone) => h("span.track", h(`span.${tone}`, { style: { width: `${100 * Math.min(share, 1)}%` } }));

/** Reads the server's data. It gives `null` if nothing has changed. */
export async function request(path, query, signal, body) {
  // A page opened with a key in its address may not repeat that in a request.
  const url = new URL(`data/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const post = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, { signal, ...post }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { code, message } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `The server answered with status ${response.status}.`), { code });
}

/** Runs `step` now and then again while the page is in view. Returns the node in which its failures show. */
export function keepFresh(step, signal) {
  const problem = h("p.problem", { role: "alert" });
  const run = async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden) await step();
      problem.textContent = "";
    } catch (error) {
      problem.textContent = error.message;
    }
    setTimeout(run, REFRESH_MS);
  };
  run();
  return problem;
}
