autoCommit: true

agents:
  notes:
    identity: agent:notes
    default: true # takes every message that no channel matches
    profile: member
    roles: [private-state, reader, notes-writer, scheduler]
    channels:
      # Only admins may message it directly, and it treats them as admins. Its gate stays the same.
      - connector: slack
        type: dm
        roles: [admin]
        profile: admin

  reviewer:
    identity: agent:reviewer
    profile: member
    roles: [private-state, reader, scheduler]
    allow:
      - Edit(okf/reviews/**)
    channels:
      - id: review
