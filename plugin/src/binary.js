// One `mcp-triage` process, spoken to in JSON lines. It may be missing, older, hung or gone.
import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const PROTOCOL = 1;
const START_MS = 3000;
const RETRY_MS = 10_000;
const PULSE_MS = 5000;

/** On the PATH, or else where `enable` keeps a copy. */
const programs = () => {
  const data = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
  return ["mcp-triage", join(data, "mcp-triage", process.platform === "win32" ? "mcp-triage.exe" : "mcp-triage")];
};

class Connection {
  /** @type {Map<number, { resolve: (result: any) => void, reject: (cause: Error) => void }>} */
  waiting = new Map();
  lastId = 0;
  isOpen = true;

  /** @param {string} program @param {string} folder */
  constructor(program, folder) {
    this.program = program;
    this.child = spawn(program, ["plugin"], { cwd: folder, stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    for (const source of [this.child, this.child.stdin]) source.on("error", () => this.close());
    // The end of its output, not its exit: nothing waits for the exit of a child that is `unref`ed.
    createInterface({ input: this.child.stdout })
      .on("line", (line) => this.receive(line))
      .on("close", () => this.close());
    this.child.unref();
  }

  /** @param {string} line */
  receive(line) {
    try {
      const { id, method, result, error } = JSON.parse(line);
      const asker = method ? undefined : this.waiting.get(id);
      if (error) asker?.reject(new Error(error.message));
      else asker?.resolve(result);
    } catch {
      this.close();
    }
  }

  /** @param {object} message */
  send(message) {
    if (this.isOpen) this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  /** @type {(method: string, params: object, signal?: AbortSignal) => Promise<any>} */
  request = (method, params, signal) => {
    const id = ++this.lastId;
    const giveUp = () => {
      this.send({ method: "notifications/cancelled", params: { requestId: id } });
      this.waiting.get(id)?.reject(new Error("mcp-triage did not answer in time"));
    };
    return new Promise((resolve, reject) => {
      if (!this.isOpen || signal?.aborted) throw new Error("mcp-triage is not running");
      this.waiting.set(id, { resolve, reject });
      signal?.addEventListener("abort", giveUp);
      this.send({ id, method, params });
    }).finally(() => {
      this.waiting.delete(id);
      signal?.removeEventListener("abort", giveUp);
    });
  };

  close() {
    this.isOpen = false;
    this.child.stdin.end();
    this.child.kill();
    for (const { reject } of this.waiting.values()) reject(new Error("mcp-triage has stopped"));
  }
}

export class Binary {
  /** @type {Promise<Connection> | undefined} */
  #connection;
  #failedAt = 0;
  /** The program that answered. */
  program = "";

  /** @param {string} folder @param {string} version That of OpenCode. */
  constructor(folder, version) {
    this.folder = folder;
    this.version = version;
  }

  async #start() {
    for (const program of programs()) {
      const connection = new Connection(program, this.folder);
      try {
        const clientInfo = { name: "opencode", version: this.version };
        const hello = { protocolVersion: "2025-11-25", capabilities: { roots: {} }, clientInfo };
        const { serverInfo } = await connection.request("initialize", hello, AbortSignal.timeout(START_MS));
        if (serverInfo.name !== `mcp-triage-plugin-${PROTOCOL}`) throw new Error("it is another release");
        connection.send({ method: "notifications/initialized" });
        this.program = program;
        return connection;
      } catch {
        connection.close();
      }
    }
    this.#failedAt = Date.now();
    throw new Error("mcp-triage is not installed, or does not start");
  }

  async #connect() {
    const known = this.#connection;
    const connection = await known?.catch(() => undefined);
    if (connection?.isOpen) return connection;
    if (known === this.#connection && Date.now() - this.#failedAt > RETRY_MS) this.#connection = this.#start();
    return /** @type {Promise<Connection>} */ (this.#connection);
  }

  /**
   * `limit` is a deadline in milliseconds, or the signal of a call that may take as long as it needs.
   * @param {string} method @param {object} params @param {number | AbortSignal} limit
   */
  async ask(method, params, limit) {
    const connection = await this.#connect();
    // A slow server leaves the binary free to answer a ping. A binary that hangs is replaced.
    const ping = () => connection.request("ping", {}, AbortSignal.timeout(PULSE_MS)).catch(() => connection.close());
    const pulse = setInterval(ping, PULSE_MS);
    const signal = typeof limit === "number" ? AbortSignal.timeout(limit) : limit;
    return connection.request(`triage/${method}`, params, signal).finally(() => clearInterval(pulse));
  }

  async stop() {
    (await this.#connection?.catch(() => undefined))?.close();
  }
}
