import type { DispatchSettings } from "../config/dispatch.ts";
import { readSiteSettings, type SiteSettings } from "../config/site-settings.ts";
import { type Actions, githubActions } from "../github/actions.ts";
import type { Log } from "../log.ts";
import type { Platform } from "../platform.ts";
import { netlifyBlobs } from "../store/blobs.ts";
import type { OpenStore } from "../store/store.ts";

/** What a tick works with. The simulator gives it a store in memory and a model of GitHub. */
export interface Site {
  settings: SiteSettings;
  openStore: OpenStore;
  openActions: (settings: DispatchSettings, deadlineAt: number) => Promise<Actions>;
  now: () => number;
  log: Log;
}

export function siteOn(platform: Platform): Site {
  return {
    settings: readSiteSettings(platform.env, platform.defaultAllowlist),
    openStore: netlifyBlobs(platform),
    openActions: (settings, deadlineAt) => githubActions(settings, platform, deadlineAt),
    now: platform.now,
    log: platform.log,
  };
}
