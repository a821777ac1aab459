# Only for an organisation's or a repository's webhook: the site itself recovers an App's failed
# deliveries. Put this in the repository that the site deploys from.
name: Redeliver failed webhooks

on:
  schedule:
    - cron: "41 * * * *"

concurrency:
  group: redeliver

permissions:
  contents: read

jobs:
  redeliver:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      # For a repository's hook, write --repo owner/name in place of --org.
      - run: npx --no debouncer redeliver --org "$GITHUB_REPOSITORY_OWNER" --hook "$HOOK_ID"
        env:
          # The number that ends the address of the hook's settings page.
          HOOK_ID: ${{ vars.DEBOUNCER_HOOK_ID }}
          # A token that may manage the hook. The workflow's own token may not.
          GITHUB_TOKEN: ${{ secrets.DEBOUNCER_HOOK_TOKEN }}
