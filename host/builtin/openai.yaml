kind: executor
description: OpenAI's models, and any behind a compatible API.
settings:
  baseUrl: https://api.openai.com/v1
  model: gpt-6.2-sol
  api: null
  maxTokens: null
  maxInputTokens: 100000
  reasoningEffort: null
  extraBody: {}
  extraHeaders: {}
requests:
  hosts: [$baseUrl]
  secrets:
    - { origin: $baseUrl, slot: bearer }
