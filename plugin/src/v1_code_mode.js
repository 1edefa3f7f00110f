// In OpenCode 1's code mode no MCP tool is in the request, so those that the cache lacks are listed through a script.
import { quietly } from "./support.js";
/** @import { Definition } from "./servers.js" */
/** @import { CallOptions, Offer } from "./v1_proxy.js" */

/** OpenCode cuts a script's result at 50 KiB. */
const TOOLS_IN_A_PAGE = 8;
const MOST_CHARACTERS = 2500;

/** A line such as `  id?: string,` in a signature. */
const PARAMETER = /^ {2}"?([\w$.-]+)"?(\?)?: (\w*)/gm;
/** @type {Record<string, string>} */
const JSON_TYPES = { string: "string", number: "number", boolean: "boolean", Array: "array" };

/** @type {(signature: string) => object} */
const schemaOfSignature = (signature) => {
  const parameters = [...signature.split("): Promise<")[0].matchAll(PARAMETER)];
  return {
    type: "object",
    properties: Object.fromEntries(parameters.map(([, name, , type]) => [name, { type: JSON_TYPES[type] }])),
    required: parameters.filter(([, , optional]) => !optional).map(([, name]) => name),
  };
};

/** @type {(offer: Offer, server: string, options: CallOptions) => Promise<Map<string, Definition>>} */
const listThroughScript = async ({ tools, scripted }, server, options) => {
  const definitions = new Map();
  for (let offset = 0; offset < (scripted.get(server) ?? 0); offset += TOOLS_IN_A_PAGE) {
    const search = JSON.stringify({ query: "", namespace: server, offset, limit: TOOLS_IN_A_PAGE });
    const row = `[item.path, item.description.slice(0, ${MOST_CHARACTERS}), item.signature.slice(0, ${MOST_CHARACTERS})]`;
    const code = `return (await tools.$codemode.search(${search})).items.map((item) => ${row})`;
    for (const [path, description, signature] of JSON.parse((await tools.execute.execute({ code }, options)).output)) {
      const name = /([\w-]+)(?:"\])?$/.exec(path)?.[1] ?? "";
      definitions.set(`${server}_${name}`, { name, description, inputSchema: schemaOfSignature(signature) });
    }
  }
  return definitions;
};

/** @type {(offer: Offer, options: CallOptions) => Promise<void>} */
export const learnFromCodeMode = async (offer, options) => {
  const { servers, helper } = offer.project;
  await quietly(() => offer.project.refreshStatuses());
  await helper.report();
  const known = offer.sight.callableTools();
  for (const [server, count] of offer.scripted) {
    if (servers.routers.has(server) || known.filter((tool) => tool.server === server).length === count) continue;
    await quietly(async () => servers.noteTools(server, await listThroughScript(offer, server, options), { isComplete: false }));
  }
};
