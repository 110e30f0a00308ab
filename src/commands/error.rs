//! The errors that commands reply with.

use std::fmt::Display;

use super::transact::MAX_LIMITS;
use crate::host::ErrorReply;
use crate::limiter::Foreign;
use crate::syntax::SyntaxError;

/// An error's code and what follows it, kept apart so that a position can go between them.
pub struct Error(Box<(&'static str, String)>);

impl Error {
    #[cold]
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(("ERR", message.to_string())))
    }

    /// `usage` is the command's syntax.
    #[cold]
    pub fn arity(usage: &str) -> Self {
        Self::new(format_args!("wrong number of arguments: expected {usage}"))
    }

    #[cold]
    pub fn too_many_limits() -> Self {
        Self::new(format_args!(
            "too many keys: a call takes at most {MAX_LIMITS} limits"
        ))
    }

    #[cold]
    pub fn lease_without_id() -> Self {
        Self::new("a lease needs ID and an id of 1 to 1024 bytes, after its other options")
    }

    /// The key holds `what`.
    #[cold]
    pub fn wrong_type(what: impl Display) -> Self {
        Self(Box::new(("WRONGTYPE", format!("key holds {what}"))))
    }

    /// The server's own words for it.
    #[cold]
    pub fn out_of_memory() -> Self {
        Self(Box::new((
            "OOM",
            "command not allowed when used memory > 'maxmemory'.".into(),
        )))
    }

    /// Says which of a call's `count` limits is at fault, if there are several.
    #[cold]
    pub fn in_limit(mut self, index: usize, count: usize) -> Self {
        if count > 1 {
            self.0.1 = format!("limit {}: {}", index + 1, self.0.1);
        }
        self
    }
}

impl From<SyntaxError> for Error {
    #[cold]
    fn from(error: SyntaxError) -> Self {
        Self::new(error)
    }
}

impl From<Foreign> for Error {
    #[cold]
    fn from(foreign: Foreign) -> Self {
        match foreign {
            Foreign::Text => Self::wrong_type("a string that is not a rate limiter"),
            Foreign::NewerFormat => Self::wrong_type("a rate limiter in a newer format"),
            Foreign::Damaged => Self::wrong_type("a damaged rate limiter"),
            Foreign::Other(kind) => {
                Self::wrong_type(format_args!("{}: another algorithm", kind.words()))
            }
        }
    }
}

impl From<Error> for ErrorReply {
    #[cold]
    fn from(error: Error) -> Self {
        let (code, message) = *error.0;
        Self::new(format_args!("{code} {message}"))
    }
}

impl From<SyntaxError> for ErrorReply {
    #[cold]
    fn from(error: SyntaxError) -> Self {
        Error::from(error).into()
    }
}
