// Saves usage as a CSV file. A plain link could not carry the key.

import { apiUrl } from "./api.js";
import { h } from "./dom.js";

/** @param {string} route */
async function getBlob(route) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("sandgate.key")}` };
  const response = await fetch(apiUrl(route), { headers, cache: "no-store" }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (response.ok) return response.blob();
  const problem = await response.json().catch(() => null);
  throw new Error(problem?.detail ?? `The answer was HTTP ${response.status}, and not the gateway's own.`);
}

/** It has one row for each day, caller, tool or model, and failure. @param {Record<string, string>} filters */
export async function downloadCsv(filters) {
  const query = new URLSearchParams({ ...filters, by: "day,caller,tool,model,failure", format: "csv" });
  const url = URL.createObjectURL(await getBlob(`usage?${query}`));
  h("a", { href: url, download: `sandgate-usage-${filters.since}-${filters.until}.csv` }).click();
  URL.revokeObjectURL(url);
}
