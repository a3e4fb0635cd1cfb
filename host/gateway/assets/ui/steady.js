// Keeps a tap, a click or a key from landing on a card that has only just appeared, or moved into another's place.

/** Longer than it takes a person to notice a change and hold back a finger. */
const SETTLING_MILLIS = 700;
/** A card that shifts by less still has the same button under the finger. */
const SLACK_PIXELS = 8;

/** How to tell each card that the page has changed. @type {WeakMap<Element, (hasMoved: boolean) => void>} */
const listeners = new WeakMap();
/** @type {Map<Element, number>} */
let tops = new Map();
let pageHeight = 0;

/** Where it is laid out, however far anything is scrolled. @param {Element | null} element @returns {number} */
const topOf = (element) => (element instanceof HTMLElement ? element.offsetTop + topOf(element.offsetParent) : 0);

function findMoved() {
  const cards = [...document.querySelectorAll("[data-steady]")];
  const [topsBefore, heightBefore] = [tops, pageHeight];
  tops = new Map(cards.map((card) => [card, topOf(card)]));
  if (!cards.length) return;
  pageHeight = document.documentElement.scrollHeight;
  // A page that shrinks while it is scrolled to its end slides down as a whole.
  const hasSlid = pageHeight < heightBefore - SLACK_PIXELS && scrollY + innerHeight >= pageHeight - 1;
  for (const [card, top] of tops) {
    const shift = Math.abs(top - (topsBefore.get(card) ?? Number.POSITIVE_INFINITY));
    listeners.get(card)?.(hasSlid || shift > SLACK_PIXELS);
  }
}

new MutationObserver(findMoved).observe(document.body, { childList: true, subtree: true });
new ResizeObserver(findMoved).observe(document.body);

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

/**
 * Makes the buttons in a card's `.decision` wait until the card has been still for a moment.
 * @template {HTMLElement} Card @param {Card} card
 */
export function steady(card) {
  let timer = 0;
  let isStill = false;
  // The focus moves with its card, so the keyboard has only to show that it was meant for this one.
  let isKeyboardMeant = false;

  /** @param {boolean} still */
  function setStill(still) {
    isStill = still;
    isKeyboardMeant ||= still;
    for (const button of card.querySelectorAll(".decision button")) button.ariaDisabled = still ? null : "true";
  }

  /** @param {MouseEvent} event */
  function guardClick(event) {
    if (!(event.target instanceof Element && event.target.closest(".decision button"))) return;
    // The second half of a double click was aimed at whatever the first half hit.
    const isMeant = event.detail === 0 ? isKeyboardMeant : isStill && event.detail === 1;
    if (!isMeant) swallow(event);
  }

  /** @param {KeyboardEvent} event */
  function guardKey(event) {
    if (event.key === "Enter" && event.repeat) swallow(event);
    isKeyboardMeant ||= event.key === "Tab";
  }

  card.addEventListener("click", guardClick, { capture: true });
  card.addEventListener("keydown", guardKey, { capture: true });
  card.addEventListener("submit", (event) => isKeyboardMeant || swallow(event), { capture: true });
  card.addEventListener("input", () => {
    isKeyboardMeant = true;
  });
  card.toggleAttribute("data-steady", true);
  listeners.set(card, (hasMoved) => {
    // A card may have got new buttons while it was waiting.
    if (hasMoved || !isStill) setStill(false);
    if (!hasMoved) return;
    clearTimeout(timer);
    timer = setTimeout(() => setStill(true), SETTLING_MILLIS);
  });
  return card;
}
