// Saves usage as a CSV file. A plain link could not carry the key.

import { getBlob } from "./api.js";
import { h } from "./dom.js";

/** It has one row for each day, caller, tool or model, and failure. @param {Record<string, string>} filters */
export async function downloadCsv(filters) {
  const query = new URLSearchParams({ ...filters, by: "day,caller,tool,model,failure", format: "csv" });
  const url = URL.createObjectURL(await getBlob(`usage?${query}`));
  h("a", { href: url, download: `sandgate-usage-${filters.since}-${filters.until}.csv` }).click();
  URL.revokeObjectURL(url);
}
