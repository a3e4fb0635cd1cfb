// Tells jco's bundler where the package `sandgate` is, and that the host provides the WIT interfaces.

import { fileURLToPath } from "node:url";

export default {
  external: [/^sandgate:/],
  resolve: { alias: { sandgate: fileURLToPath(new URL("../src/index.ts", import.meta.url)) } },
};
