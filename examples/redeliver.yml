# GitHub never retries a failed delivery by itself. Put this in the repository that the site deploys from.
name: Redeliver failed webhooks

on:
  schedule:
    - cron: "41 * * * *"
  workflow_dispatch:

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
      # For an organisation's or a repository's hook, add --org or --repo, with --hook.
      - run: npx --no debouncer redeliver
        env:
          # The names of Actions variables and secrets may not begin with GITHUB_.
          GITHUB_APP_ID: ${{ vars.DEBOUNCER_APP_ID }}
          GITHUB_APP_PRIVATE_KEY: ${{ secrets.DEBOUNCER_APP_PRIVATE_KEY }}
