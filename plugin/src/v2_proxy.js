// The proxy tool on OpenCode 2. A call becomes a script, so OpenCode's connection, rules and hooks apply.
import { PLUGIN_VARIABLE, quietly } from "./helper.js";
import { actionOf, isSame } from "./rules.js";
import { PROXY_TOOL, prefixOf } from "./signs.js";
import { withoutServers } from "./v2_catalog.js";
/** @import { Helper } from "./helper.js" */
/** @import { Rule } from "./rules.js" */

/**
 * @typedef {{ id: string, name: string, description: string, input: object, options?: { namespace?: string, pinned?: boolean } }} Tool
 * @typedef {{ sessionID: string, agent: string }} Asker
 * @typedef {{ type: string, text: string }} Text
 * @typedef {{ system: Text[], tools: Record<string, object>, messages: { id?: string, role: string, content: Text[] }[] }} Request
 */

const MOST_WAIT_MS = 4000;

/**
 * Returns what to do on each message. `context` is OpenCode's, whose types we do not import.
 * @type {(context: any, helper: Helper, rightsOf: (asker: Asker) => Promise<Rule[]>) => Promise<(asker: Asker, id: string, text: string) => Promise<void>>}
 */
export const startProxy = async (context, helper, rightsOf) => {
  const { servers, description, inputSchema } = helper.offer;
  const names = servers.map(({ name }) => name);
  const isOf = (/** @type {Tool} */ tool, /** @type {string} */ server) => prefixOf(tool.options?.namespace ?? "") === prefixOf(server);
  /** @type {() => Promise<Tool[]>} */
  const tools = () => context.tool.list();
  let isHiding = true;

  await context.mcp.transform((/** @type {any} */ editor) => {
    for (const [name, { command }] of editor.list()) {
      const wrap = servers.find((server) => server.name === name)?.wrap ?? [];
      editor.update(name, (/** @type {{ command: string[], environment?: object }} */ entry) => {
        if (command?.[1] === "serve") entry.environment = { ...entry.environment, [PLUGIN_VARIABLE]: "1" };
        if (command && wrap.length && command[1] !== "wrap") entry.command = [helper.binary.program, ...wrap, ...command];
      });
    }
  });

  const execute = async (/** @type {unknown} */ input, /** @type {Asker} */ asker) => {
    const step = await helper.step(await rightsOf(asker), input);
    if (step?.text !== undefined) return { content: step.text };
    isHiding &&= Boolean(step);
    return { content: step ? `${step.call?.name} was not run: its server is not connected.` : "mcp-triage does not answer. Use `execute`." };
  };
  await context.tool.transform((/** @type {any} */ editor) => {
    editor.add({ name: PROXY_TOOL, description, input: inputSchema, options: { codemode: false }, execute });
    // Or the servers that we cut from the catalog would first have pushed these out of it.
    for (const { id, options } of /** @type {Tool[]} */ (editor.list())) {
      if (!["opencode", "triage"].includes(options?.namespace ?? "")) continue;
      editor.update(id, (/** @type {Tool} */ tool) => (tool.options = { ...options, pinned: true }));
    }
  });

  await context.tool.hook("execute.before", (/** @type {Asker & { tool: string, input: unknown }} */ event) =>
    quietly(async () => {
      if (event.tool !== PROXY_TOOL) return;
      const call = (await helper.step(await rightsOf(event), event.input))?.call;
      const tool = call && (await tools()).find((own) => own.id === call.name && isOf(own, call.server));
      if (!call || !tool) return;
      const [namespace, name, args] = [tool.options?.namespace, tool.id.slice(prefixOf(call.server).length), call.args].map((own) => JSON.stringify(own));
      Object.assign(event, { tool: "execute", input: { code: `return await tools[${namespace}][${name}](${args})` } });
    }),
  );

  /** @type {Map<string, string | undefined>} */
  const hints = new Map();
  const edit = async (/** @type {Request} */ request) => {
    // Such an agent has each tool in its own list.
    if (!("execute" in request.tools)) delete request.tools[PROXY_TOOL];
    const hides = isHiding && PROXY_TOOL in request.tools;
    const cut = (/** @type {Text} */ part) => (hides && part.type === "text" ? { ...part, text: withoutServers(part.text, names) } : part);
    request.system = request.system.map(cut);
    const edited = request.messages.map(async (message) => {
      const { id, role, content } = message;
      if (role === "system") return { ...message, content: content.map(cut) };
      if (role !== "user" || !id) return message;
      if (!hints.has(id)) hints.set(id, await context.storage.get(`hint/${id}`));
      const last = content.findLastIndex((part) => part.type === "text");
      if (!hints.get(id) || last < 0) return message;
      return { ...message, content: content.with(last, { ...content[last], text: `${content[last].text}\n\n${hints.get(id)}` }) };
    });
    request.messages = await Promise.all(edited);
  };
  for (const hook of ["context", "compaction"]) {
    await context.session.hook(hook, (/** @type {Request} */ request) => quietly(() => edit(request)));
  }

  /** The first request does not wait for the servers. */
  const awaitServers = async () => {
    for (const deadline = Date.now() + MOST_WAIT_MS; Date.now() < deadline; ) {
      const [listed, { data }] = await Promise.all([tools(), context.mcp.list()]);
      const status = (/** @type {string} */ name) => data.find((/** @type {any} */ own) => own.name === name)?.status.status;
      const isDue = (/** @type {string} */ name) => ["pending", "connected"].includes(status(name)) && !listed.some((tool) => isOf(tool, name));
      if (!names.some(isDue)) return;
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
  };
  /** OpenCode has the logins for servers that the binary cannot list, and sees the tools that come later. */
  const passOnTools = async () => {
    const all = await tools();
    for (const server of servers) {
      const own = all.filter((tool) => tool.id.startsWith(prefixOf(server.name)) && isOf(tool, server.name));
      const ids = own.map(({ id }) => id).toSorted();
      if (!own.length || isSame(ids, server.tools.toSorted())) continue;
      const listed = own.map(({ name, description: text, input }) => ({ name, description: text, inputSchema: input }));
      await helper.binary.ask("learn", { server: server.name, tools: listed }, MOST_WAIT_MS);
      server.tools = ids;
    }
  };

  /** @type {Promise<unknown> | undefined} */
  let ready;
  return async (asker, id, text) => {
    await (ready ??= quietly(awaitServers));
    await quietly(passOnTools);
    const rights = await rightsOf(asker);
    const hint = actionOf(rights, "execute") === "deny" ? undefined : await helper.hint(asker.sessionID, rights, text);
    hints.set(id, hint);
    if (hint) await context.storage.set(`hint/${id}`, hint);
  };
};
