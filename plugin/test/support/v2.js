// A stand-in for OpenCode 2 that runs the plugin's transforms and hooks in its order, and judges calls by its rules.
import { actionOf, isWithheld, rule } from "../../src/rules.js";
import { setUpV2 } from "../../src/v2.js";
import { toNative } from "../../src/v2_host.js";
import { SERVERS, VERBS, resolvedRules, servingCopy } from "./config.js";

const SCRIPT = /^return await tools\["(.*?)"\]\["(.*?)"\]\((.*)\)$/;

const editorOf = (items) => ({
  list: () => items,
  add: (item) => items.push({ ...item, id: item.name }),
  update: (id, change) => change(items.find((item) => item.id === id)),
});

export class OpenCodeV2 {
  sessions = new Map();
  statuses = { gh: "connected", db: "connected" };
  /** The calls that reached a server, and the names under which the user was asked. */
  ran = [];
  asked = [];
  resultText = "done";
  systemPrompt = "Be brief.";
  /** What a command has put into a session: for the model to answer, or only to be shown. */
  prompted = [];
  shownOnly = [];
  heading = (server, count) => `- ${server} (${count} tools)`;
  #hooks = new Map();
  #transforms = { agent: [], tool: [], mcp: [], command: [] };
  #deliver;
  #renamed = [];

  #domain(name, list) {
    const transform = async (change) => {
      if (!this.#renamed.includes(`${name}.transform`)) this.#transforms[name].push(change);
      return { dispose: async () => (this.#transforms[name] = this.#transforms[name].filter((each) => each !== change)) };
    };
    return { transform, list, reload: async () => {}, hook: async (hook, work) => this.#hooks.set(hook, work) };
  }

  /** `renamed` are hooks and transforms that this release does not know. */
  static async start(test, folder, config, renamed = []) {
    const opencode = new OpenCodeV2();
    opencode.config = config;
    opencode.#renamed = renamed;
    const statuses = () => Object.entries(opencode.statuses).map(([name, status]) => ({ name, status: { status } }));
    const context = {
      app: { version: "2.2.5" },
      location: { directory: folder },
      agent: opencode.#domain("agent", async () => ({ data: opencode.agents() })),
      mcp: opencode.#domain("mcp", async () => ({ data: statuses() })),
      tool: opencode.#domain("tool", async () => opencode.tools()),
      command: opencode.#domain("command", async () => ({ data: opencode.commands() })),
      event: { subscribe: () => opencode.#events() },
      session: {
        ...opencode.#domain("session"),
        get: async ({ sessionID }) => opencode.sessions.get(sessionID),
        update: async ({ sessionID, permissions }) => Object.assign(opencode.sessions.get(sessionID), { permissions }),
        prompt: async ({ text }) => opencode.prompted.push(text),
        synthetic: async ({ text, resume }) => (resume === false ? opencode.shownOnly : opencode.prompted).push(text),
      },
    };
    opencode.stop = await setUpV2(context, servingCopy(folder));
    opencode.context = context;
    test.after(opencode.stop);
    return opencode;
  }

  async #fire(hook, event) {
    if (!this.#renamed.includes(hook)) await this.#hooks.get(hook)(event);
    return event;
  }

  async *#events() {
    for (;;) {
      const { event, onHandled } = await new Promise((resolve) => (this.#deliver = resolve));
      yield event;
      onHandled();
    }
  }

  /** Returns once the plugin has dealt with it. */
  publish(type, data) {
    return new Promise((onHandled) => this.#deliver({ event: { type, data }, onHandled }));
  }

  commands() {
    const commands = [];
    for (const change of this.#transforms.command) change(editorOf(commands));
    return commands;
  }

  agents() {
    const agents = Object.entries(this.config.agent).map(([id, { mode, prompt }]) => ({
      id,
      mode,
      system: prompt,
      permissions: resolvedRules(this.config, id).map(toNative),
    }));
    for (const change of this.#transforms.agent) change(editorOf(agents));
    return agents;
  }

  entries() {
    const entries = structuredClone(this.config.mcp);
    for (const change of this.#transforms.mcp) change({ list: () => Object.entries(entries), update: (name, edit) => edit(entries[name]) });
    return entries;
  }

  tools() {
    const entries = this.entries();
    const toolsOf = (namespace) =>
      VERBS.map((name) => ({ id: `${namespace}_${name}`, name, input: {}, options: { namespace, codemode: entries[namespace].codemode ?? true } }));
    const tools = [
      ...["shell", "read", "grep", "skill", "subagent"].map((id) => ({ id, options: { codemode: false } })),
      ...SERVERS.filter((server) => this.statuses[server] === "connected").flatMap(toolsOf),
    ];
    for (const change of this.#transforms.tool) change(editorOf(tools));
    return tools;
  }

  session(parentID) {
    const id = `session-${this.sessions.size}`;
    this.sessions.set(id, { parentID, permissions: [], messages: [] });
    return id;
  }

  rulesIn(id) {
    const { agent, permissions } = this.sessions.get(id);
    const native = [...this.agents().find((each) => each.id === agent).permissions, ...permissions];
    return native.map(({ action, resource, effect }) => rule(action, effect, resource));
  }

  async #run(event) {
    const { tool, input, sessionID } = event;
    if (tool === "execute") {
      const [, server, name, args] = SCRIPT.exec(input.code);
      try {
        await this.#call({ ...event, tool: `${server}_${name}`, input: JSON.parse(args) });
        return { content: [{ type: "text", text: "as the script prints it" }] };
      } catch (cause) {
        return { content: [{ type: "text", text: cause.message }], metadata: { error: true } };
      }
    }
    const execute = this.tools().find(({ id }) => id === tool)?.execute;
    if (execute) return execute(input, event);
    const action = actionOf(this.rulesIn(sessionID), tool, "*");
    if (action === "deny") throw new Error("denied");
    if (action === "ask") this.asked.push(tool);
    if (input.isRejected) throw Object.assign(new Error("rejected"), { error: {} });
    if (input.fails) throw new Error("the server says no");
    this.ran.push(tool);
    return { content: [{ type: "text", text: this.resultText }] };
  }

  async #call(asked) {
    const event = await this.#fire("execute.before", asked);
    const outcome = await this.#run(event).then(
      (result) => ({ status: "completed", result }),
      (error) => ({ status: "error", error }),
    );
    const { result, error } = await this.#fire("execute.after", { ...event, ...outcome });
    if (error) throw error;
    return typeof result.content === "string" ? result.content : result.content.map((part) => part.text).join("\n");
  }

  /** What the model gets next in a session. */
  async request(sessionID, hook = "context") {
    const { agent, messages } = this.sessions.get(sessionID);
    const rules = this.rulesIn(sessionID);
    const allowed = this.tools().filter(({ id, options }) => !isWithheld(rules, options.permission ?? id));
    const scripted = isWithheld(rules, "execute") ? [] : allowed.filter(({ options }) => options.codemode);
    const catalog = SERVERS.flatMap((server) => {
      const lines = scripted.filter(({ options }) => options.namespace === server).map(({ name }) => `  - tools.${server}.${name}({})`);
      return lines.length ? [this.heading(server, lines.length), ...lines] : [];
    });
    const tools = Object.fromEntries(allowed.filter((tool) => !scripted.includes(tool)).map(({ id }) => [id, {}]));
    const system = [{ type: "text", text: `${this.systemPrompt}\n\n${catalog.join("\n")}\n` }];
    const request = await this.#fire(hook, { sessionID, agent, tools, system, messages });

    const listed = [...request.system[0].text.matchAll(/tools\.(\w+)\.(\w+)/g)].map(([, server, name]) => `${server}_${name}`);
    const call = (tool, input = {}) => this.#call({ id: "call", sessionID, agent, tool, input });
    const delegate = async (subagent, resumed, task) => {
      await this.#fire("execute.before", { id: "delegation", sessionID, agent, tool: "subagent" });
      return this.send(subagent, { session: resumed ?? this.session(sessionID), text: task });
    };
    const said = request.messages.map((message) => message.content[0].text).join("\n");
    const shown = [...Object.keys(request.tools), ...listed];
    return { session: sessionID, shown, system: request.system[0].text, said, proxy: request.tools.triage_mcp_proxy, call, delegate };
  }

  /** The user sends a message. Gives the request that the model gets. */
  async send(agent, { session = this.session(), text = "hi" } = {}) {
    this.sessions.get(session).agent = agent;
    const { prompt, metadata } = await this.#fire("prompt", { sessionID: session, prompt: { text } });
    this.sessions.get(session).messages.push({ role: "user", content: [{ type: "text", text: prompt.text }], metadata });
    return this.request(session);
  }

  undo(sessionID) {
    return this.publish("session.revert.staged", { sessionID });
  }

  compact(sessionID) {
    return this.request(sessionID, "compaction");
  }

  async endTurn() {}
}
