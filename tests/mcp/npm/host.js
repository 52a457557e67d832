// A host on the TypeScript SDK, which has the tasks of revision 2025-11-25. It starts the command that it is
// given, calls one tool, and prints what it learns, a line of JSON at a time.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [call, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "host", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
await client.listTools();
for await (const message of client.experimental.tasks.callToolStream(JSON.parse(call))) {
  console.log(JSON.stringify(message));
}
await client.close();
