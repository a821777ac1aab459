# Receives the debouncer's dispatches when DISPATCH_BATCH=true.
# Give it no schedule: backstop.yml holds that, and says why.
name: Refresh in batches

on:
  workflow_dispatch:
    inputs:
      targets:
        description: >-
          A JSON array of up to 256 objects, each with repository, pr_number, head_sha and
          trigger_event. Empty for everything
        type: string

# Give batches no concurrency group, or one with `queue: max`. In a plain group a newcomer would
# cancel the waiting run, whose targets are not its own.

permissions: {}

jobs:
  # One job takes one runner. For a job per pull request, use
  # `matrix: { include: "${{ fromJSON(inputs.targets) }}" }`.
  refresh:
    runs-on: ubuntu-latest
    steps:
      - name: Refresh
        env:
          TARGETS: ${{ inputs.targets }}
        run: |
          if [ -z "$TARGETS" ]; then
            echo "Refresh every open pull request"
            exit
          fi
          jq -c '.[]' <<< "$TARGETS" | while read -r target; do
            echo "Refresh $target"
          done
