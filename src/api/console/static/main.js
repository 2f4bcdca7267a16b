// Routes on the fragment. Each page gets a signal that ends its requests and timers when the visitor leaves.

import { callPage, callsPage } from "./calls.js";
import { overviewPage } from "./overview.js";
import { playgroundPage } from "./playground.js";

const PAGES = {
  "": { draw: overviewPage, section: "#/" },
  calls: { draw: callsPage, section: "#/calls" },
  call: { draw: callPage, section: "#/calls" },
  playground: { draw: playgroundPage, section: "#/playground" },
};

const main = document.querySelector("main");
let visit = new AbortController();

function route() {
  visit.abort();
  visit = new AbortController();
  const [name, query] = location.hash.slice(2).split("?");
  const page = Object.hasOwn(PAGES, name) ? PAGES[name] : PAGES[""];
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === page.section ? "page" : null;
  }
  main.replaceChildren(...page.draw(new URLSearchParams(query), visit.signal));
  // A call's id stays out of the title, which browsers send along with their history.
  document.title = `${document.querySelector("nav [aria-current]").textContent} · callmem`;
}

addEventListener("hashchange", () => {
  route();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
route();
