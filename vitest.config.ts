import { defineConfig } from "vitest/config";

const shared = {
  // Under NODE_ENV=test the Blobs client retries after 1 ms, which would hide its real 5 s.
  env: { NODE_ENV: "production" },
  setupFiles: ["test/support/setup.ts"],
  testTimeout: 60_000,
};

export default defineConfig({
  test: {
    globalSetup: ["test/support/build.ts"],
    projects: [
      {
        test: {
          ...shared,
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/browser", "test/package"],
        },
      },
      { test: { ...shared, name: "browser", include: ["test/browser/*.test.ts"] } },
      {
        test: {
          ...shared,
          name: "package",
          include: ["test/package/*.test.ts"],
          testTimeout: 600_000,
        },
      },
    ],
  },
});
