// Evicts a session, after a confirmation that names what it holds.

import { failureOf } from "../data/api.js";
import { refreshAll } from "../data/feeds.js";
import { claims } from "../data/locks.js";
import { evict } from "../data/sessions.js";
import { closeDialog, openDialog } from "../parts/dialog.js";
import { h, redraw } from "../parts/dom.js";
import { shown } from "../parts/states.js";
import { button, named, notice, pathText } from "../parts/widgets.js";
import { count, sentence, some } from "../parts/words.js";
import { claimBadge, place } from "./origin.js";

const MOST_NAMED = 200;

/** @param {Claim[]} list */
function losses(list) {
  const held = list.filter(({ state }) => state === "holding");
  const all = held.concat(list.filter(({ state }) => state === "waiting"));
  if (all.length === 0) return h("p", {}, "It holds no lock that you may see, and waits for none.");
  return [
    h("p", {}, `Of the locks that you may see, it holds ${count(held.length)}`,
      all.length > held.length && ` and waits for ${count(all.length - held.length)}`, ":"),
    h("ul.losses", {},
      all.slice(0, MOST_NAMED).map((it) => h("li", {}, pathText(it.path), claimBadge(it))),
      all.length > MOST_NAMED && h("li", {}, `and ${some(all.length - MOST_NAMED, "other")}`)),
  ];
}

/**
 * @param {Origin} origin
 * @param {string} nearby Where to look for its locks if the root may not be read.
 */
function confirmEviction(origin, nearby) {
  const { session } = origin;
  let stage = "asking";
  let problem = "";

  async function go() {
    [stage, problem] = ["sending", ""];
    redraw();
    try {
      await evict(session);
      stage = "done";
    } catch (thrown) {
      [stage, problem] = ["asking", failureOf(thrown).message];
    }
    refreshAll();
    redraw();
  }

  function question() {
    const everywhere = claims("/", { recursive: true, session });
    const isConfined = everywhere.failure?.status === 403;
    const feed = isConfined ? claims(nearby, { recursive: true, session }) : everywhere;
    const isDenied = feed.failure?.status === 403;
    const isReady = stage === "asking" && (isDenied || (feed.value && !feed.isStale()));
    return [
      !isDenied && shown(feed, ({ entries }) => losses(entries)),
      isConfined && notice("warn", "You may not list every lock, so it may hold others."),
      h("p.quiet", {}, "Its locks pass on, and its ephemeral nodes go, when it lets go or its " +
        "lease runs out. This cannot be undone."),
      problem !== "" && notice("bad", sentence(problem)),
      h("div.tools", { key: "tools" },
        button("Cancel", closeDialog, { autofocus: true }),
        button("Evict the session", go, { class: "danger", disabled: !isReady })),
    ];
  }

  openDialog(() => [
    h("h2", { id: "dialog-title" }, `Evict session ${session}?`),
    h("p", {}, h("strong", {}, named(origin.principal)), " on ", place(origin),
      origin.label !== "" && [" · ", named(origin.label)]),
    stage !== "done" ? question() : [
      notice("good", "Evicted. It will not be renewed again."),
      h("div.tools", { key: "tools" }, button("Close", closeDialog)),
    ],
  ]);
}

/**
 * @param {Origin} origin
 * @param {string} nearby
 */
export const evictButton = (origin, nearby = "/") =>
  button("Evict…", () => confirmEviction(origin, nearby),
    { "aria-label": `Evict session ${origin.session}` });
