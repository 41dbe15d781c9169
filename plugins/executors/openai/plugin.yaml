kind: executor
description: Any model behind an OpenAI-compatible chat completions API.
settings:
  baseUrl: https://api.openai.com/v1
  model: gpt-5
  maxTokens: null
  maxInputTokens: 100000
requests:
  hosts: [$baseUrl]
  secrets:
    - { origin: $baseUrl, slot: bearer }
