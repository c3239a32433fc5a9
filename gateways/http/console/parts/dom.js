// Views describe the page with `h`, and `patch` brings the document into line with the description.
// Elements are kept where they can be, so focus, selection and scrolling outlast an update.
//
// No string is ever parsed as markup. Every string that is shown has its invisible characters
// spelled out, so that no name can reorder or hide the text around it.

const INVISIBLE = /((?!\t|\n|\uFE0F)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;
const SVG_TAGS = new Set(["svg", "g", "path", "circle", "line", "text"]);

/** @typedef {Record<string, any>} Attributes Also `key`, and listeners such as `onclick`. */
/** @typedef {{tag: string, attributes: Attributes, children: (Shape | string)[]}} Shape */
/** @typedef {Shape | string | number | bigint | boolean | null | undefined} Piece */
/** @typedef {Piece | Contents} Content Booleans, null and undefined show nothing. */
/** @typedef {{length: number, [index: number]: Content}} Contents */

/** @type {WeakMap<Node, Shape | string>} */
const drawn = new WeakMap();

/** @param {string} character */
function spell(character) {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** @param {string} text */
export function hasInvisible(text) {
  return INVISIBLE.test(text);
}

/**
 * For places that cannot hold an element, such as the page's title.
 * @param {string} text
 */
export function plain(text) {
  return text.split(INVISIBLE).map((part, i) => (i % 2 ? `<${spell(part)}>` : part)).join("");
}

/**
 * @param {Content} content
 * @returns {(Shape | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (content === null || content === undefined || typeof content === "boolean") return [];
  if (typeof content === "object") return [/** @type {Shape} */ (content)];
  return String(content).split(INVISIBLE)
    .map((part, i) => (i % 2 ? h("span.invisible", {}, spell(part)) : part))
    .filter((part) => part !== "");
}

/**
 * @param {string} selector A tag and its classes, such as "p.quiet".
 * @param {Attributes} attributes
 * @param {Content[]} children
 * @returns {Shape}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return {
    tag,
    attributes: { ...attributes, class: names || undefined },
    children: flatten(children),
  };
}

/**
 * @param {any} element
 * @param {string} name
 * @param {any} value
 */
function assign(element, name, value) {
  if (name.startsWith("on")) {
    element[name] = value ?? null;
  } else if (name === "value") {
    if (element.value !== value) element.value = value ?? "";
  } else if (name === "style") {
    element.style.cssText = value ?? "";
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else if (name !== "key") {
    const text = value === true ? "" : String(value);
    element.setAttribute(name, name === "title" || name === "aria-label" ? plain(text) : text);
  }
}

/**
 * @param {Node} node
 * @param {Shape | string} shape
 */
function update(node, shape) {
  const before = drawn.get(node);
  if (before === shape) return;
  drawn.set(node, shape);
  if (typeof shape === "string") {
    node.nodeValue = shape;
    return;
  }
  const old = typeof before === "object" ? before.attributes : {};
  for (const name of Object.keys({ ...old, ...shape.attributes })) {
    if (old[name] !== shape.attributes[name]) assign(node, name, shape.attributes[name]);
  }
  patch(node, shape.children);
}

/** @param {Shape | string} shape */
function create(shape) {
  if (typeof shape === "string") return document.createTextNode("");
  if (!SVG_TAGS.has(shape.tag)) return document.createElement(shape.tag);
  return document.createElementNS("http://www.w3.org/2000/svg", shape.tag);
}

/** @param {Shape | string | undefined} shape */
function identity(shape) {
  return typeof shape === "object" ? `${shape.tag} ${shape.attributes.key ?? ""}` : "";
}

/**
 * @param {Node} parent
 * @param {(Shape | string)[]} shapes
 */
export function patch(parent, shapes) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const key = identity(drawn.get(node));
    if (!spare.get(key)?.push(node)) spare.set(key, [node]);
  }
  const nodes = shapes.map((shape) => spare.get(identity(shape))?.pop() ?? create(shape));
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element takes the focus from it, so the others move round the one that has it.
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, shapes[i]);
  });
}

/** @type {WeakMap<object, {key: string, result: any}>} */
const remembered = new WeakMap();

/**
 * Spares a drawing the work of the last one, while `subject` and `key` are the same.
 * @template T
 * @param {object} subject
 * @param {string} key
 * @param {() => T} make
 * @returns {T}
 */
export function memo(subject, key, make) {
  if (remembered.get(subject)?.key !== key) remembered.set(subject, { key, result: make() });
  return remembered.get(subject)?.result;
}

/** Asks for the page to be drawn again, after a change that no feed and no address knows of. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
