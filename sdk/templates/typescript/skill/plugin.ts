/**
 * Counts the words in a text.
 * @param text The text to count.
 * @readOnly
 */
export function countWords(text: string): string {
  return String(text.match(/\S+/g)?.length ?? 0);
}
