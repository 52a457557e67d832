// Runs oidc-provider, which does all of the protocol. This file has only its clients, accounts and "login form".
// It prints its address, reads Blastwall's from its input, and ends when that input does.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

console.info = console.warn = () => {}; // Its notes on development settings.
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const site = once(process.stdin, "data").then(([line]) => line.toString().trim());
process.stdin.on("end", () => process.exit());
// `resource` is what an MCP host's access token is like, and `told` lists the claims that it carries.
const state = { accounts: {}, down: false, resource: {}, told: [] };

const provider = site.then((url) => {
  const client = (id, path, method) => ({
    client_id: id,
    client_secret: "a-secret",
    redirect_uris: [url + path],
    token_endpoint_auth_method: method,
  });
  return new Provider(issuer, {
    clients: [
      client("blastwall", "/signin/callback", "client_secret_basic"),
      client("crm", "/connect/crm/callback", "client_secret_post"),
    ],
    claims: { openid: ["sub"], profile: ["preferred_username", "groups"], email: ["email", "email_verified"] },
    features: {
      devInteractions: { enabled: false },
      introspection: { enabled: true, allowedPolicy: () => true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { enabled: true, getResourceServerInfo: () => ({ scope: "", ...state.resource }) },
    },
    extraTokenClaims: (_, token) =>
      token.aud && Object.fromEntries(state.told.map((name) => [name, state.accounts[token.accountId][name]])),
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...state.accounts[sub], sub }) }),
  });
});

async function logIn(oidc, request, response) {
  const { account } = await json(request);
  if (!account) return oidc.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await oidc.interactionDetails(request, response);
  const grant = new oidc.Grant({ accountId: account, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: account }, consent: { grantId: await grant.save() } };
  return oidc.interactionFinished(request, response, result);
}

server.on("request", async (request, response) => {
  const oidc = await provider;
  if (request.url === "/state") {
    Object.assign(state, await json(request));
    response.end();
  } else if (state.down === true || state.down === request.url) response.writeHead(503).end("down");
  else if (request.url.startsWith("/interaction/")) await logIn(oidc, request, response);
  else oidc.callback()(request, response);
});
console.log(issuer);
