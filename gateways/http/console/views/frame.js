// What surrounds every view: the sections, who is looking, and whether the data is fresh.

import { stalest } from "../data/feeds.js";
import { pulse, whoami } from "../data/pulse.js";
import { address, link } from "../parts/address.js";
import { dialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { icon, logo } from "../parts/icons.js";
import { button, named, notice } from "../parts/widgets.js";
import { clock, duration, sentence } from "../parts/words.js";
import { showKeys } from "./keys.js";
import { currentSection, currentView, SECTIONS } from "./sections.js";
import { signInView } from "./sign_in.js";

/**
 * @param {boolean} isStale
 * @returns {[import("../parts/widgets.js").Tone, string]}
 */
function condition(isStale) {
  const { value, failure } = pulse();
  if (isStale) return ["warn", "Stale"];
  if (!value) return failure ? ["bad", "No answer"] : ["plain", "Connecting"];
  if (value.cell.master === null) return ["bad", "No master"];
  return value.cell.healthy ? ["good", "Live"] : ["warn", "Live, degraded"];
}

/** @param {import("../data/feeds.js").Feed<unknown>} feed */
function staleNotice({ answeredMs, failure }) {
  return h("div.stale-notice", { key: "stale" }, notice("warn",
    h("strong", {}, `Stale: this is how things stood at ${clock(answeredMs)}`),
    h("span", { "aria-hidden": "true" }, `, ${duration(Date.now() - answeredMs)} ago`), ". ",
    sentence(failure?.message ?? "an answer is overdue"), " The console keeps trying."));
}

/** @param {ReturnType<typeof condition>} state */
function topBar([tone, word]) {
  const me = whoami().value;
  return h("header.top", {},
    button("Skip to the content", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h("a.brand", { href: link("cell") }, logo(), "Pawl"),
    h("nav.sections", { "aria-label": "Sections" }, SECTIONS.map((section) =>
      h("a", { href: link(section.name), "aria-current": section === currentSection() && "page" },
        icon(section.icon), section.title))),
    me && h("a.me", { key: "me", href: link("principals", "/", { q: me.principal }) },
      icon("principal"), named(me.principal)),
    h(`span.condition.${tone}`, { role: "status" }, word));
}

function footer() {
  const root = whoami().value?.root ?? "/";
  return h("footer.bottom", {},
    root !== "/" && h("span", {}, "Paths are under ", named(root)),
    h("button", { onclick: showKeys }, "Keyboard shortcuts"));
}

export function frame() {
  if (pulse().failure?.status === 401) return { title: "Sign in · Pawl", body: signInView() };
  const { section, path } = address();
  const view = currentView();
  const stale = stalest();
  const state = condition(stale !== undefined);
  const title = [
    (state[0] === "warn" || state[0] === "bad") && state[1],
    path !== "/" && path,
    currentSection()?.title,
    pulse().value?.cell.cell,
    "Pawl",
  ];
  return {
    title: title.filter(Boolean).join(" · "),
    body: h("div.frame", { key: "frame" },
      topBar(state),
      stale && staleNotice(stale),
      h("main", { key: section + path, tabindex: -1, class: stale && "stale" }, view),
      footer(),
      dialog()),
  };
}
