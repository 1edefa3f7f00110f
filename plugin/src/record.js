// Tells the binary what each request and call came to, in names and numbers. Nobody waits for that.
import { isDirect } from "./settings.js";
import { remember, sizeOnTheWire } from "./support.js";
/** @import { Content } from "./long_lines.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Project, Session } from "./project.js" */

export class UsageRecord {
  #project;
  /** @type {Map<string, string>} The session that the user started, for each session. */
  #roots = new Map();
  /** @type {Map<string, number>} The size of the hints and search answers in each conversation. */
  #additions = new Map();

  /** @param {Project} project */
  constructor(project) {
    this.#project = project;
  }

  /** @param {Session} session */
  noteSession({ id, parent }) {
    if (this.#roots.has(id)) return;
    remember(this.#roots, id, parent ? (this.#roots.get(parent) ?? parent) : id);
    // A moment later, so that the message's hint does not wait behind this write.
    if (!parent) setImmediate(() => this.#project.helper.record({ session: id }));
  }

  /** @param {string} session */
  #rootOf(session) {
    return this.#roots.get(session) ?? session;
  }

  /** A text of ours that every later request of the session will carry. @param {string} session @param {string} text */
  noteAddition(session, text) {
    remember(this.#additions, session, (this.#additions.get(session) ?? 0) + sizeOnTheWire(text));
  }

  /** @param {string} session */
  noteCompaction(session) {
    this.#additions.delete(session);
  }

  /**
   * `charsSaved` is what the tools and the system prompt lost, less our own tools.
   * @param {string} session @param {{ charsSaved: number, hasHidden: boolean }} request
   */
  countRequest(session, { charsSaved, hasHidden }) {
    const { helper, settings, sights } = this.#project;
    const sight = sights.get(session);
    if (!sight) return;
    const exposed = sight.callableServers((server) => !hasHidden || sight.showsServer(server));
    // The user can talk to a subagent of ours, which is meant to carry its servers.
    const notHidden = sight.agent.subagent ? [] : exposed.filter((server) => !isDirect(settings, server));
    const main = { agent: sight.agent.name, exposed, notHidden };
    const request = {
      charsSaved: charsSaved - sight.sizeOfSubagentLines - (this.#additions.get(session) ?? 0),
      main: this.#rootOf(session) === session ? main : undefined,
    };
    void helper.record({ request });
  }

  /**
   * OpenCode gives the model no more of a result than `limit`.
   * @param {string} session @param {ToolName} tool @param {{ content: Content[], limit: number }} result
   */
  countCall(session, { name, server }, { content, limit }) {
    const { helper, servers } = this.#project;
    if (server === undefined || servers.routers.has(server)) return;
    const length = content.reduce((sum, part) => sum + ((part.text ?? part.resource?.text)?.length ?? 0), 0);
    const root = this.#rootOf(session);
    void helper.record({ call: { session: root, server, tool: name, chars: Math.min(length, limit), isMain: root === session } });
  }
}
