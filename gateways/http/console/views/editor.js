// Edits a file. A draft outlasts a visit to another view, a conflict and a failed save.

import { Draft } from "../data/draft.js";
import { refreshAll } from "../data/feeds.js";
import { h, hasInvisible, memo, redraw } from "../parts/dom.js";
import { asDifference, steps } from "../parts/listing.js";
import { button, card, named, notice, timeText } from "../parts/widgets.js";
import { sentence } from "../parts/words.js";

/** @type {Record<string, string>} */
const FORMS = { text: "as text", crlf: "as text, keeping CRLF", hex: "as hex" };

/** @type {Map<string, Draft>} */
const drafts = new Map();

/** @param {string} path */
export const isEditing = (path) => drafts.has(path);

export const hasUnsavedDraft = () => [...drafts.values()].some((it) => it.text !== it.original);

/** @param {string} selector */
function redrawAndFocus(selector) {
  redraw();
  queueMicrotask(() => /** @type {HTMLElement?} */ (document.querySelector(selector))?.focus());
}

/**
 * @param {string} path
 * @param {Stat | undefined} file
 */
export function editButton(path, file) {
  return button(file ? "Edit" : "Create a file here", () => {
    drafts.set(path, new Draft(path, file));
    redrawAndFocus("textarea");
  });
}

/** @param {Draft} draft */
function close(draft) {
  drafts.delete(draft.path);
  redrawAndFocus("main");
}

/**
 * @param {Draft} draft
 * @param {bigint} revision
 * @param {import("../data/feeds.js").Feed<Stat>} feed
 */
async function save(draft, revision, feed) {
  if (draft.isSaving) return;
  const saving = draft.saveOver(revision);
  redraw();
  if (await saving) {
    // The old contents must not show again, even for a moment.
    feed.value = feed.failure = undefined;
    refreshAll();
    close(draft);
  } else {
    redrawAndFocus("textarea");
  }
}

/**
 * @param {Draft} draft
 * @param {{theirs: Stat | null}} conflict
 */
function conflictCard(draft, conflict) {
  const { theirs } = conflict;
  return card("Conflict", "− theirs, + yours",
    notice("bad", h("strong", {}, "Not saved. "), theirs === null
      ? "The file was deleted after you began."
      : [named(theirs.writer ?? "Someone"), ` wrote revision ${theirs.revision} at `,
        timeText(theirs.modified_at), ", after you began. Add what you want to keep of it below."]),
    memo(conflict, `${steps()} ${draft.text}`, () =>
      asDifference(theirs ?? {}, draft.contents() ?? {})));
}

/**
 * @param {string} path
 * @param {import("../data/feeds.js").Feed<Stat>} feed
 */
export function editorCard(path, feed) {
  const draft = /** @type {Draft} */ (drafts.get(path));
  const { conflict, revision, isSaving } = draft;
  const theirs = conflict?.theirs?.revision ?? 0n;
  const isOvertaken = !conflict && feed.value !== undefined && feed.value.revision !== revision;
  const area = h("textarea", {
    "aria-label": "Contents", spellcheck: "false", value: draft.text, readonly: isSaving,
    class: conflict && "short",
    oninput: (/** @type {any} */ event) => {
      draft.text = event.target.value;
      redraw();
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save(draft, revision, feed);
    },
  });
  return [
    conflict && conflictCard(draft, conflict),
    card("Edit", `${revision === 0n ? "a new file" : `revision ${revision}`} ${FORMS[draft.form]}`,
      isOvertaken && notice("warn", "The file has changed since you began. Saving shows how."),
      hasInvisible(draft.text) &&
        notice("warn", "This text has invisible characters, which the editor keeps but hides."),
      draft.problem !== "" && notice("bad", sentence(draft.problem)),
      area,
      h("footer.pager", {},
        button("Discard", () => close(draft), { disabled: isSaving }),
        conflict
          ? button(theirs ? `Replace revision ${theirs}` : "Create it again",
            () => save(draft, theirs, feed), { key: theirs, class: "danger", disabled: isSaving })
          : button("Save", () => save(draft, revision, feed),
            { class: "primary", disabled: isSaving }))),
  ];
}
