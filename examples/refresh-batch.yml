# Receives the debouncer's dispatches when DISPATCH_BATCH=true.
name: Refresh in batches

on:
  workflow_dispatch:
    inputs:
      targets:
        description: A JSON array of up to 256 objects, each with repository, pr_number, head_sha and trigger_event
        type: string
        required: true

# Do not add a backstop to this group: a newcomer cancels the waiting run, and its targets with it.
concurrency:
  group: refresh-batch
  cancel-in-progress: false

permissions: {}

jobs:
  # One job takes one runner. For a job per pull request, use `matrix: { include: "${{ fromJSON(inputs.targets) }}" }`.
  refresh:
    runs-on: ubuntu-latest
    steps:
      - name: Refresh
        env:
          TARGETS: ${{ inputs.targets }}
        run: |
          jq -c '.[]' <<< "$TARGETS" | while read -r target; do
            echo "Refresh $target"
          done
