/**
 * Counts the words in a text.
 * @param {string} text The text to count.
 * @readOnly
 */
export function countWords(text) {
  return String(text.match(/\S+/g)?.length ?? 0);
}
