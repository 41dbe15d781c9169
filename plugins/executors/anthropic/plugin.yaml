kind: executor
description: Claude, through Anthropic's Messages API.
settings:
  baseUrl: https://api.anthropic.com
  model: claude-sonnet-5-6
  maxTokens: 16000
  maxInputTokens: 180000
  reasoningEffort: null
  extraBody: {}
  extraHeaders: {}
requests:
  hosts: [$baseUrl]
  secrets:
    - { origin: $baseUrl, slot: "header:x-api-key" }
