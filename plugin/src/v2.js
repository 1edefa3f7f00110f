// The hooks of OpenCode 2. Its service outlives the TUI and follows the files, so each message looks at them anew.
import { Binary } from "./binary.js";
import { Project, failureToGuard } from "./project.js";
import { hasOurRules } from "./session_rules.js";
import { settingsFromFiles, stampOf } from "./settings.js";
import { isSame, quietly } from "./support.js";
import { CallsV2 } from "./v2_calls.js";
import { CommandV2 } from "./v2_command.js";
import { HostV2 } from "./v2_host.js";
import { liftInEditor, liftedRules } from "./v2_lift.js";
import { HINT_KEY, editRequest } from "./v2_request.js";
import { ToolsV2 } from "./v2_tools.js";
/** @import { Agent } from "./agents.js" */
/** @import { Copy } from "./copies.js" */
/** @import { Settings } from "./settings.js" */
/** @import { NativeCall } from "./v2_calls.js" */
/** @import { NativeRequest } from "./v2_request.js" */

/** @typedef {{ sessionID: string, prompt: { text: string }, metadata?: Record<string, unknown> }} Prompt */

const REQUEST_MS = 2000;
const COMMANDS_LOAD_MS = 1000;

/** @type {(settings: Settings) => unknown[]} */
const wrappersIn = ({ servers }) => Object.entries(servers).flatMap(([name, { wrap }]) => (wrap ? [name, wrap] : []));

class PluginV2 {
  #context;
  #copy;
  #host;
  #project;
  #tools;
  #calls;
  #command;
  #stopping = new AbortController();
  /** @type {Settings | undefined} What the binary last answered. */
  #answered;
  /** @type {string | undefined} The watched files as they were then. */
  #stamp;
  /** @type {{ dispose: () => Promise<void> } | undefined} */
  #lifting;
  #canLift = true;
  #mustAwaitServers = true;
  #hasSeenRequest = false;
  /** @type {NodeJS.Timeout | undefined} Runs from the first message to the first request. */
  #requestTimer;
  /** @type {Promise<unknown>} Two messages at once must not both change the transforms. */
  #updating = Promise.resolve();

  /** @param {any} context @param {Copy} copy */
  constructor(context, copy) {
    this.#context = context;
    this.#copy = copy;
    this.#host = new HostV2(context);
    this.#project = new Project(this.#host, new Binary(context.location.directory, context.app.version));
    this.#tools = new ToolsV2(context, this.#project);
    this.#calls = new CallsV2(this.#project, this.#tools);
    this.#command = new CommandV2(context, this.#project.helper.binary, copy);
  }

  #isAtWork() {
    return this.#copy.isServing() && this.#canLift;
  }

  /**
   * A transform runs inside OpenCode's own loading, which must not fail.
   * @param {(editor: any) => void} change
   */
  #transform(change) {
    return (/** @type {unknown} */ editor) => void quietly(() => this.#isAtWork() && change(editor));
  }

  async start() {
    const { session, tool, mcp } = this.#context;
    if (this.#copy.isServing()) await this.#loadSettings([]);
    await session.hook("prompt", (/** @type {Prompt} */ prompt) => this.#onMessage(prompt));
    const registrations = [
      () => mcp.transform(this.#transform((editor) => this.#tools.prepareServers(editor))),
      () => tool.transform(this.#transform((editor) => this.#tools.prepareTools(editor))),
      () => tool.transform(this.#transform((editor) => editor.add(this.#calls.proxyTool()))),
      () => tool.hook("execute.before", (/** @type {NativeCall} */ call) => this.#beforeCall(call)),
      () => tool.hook("execute.after", (/** @type {NativeCall} */ call) => this.#afterCall(call)),
      // Without `generate`, a side question and cache warming would miss the cache.
      ...["context", "compaction", "generate"].map(
        (name) => () => session.hook(name, (/** @type {NativeRequest} */ request) => quietly(() => this.#onRequest(name, request))),
      ),
    ];
    for (const register of registrations) await quietly(register);
    void quietly(() => this.#followEvents());
    void quietly(() => this.#command.register());
    // A plugin that is added while OpenCode runs misses the event for the commands that load with it.
    setTimeout(() => quietly(() => this.#command.register()), COMMANDS_LOAD_MS).unref();
  }

  async #followEvents() {
    const types = ["command.updated", "session.revert.staged"];
    for await (const { type, data } of this.#context.event.subscribe({ types, signal: this.#stopping.signal })) {
      if (type === "command.updated") await quietly(() => this.#command.register());
      if (type === "session.revert.staged") await this.#project.hints.forget(data.sessionID);
    }
  }

  /** @param {Agent[]} agents */
  async #loadSettings(agents) {
    const project = this.#project;
    const haveFilesChanged = this.#stamp !== stampOf(project.settings.watch);
    if (!haveFilesChanged && this.#answered) return;
    if (haveFilesChanged) this.#answered = await project.helper.settings();
    project.settings = this.#answered ?? settingsFromFiles(this.#copy.lockFolders(), agents);
    this.#stamp = stampOf(project.settings.watch);
  }

  /** The config's rules come after the transforms that were there at load, so ours is added later, and again if need be. */
  async #lift() {
    const earlier = this.#lifting;
    this.#canLift = true;
    this.#lifting = await quietly(() =>
      this.#context.agent.transform(this.#transform((editor) => liftInEditor(editor, this.#project.settings))),
    );
    await earlier?.dispose();
    const agents = await this.#host.agents();
    this.#canLift = liftedRules(agents, this.#project.settings).size === 0;
    return agents;
  }

  /** Follows the files, and returns the agents as they are then. */
  async #update() {
    const project = this.#project;
    let agents = await this.#host.agents();
    const before = project.settings;
    const couldLift = this.#canLift;
    await this.#loadSettings(agents);
    const hasChanged = !isSame(before, project.settings);
    if (hasChanged || !this.#lifting || liftedRules(agents, project.settings).size) agents = await this.#lift();
    const haveWrappersChanged = hasChanged && !isSame(wrappersIn(before), wrappersIn(project.settings));
    if (couldLift !== this.#canLift || haveWrappersChanged) {
      await quietly(() => this.#context.mcp.reload());
    }
    if (couldLift !== this.#canLift || hasChanged) {
      await quietly(() => this.#context.tool.reload());
      this.#mustAwaitServers = true;
    }
    if (!this.#canLift) await project.helper.noteTrouble("cannot-lift");
    if (this.#mustAwaitServers) await quietly(() => this.#tools.awaitServers());
    this.#mustAwaitServers = false;
    await quietly(() => this.#tools.refresh());
    project.noteDescriptions(agents);
    return agents;
  }

  #currentAgents() {
    const agents = this.#updating.then(() => this.#update());
    this.#updating = quietly(() => agents);
    return agents;
  }

  /** @param {Prompt} event */
  async #onMessage(event) {
    if (!this.#copy.isServing()) return;
    const project = this.#project;
    project.isGuarding = true;
    let session;
    let agents;
    try {
      [session, agents] = await Promise.all([this.#host.session(event.sessionID), this.#currentAgents()]);
    } catch (cause) {
      project.sights.delete(event.sessionID);
      if (this.#host.isDelegating()) throw failureToGuard(cause);
      return;
    }
    // Until the user picks an agent, a session has the default one.
    const { note } = await project.admit({ ...session, agent: session.agent ?? agents[0]?.name }, agents, []);
    if (note) event.prompt.text += `\n\n${note}`;
    if (!this.#canLift) return;
    const hint = await quietly(() => project.hints.forMessage(event.sessionID, event.prompt.text));
    if (hint) event.metadata = { ...event.metadata, [HINT_KEY]: hint };
    if (!this.#hasSeenRequest) this.#requestTimer ??= setTimeout(() => this.#noteMissingRequest(), REQUEST_MS).unref();
  }

  /** A message led to no request that we saw, so the hook for requests has another name now. */
  async #noteMissingRequest() {
    if (this.#requestTimer && !this.#hasSeenRequest) await this.#project.helper.noteTrouble("cannot-hide");
  }

  /** @param {string} hook @param {NativeRequest} request */
  async #onRequest(hook, request) {
    if (!this.#isAtWork()) return;
    const project = this.#project;
    this.#hasSeenRequest = true;
    let sight = project.sights.get(request.sessionID);
    if (sight?.agent.name !== request.agent) {
      const [session, agents] = await Promise.all([this.#host.session(request.sessionID), this.#currentAgents()]);
      const current = { ...session, agent: request.agent };
      // The user can switch agents with no message, and the new one must not keep a subagent's rules.
      if (hasOurRules(session)) await project.admit(current, agents, []);
      else project.look(current, agents);
      sight = project.sights.get(request.sessionID);
    }
    if (!sight || !this.#canLift) return;
    await this.#tools.refresh();
    const outcome = await editRequest(request, project, sight, this.#tools);
    void project.helper.noteTrouble(outcome.hasHidden ? null : "cannot-hide");
    project.record.countRequest(request.sessionID, outcome);
    if (hook === "compaction") await project.noteCompaction(request.sessionID);
  }

  /** @param {NativeCall} call */
  async #beforeCall(call) {
    if (!this.#copy.isServing()) return;
    if (call.tool === this.#host.delegationTool) this.#host.startDelegation(call);
    if (this.#canLift) await this.#calls.before(call);
  }

  /** @param {NativeCall} call */
  async #afterCall(call) {
    if (!this.#copy.isServing()) return;
    this.#host.endDelegation(call.id);
    if (call.error?.message?.startsWith("Subagent depth limit reached (0)")) {
      this.#host.isDepthZero = true;
      this.#project.sights.delete(call.sessionID);
    }
    const failure = await quietly(() => this.#calls.after(call));
    if (failure) throw failure;
  }

  async stop() {
    clearTimeout(this.#requestTimer);
    this.#stopping.abort();
    await this.#noteMissingRequest();
    await this.#project.helper.binary.stop();
  }
}

/**
 * `context` is OpenCode's, whose types are in a package that we do not import. Returns the cleanup.
 * @type {(context: any, copy: Copy) => Promise<() => Promise<void>>}
 */
export const setUpV2 = async (context, copy) => {
  const plugin = new PluginV2(context, copy);
  await plugin.start();
  return () => plugin.stop();
};
