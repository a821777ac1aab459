import { execSync } from "node:child_process";

/** Commands are tested as the processes that users run, so dist/ must be current. */
export default function build() {
  execSync("npm run --silent build", { stdio: "inherit" });
}
