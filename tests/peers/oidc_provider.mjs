// A real OpenID provider, at which anyone signs in by name. Its access tokens are JWTs for one resource each, clients
// register themselves, and a refresh token that comes twice revokes its grant. The client `gateway` exchanges tokens.
// Usage: node oidc_provider.mjs PORT, with NODE_BIN and GATEWAY_SECRET set. GET /events lists what it has done.

import { generateKeyPairSync, verify } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const { Provider, errors } = await import(`${process.env.NODE_BIN}/../oidc-provider/lib/index.js`);

const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";
const SCOPES = ["agents", "tickets"];
const HOUR = 3600;

const port = Number(process.argv[2]);
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const resourceServer = (audience) => ({ audience, scope: SCOPES.join(" "), accessTokenFormat: "jwt" });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "offline_access", ...SCOPES],
  clients: [
    {
      client_id: "gateway",
      client_secret: process.env.GATEWAY_SECRET,
      grant_types: [EXCHANGE],
      response_types: [],
      redirect_uris: [],
    },
  ],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true, allowedPolicy: (_ctx, client, token) => client.clientId === token.clientId },
    resourceIndicators: { enabled: true, getResourceServerInfo: (_ctx, resource) => resourceServer(resource) },
  },
  findAccount: (_ctx, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  extraTokenClaims: (_ctx, token) => ({ email: `${token.accountId}@example.com`, roles: ["staff"] }),
  rotateRefreshToken: true,
  renderError: (ctx, out) => {
    ctx.body = out;
  },
  ttl: { AccessToken: HOUR, Grant: HOUR, IdToken: HOUR, Interaction: HOUR, RefreshToken: HOUR, Session: HOUR },
});

async function exchange(ctx) {
  const { client, params } = ctx.oidc;
  const [header, payload, signature = ""] = String(params.subject_token).split(".");
  const signed = verify("sha256", Buffer.from(`${header}.${payload}`), publicKey, Buffer.from(signature, "base64url"));
  const claims = signed && JSON.parse(Buffer.from(payload, "base64url"));
  if (!claims || claims.exp < Date.now() / 1000 || params.subject_token_type !== ACCESS_TOKEN || !params.audience) {
    throw new errors.InvalidRequest("this cannot be exchanged");
  }
  const token = new provider.AccessToken({ accountId: claims.sub, client, scope: params.scope, gty: EXCHANGE });
  token.resourceServer = new provider.ResourceServer(params.audience, resourceServer(params.audience));
  ctx.oidc.entity("AccessToken", token);
  ctx.body = {
    access_token: await token.save(),
    issued_token_type: ACCESS_TOKEN,
    token_type: "Bearer",
    expires_in: token.expiration,
  };
}
provider.registerGrantType(EXCHANGE, exchange, ["subject_token", "subject_token_type", "audience", "scope"]);

const events = [];
provider.on("grant.success", ({ oidc }) => {
  const { accountId, aud } = oidc.entities.AccessToken;
  events.push({ event: oidc.params.grant_type, person: accountId, audience: aud });
});
provider.on("grant.error", (_ctx, error) =>
  events.push({ event: "refused", why: error.error_detail ?? error.message }),
);
provider.on("grant.revoked", () => events.push({ event: "revoked" }));
provider.on("server_error", (_ctx, error) => console.error(error));

/** The pages are our own, because the provider's examples load a font from the internet. */
async function interact(ctx) {
  const { prompt, params, session, grantId } = await provider.interactionDetails(ctx.req, ctx.res);
  if (ctx.method === "GET") {
    const login = '<label>Name <input name="name"></label><button>Log in</button>';
    const consent = `<p id="resource">${params.resource}</p><button>Allow</button>`;
    ctx.type = "html";
    ctx.body = `<link rel="icon" href="data:,"><form method="post">${prompt.name === "login" ? login : consent}</form>`;
    return;
  }
  let result = { login: { accountId: new URLSearchParams(await text(ctx.req)).get("name") } };
  if (prompt.name === "consent") {
    const { accountId } = session;
    const grant = (await provider.Grant.find(grantId)) ?? new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(prompt.details.missingOIDCScope ?? []);
    for (const [resource, scopes] of Object.entries(prompt.details.missingResourceScopes ?? {})) {
      grant.addResourceScope(resource, scopes);
    }
    result = { consent: { grantId: await grant.save() } };
  }
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
}

provider.use(async (ctx, next) => {
  if (ctx.path === "/events") {
    ctx.body = events;
  } else if (ctx.path.startsWith("/interaction/")) {
    await interact(ctx);
  } else {
    await next();
    // A slow answer leaves a second replica the time to send the same refresh token.
    if (ctx.oidc?.params?.grant_type === "refresh_token") await sleep(700);
  }
});

provider.listen(port, "127.0.0.1");
