kind: tool
description: Fetches web pages, as Markdown.
requests:
  uses: [web]
tools:
  WebFetch: [checks-arguments]
