// What `sandgate plugin run` puts behind a policy. It writes the tool's name in place of TOOL.

import { runtime } from "sandgate";

/**
 * Stands in for a tool.
 * @name TOOL
 */
export function standIn({ ...given }: Record<string, unknown>): unknown {
  return runtime.config().result ?? given;
}
