# Receives the debouncer's dispatches. It must be on the default branch of DISPATCH_REPOSITORY.
# Give it no schedule: backstop.yml holds that, and says why.
name: Refresh
run-name: >-
  Refresh ${{ inputs.repository || 'everything' }} ${{ inputs.pr_number || inputs.head_sha }}

on:
  workflow_dispatch:
    inputs:
      repository:
        description: The repository's name, without its owner
        type: string
      pr_number:
        description: The pull request. Empty when only the commit is known
        type: string
      head_sha:
        description: The commit. Empty when there is a number
        type: string
      trigger_event:
        description: The last event before this dispatch
        type: string

concurrency:
  group: refresh-${{ inputs.repository || 'all' }}-${{ inputs.pr_number || inputs.head_sha }}
  cancel-in-progress: false

permissions: {}

jobs:
  refresh:
    runs-on: ubuntu-latest
    steps:
      # Put your own job here, and have it read current state: one run stands for many events.
      # Inputs go through env, so that the shell never takes them for code.
      - name: Refresh
        env:
          REPOSITORY: ${{ inputs.repository }}
          PR_NUMBER: ${{ inputs.pr_number }}
          HEAD_SHA: ${{ inputs.head_sha }}
          TRIGGER_EVENT: ${{ inputs.trigger_event }}
        run: |
          if [ -n "$PR_NUMBER" ]; then
            echo "Refresh $REPOSITORY#$PR_NUMBER after $TRIGGER_EVENT"
          elif [ -n "$HEAD_SHA" ]; then
            echo "Refresh whichever pull request of $REPOSITORY has the head $HEAD_SHA"
          else
            echo "Refresh every open pull request"
          fi
