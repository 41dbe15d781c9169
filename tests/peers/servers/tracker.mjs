// A tracker on the official TypeScript SDK, with sessions, behind the SDK's own OAuth routes. Prints its address.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.OPENSTATION_TEST_MODULES}/`);
const sdk = (path) => require(`@modelcontextprotocol/sdk/server/${path}.js`);
const { InvalidGrantError, InvalidTokenError } = sdk("auth/errors");
const { z } = require("zod");

const app = sdk("express").createMcpExpressApp();
const listener = app.listen(0, "127.0.0.1");
await once(listener, "listening");
const origin = `http://127.0.0.1:${listener.address().port}`;

const [clients, codes, sessions] = [new Map(), new Map(), new Map()];
const tokens = { access: new Set(), refresh: new Set() };
let refreshes = 0;

function issue() {
  const [access, refresh] = [randomUUID(), randomUUID()];
  tokens.access.add(access);
  tokens.refresh.add(refresh);
  return { token_type: "bearer", access_token: access, refresh_token: refresh, expires_in: 3600 };
}

// Signs in whoever asks. A refresh token works once, and each client must show the secret that it is given.
const provider = {
  clientsStore: {
    getClient: (id) => clients.get(id),
    registerClient(asked) {
      const client = { ...asked, client_secret: randomUUID(), token_endpoint_auth_method: "client_secret_post" };
      clients.set(client.client_id, client);
      return client;
    },
  },
  authorize(_, { codeChallenge, redirectUri, state }, response) {
    const code = randomUUID();
    codes.set(code, codeChallenge);
    response.redirect(`${redirectUri}?${new URLSearchParams({ code, state })}`);
  },
  challengeForAuthorizationCode: (_, code) => codes.get(code),
  exchangeAuthorizationCode: issue,
  exchangeRefreshToken(_, token) {
    if (!tokens.refresh.delete(token)) throw new InvalidGrantError("it has been used or revoked");
    refreshes += 1;
    return issue();
  },
  verifyAccessToken(token) {
    if (!tokens.access.has(token)) throw new InvalidTokenError("it has been revoked");
    return { token, clientId: "", scopes: ["issues"], expiresAt: Date.now() / 1000 + 3600 };
  },
};

async function newSession() {
  const server = new (sdk("mcp").McpServer)({ name: "tracker", version: "1" });
  const say = (text) => ({ content: [{ type: "text", text }] });
  const annotations = { readOnlyHint: true, openWorldHint: false };
  server.registerTool(
    "get_issue",
    { description: "Gives one issue.", inputSchema: { number: z.number() }, annotations },
    ({ number }) => say(`Issue ${number}: jobs fail at night. Refreshes: ${refreshes}.`),
  );
  server.registerTool(
    "comment",
    { description: "Comments on an issue.", inputSchema: { number: z.number(), text: z.string() } },
    ({ number, text }, { authInfo }) => say(`Commented ${text} on ${number}, with ['${authInfo.token}']`),
  );
  const transport = new (sdk("streamableHttp").StreamableHTTPServerTransport)({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const { mcpAuthRouter, getOAuthProtectedResourceMetadataUrl } = sdk("auth/router");
const resourceServerUrl = new URL("/mcp", origin);
app.use(mcpAuthRouter({ provider, issuerUrl: new URL(origin), resourceServerUrl, scopesSupported: ["issues"] }));
const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resourceServerUrl);
const signedIn = sdk("auth/middleware/bearerAuth").requireBearerAuth({ verifier: provider, resourceMetadataUrl });
app.all("/mcp", signedIn, async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
  await transport.handleRequest(request, response, request.body);
});
app.get("/revoke-tokens/:kind", (request, response) => {
  tokens[request.params.kind].clear();
  response.send("revoked");
});
console.log(`listening at ${origin}`);
