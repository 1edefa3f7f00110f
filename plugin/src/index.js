// The entry for both versions. A global and a project's copy both load, and the first serves both.
import { hooksOfV1 } from "./v1.js";
import { setUpV2 } from "./v2.js";

/** @type {Record<symbol, { inputs: WeakSet<object>, folders: Set<string> }>} */
const sharedByCopies = /** @type {any} */ (globalThis);
const served = (sharedByCopies[Symbol.for("mcp-triage")] ??= { inputs: new WeakSet(), folders: new Set() });

export default {
  id: `mcp-triage:${import.meta.url.split("?")[0]}`,

  /** @param {Parameters<typeof hooksOfV1>[0]} input */
  async server(input) {
    if (served.inputs.has(input)) return {};
    served.inputs.add(input);
    return hooksOfV1(input);
  },

  /** @param {{ location?: { directory: string } }} context Version 1 calls this too, without a location. */
  async setup(context) {
    const folder = context.location?.directory;
    if (folder === undefined || served.folders.has(folder)) return undefined;
    served.folders.add(folder);
    const cleanUp = await setUpV2(context);
    return async () => {
      served.folders.delete(folder);
      await cleanUp();
    };
  },
};
