// How jco bundles the strategy.

import { fileURLToPath } from "node:url";

export default {
  external: [/^retrial:/],
  transform: {
    // jco's own `console` would import an interface that retrial does not have.
    inject: { console: [fileURLToPath(new URL("sdk/console.ts", import.meta.url)), "console"] },
  },
};
