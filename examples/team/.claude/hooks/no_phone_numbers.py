"""Refuses to file text that holds an international phone number."""

import json
import re
import sys

call = json.load(sys.stdin)
# Taking a number out of a note has to quote it.
new_text = [text for key, text in call["tool_input"].items() if key != "old_string"]
if re.search(r"\+\d(?:[ -]?\d){8,}", json.dumps(new_text)):
    print("Notes are shared with everyone, so leave phone numbers out.", file=sys.stderr)
    sys.exit(2)
