// Builds and updates elements. A string only ever becomes a text node, so nothing from a peer can be markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child[]} children */
function nodes(children) {
  return children
    .flat(2)
    .filter((child) => child !== false && child != null && child !== "")
    .map((child) => (child instanceof Node ? child : String(child)));
}

/** @param {HTMLElement | SVGElement} element @param {Attributes} attributes */
function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * An element. `attributes` is its classes, or an object where `onclick` is a listener and `--x` a CSS variable.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes | string} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  assign(element, typeof attributes === "string" ? { class: attributes } : attributes);
  element.append(...nodes(children));
  return element;
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  assign(element, attributes);
  element.append(...nodes(children));
  return element;
}

let lastId = 0;
export const uniqueId = () => `id-${++lastId}`;

/** Runs a change, and hands the focus on to the element with the same `data-key`. @param {() => void} change */
function keepingFocus(change) {
  const before = document.activeElement;
  change();
  if (!(before instanceof HTMLElement) || before === document.activeElement) return;
  const key = before.dataset.key;
  const heir = before.isConnected ? before : key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * Or its main button, if it has no field. A form that must not be sent by a stray key has a `tabindex`, and takes the
 * focus in its button's place.
 * @param {Element} parent
 */
export function focusFirstField(parent) {
  const first = parent.querySelector("input, textarea, select, .primary");
  const target = (first?.matches(".primary") && first.closest("form[tabindex]")) || first;
  if (target instanceof HTMLElement) target.focus();
}

/** Whether the focus is in a text that has been begun. */
export function isWriting() {
  const field = document.activeElement;
  return (field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement) && field.value !== "";
}

/** Replaces an element's children. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  keepingFocus(() => parent.replaceChildren(...nodes(children)));
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Like `fill`, but only if `data` has changed, so that polling disturbs neither typing nor a selection.
 * @param {Element} parent @param {unknown} data @param {() => Child} build
 */
export function update(parent, data, build) {
  const signature = JSON.stringify(data ?? null);
  if (shown.get(parent) === signature) return;
  shown.set(parent, signature);
  fill(parent, build());
}

/**
 * Gives `parent` one child for each item. The children of unchanged items stay as they are.
 * @template Item
 * @param {Element} parent @param {Item[]} items @param {(item: Item) => Element} build
 * @param {(item: Item) => unknown} [identify] What must stay the same; by default, everything.
 */
export function updateList(parent, items, build, identify = (item) => item) {
  const spare = new Map([...parent.children].map((child) => [shown.get(child), child]));
  const children = items.map((item) => {
    const signature = JSON.stringify(identify(item));
    const child = spare.get(signature) ?? build(item);
    spare.delete(signature);
    shown.set(child, signature);
    return child;
  });
  keepingFocus(() => {
    const wanted = new Set(children);
    for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
    let next = parent.firstElementChild;
    for (const child of children) {
      if (child === next) next = child.nextElementSibling;
      else parent.insertBefore(child, next);
    }
  });
}
