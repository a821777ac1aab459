import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/rest";
import type { Credentials } from "../config/credentials.ts";
import { ownerOf, shortNameOf } from "../keys.ts";
import { statusOf } from "./failure.ts";

export interface Connection {
  /** Unset: anonymous, which reads public repositories. */
  credentials: Credentials | undefined;
  apiUrl: string;
  fetch: typeof fetch;
  /** How long the next request may take. */
  timeoutMs: (method: string) => number;
}

const silent = (): void => {};

export const repoParameters = (repo: string): { owner: string; repo: string } => ({
  owner: ownerOf(repo),
  repo: shortNameOf(repo),
});

/** Octokit clients for one tick or one command. An App's token is fetched when first needed, once per installation. */
export class Clients {
  /** Speaks with the token, or as the App itself. */
  readonly root: Octokit;
  /** Known once an installation has been looked up. */
  appSlug: string | undefined;
  readonly #connection: Connection;
  readonly #byOwner = new Map<string, Promise<Octokit>>();
  readonly #byRepo = new Map<string, Promise<Octokit>>();

  constructor(connection: Connection) {
    this.#connection = connection;
    const { credentials } = connection;
    this.root =
      credentials?.kind === "app"
        ? this.#open({
            authStrategy: createAppAuth,
            auth: { appId: credentials.appId, privateKey: credentials.privateKey },
          })
        : this.#open({ auth: credentials?.token });
  }

  async forRepo(repo: string): Promise<Octokit> {
    if (this.#connection.credentials?.kind !== "app") return this.root;
    const known = this.#byRepo.get(repo);
    if (known) return known;
    const install = (): Promise<Octokit> =>
      this.#install(this.root.rest.apps.getRepoInstallation(repoParameters(repo)));
    // An owner has one installation, but a repository that it leaves out says nothing about the others.
    const sibling = this.#byOwner.get(ownerOf(repo));
    const client =
      sibling?.catch((error) => (statusOf(error) === 404 ? install() : Promise.reject(error))) ??
      install();
    this.#byOwner.set(ownerOf(repo), client);
    this.#byRepo.set(repo, client);
    return client;
  }

  async forOrg(org: string): Promise<Octokit> {
    if (this.#connection.credentials?.kind !== "app") return this.root;
    return this.#install(this.root.rest.apps.getOrgInstallation({ org }));
  }

  /** The token goes to a plain client, because auth-app's own would sleep and repeat a dispatch that met a 401. */
  async #install(
    lookup: Promise<{ data: { id: number | bigint; app_slug: string } }>,
  ): Promise<Octokit> {
    const { id, app_slug } = (await lookup).data;
    this.appSlug = app_slug;
    const { data } = await this.root.rest.apps.createInstallationAccessToken({
      installation_id: Number(id),
    });
    return this.#open({ auth: data.token });
  }

  #open(auth: { auth: unknown; authStrategy?: typeof createAppAuth }): Octokit {
    const { apiUrl, fetch, timeoutMs } = this.#connection;
    const timedFetch: typeof fetch = (url, init) =>
      fetch(url, {
        ...init,
        signal: AbortSignal.timeout(Math.max(1, timeoutMs(init?.method ?? "GET"))),
      });
    return new Octokit({
      ...auth,
      baseUrl: apiUrl,
      userAgent: "github-webhook-debouncer",
      request: { fetch: timedFetch },
      log: { debug: silent, info: silent, warn: silent, error: silent },
    });
  }
}
