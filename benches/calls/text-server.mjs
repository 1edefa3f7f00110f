// A server on the official SDK whose one tool gives a text of any size: `node text-server.mjs [http]`.
// The benchmark runs a copy beside the installed SDK. With `http` it prints its port.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const LINE = 'A line of a file, with a "quotation" in it, as a tool might give.\n';

async function serve(transport) {
  const server = new McpServer({ name: "text", version: "1" });
  server.registerTool("text", { description: "Gives a text.", inputSchema: { bytes: z.number() } }, ({ bytes }) => ({
    content: [{ type: "text", text: "".padEnd(bytes, LINE) }],
  }));
  await server.connect(transport);
  return transport;
}

if (process.argv[2] === "http") {
  const sessions = new Map();
  const open = () => {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    return serve(transport);
  };
  const http = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await open());
    await transport.handleRequest(request, response);
  });
  http.listen(0, "127.0.0.1", () => console.log(http.address().port));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  await serve(new StdioServerTransport());
}
