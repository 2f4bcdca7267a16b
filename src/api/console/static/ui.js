// What every page shares. Nodes are only ever built from elements and text: no string is parsed as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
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
  node.replaceChildren(...present(children));
  return node;
}

const present = (children) =>
  children.flat(Infinity).filter((child) => child !== false && child != null && child !== "");

/**
 * Like `put`, but changes only what differs, so that a refresh keeps the reader's selection, focus and click.
 * A node is matched by its `data-key`, or else by its position. The new nodes must have no listeners.
 */
export function patch(node, ...children) {
  const key = (child) => child.dataset?.key;
  const keyed = new Map([...node.childNodes].map((child) => [key(child), child]));
  const unkeyed = [...node.childNodes].filter((child) => !key(child));
  const fresh = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const kept = fresh.map((child) => update(key(child) ? keyed.get(key(child)) : unkeyed.shift(), child));
  const stays = new Set(kept);
  for (const child of [...node.childNodes].filter((child) => !stays.has(child))) child.remove();
  for (const [index, child] of kept.entries()) {
    if (node.childNodes[index] !== child) node.insertBefore(child, node.childNodes[index] ?? null);
  }
}

function update(old, fresh) {
  if (old?.isEqualNode(fresh)) return old;
  if (old?.nodeName !== fresh.nodeName || fresh instanceof Text) return fresh;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    // The content security policy forbids the attribute, but not the property.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  patch(old, [...fresh.childNodes]);
  return old;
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
export const bar = (share, tone) =>
  h("span.track", h(`span.${tone}`, { style: { width: `${100 * Math.min(share, 1)}%` } }));

export const link = (page, query = {}) => `#/${page}${Object.keys(query).length ? "?" : ""}${parameters(query)}`;
export const parameters = (query) =>
  new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

let shownAddress;

/** Notes that the page being drawn belongs to the current address. */
export function claimAddress() {
  shownAddress = location.hash;
}

/** Changes the page's address without leaving the page, so that a reload or a copied link shows the same. */
export function setAddress(page, query) {
  // The address changes a moment before `hashchange` ends the old page, and a late answer must not undo that.
  if (location.hash !== shownAddress) return;
  history.replaceState(null, "", link(page, query));
  claimAddress();
}

/** A caller's words, which may be in any script. */
export const speech = (...text) => h("span", { dir: "auto" }, text);
export const field = (label, control) => h("label.field", label, control);
export const problem = () => h("p.problem", { role: "alert" });
export const button = (selector, label, onclick) => h(selector, { type: "button", onclick }, label);

export function choice(options, chosen, onchange) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", { onchange }, Object.entries(options).map(option));
}

/** A form that the page handles itself. */
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(selector, { onsubmit }, children);
}

/** A list of labels and values. Those without a value are left out. */
export function properties(pairs) {
  const given = pairs.filter(([, value]) => value && value.length !== 0);
  return h(
    "dl.properties",
    given.map(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

/** An RPC's enum value without its prefix, as "caller" for FACT_OWNER_CALLER. Its zero value gives "". */
export const enumName = (value, prefix) => (value ?? "").slice(prefix.length).toLowerCase().replace("unspecified", "");
