//! The start of every stored value.
//!
//! ```text
//! F5 52 | version: 1 | kind, +0x40 with a ban, +0x80 with clock steps | [ban: 18] | [steps: 30]
//! ```
//!
//! No UTF-8 text holds the byte F5, so no text is ever taken for a limiter.

use super::codec::{Front, Reader};
use super::steps::Steps;
use super::{Kind, Millis};

const MAGIC: [u8; 2] = [0xF5, b'R'];
const VERSION: u8 = 1;
const HAS_BAN: u8 = 0x40;
const HAS_STEPS: u8 = 0x80;

/// No value that can be opened is shorter: this is the length of redis-cell's.
pub const SHORTEST_VALUE: usize = 19;

/// What a string holds, when that is not the limiter asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    Text,
    NewerFormat,
    Damaged,
    Other(Kind),
}

#[derive(Clone, Copy, Debug)]
pub struct Ban {
    /// When it was set, which shows a clock that has since stepped back.
    pub since: Millis,
    pub until: Millis,
    /// How long the key must live for its usage alone. A ban can be set and lifted under any rule,
    /// so this cannot be worked out again.
    pub keep_until: Millis,
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: Kind,
    pub ban: Option<Ban>,
    pub steps: Option<Steps>,
}

impl Header {
    #[inline(always)]
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            ban: None,
            steps: None,
        }
    }

    /// The body of `value`, if its header is that of `kind` with no ban and no steps.
    #[inline(always)]
    pub fn strip_plain(kind: Kind, value: &[u8]) -> Option<&[u8]> {
        value.strip_prefix(&Self::new(kind).start())
    }

    /// Splits `value` into its header and its body.
    #[inline(always)]
    pub fn read(value: &[u8]) -> Result<(Self, &[u8]), Foreign> {
        let Some(&[version, tag, ref rest @ ..]) = value.strip_prefix(&MAGIC) else {
            return Err(Foreign::Text);
        };
        let kind = match Kind::from_tag(tag & !(HAS_BAN | HAS_STEPS)) {
            Some(kind) if version == VERSION => kind,
            _ if version == 0 => return Err(Foreign::Damaged),
            _ => return Err(Foreign::NewerFormat),
        };
        let mut header = Self::new(kind);
        let mut reader = Reader(rest);
        if tag & HAS_BAN != 0 {
            header.ban = Some(Ban::read(&mut reader).ok_or(Foreign::Damaged)?);
        }
        if tag & HAS_STEPS != 0 {
            header.steps = Some(Steps::read(&mut reader).ok_or(Foreign::Damaged)?);
        }
        Ok((header, reader.0))
    }

    #[inline(always)]
    fn start(&self) -> [u8; 4] {
        let flags = self.ban.map_or(0, |_| HAS_BAN) | self.steps.map_or(0, |_| HAS_STEPS);
        let [first, second] = MAGIC;
        [first, second, VERSION, self.kind as u8 | flags]
    }

    #[inline(always)]
    pub fn write(&self, front: &mut Front) {
        front.bytes(&self.start());
        if let Some(ban) = &self.ban {
            ban.write(front);
        }
        if let Some(steps) = &self.steps {
            steps.write(front);
        }
    }
}

impl Ban {
    #[inline]
    fn read(reader: &mut Reader) -> Option<Self> {
        Some(Self {
            since: reader.millis()?,
            until: reader.millis()?,
            keep_until: reader.millis()?,
        })
    }

    fn write(&self, front: &mut Front) {
        for moment in [self.since, self.until, self.keep_until] {
            front.millis(moment);
        }
    }

    pub fn move_back(&mut self, by: Millis) {
        self.since -= by;
        self.until -= by;
        self.keep_until -= by;
    }
}
