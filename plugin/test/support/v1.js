// A stand-in for OpenCode 1 that fires the plugin's hooks in its order, and judges calls by its rules.
import { actionOf, isWithheld } from "../../src/rules.js";
import { hooksOfV1 } from "../../src/v1.js";
import { SERVERS, VERBS, resolvedRules, servingCopy } from "./config.js";

const answer = async (data) => ({ data });

export class OpenCodeV1 {
  sessions = new Map();
  statuses = { gh: "connected", db: "connected", triage: "connected" };
  /** The calls that reached a server, and the names under which the user was asked. */
  ran = [];
  asked = [];
  resultText = "done";
  systemPrompt = "Be brief.";
  showsRequests = true;

  client = {
    app: {
      agents: () =>
        answer(Object.entries(this.config.agent).map(([name, { mode }]) => ({ name, mode, permission: resolvedRules(this.config, name) }))),
    },
    mcp: { status: () => answer(Object.fromEntries(Object.entries(this.statuses).map(([name, status]) => [name, { status }]))) },
    session: {
      get: ({ path }) => answer(this.sessions.get(path.id)),
      update: ({ path, body }) => {
        this.sessions.get(path.id).permission.push(...body.permission);
        return answer(this.sessions.get(path.id));
      },
      messages: async ({ path }) => answer([{ info: { id: "answer", role: "assistant", agent: this.sessions.get(path.id).agent } }]),
    },
  };

  /** `renamed` are hooks that this release does not know. */
  static async start(test, folder, config, renamed = []) {
    const opencode = new OpenCodeV1();
    const hooks = hooksOfV1({ client: opencode.client, directory: folder }, servingCopy(folder));
    test.after(hooks.dispose);
    opencode.config = config;
    opencode.fire = (name, ...args) => (renamed.includes(name) ? undefined : hooks[name](...args));
    await opencode.fire("config", config);
    return opencode;
  }

  session(parentID) {
    const id = `session-${this.sessions.size}`;
    this.sessions.set(id, { parentID, permission: [] });
    void this.fire("event", { event: { type: "session.created", properties: { info: { id, parentID, permission: [] } } } });
    return id;
  }

  rulesIn(id) {
    const { agent, permission } = this.sessions.get(id);
    return [...resolvedRules(this.config, agent), ...permission];
  }

  #tool(sessionID, name, type) {
    const execute = async (args, { toolCallId: callID }) => {
      await this.fire("tool.execute.before", { tool: name, sessionID, callID }, { args });
      const action = actionOf(this.rulesIn(sessionID), name, "*");
      if (action === "deny") throw new Error("denied");
      if (action === "ask") this.asked.push(name);
      if (args.fails) throw new Error("the server says no");
      this.ran.push(name);
      const result = type === "dynamic" ? { content: [{ type: "text", text: this.resultText }] } : { output: this.resultText };
      await this.fire("tool.execute.after", { tool: name, sessionID, callID }, result);
      return { output: result.output ?? result.content[0].text, metadata: {} };
    };
    return [name, { type, description: name, inputSchema: { jsonSchema: {} }, execute }];
  }

  /** The user sends a message. Gives the request that the model gets. */
  async send(agent, { session = this.session(), text = "hi", tools: switches } = {}) {
    this.sessions.get(session).agent = agent;
    const message = { id: "message", sessionID: session, agent, tools: switches };
    const parts = [{ id: "part", type: "text", text }];
    await this.fire("chat.message", {}, { message, parts });

    const connected = SERVERS.filter((server) => this.statuses[server] === "connected");
    const all = [
      ...["bash", "read", "grep", "skill", "task", "gh_deploy"].map((name) => this.#tool(session, name)),
      ...connected.flatMap((server) => VERBS.map((verb) => this.#tool(session, `${server}_${verb}`, "dynamic"))),
    ];
    const tools = Object.fromEntries(all.filter(([name]) => !isWithheld(this.rulesIn(session), name)));
    const system = [`${this.systemPrompt}\n<mcp_instructions>\n  <server name="gh">\n    Mind the rate limit.\n  </server>\n</mcp_instructions>`];
    await this.fire("experimental.chat.system.transform", { sessionID: session }, { system });
    await this.fire("chat.params", { sessionID: session, agent, message });
    const activeTools = Object.keys(tools);
    const messages = [{ role: "system", content: system.join("\n") }];
    for (const integration of this.showsRequests ? (globalThis.AI_SDK_TELEMETRY_INTEGRATIONS ?? []) : []) {
      await integration.onStart({ tools, activeTools, messages, metadata: { sessionId: session } });
    }
    const call = async (name, args = {}) => {
      if (!tools[name]) throw new Error(`${name} is unavailable`);
      return (await tools[name].execute(args, { toolCallId: "call" })).output;
    };
    const delegate = async (subagent, resumed, task) => {
      await this.fire("tool.execute.before", { tool: "task", sessionID: session, callID: "call" }, { args: { task_id: resumed } });
      return this.send(subagent, { session: resumed ?? this.session(session), text: task });
    };
    const said = parts.map((part) => part.text).join("\n");
    return { session, message, shown: activeTools, system: messages[0].content, said, proxy: tools.triage_mcp_proxy, call, delegate };
  }

  undo(sessionID) {
    return this.fire("event", { event: { type: "message.removed", properties: { sessionID } } });
  }

  compact(sessionID) {
    return this.fire("event", { event: { type: "session.compacted", properties: { sessionID } } });
  }

  endTurn() {
    return this.fire("event", { event: { type: "session.idle" } });
  }
}
