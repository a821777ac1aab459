import { getRequestListener, type HttpBindings } from "@hono/node-server";
import type { Octokit } from "@octokit/rest";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { timingSafeEqual } from "hono/utils/buffer";
import * as v from "valibot";
import { readApiUrl } from "../../config/credentials.ts";
import { type Env, text } from "../../config/env.ts";
import { webOriginOf } from "../../github/hosts.ts";
import { messageOf } from "../../log.ts";
import { answerOf } from "../doctor/answer.ts";
import { ENV_FILE, readEnvFile } from "../files.ts";
import { connect, explain } from "../github.ts";
import { print } from "../output.ts";
import { openListener } from "./listener.ts";
import { type AppPlan, manifestOf } from "./manifest.ts";
import { type Destination, problemPage, startPage } from "./pages.ts";
import { namesApp, save } from "./settings.ts";

const NewApp = v.object({
  id: v.number(),
  html_url: v.string(),
  pem: v.string(),
  webhook_secret: v.nullish(v.string()),
});
type NewApp = v.InferOutput<typeof NewApp>;

export const installUrlOf = (app: { html_url: string }): string =>
  `${app.html_url}/installations/new`;

/** Has the user create the App in a browser, and returns once its credentials are in .env. */
export async function createApp(env: Env, plan: AppPlan): Promise<void> {
  const github = connect(env, undefined).root;
  const accountType = await accountTypeOf(github, plan.owner);
  const { server, origin, state, resumed, finish } = await openListener();
  const app = new Hono<{ Bindings: HttpBindings }>();

  app.use(
    secureHeaders({
      contentSecurityPolicy: {
        defaultSrc: ["'none'"],
        styleSrc: ["'unsafe-inline'"],
        imgSrc: ["data:"],
      },
      // With no referrer at all, a browser would post the form to GitHub with `Origin: null`.
      referrerPolicy: "strict-origin",
    }),
    async (c, next) => {
      if (await timingSafeEqual(c.req.query("state") ?? "", state)) return next();
      const message = "This address has the wrong state. Open the link that setup printed.";
      return c.html(problemPage(message), 403);
    },
  );

  app.get("/", (c) => {
    const destinations = destinationsFor(plan.owner, accountType, readApiUrl(env), state);
    return c.html(startPage(plan, manifestOf(plan, `${origin}/created`), destinations));
  });

  const created = new Promise<void>((resolve, reject) => {
    app.get("/created", async (c) => {
      let newApp: NewApp;
      try {
        const code = c.req.query("code") ?? "";
        newApp = await answerOf(NewApp, github.rest.apps.createFromManifest({ code }));
      } catch (error) {
        const message =
          `Could not fetch the App's key. ${explain(error)} Reload the page to try again. After ` +
          "an hour the key is out of reach: delete the App on GitHub, and open the link again.";
        print(message);
        return c.html(problemPage(message), 502);
      }
      // The server stops once the browser has its answer, or has gone away.
      const answered = c.env.outgoing.closed
        ? Promise.resolve()
        : new Promise<void>((done) => c.env.outgoing.once("close", done));
      try {
        saveCredentials(newApp);
        answered.then(resolve);
        return c.redirect(installUrlOf(newApp));
      } catch (error) {
        const message = `${messageOf(error)} Delete ${newApp.html_url}, and run setup again.`;
        answered.then(() => reject(new Error(message)));
        return c.html(problemPage(message), 500);
      }
    });
  });

  server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  if (resumed) {
    print(
      "",
      "If you already created the App on GitHub, make no second one. Reload the tab that could",
      `not connect: its address must begin with ${origin}/created.`,
    );
  }
  print(
    "",
    "To create the App, open this in a browser on this computer:",
    `  ${origin}/?state=${state}`,
    "",
  );
  await created.finally(finish);
}

function saveCredentials({ id, pem, webhook_secret }: NewApp): void {
  const saved = readEnvFile(ENV_FILE);
  if (namesApp(saved)) throw new Error(`${ENV_FILE} has been given another App meanwhile.`);
  const takesSecret = webhook_secret && !text(saved, "GITHUB_WEBHOOK_SECRET");
  save({
    GITHUB_APP_ID: String(id),
    // One line, and a quarter smaller than base64: Netlify allows 4 KB for all variables.
    GITHUB_APP_PRIVATE_KEY: pem.trim().replace(/\r?\n/g, "\\n"),
    ...(takesSecret && { GITHUB_WEBHOOK_SECRET: webhook_secret }),
  });
}

/** Unknown where GitHub tells strangers nothing, as an Enterprise Server in private mode does. */
const accountTypeOf = (github: Octokit, username: string): Promise<string | undefined> =>
  github.rest.users.getByUsername({ username }).then(
    ({ data }) => data.type,
    () => undefined,
  );

/** Where the kind of account is unknown, the user chooses. */
function destinationsFor(
  owner: string,
  accountType: string | undefined,
  apiUrl: string,
  state: string,
): Destination[] {
  const at = (path: string): string =>
    `${webOriginOf(apiUrl)}${path}/settings/apps/new?${new URLSearchParams({ state })}`;
  const organisation = {
    label: `Create it in the organisation ${owner}`,
    url: at(`/organizations/${owner}`),
  };
  const personal = { label: `Create it in my personal account, ${owner}`, url: at("") };
  if (accountType === "Organization") return [organisation];
  return accountType === "User" ? [personal] : [organisation, personal];
}
