kind: tool
description: Loads a skill's instructions.
requests:
  uses: [skills]
tools:
  Skill: [checks-arguments]
