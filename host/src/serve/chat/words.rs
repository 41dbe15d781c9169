//! The fixed messages that the host sends in a chat. None reveals how the host works or why something failed.

pub const HELP: &str = "Tell me something to keep, or ask me what is on record. You can also forward a message, send a \
    file, or ask for a reminder. Say `undo` to take back your last change in this conversation, or `new` to start afresh.";
pub const NEW_CONVERSATION: &str = "Started a new conversation.";
pub const NOTHING_TO_UNDO: &str = "You have nothing to undo here. Say it in the thread where the change was made.";
pub const NO_REPLY: &str = "I have nothing to say to that.";

pub const TURNED_AWAY: &str = "Sorry, I can't take requests from you here. Ask whoever runs me for access.";
pub const TOO_FAST: &str = "You are writing faster than I may answer. I skipped this message, and will skip others \
    until you pause.";
pub const QUEUE_FULL: &str = "I had too many messages waiting here, so I skipped this one, and perhaps some after it.";
pub const TOO_BUSY: &str = "I have too much to do to take this now. Please send it again later.";
pub const TOO_LONG: &str = "That message is too long for me. Please send it in parts.";

pub const REFUSED: &str =
    "Sorry, I stopped at something that isn't allowed here, or that needs an approval it didn't get.";
pub const FAILED: &str = "Sorry, that didn't work, and nothing was changed. Whoever runs me can see why in the log.";
pub const FAILED_MIDWAY: &str = "Sorry, that failed partway, so some of it may be done. Whoever runs me can see why \
    in the log.";
pub const INTERRUPTED: &str = "I was interrupted while working on this, and won't start over in case something is \
    done twice. Some of it may be done: check before you send it again.";

pub const SCHEDULE_REFUSED: &str = "Something that you scheduled here was due, and I skipped it because it is no longer \
    allowed. Ask whoever runs me to allow it or cancel it.";
pub const SCHEDULE_FAILED: &str =
    "Sorry, something that you scheduled here was due, and it didn't work. Whoever runs me can see why in the log.";

pub const NOT_AN_APPROVER: &str = "Only an approver can answer this.";
pub const QUESTION_CLOSED: &str = "This question is no longer open.";
pub const CANNOT_TAKE_ANSWER: &str = "I can't take an answer just now. Whoever runs me can see why in the log.";

pub const JOINED: &str = "Welcome, you can talk to me now. Tell me something to keep, or ask me what is on record.";
pub const ALREADY_JOINED: &str = "I know you already, so that code is still unused.";
pub const BAD_CODE: &str = "Sorry, that code is wrong, used or expired. Ask whoever runs me for another.";
pub const ONLY_FILES: &str = "See the attachment.";
pub const FILES_NOT_SENT: &str = "The files for that reply couldn't be sent. The operator's log says why.";
pub const FILES_IGNORED: &str = "That was a command, so I took in no files with it.";
