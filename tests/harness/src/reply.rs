//! Replies, and a one-line way to write them in tests.

use std::fmt;

use redis::Value;

/// Shown as `1`, `nil`, `OK`, `[a b]`, `~[a b]` for a set, `{key value}` or `-ERR message`.
/// A string is bare, unless it is empty or could be mistaken for an integer.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply(pub Value);

impl Reply {
    pub fn is_error(&self) -> bool {
        matches!(self.0, Value::ServerError(_))
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        match self.0 {
            Value::Int(value) => value,
            _ => panic!("not an integer: {self}"),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> Vec<u8> {
        match &self.0 {
            Value::BulkString(bytes) => bytes.clone(),
            Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone().into(),
            _ => panic!("not a string: {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    #[track_caller]
    pub fn optional_text(&self) -> Option<String> {
        (self.0 != Value::Nil).then(|| self.text())
    }

    #[track_caller]
    pub fn items(&self) -> Vec<Self> {
        match &self.0 {
            Value::Array(items) | Value::Set(items) | Value::Push { data: items, .. } => {
                items.iter().cloned().map(Self).collect()
            }
            _ => panic!("not an array: {self}"),
        }
    }

    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    #[track_caller]
    pub fn sorted(&self) -> Vec<String> {
        let mut texts = self.texts();
        texts.sort();
        texts
    }

    /// A value in a RESP2 map.
    #[track_caller]
    pub fn field(&self, name: &str) -> Self {
        self.optional_field(name).unwrap_or_else(|| panic!("no {name} in {self}"))
    }

    #[track_caller]
    pub fn optional_field(&self, name: &str) -> Option<Self> {
        self.items().chunks(2).find(|pair| pair[0].text() == name).map(|pair| pair[1].clone())
    }

    /// `expected` is the reply as shown or, for an error, `-` and any part of the message.
    pub fn matches(&self, expected: &str) -> bool {
        match expected.strip_prefix('-') {
            Some(part) if self.is_error() => self.to_string().contains(part),
            _ => self.to_string() == expected,
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show(&self.0))
    }
}

fn show(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Okay => "OK".into(),
        Value::Int(value) => value.to_string(),
        Value::SimpleString(text) => text.clone(),
        Value::BulkString(bytes) => match bytes.escape_ascii().to_string() {
            text if text.is_empty() || text.parse::<i64>().is_ok() => format!("\"{text}\""),
            text => text,
        },
        Value::Array(items) => format!("[{}]", show_all(items)),
        Value::Set(items) => format!("~[{}]", show_all(items)),
        Value::Push { kind, data } => format!(">{kind}[{}]", show_all(data)),
        Value::Map(pairs) => format!("{{{}}}", show_all(pairs.iter().flat_map(|(k, v)| [k, v]))),
        Value::ServerError(error) => format!("-{} {}", error.code(), error.details().unwrap_or("")),
        other => format!("{other:?}"),
    }
}

fn show_all<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(show).collect::<Vec<_>>().join(" ")
}
