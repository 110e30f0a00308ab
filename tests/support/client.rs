//! A connection that takes commands and gives replies as text.

use std::time::Duration;

use redis::{Cmd, Connection, ConnectionLike, RedisResult, Value};

use super::START;

pub struct Client(pub Connection);

/// A command from a line of words. Double quotes keep words together.
pub fn command(line: &str) -> Cmd {
    let mut command = Cmd::new();
    for (index, part) in line.split('"').enumerate() {
        if index % 2 == 1 {
            command.arg(part);
        } else {
            command.arg(part.split_whitespace().collect::<Vec<_>>());
        }
    }
    command
}

/// A reply as one line: `1 9 0`, `1 [[1 2] [3 4]]`, `OK`, `nil` or an error's text.
pub fn render(value: &Value) -> String {
    let nested = |item: &Value| match item {
        Value::Array(_) | Value::Set(_) | Value::Map(_) => format!("[{}]", render(item)),
        _ => render(item),
    };
    let join = |items: Vec<String>| items.join(" ");
    match value {
        Value::Nil => "nil".into(),
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone(),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::Array(items) | Value::Set(items) => join(items.iter().map(nested).collect()),
        Value::Map(pairs) => join(pairs.iter().flat_map(|(k, v)| [k, v]).map(nested).collect()),
        Value::ServerError(error) => format!("{} {}", error.code(), error.details().unwrap_or("")),
        other => format!("{other:?}"),
    }
}

/// The integers of a rendered reply, with the nesting dropped.
#[track_caller]
pub fn integers(reply: &str) -> Vec<i64> {
    let numbers = reply.split([' ', '[', ']']).filter(|word| !word.is_empty());
    let numbers: Result<_, _> = numbers.map(str::parse).collect();
    numbers.unwrap_or_else(|_| panic!("expected integers, got {reply}"))
}

impl Client {
    pub fn connect(url: &str) -> RedisResult<Self> {
        let connection = redis::Client::open(url)?.get_connection()?;
        connection.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(Self(connection))
    }

    /// The reply to `command`. An error reply is a value too.
    #[track_caller]
    pub fn value(&mut self, command: &Cmd) -> Value {
        self.0.req_command(command).expect("the server is gone")
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> String {
        render(&self.value(&command(line)))
    }

    /// As `call`, for arguments that are not text.
    #[track_caller]
    pub fn call_bytes(&mut self, words: &[&[u8]]) -> String {
        render(&self.value(Cmd::new().arg(words)))
    }

    #[track_caller]
    pub fn integers(&mut self, line: &str) -> Vec<i64> {
        integers(&self.call(line))
    }

    #[track_caller]
    pub fn integer(&mut self, line: &str) -> i64 {
        self.integers(line)[0]
    }

    /// Sends `commands` in batches, and returns their replies.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item = Cmd>) -> Vec<String> {
        let mut commands = commands.into_iter().peekable();
        let mut replies = Vec::new();
        while commands.peek().is_some() {
            let batch: Vec<_> = (&mut commands)
                .take(1000)
                .map(|c| c.get_packed_command())
                .collect();
            self.0.send_packed_command(&batch.concat()).unwrap();
            for _ in &batch {
                replies.push(self.receive());
            }
        }
        replies
    }

    /// Sends a command whose reply `receive` reads later.
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        (self
            .0
            .send_packed_command(&command(line).get_packed_command()))
        .unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> String {
        render(&self.0.recv_response().expect("the server is gone"))
    }

    /// Freezes the test clock at `millis` after [`START`].
    #[track_caller]
    pub fn at(&mut self, millis: i64) {
        assert_eq!(self.call(&format!("RL.CLOCK {}", START + millis)), "OK");
    }

    /// One field of `INFO section`.
    #[track_caller]
    pub fn info(&mut self, section: &str, field: &str) -> Option<String> {
        let info = self.call(&format!("INFO {section}"));
        let value = |line: &str| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned());
        info.lines().find_map(value)
    }

    #[track_caller]
    pub fn info_number(&mut self, section: &str, field: &str) -> f64 {
        self.info(section, field).expect(field).parse().unwrap()
    }

    /// The Redis release that the server is or matches: Valkey says 7.2.
    pub fn version(&mut self) -> (u32, u32) {
        let version = self.info("server", "redis_version").unwrap();
        let mut parts = version.split('.').map(|part| part.parse().unwrap());
        (parts.next().unwrap(), parts.next().unwrap())
    }

    pub fn is_valkey(&mut self) -> bool {
        self.info("server", "valkey_version").is_some()
    }
}
