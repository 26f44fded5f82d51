//! The keys that the jobs use, and the rules for them.

pub const RULES: &str = "adopted:* ADOPT ms DEADLINE; \
    deadline:* PUBLISH STREAM left:{} MAXLEN 1000; \
    window:* FEED feed:window:* MAXLEN 1000; \
    room:* FEED feed:room:* MAXLEN 1000; \
    booth:* FEED feed:booth:*; \
    desk:* FEED desks:{}; \
    linked:* LINK fields:*; \
    rush:* FEED feed:rush:* MAXLEN 300; \
    brief:* PUBLISH STREAM left:{} MAXLEN 1000";

/// Every key has one of these hash tags. They are few, so that a reshard moves much of the load.
pub const TAGS: [&str; 3] = ["{a}", "{b}", "{c}"];
/// The README's key, with a tag so that it is resharded too.
pub const ONLINE: &str = "online:{a}";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Deadline,
    Window,
    Adopted,
    Room,
    /// It is so small that it is often emptied, deleted and created.
    Booth,
    /// As small, and shares its feed.
    Desk,
    Linked,
}

impl Kind {
    pub const ALL: [(Self, &str); 7] = [
        (Self::Deadline, "deadline"),
        (Self::Window, "window"),
        (Self::Adopted, "adopted"),
        (Self::Room, "room"),
        (Self::Booth, "booth"),
        (Self::Desk, "desk"),
        (Self::Linked, "linked"),
    ];
}

/// One key in each slot. `owner` numbers the job that writes them.
pub fn named(prefix: &str, owner: usize) -> impl Iterator<Item = String> {
    TAGS.iter().map(move |tag| format!("{prefix}:{tag}:{owner}"))
}

pub fn tag_of(text: &str) -> &'static str {
    TAGS.iter().find(|tag| text.contains(**tag)).unwrap()
}

pub fn feed_of(key: &str) -> Option<String> {
    match key.split_once(':')?.0 {
        "window" | "room" | "booth" | "rush" => Some(format!("feed:{key}")),
        "desk" => Some(format!("desks:{}", tag_of(key))),
        _ => None,
    }
}

pub fn link_of(key: &str) -> String {
    key.replacen("linked", "fields", 1)
}
