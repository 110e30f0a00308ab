//! The grammar of a limit: `limit span [cost] [option ...] [ID id]`.
//!
//! A one-limit command gives the words as arguments. A rule gives them in one argument, after the
//! algorithm's name and without the cost.

use super::{SyntaxError, is_word, quoted, value};
use crate::limiter::{Algorithm, Anchor, MAX_LEASES, Millis, Options, Rule, Schedule, Shape};

/// Room for the longest id and every option.
const MAX_RULE_LEN: usize = 2048;

/// The longest that `BLOCK` holds a reply.
const MAX_BLOCK: Millis = 3_600_000;

/// A source of words.
trait Words<'a> {
    fn next(&mut self) -> Option<&'a [u8]>;

    /// A lease's id, which is all that follows; `None` if that is more than one argument.
    fn id(&mut self) -> Option<&'a [u8]>;

    /// The next word. A missing one is empty, which no value accepts.
    #[inline(always)]
    fn value(&mut self) -> &'a [u8] {
        self.next().unwrap_or_default()
    }
}

struct Arguments<I>(I);

impl<'a, I: Iterator<Item = &'a [u8]>> Words<'a> for Arguments<I> {
    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.0.next()
    }

    fn id(&mut self) -> Option<&'a [u8]> {
        Some(self.value()).filter(|_| self.next().is_none())
    }
}

struct Text<'a>(&'a [u8]);

impl<'a> Words<'a> for Text<'a> {
    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        // Spaces, tabs and line ends part words, as all control characters do.
        while let [..=b' ', rest @ ..] = self.0 {
            self.0 = rest;
        }
        let end = self.0.iter().position(|&byte| byte <= b' ');
        let word;
        (word, self.0) = self.0.split_at_checked(end.unwrap_or(self.0.len()))?;
        (!word.is_empty()).then_some(word)
    }

    fn id(&mut self) -> Option<&'a [u8]> {
        Some(std::mem::take(&mut self.0).get(1..).unwrap_or_default())
    }
}

/// Reads a one-limit command's arguments after its key into `rule`, and returns the cost. A rule is
/// too large to move for free, so the commands have it read where they need it.
#[inline(always)]
pub fn read_arguments<'a>(
    rule: &mut Rule<'a>,
    algorithm: Algorithm,
    arguments: impl Iterator<Item = &'a [u8]>,
) -> Result<u64, SyntaxError> {
    let mut words = Arguments(arguments);
    read_numbers(rule, algorithm, &mut words)?;
    let (cost, option) = match words.next() {
        Some(word) if !word.first().is_some_and(u8::is_ascii_alphabetic) => {
            (value::count("cost", word)?, words.next())
        }
        option => (1, option),
    };
    if let Some(option) = option {
        read_options(rule, option, words)?;
        if rule.options.shadow {
            return Err(misused("shadow", "applies only in a rule, as of RL.ALL"));
        }
    }
    Ok(cost)
}

/// Reads a rule that is one argument, such as `sliding 5 15m ban 1h`, into `rule`.
#[inline(always)]
pub fn read_rule<'a>(rule: &mut Rule<'a>, text: &'a [u8]) -> Result<(), SyntaxError> {
    if text.len() > MAX_RULE_LEN {
        return Err(SyntaxError::invalid("rule", "at most 2048 bytes", text));
    }
    let mut words = Text(text);
    let first = words.value();
    let named = Algorithm::NAMED
        .iter()
        .find(|(_, name)| is_word(first, name));
    let &(algorithm, _) = named.ok_or_else(|| unknown_algorithm(first))?;
    read_numbers(rule, algorithm, &mut words)?;
    if let Some(option) = words.next() {
        read_options(rule, option, words)?;
        if rule.options.block {
            return Err(misused(
                "block",
                "applies only to RL.TOKENBUCKET and RL.LEAKYBUCKET",
            ));
        }
    }
    Ok(())
}

/// As `read_rule`, into a new rule.
pub fn parse_rule(text: &[u8]) -> Result<Rule<'_>, SyntaxError> {
    let mut rule = Rule::default();
    read_rule(&mut rule, text).map(|()| rule)
}

#[cold]
fn unknown_algorithm(word: &[u8]) -> SyntaxError {
    let names: Vec<_> = Algorithm::NAMED.iter().map(|&(_, name)| name).collect();
    let accepts = format!("one of {}", names.join(", "));
    SyntaxError::invalid("a rule's first word", &accepts, word)
}

/// Reads the two numbers that every algorithm takes.
#[inline(always)]
fn read_numbers<'a>(
    rule: &mut Rule<'a>,
    algorithm: Algorithm,
    words: &mut impl Words<'a>,
) -> Result<(), SyntaxError> {
    let (limit_text, span) = (words.value(), words.value());
    let bucket = matches!(algorithm, Algorithm::TokenBucket | Algorithm::LeakyBucket);
    let limit = value::count(if bucket { "capacity" } else { "limit" }, limit_text)?;
    let shape = match algorithm {
        Algorithm::TokenBucket | Algorithm::LeakyBucket => {
            Shape::Bucket(value::rate("rate", span)?)
        }
        Algorithm::Sliding => Shape::Sliding(value::duration("window", span)?),
        Algorithm::SlidingCounter => Shape::Counter(value::duration("window", span)?),
        Algorithm::Fixed => Shape::Fixed(Schedule {
            period: value::period("window", span)?,
            anchor: Anchor::At(0),
        }),
        Algorithm::Lease if limit > MAX_LEASES => {
            return Err(SyntaxError::invalid(
                "limit",
                "at most 10000 for a lease",
                limit_text,
            ));
        }
        Algorithm::Lease => Shape::Leases(value::duration("ttl", span)?, None),
    };
    *rule = Rule {
        algorithm,
        limit,
        shape,
        options: Options::default(),
    };
    Ok(())
}

#[derive(Clone, Copy)]
enum Keyword {
    Id,
    MaxWait,
    Block,
    Partial,
    Force,
    Ban,
    Shadow,
    Anchor,
    Name,
}

const KEYWORDS: [(Keyword, &str); 9] = [
    (Keyword::Id, "id"),
    (Keyword::MaxWait, "maxwait"),
    (Keyword::Block, "block"),
    (Keyword::Partial, "partial"),
    (Keyword::Force, "force"),
    (Keyword::Ban, "ban"),
    (Keyword::Shadow, "shadow"),
    (Keyword::Anchor, "anchor"),
    (Keyword::Name, "name"),
];

/// Reads `first` and all the words after it.
fn read_options<'a>(
    rule: &mut Rule<'a>,
    first: &'a [u8],
    mut words: impl Words<'a>,
) -> Result<(), SyntaxError> {
    let Rule { shape, options, .. } = rule;
    let (mut next, mut seen) = (Some(first), 0_u16);
    while let Some(word) = next {
        let known = KEYWORDS.iter().find(|(_, name)| is_word(word, name));
        let &(keyword, name) = known.ok_or_else(|| unknown_option(word))?;
        if seen & 1 << keyword as u8 != 0 {
            return Err(misused(name, "is given twice"));
        }
        seen |= 1 << keyword as u8;
        match (keyword, &mut *shape) {
            (Keyword::Id, Shape::Leases(_, id)) => {
                let text = words
                    .id()
                    .ok_or_else(|| misused(name, "and its value must come last"))?;
                *id = Some(value::lease_id(text)?);
            }
            (Keyword::Id, _) => return Err(misused(name, "applies only to a lease")),
            (Keyword::MaxWait, Shape::Bucket(_)) => {
                options.max_wait = Some(value::max_wait(words.value())?);
            }
            (Keyword::Block, Shape::Bucket(_)) => options.block = true,
            (Keyword::MaxWait | Keyword::Block, _) => {
                return Err(misused(name, "applies only to a token or leaky bucket"));
            }
            (Keyword::Partial | Keyword::Force, Shape::Leases(..)) => {
                return Err(misused(name, "does not apply to a lease"));
            }
            (Keyword::Partial, _) => options.partial = true,
            (Keyword::Force, _) => options.force = true,
            (Keyword::Anchor, Shape::Fixed(schedule)) => {
                schedule.anchor = value::anchor(words.value())?;
            }
            (Keyword::Anchor, _) => return Err(misused(name, "applies only to a fixed window")),
            (Keyword::Ban, _) => {
                options.ban = Some(value::duration_with_unit("BAN", words.value())?)
            }
            (Keyword::Shadow, _) => options.shadow = true,
            (Keyword::Name, _) => options.name = Some(value::name(words.value())?),
        }
        next = words.next();
    }
    match *options {
        Options { partial: true, .. }
            if options.force || options.shadow || options.max_wait.is_some() =>
        {
            Err(misused(
                "partial",
                "cannot be combined with FORCE, MAXWAIT or SHADOW",
            ))
        }
        Options {
            shadow: true,
            ban: Some(_),
            ..
        } => Err(misused("shadow", "cannot be combined with BAN")),
        Options {
            block: true,
            max_wait,
            ..
        } if max_wait.is_none_or(|max| max > MAX_BLOCK) => {
            Err(misused("block", "needs a MAXWAIT of at most 1h"))
        }
        _ => Ok(()),
    }
}

#[cold]
fn misused(option: &str, why: &str) -> SyntaxError {
    SyntaxError::new(format_args!("{} {why}", option.to_ascii_uppercase()))
}

#[cold]
fn unknown_option(word: &[u8]) -> SyntaxError {
    let names = KEYWORDS
        .map(|(_, name)| name)
        .join(", ")
        .to_ascii_uppercase();
    SyntaxError::new(format_args!(
        "unknown option {}: the options are {names}; a cost is a whole number, and goes before \
         them in a command or after a rule",
        quoted(word)
    ))
}
