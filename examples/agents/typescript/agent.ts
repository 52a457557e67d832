// One call of a task from TypeScript. If it waits for a person, this waits too, and prints the true outcome.
// `npm run types` makes blastwall.d.ts from the running server's OpenAPI document.
import createClient from "openapi-fetch";
import type { paths } from "./blastwall.js";

const [task, tool, args] = process.argv.slice(2);
const blastwall = createClient<paths>({
  baseUrl: process.env.BLASTWALL_URL,
  headers: { Authorization: `Bearer ${process.env.BLASTWALL_TOKEN}` },
});

function answerOf<T>({ data, error }: { data?: T; error?: { message: string } }): T {
  if (data === undefined) throw new Error(error?.message);
  return data;
}

// The id names this call within the task, so running the script again sends nothing twice.
const body = { task, id: `${tool} 1`, tool, args: JSON.parse(args) };
let outcome = answerOf(await blastwall.POST("/v1/tasks/calls", { body }));
while (!outcome.done) {
  const params = { path: { run_id: outcome.run, step: outcome.step }, query: { wait: 30 } };
  outcome = answerOf(await blastwall.GET("/v1/runs/{run_id}/calls/{step}", { params }));
}
console.log(outcome.action?.state ?? JSON.stringify(outcome.error ?? outcome.result));
