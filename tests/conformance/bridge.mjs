// Serves a stdio MCP server over streamable HTTP, with one process for each session.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

function startSession([program, ...args], env) {
  const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const calls = new Map();
  createInterface({ input: child.stdout }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    const stream = method ? [...calls.values()].at(-1) : calls.get(id);
    stream?.write(`data: ${line}\n\n`);
    if (!method && calls.delete(id)) stream.end();
  });
  return { child, calls };
}

/** `envOf` gives the environment for each new session. */
export async function bridge(command, envOf) {
  const sessions = new Map();
  const server = createServer(async (request, response) => {
    if (!/^(localhost|127\.0\.0\.1):/.test(request.headers.host)) return response.writeHead(403).end();
    if (request.method !== "POST") return response.writeHead(405).end();
    const body = await text(request);
    const { id, method } = JSON.parse(body);
    const name = request.headers["mcp-session-id"] ?? randomUUID();
    if (method === "initialize") sessions.set(name, startSession(command, envOf()));
    const session = sessions.get(name);
    if (!session) return response.writeHead(404).end();
    if (method && id !== undefined) {
      response.writeHead(200, { "content-type": "text/event-stream", "mcp-session-id": name }).flushHeaders();
      session.calls.set(id, response);
    } else response.writeHead(202).end();
    session.child.stdin.write(`${body}\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = async () => {
    server.close().closeAllConnections();
    await Promise.all([...sessions.values()].map(({ child }) => (child.stdin.end(), once(child, "close"))));
  };
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, close };
}
