// Routes on the fragment. Each page gets a signal that ends its requests and timers when the visitor leaves.

import { callPage } from "./call.js";
import { callerPage } from "./caller.js";
import { callersPage } from "./callers.js";
import { callsPage } from "./calls.js";
import { keyPage } from "./key.js";
import { overviewPage } from "./overview.js";
import { playgroundPage } from "./playground.js";
import { recordsPage } from "./records.js";
import { requestsPage } from "./requests.js";
import { readSession } from "./server.js";
import { claimAddress, h, link, put } from "./ui.js";

/** A page opens with any one of its scopes. One with a title is in the menu, and the others name their `parent`. */
const PAGES = {
  "": { draw: overviewPage, title: "Overview", scopes: ["operations"] },
  calls: { draw: callsPage, title: "Live calls", scopes: ["operations"] },
  call: { draw: callPage, parent: "calls", scopes: ["operations"] },
  callers: { draw: callersPage, title: "Callers", scopes: ["profiles", "privacy"] },
  caller: { draw: callerPage, parent: "callers", scopes: ["profiles", "privacy"] },
  records: { draw: recordsPage, title: "Past calls", scopes: ["profiles"] },
  requests: { draw: requestsPage, title: "Erasure requests", scopes: ["privacy"] },
  playground: { draw: playgroundPage, title: "Playground", scopes: ["operations"] },
};

const [main, menu, tenant] = ["main", ".top nav", ".tenant"].map((selector) => document.querySelector(selector));
let visit = new AbortController();
let session;

async function route() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  try {
    session ??= await readSession(signal);
  } catch (error) {
    if (!signal.aborted) put(main, keyPage(null, error.message, signal));
    return;
  }
  const opens = (name) => PAGES[name].scopes.some((scope) => session.scopes.includes(scope));
  const listed = Object.keys(PAGES).filter((name) => PAGES[name].title && opens(name));
  claimAddress();
  const [asked, query] = location.hash.slice(2).split("?");
  const name = asked && Object.hasOwn(PAGES, asked) ? asked : (listed[0] ?? "");
  const isShown = asked !== "key" && opens(name);
  const section = isShown ? (PAGES[name].parent ?? name) : null;

  put(
    menu,
    listed.map((each) => h("a", { href: link(each), "aria-current": each === section && "page" }, PAGES[each].title)),
  );
  menu.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  put(tenant, h("span.muted", "Tenant"), " ", h("b", session.tenant)).hidden = false;
  const lack = asked !== "key" && `This page needs a key with the scope ${PAGES[name].scopes.join(" or ")}.`;
  put(main, isShown ? PAGES[name].draw(new URLSearchParams(query), signal, session) : keyPage(session, lack, signal));
  // A call's id stays out of the title, which browsers send along with their history.
  document.title = `${isShown ? PAGES[section].title : "Key"} · ${session.tenant} · callmem`;
}

addEventListener("hashchange", async () => {
  await route();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
route();
