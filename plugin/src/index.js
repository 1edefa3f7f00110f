// The entry for both versions of OpenCode.
import { loadOnV1, loadOnV2 } from "./copies.js";
import { hooksOfV1 } from "./v1.js";
import { setUpV2 } from "./v2.js";

export default {
  id: `mcp-triage:${import.meta.url.split("?")[0]}`,

  /** @param {Parameters<typeof hooksOfV1>[0]} input */
  async server(input) {
    return hooksOfV1(input, loadOnV1(input));
  },

  /** @param {{ location?: { directory: string } }} context Version 1 calls this too, without a location. */
  async setup(context) {
    if (!context.location) return undefined;
    const { copy, unload } = loadOnV2(context.location.directory);
    try {
      const stop = await setUpV2(context, copy);
      return () => {
        unload();
        return stop();
      };
    } catch (cause) {
      unload();
      throw cause;
    }
  },
};
